import assert from "node:assert/strict";
import { loadSyntaxParser } from "../../../engine/python/syntax/syntax-node.js";
import { findRunningFunctionName, listCallers } from "../../../engine/trial/fixes/agent-failure-sites.js";

describe("the location of a failing test", () => {
  it("is never a default value, which runs on import", async () => {
    const text = "def check(\n    validator=lib.Validator,\n):\n    return lib.run(validator)\n";
    const scanner = { getText: () => text, parseSyntax: await loadSyntaxParser() };
    assert.deepEqual(
      [2, 4].map((line) => findRunningFunctionName(scanner, { path: "app.py", line })),
      [undefined, "check"],
    );
  });

  it("comes with the project frames that lead to it", () => {
    const frames = [
      { path: "cli.py", line: 9, origin: "project" },
      { path: "lib/core.py", line: 70, origin: "library" },
      { path: "options.py", line: 4, origin: "project" },
      { path: "lib/core.py", line: 12, origin: "library" },
    ];
    assert.deepEqual(listCallers({ frames }, frames[2]), [{ path: "cli.py", line: 9 }]);
    assert.equal(listCallers({ frames }, frames[0]), undefined);
  });
});
