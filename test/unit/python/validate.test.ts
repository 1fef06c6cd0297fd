import assert from "node:assert/strict";
import { validateEdits } from "../../../engine/python/editing/validate.js";
import { loadSyntaxParser } from "../../../engine/python/syntax/syntax-node.js";

describe("validateEdits", () => {
  const text = "def test_a():\n    size = f(1)\n    assert size == 2\n";
  const validateReplacement = async (
    original: string,
    replacement: string,
    spans?: { start: number; end: number }[],
  ) => {
    const edits = [{ start: text.indexOf(original), end: text.indexOf(original) + original.length, text: replacement }];
    const result = validateEdits(await loadSyntaxParser(), {
      path: "test_a.py",
      text,
      edits,
      spans,
      by: "agent",
      replaced: ["lib.f"],
    });
    return "failure" in result ? result.failure.kind : result.text;
  };

  it("returns the edited text", async () =>
    assert.equal(await validateReplacement("f(1)", "g(1)"), text.replace("f(1)", "g(1)")));
  it("rejects an edit outside its spans", async () =>
    assert.equal(await validateReplacement("f(1)", "g(1)", [{ start: 0, end: 14 }]), "out_of_range"));
  it("rejects code that does not parse", async () => assert.equal(await validateReplacement("f(1)", "g(1"), "syntax"));
  it("rejects misordered and duplicate arguments", async () => {
    assert.deepEqual(
      [await validateReplacement("f(1)", "g(a=1, 2)"), await validateReplacement("f(1)", "g(a=1, a=2)")],
      ["syntax", "syntax"],
    );
  });
  it("rejects a loosened assertion", async () => assert.equal(await validateReplacement("== 2", ">= 0"), "weakening"));
});
