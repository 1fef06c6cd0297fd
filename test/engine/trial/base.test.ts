import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { execa } from "execa";
import { startSampleIndex } from "../../support/sample-library.js";

const APP_SOURCE = "import tally\n\ndef split_bill(amount):\n    return tally.half(amount)\n";
const TEST_SOURCE = "import app\n\ndef test_split():\n    assert app.split_bill(3) == 1\n";
const OTHER_TEST_SOURCE = "import tally\n\ndef test_double():\n    assert tally.double(2) == 4\n";

describe("a trial with a base", () => {
  let tally: Awaited<ReturnType<typeof startSampleIndex>>;
  before(async () => (tally = await startSampleIndex()));
  after(() => tally.index.stop());

  it("continues an unverified commit until a manual fix passes", async () => {
    const project = tally.project({
      "app.py": APP_SOURCE,
      "test_app.py": TEST_SOURCE,
      "test_other.py": OTHER_TEST_SOURCE,
    });
    await project.run("land", (await project.trial("tally==2.0")).json.id, "--unverified", "--branch", "upgrade");
    project.git("switch", "-q", "upgrade");

    project.commit({
      "test_app.py": TEST_SOURCE.replace("def test_split", "import pytest\n@pytest.mark.skip\ndef test_split"),
    });
    const { json: weakened } = await project.trial();
    assert.deepEqual([weakened.reason, weakened.weakening[0].path], ["tests_weakened", "test_app.py"]);

    project.commit({
      "app.py": `\n\n${APP_SOURCE.replace("tally.half(amount)", "int(tally.half(amount))")}`,
      "test_app.py": TEST_SOURCE.replace("test_split", "test_split_bill"),
    });
    const { json: fixed, stderr } = await project.trial();
    assert.deepEqual([fixed.verdict, fixed.moves], ["pass", [{ name: "tally", from: "1.0", to: "2.0", why: "asked" }]]);
    assert.match(stderr, /from an earlier trial/);
    assert.equal((await project.run("land", fixed.id)).exit, 0);
  });

  it("applies rules to an existing upgrade, and rejects a base without one", async () => {
    const project = tally.project({
      "app.py": "import tally\n\ndef pair(n):\n    return tally.twice(n)\n",
      "test_app.py":
        "import app\n\ndef test_pair():\n    assert app.pair(2) == 4\n\ndef test_zero():\n    assert app.pair(0) == 0\n",
    });
    for (const [base, expected] of [
      ["unknown", /not a commit/],
      ["main", /same dependencies/],
    ] as const) {
      const { exit, stderr } = await project.trial("--base", base);
      assert.equal(exit, 2);
      assert.match(stderr, expected);
    }
    project.git("switch", "-qc", "bump");
    project.commit({ "requirements.txt": "tally==2.0\n" });
    const { json: trial } = await project.trial("--base", "main");
    assert.deepEqual([trial.verdict, trial.files.map(({ path }: { path: string }) => path)], ["pass", ["app.py"]]);

    const { stdout } = await project.run("gate", "--base", "main", "--yes");
    for (const text of [stdout, project.read(".uptrial/gate/report.md")]) {
      assert.match(text, /app\.py:4: AttributeError.*\n\s+at test_app\.py:4 in test_pair\n\s+at app\.py:4 in pair/);
      assert.match(text, /test_app::test_pair .*\n\s+test_app::test_zero /);
      assert.equal(text.match(/AttributeError/g)?.length, 1);
    }
    assert.ok(existsSync(`${project.root}/.uptrial/gate/report.json`));
  });

  it("changes only the versions that differ in the lockfile", async () => {
    const project = tally.project({
      "test_other.py": OTHER_TEST_SOURCE,
      "requirements.txt": "",
      "pyproject.toml":
        '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.10"\ndependencies = ["tally"]\n',
    });
    const lockVersion = (pin: string) => execa("uv", ["lock", "-P", pin], { cwd: project.root, env: tally.env });
    await lockVersion("tally==1.0");
    project.commit({ "README.md": "" });
    await lockVersion("tally==2.0");
    const { json: trial } = await project.trial("--base", "HEAD");
    assert.deepEqual([trial.verdict, trial.moves], ["pass", [{ name: "tally", from: "1.0", to: "2.0", why: "asked" }]]);
  });
});
