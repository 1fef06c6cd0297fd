import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import path from "node:path";
import { runUv } from "../../../engine/environments/uv/uv.js";
import { formatMarkdownReport } from "../../../engine/trial/reports/markdown-report.js";
import { acceptTrialChanges } from "../../../engine/trial/verdict.js";
import { runUptrial } from "../../support/cli.js";
import { startOsvMock } from "../../support/osv-mock.js";
import { startPackageIndex } from "../../support/package-index.js";
import { requirePython } from "../../support/prerequisites.js";
import { createTempDirectory, Repository, writeFiles } from "../../support/repository.js";

describe("upgrade planning", () => {
  let index, osv;
  before(async () => {
    [index, osv] = await Promise.all([startPackageIndex(), startOsvMock()]);
    for (const [version, operator] of [
      ["1.0", "//"],
      ["1.1.0", "//"],
      ["1.1.1", "/"],
      ["2.0", "/"],
    ]) {
      index.release("tally", version, {
        "tally/__init__.py": `def half(n): return n ${operator} 2\n`,
        "tally/CHANGES.md": "## 1.1.0\n- `half` is faster.\n- `double` is new.\n",
      });
    }
    for (const version of ["1.0.0", "1.0.1"]) index.release("linter", version, { "linter.py": "" });
    index.release("linter", "2.0", { "linter.py": "" }, { python: ">=3.99" });
    osv.addRecord("GHSA-1", "linter", ["1.0.0"], [{ introduced: "0" }, { fixed: "1.0.1" }]);
  });
  after(() => [index, osv].forEach((server) => server.stop()));

  function runCommand(...args: string[]) {
    const { root } = new Repository({
      "requirements.txt": "linter==1.0.0\ntally==1.0\n",
      "test_half.py": "import tally\n\ndef test_half():\n    assert tally.half(3) == 1\n",
    });
    return runUptrial(root, [...args, "--json"], { UV_INDEX: index.url, UPTRIAL_OSV_URL: osv.url });
  }

  it("sends no name from the user's own index without consent, and sorts advisories first", async () => {
    const refusedRun = await runCommand("outdated", "--security");
    assert.deepEqual([refusedRun.json.error.kind, osv.requestUrls], ["no_consent", []]);
    assert.match(refusedRun.stderr, /linter, tally/);
    const { json } = await runCommand("outdated", "--security", "--yes");
    assert.deepEqual(
      json.outdated.map(({ name, updateType, advisories }) => [name, updateType, advisories.length]),
      [
        ["linter", "patch", 1],
        ["tally", "major", 0],
      ],
    );
  });

  it("takes an untested security fix with --include-untested, and names it", async () => {
    const { json } = await runCommand("try", "--security", "--include-untested", "--yes");
    assert.deepEqual([json.verdict, json.moves.map(({ name, to }) => [name, to])], ["pass", [["linter", "1.0.1"]]]);
    assert.match(json.summary, /No test exercises linter/);
    const acceptedTrial = acceptTrialChanges({ ...json, verdict: "inconclusive", reason: "behavior_changed" });
    assert.match(acceptedTrial.summary, /No test exercises linter/);
  });

  it("fixes a locked transitive package, and lists a version that needs a newer Python", async function () {
    const { path: pythonPath } = await requirePython(this, "3.8");
    // The index that serves pip is the user's own, so its names may be sent.
    index.release("pip", "1.0", {});
    for (const version of ["1.0", "1.1", "1.2"])
      index.release("cipher", version, { "cipher.py": "def encrypt(): return 1\n" });
    index.release("vault", "1.0", { "vault.py": "" }, { requires: ["cipher"] });
    index.release("vault", "2.0", { "vault.py": "" }, { python: ">=3.12" });
    osv.addRecord("GHSA-2", "cipher", ["1.0"], [{ introduced: "0" }, { fixed: "1.1" }]);
    const env = { UV_INDEX: index.url, UPTRIAL_OSV_URL: osv.url };
    const manifest = '[project]\nname = "app"\nversion = "1"\nrequires-python = "==3.8.*"\ndependencies = ["vault"]\n';
    const directory = createTempDirectory();
    writeFiles(directory, { "pyproject.toml": manifest });
    await runUv(["lock", "--python", pythonPath, "--upgrade-package", "cipher==1.0"], { cwd: directory, env });
    const { root } = new Repository({
      "pyproject.toml": manifest,
      "uv.lock": readFileSync(path.join(directory, "uv.lock"), "utf8"),
      "test_cipher.py": "import cipher\n\ndef test_encrypt():\n    assert cipher.encrypt() == 1\n",
    });
    const { json: plan } = await runUptrial(root, ["outdated", "--security", "--yes", "--json"], env);
    assert.deepEqual(
      [plan.outdated.map(({ name, group }) => [name, group]), plan.needsNewerPython],
      [[["cipher", null]], [{ name: "vault", from: "1.0", latest: "2.0", latestRequiresPython: "3.12" }]],
    );
    const { text } = await runUptrial(root, ["try", "--security", "--apply", "--yes"], env);
    assert.match(readFileSync(path.join(root, "uv.lock"), "utf8"), /name = "cipher"\nversion = "1\.1"/, text);
  });

  it("bisects to the newest passing version, and quotes its release notes", async () => {
    const { json } = await runCommand("try", "tally", "--bisect", "--yes");
    assert.deepEqual([json.verdict, json.moves[0].to, json.heldBack[0].firstFailing], ["pass", "1.1.0", "1.1.1"]);
    assert.deepEqual(json.releaseNotes[0].entries, [{ version: "1.1.0", text: "`half` is faster." }]);
    assert.match(formatMarkdownReport(json), /## Release notes\n\n- tally\n {2}- 1\.1\.0: `` `half` is faster\. ``/);
  });

  it("upgrades a transitive package that the new Python breaks, and blames no package for a failure of Python's @slow", async function () {
    await requirePython(this, "3.8");
    index.release("compat", "1.0", {
      "compat.py": "import json, sys\njson.loads('1' if sys.version_info < (3, 9) else '')\n",
    });
    index.release("compat", "1.1", { "compat.py": "" }, { date: "2024-09-01" });
    for (const version of ["1.0", "1.1"])
      index.release(
        "forms",
        version,
        { "forms.py": "import compat\ndef parse(): return 1\n" },
        { requires: ["compat"] },
      );
    const tryAll = async (assertion: string) => {
      const { root } = new Repository({
        ".python-version": "3.8\n",
        "requirements.txt": "compat==1.0\n    # via forms\nforms==1.0\n    # via -r requirements.in\n",
        "test_forms.py": `import sys, forms\n\ndef test_parse():\n    assert forms.parse() and ${assertion}\n`,
      });
      const { json } = await runUptrial(root, ["try", "--all", "python==3.15", "--yes", "--json"], {
        UV_INDEX: index.url,
      });
      return [json.verdict, json.moves.flatMap(({ name, to }) => (to ? name : [])).sort(), json.heldBack];
    };
    assert.deepEqual(await Promise.all(["True", "sys.version_info < (3, 9)"].map(tryAll)), [
      ["pass", ["compat", "forms", "python"], []],
      ["fail", ["compat", "forms", "python"], []],
    ]);
  });

  it("holds back a named package that no test exercises", async () => {
    const { json } = await runCommand("try", "tally==1.1.0", "linter==1.0.1", "--yes");
    assert.deepEqual(
      [json.verdict, json.moves.map(({ name }) => name), json.heldBack.map(({ name, reason }) => [name, reason])],
      ["pass", ["tally"], [["linter", "not_exercised"]]],
    );
  });
});
