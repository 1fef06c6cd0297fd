import assert from "node:assert/strict";
import { runUptrial } from "../../support/cli.js";
import { createTempDirectory, writeFiles } from "../../support/repository.js";
import { startSampleIndex } from "../../support/sample-library.js";

const formatHalfPack = (replace: string) => `
  library = "tally"
  modules = ["tally"]
  source = "The changelog"
  given = "import tally"

  [[change]]
  changed = "2.0"

  [[change.pattern]]
  match = "tally.half($n)"
  replace = "${replace}"
  message = "It no longer rounds."
  before = "tally.half(3)"
  after = "${replace.replace("$n", "3")}"
`;

describe("uptrial pack", () => {
  const directory = createTempDirectory();
  let tally: Awaited<ReturnType<typeof startSampleIndex>>;
  before(async () => (tally = await startSampleIndex()));
  after(() => tally.index.stop());
  const runPackCommand = (...args: string[]) => runUptrial(directory, ["pack", ...args], tally.env);

  it("synthesizes a pack from two releases whose examples pass on those releases", async () => {
    const { stdout } = await runPackCommand("synth", "tally==2.0", "--from", "1.0");
    assert.match(stdout, /"tally.twice" = "tally.double"/);
    writeFiles(directory, { "tally.pack.toml": stdout });
    const { json } = await runPackCommand("check", "tally.pack.toml", "--run", "--json");
    assert.deepEqual([json.examples, json.ran], [2, 2]);
  });

  it("rejects a rule that changes a value when run with --run", async () => {
    writeFiles(directory, { "wrong.pack.toml": formatHalfPack("round($n / 2)") });
    const { exit, stderr } = await runPackCommand("check", "wrong.pack.toml", "--run");
    assert.equal(exit, 2);
    assert.match(stderr, /wrong\.pack\.toml:9: This example gave 1, and its rewrite gives 2\./);
  });

  it("rewrites a possible finding in a trial if it contains the token captured by its symptom", async () => {
    const effectKeys = "possible = true\n  quiet = true\n  symptom = 'uneven (\\w+)'\n  message";
    const formatSource = (cakeExpression: string) =>
      `import tally\n\ndef shares(cake, tea):\n    return ${cakeExpression}, tally.half(tea)\n`;
    const project = tally.project({
      "uptrial.toml": 'packs = ["tally.pack.toml"]\n',
      "tally.pack.toml": formatHalfPack("$n // 2").replace("message", effectKeys),
      "app.py": formatSource("tally.half(cake)"),
      "test_app.py": "import app\n\ndef test_shares():\n    assert app.shares(3, 2) == (1, 1), 'uneven cake'\n",
    });
    assert.equal((await project.trial("tally", "--apply")).json.verdict, "pass");
    assert.equal(project.read("app.py"), formatSource("cake // 2"));
  });

  it("applies a pack listed in the project settings during a scan", async () => {
    const project = tally.project({
      "uptrial.toml": 'packs = ["tally.pack.toml"]\n',
      "tally.pack.toml": formatHalfPack("$n // 2"),
      "app.py": "import tally\nprint(tally.half(1 + tally.double(1)))\n",
    });
    assert.match(
      (await project.run("scan", "tally==2.0", "--diff")).stdout,
      /^\+print\(\(1 \+ tally.double\(1\)\) \/\/ 2\)$/m,
    );
  });
});
