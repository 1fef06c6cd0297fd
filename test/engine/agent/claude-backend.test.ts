import assert from "node:assert/strict";
import { chmodSync, existsSync, symlinkSync } from "node:fs";
import path from "node:path";
import { findExecutables } from "../../../engine/system/executables.js";
import { runUptrial } from "../../support/cli.js";
import { skipTest } from "../../support/prerequisites.js";
import { createTempDirectory, writeFiles } from "../../support/repository.js";
import { startSampleIndex } from "../../support/sample-library.js";

const REQUIRED_FLAGS =
  "--print --output-format --tools --no-session-persistence --strict-mcp-config --disable-slash-commands " +
  "--setting-sources --permission-mode";
const READ_RESPONSE = { read: [{ search: "def format_share" }, { path: "labels.py", startLine: 1, endLine: 5 }] };
const EDIT_RESPONSE = {
  edits: [
    {
      path: "app.py",
      startLine: 5,
      endLine: 5,
      replacement: "    return format_share(int(tally.half(amount)).bit_length())",
    },
    { path: "labels.py", startLine: 5, endLine: 5, replacement: '    return "%d @ each" % share' },
  ],
};
/** Responds with the edits once the request has the lines that it asked to read, with `@` escaped. */
const FAKE_CLAUDE_SCRIPT = `#!${process.execPath}
const input = require("fs").readFileSync(0, "utf8");
const hasRead = input.includes("{share:d} \\\\u0040 each") && !input.includes("@");
const result = JSON.stringify(hasRead ? ${JSON.stringify(EDIT_RESPONSE)} : ${JSON.stringify(READ_RESPONSE)});
console.log(process.argv.includes("--help") ? "${REQUIRED_FLAGS}" : JSON.stringify({ is_error: false, num_turns: 1, result }));
`;

describe("a trial with the claude backend", () => {
  it("sends the result of a read, and applies edits to two files", async function () {
    if (process.platform === "win32") skipTest(this, "executable scripts");
    const binDirectory = createTempDirectory();
    writeFiles(binDirectory, { claude: FAKE_CLAUDE_SCRIPT });
    chmodSync(path.join(binDirectory, "claude"), 0o755);
    // The machine's own `claude` must not be on PATH, but it may share a directory with git or uv.
    for (const name of ["git", "uv"])
      for (const executable of findExecutables(name).slice(0, 1))
        symlinkSync(executable, path.join(binDirectory, name));
    const otherDirectories = (process.env.PATH ?? "")
      .split(path.delimiter)
      .filter((directory) => !existsSync(path.join(directory, "claude")));
    const tally = await startSampleIndex();
    const project = tally.project({
      "app.py":
        "import tally\nfrom labels import format_share\n\ndef split_bill(amount):\n    return format_share(tally.half(amount).bit_length())\n",
      "labels.py": '"""Labels."""\n\n\ndef format_share(share):\n    return f"{share:d} @ each"\n',
      "test_app.py": 'import app\n\ndef test_split():\n    assert app.split_bill(3) == "1 @ each"\n',
    });
    const { json: trial, stderr } = await runUptrial(
      project.root,
      ["try", "tally==2.0", "--agent", "claude", "--yes", "--json"],
      {
        ...tally.env,
        PATH: [binDirectory, ...otherDirectories].join(path.delimiter),
      },
    ).finally(() => tally.index.stop());
    assert.deepEqual([trial.verdict, trial.agent.asked], ["pass", 2], stderr + JSON.stringify(trial.agent));
    const [{ reads, diff }] = trial.agent.questions;
    assert.match(reads[0].description, /labels\.py:4/);
    assert.match(diff, /^\+.*int\(tally.*^\+.*%d @ each/ms);
  });
});
