import assert from "node:assert/strict";
import { existsSync, rmSync } from "node:fs";
import { runUptrial } from "../../support/cli.js";
import { requirePython } from "../../support/prerequisites.js";
import { PASSING_TEST_FILES, startSampleIndex } from "../../support/sample-library.js";
import { respondWith, startEndpoint } from "../../unit/agent/mock-endpoint.js";

describe("continuing from a base", () => {
  let tally: Awaited<ReturnType<typeof startSampleIndex>>;
  before(async () => (tally = await startSampleIndex()));
  after(() => tally.index.stop());

  it("changes nothing for an unknown base, a base with the same dependencies or a deleted trial", async () => {
    const project = tally.project(PASSING_TEST_FILES);
    const readState = () => [project.git("status", "--porcelain", "--ignored"), project.git("for-each-ref")];
    const expectUsageError = async (expectedMessage: RegExp, ...args: string[]) => {
      const expectedState = readState();
      const { exit, stderr } = await project.run(...args);
      assert.match(stderr, expectedMessage);
      assert.deepEqual([exit, readState()], [2, expectedState]);
    };
    await expectUsageError(/unknown is not a commit/, "try", "--base", "unknown", "--yes");
    await expectUsageError(/has the same dependencies/, "try", "--base", "main", "--yes");
    const { id } = (await project.trial("tally==2.0")).json;
    rmSync(`${project.root}/.uptrial/trials/${id}`, { recursive: true });
    await expectUsageError(
      new RegExp(`has no trial ${id}`),
      "exec",
      id,
      "--yes",
      "--",
      "python",
      "-c",
      "open('ran', 'w')",
    );
    assert.ok(!existsSync(`${project.root}/.uptrial/trials/${id}`));
  });

  it("finishes an upgrade of Python @slow", async function () {
    await requirePython(this, "3.12");
    await requirePython(this, "3.13");
    const project = tally.project({
      ".python-version": "3.12\n",
      "app.py": "import sys\n\ndef is_supported():\n    return sys.version_info < (3, 13)\n",
      "test_app.py": "import app\n\ndef test_supported():\n    assert app.is_supported()\n",
    });
    await project.run("land", (await project.trial("python==3.13")).json.id, "--unverified", "--branch", "upgrade");
    project.git("switch", "-q", "upgrade");
    project.commit({ "app.py": project.read("app.py").replace("13", "14") });
    for (const args of [[], ["python==3.13"]]) {
      const { verdict, moves, files } = (await project.trial(...args)).json;
      assert.deepEqual([verdict, moves.length, files], ["pass", 1, []]);
      assert.match(`${moves[0].name} ${moves[0].from} ${moves[0].to}`, /^python 3\.12\.\d+ 3\.13\./);
    }
  });

  it("accepts a weakened test with --accept-changes, unless a contract protects it", async () => {
    const project = tally.project(PASSING_TEST_FILES);
    const weakenedFiles = {
      "requirements.txt": "tally==2.0\n",
      "test_double.py": PASSING_TEST_FILES["test_double.py"].replace("== 4", "> 0"),
    };
    project.write(weakenedFiles);
    const { json: accepted } = await project.trial("--base", "main", "--accept-changes");
    assert.deepEqual([accepted.verdict, accepted.weakening.length], ["pass", 1]);

    project.git("restore", ".");
    await project.run("contract", "lock", "--yes");
    project.git("switch", "-qc", "bump");
    project.commit(weakenedFiles);
    const { json: trial } = await project.trial("--base", "main", "--accept-changes");
    assert.deepEqual([trial.reason, trial.weakening[0].isProtected], ["tests_weakened", true]);
    assert.notEqual((await project.run("land", trial.id, "--accept-changes")).exit, 0);
  });

  it("upgrades a dependent package, names each version that it tries, and applies a model's fix @slow", async () => {
    const createPlugin = (name: string) => ({ "plugin.py": `import tally\ndef run(): return tally.${name}(2)\n` });
    tally.index.release("plugin", "1.0", createPlugin("twice"), { requires: ["tally"] });
    tally.index.release("plugin", "1.1", createPlugin("twice"), { requires: ["tally"], date: "2024-08-01" });
    tally.index.release("plugin", "2.0", createPlugin("double"), { requires: ["tally"], date: "2024-09-01" });
    const project = tally.project({
      "requirements.txt": "plugin==1.0\ntally==1.0\n",
      "app.py": "import tally\n\ndef split_bill(amount):\n    return tally.half(amount)\n",
      "test_app.py": "import app\n\ndef test_split():\n    assert app.split_bill(3) == 1\n",
      "test_plugin.py": "import plugin\n\ndef test_run():\n    assert plugin.run() == 4\n",
    });
    project.git("switch", "-qc", "bump");
    project.commit({
      "requirements.txt": "plugin==1.0\ntally==2.0\n",
      "app.py": `# Billing.\n${project.read("app.py")}`,
    });
    const edits = [{ path: "app.py", startLine: 5, endLine: 5, replacement: "    return int(tally.half(amount))" }];
    const endpoint = await startEndpoint(respondWith(JSON.stringify({ edits })));
    const { json: trial, stderr } = await runUptrial(
      project.root,
      ["try", "--base", "main", "--agent", "http", "--branch", "fixed", "--yes", "--json"],
      { ...tally.env, UPTRIAL_AGENT_URL: endpoint.url, UPTRIAL_AGENT_MODEL: "scripted" },
    ).finally(endpoint.stop);
    assert.equal(trial.verdict, "pass", stderr);
    assert.match(stderr, /plugin 1\.1[^]*after: 0 of 2 tests passed[^]*plugin 2\.0[^]*after: 1 of 2 tests passed/);
    assert.equal(project.git("show", "fixed:requirements.txt"), "plugin==2.0\ntally==2.0");
    assert.match(project.git("show", "fixed:app.py"), /^# Billing[^]*int\(tally/);
    assert.equal(project.git("rev-parse", "fixed^"), project.git("rev-parse", "bump"));
  });
});
