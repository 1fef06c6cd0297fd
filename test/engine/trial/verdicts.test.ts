import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { runUptrial } from "../../support/cli.js";
import {
  REGRESSING_TEST_FILES,
  PASSING_TEST_FILES,
  FIXABLE_PROJECT_FILES,
  startSampleIndex,
} from "../../support/sample-library.js";

describe("trial verdicts", () => {
  let tally;
  before(async () => (tally = await startSampleIndex()));
  after(() => tally.index.stop());

  it("applies rule fixes, and writes only the trial artifacts", async () => {
    const project = tally.project(FIXABLE_PROJECT_FILES);
    const { exit, json } = await project.trial("tally");
    assert.deepEqual([exit, json.verdict, json.tests.passedBefore], [0, "pass", 1]);
    assert.deepEqual(json.moves, [{ name: "tally", from: "1.0", to: "2.0", why: "asked" }]);
    assert.deepEqual(
      json.places.map(({ path, line, outcome, ran }) => [path, line, outcome, ran]),
      [["sums.py", 4, "rule", true]],
    );
    assert.deepEqual(
      json.edits.map(({ path, by, linesRun }) => [path, by, linesRun]),
      [
        ["requirements.txt", "pin", []],
        ["sums.py", "rule", [4]],
      ],
    );
    assert.equal(project.git("status", "--porcelain"), "");
    project.git("apply", `.uptrial/trials/${json.id}/changes.patch`);
    assert.match(project.read("sums.py"), /tally\.double\(n\)/);
  });

  it("neither edits nor is blocked by a nested project or a script that keeps its own pin", async () => {
    const project = tally.project({
      ...FIXABLE_PROJECT_FILES,
      "plugin/pyproject.toml": '[project]\nname = "plugin"\nversion = "1"\ndependencies = ["tally==1.0"]\n',
      "plugin/inner.py": FIXABLE_PROJECT_FILES["sums.py"],
      "report.py": `# /// script\n# dependencies = ["tally==1.0"]\n# ///\n${FIXABLE_PROJECT_FILES["sums.py"]}`,
    });
    const { json } = await project.trial("tally");
    assert.deepEqual(
      json.edits.map(({ path }) => path),
      ["requirements.txt", "sums.py"],
    );
    assert.deepEqual(
      json.places.map(({ path, outcome }) => [path, outcome]),
      [
        ["plugin/inner.py", "ignored"],
        ["report.py", "ignored"],
        ["sums.py", "rule"],
      ],
    );
    assert.match(json.notes.join("\n"), /Nested projects were not edited.*: plugin\./);
    assert.deepEqual([json.verdict, json.unwritten], ["pass", ["report.py:2"]]);

    project.write({ "test_report.py": "def test_import():\n    import report\n" });
    assert.equal((await project.trial("tally")).json.reason, "unresolved");
  });

  it("fails on a regression, repeats the output with show, and removes secrets and terminal escapes", async () => {
    const testSource =
      "import os, tally\n\ndef test_leak():\n    if tally.half(3) != 1:\n        raise ValueError('\\x1b[2J' + os.environ['SHOP_TOKEN'])\n";
    const project = tally.project({
      ...PASSING_TEST_FILES,
      "test_leak.py": testSource,
      "uptrial.toml": 'pass-env = ["SHOP_TOKEN"]\n',
    });
    const run = await runUptrial(project.root, ["try", "tally==2.0", "--yes"], {
      ...tally.env,
      SHOP_TOKEN: "hunter2hunter2",
    });
    assert.equal(run.exit, 3);
    assert.match(run.stdout, /test_leak\.py:5: ValueError.*\[redacted\]\n +test_leak::test_leak/);
    assert.ok(!run.text.includes("\u001b"));
    assert.equal((await project.run("show")).stdout, run.stdout);
    const artifactEntries = readdirSync(path.join(project.root, ".uptrial"), { recursive: true, withFileTypes: true });
    const texts = artifactEntries
      .filter((entry) => entry.isFile())
      .map((entry) => readFileSync(path.join(entry.parentPath, entry.name), "utf8"));
    assert.ok(texts.length > 5 && !texts.join().includes("hunter2"));
  });

  it("is inconclusive with an unresolved breaking finding until the user ignores it", async () => {
    const source = "import tally\n\ndef close():\n    tally.audit()\n";
    const project = tally.project({ ...PASSING_TEST_FILES, "ledger.py": source });
    const { exit, json } = await project.trial("tally");
    assert.deepEqual([exit, json.reason, json.places[0].ran], [6, "unresolved", false]);
    project.write({ "ledger.py": source.replace("audit()", "audit()  # uptrial: ignore") });
    assert.equal((await project.trial("tally")).json.verdict, "pass");
  });

  it("is inconclusive when there are no tests or none covers the library", async () => {
    const project = tally.project({ "sums.py": "import tally\n\ndef pair(n):\n    return tally.double(n)\n" });
    assert.equal((await project.trial("tally")).json.reason, "no_tests");
    project.write({ "test_other.py": "import sums\n\ndef test_other():\n    assert sums\n" });
    assert.equal((await project.trial("tally")).json.reason, "not_exercised");
  });

  it("reports the failing conftest line with pytest 7 and pluggy 1.3", async () => {
    const project = tally.project({
      ...PASSING_TEST_FILES,
      "requirements.txt": "tally==1.0\npytest==7.4.3\npluggy==1.3.0\n",
      "conftest.py": "import tally\nassert tally.half(3) == 1, 'rounded'\n",
    });
    const [{ error, frames }] = (await project.trial("tally")).json.tests.broken;
    assert.match(error, /^AssertionError: rounded/);
    assert.deepEqual([frames.at(-1).path, frames.at(-1).line], ["conftest.py", 2]);
  });

  it("upgrades a dependent package that fails with the new version", async () => {
    const createChartsFiles = (call) => ({ "charts.py": `import tally\ndef bar(n): return "#" * int(${call})\n` });
    tally.index.release("charts", "1.0", createChartsFiles("tally.twice(n)"), { requires: ["tally"] });
    tally.index.release("charts", "1.1", createChartsFiles("tally.double(n)"), {
      requires: ["tally"],
      date: "2024-10-01",
    });
    tally.index.release("charts", "2.0", createChartsFiles("0"), { requires: ["tally"], date: "2024-11-01" });
    const project = tally.project({
      "requirements.txt": "tally==1.0\ncharts==1.0\n",
      "test_bar.py": "import charts\n\ndef test_bar():\n    assert charts.bar(1) == '##'\n",
    });
    const { json } = await project.trial("tally");
    assert.equal(json.verdict, "pass");
    assert.deepEqual(
      json.moves.find((versionChange) => versionChange.name === "charts"),
      { name: "charts", from: "1.0", to: "1.1", why: "companion", requiredBy: [] },
    );
  });

  it("upgrades a dependent package with undeclared requirements, unless a finding explains the failure @slow", async () => {
    const createBarsFiles = (call) => ({
      "bars.py": `import tally\ndef bar(n): return ${call}\ndef call(work): return work()\n`,
    });
    tally.index.release("bars", "1.0", createBarsFiles("tally.twice(n)"));
    tally.index.release("bars", "1.1", createBarsFiles("tally.double(n)"), { date: "2024-10-01" });
    const runTrialWithAssertion = (assertion) =>
      tally
        .project({
          "requirements.txt": "tally==1.0\nbars==1.0\n",
          "test_bar.py": `import bars, tally\n\ndef test_bar():\n    assert ${assertion}\n`,
        })
        .trial("tally");
    const { json } = await runTrialWithAssertion("bars.bar(1) == tally.double(1)");
    assert.deepEqual([json.verdict, json.moves.at(-1).why], ["pass", "companion"]);
    const explainedRun = await runTrialWithAssertion("bars.bar(1) == 2 and tally.audit() is None");
    assert.equal(explainedRun.json.verdict, "fail");
    assert.doesNotMatch(explainedRun.stderr, /trying to move it too/);
  });

  it("upgrades a dependent package and its requirement when its newest version conflicts", async () => {
    const createPlotsFiles = (call) => ({ "plots.py": `import tally\ndef bar(n): return "#" * int(${call})\n` });
    const createReleaseOptions = (date, ...requires) => ({ requires, date });
    tally.index.release("inks", "1.0", { "inks.py": "" });
    tally.index.release("inks", "2.0", { "inks.py": "" }, createReleaseOptions("2024-10-01"));
    tally.index.release("plots", "1.0", createPlotsFiles("tally.twice(n)"), { requires: ["tally", "inks"] });
    tally.index.release(
      "plots",
      "1.1",
      createPlotsFiles("tally.twice(n)"),
      createReleaseOptions("2024-10-01", "tally", "inks"),
    );
    tally.index.release(
      "plots",
      "1.2",
      createPlotsFiles("tally.double(n)"),
      createReleaseOptions("2024-10-02", "tally", "inks>=2"),
    );
    tally.index.release(
      "plots",
      "2.0",
      createPlotsFiles("tally.double(n)"),
      createReleaseOptions("2024-11-01", "tally>=3"),
    );
    const project = tally.project({
      "requirements.txt": "tally==1.0\nplots==1.0\n",
      "test_bar.py": "import plots\n\ndef test_bar():\n    assert plots.bar(1) == '##'\n",
    });
    const { json } = await project.trial("tally");
    assert.deepEqual(
      [json.verdict, ...json.moves.map(({ name, to }) => `${name} ${to}`)],
      ["pass", "tally 2.0", "plots 1.2", "inks 2.0"],
    );
  });

  it("declares an imported package that the new version no longer requires", async () => {
    tally.index.release("zones", "1.0", { "zones.py": "UTC = 0\n" });
    tally.index.release("clock", "1.0", { "clock.py": "def now(): return 1\n" }, { requires: ["zones"] });
    tally.index.release("clock", "2.0", { "clock.py": "def now(): return 1\n" }, { date: "2024-10-01" });
    const project = tally.project({
      "requirements.txt": "clock==1.0\n",
      "untested.py": "import zones\n\nprint(zones.UTC)\n",
      "test_now.py": "import clock\n\ndef test_now():\n    assert clock.now()\n",
    });
    assert.equal((await project.trial("clock", "--no-fix")).json.reason, "unresolved");
    assert.equal((await project.trial("clock", "--apply")).json.verdict, "pass");
    assert.match(project.read("requirements.txt"), /^clock==2\.0\nzones[>=]=1\.0\n$/);
  });

  it("commits all passing upgrades together, and reports why the others are held back", async () => {
    for (const name of ["ash", "elm", "oak"]) {
      tally.index.release(name, "1.0", { [`${name}.py`]: "def rings(): return 1\n" });
      tally.index.release(name, "2.0", { [`${name}.py`]: "def rings(): return 1\n" }, { date: "2024-10-01" });
    }
    const project = tally.project({
      ...REGRESSING_TEST_FILES,
      "requirements.txt": "ash==1.0\nelm==1.0\noak==1.0\ntally==1.0\n",
      "test_trees.py": "import ash, oak\n\ndef test_trees():\n    assert ash.rings() == oak.rings()\n",
    });
    const { json } = await project.trial("--all", "--branch", "safe");
    assert.deepEqual(
      json.heldBack.map(({ name, verdict, tests }) => [name, verdict, tests]),
      [
        ["tally", "fail", ["test_half::test_half"]],
        ["elm", "inconclusive", []],
      ],
    );
    assert.equal(project.git("show", "safe:requirements.txt"), "ash==2.0\nelm==1.0\noak==2.0\ntally==1.0");
  });

  it("runs nothing without consent, and reports invalid input without a stack trace", async () => {
    const project = tally.project(PASSING_TEST_FILES);
    const errorCases = [
      [["try", "tally"], /--yes/],
      [["try", "--yes"], /names, --all or --base/],
      [["try", "tally>=2", "--yes"], /NAME==VERSION/],
      [["try", "tally", "--as-of", "spring", "--yes"], /not a valid date/],
      [["show"], /no trial yet/],
    ];
    for (const [args, message] of errorCases) {
      const run = await project.run(...args);
      assert.equal(run.exit, 2);
      assert.match(run.stderr, message);
      assert.doesNotMatch(run.stderr, /^\s+at /m);
    }
    assert.ok(!existsSync(path.join(project.root, ".uptrial")));
    const withoutGit = await runUptrial(project.root, ["try", "tally", "--yes"], { PATH: "" });
    assert.deepEqual([withoutGit.exit, /Install git/.test(withoutGit.stderr)], [2, true]);
  });

  it("stores an applicable patch when a directory name is also a value in .env", async () => {
    const project = tally.project({
      ".env": "PROJECT=bookkeeping\n",
      "bookkeeping/sums.py": FIXABLE_PROJECT_FILES["sums.py"],
      "bookkeeping/test_sums.py": FIXABLE_PROJECT_FILES["test_sums.py"],
    });
    const { json } = await project.trial("tally");
    project.git("apply", `.uptrial/trials/${json.id}/changes.patch`);
    assert.match(project.git("diff", "bookkeeping"), /\+ +return tally\.double/);
  });
});
