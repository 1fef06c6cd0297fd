import assert from "node:assert/strict";
import { PASSING_TEST_FILES, startSampleIndex } from "../../support/sample-library.js";

const MODULE_SOURCE = "def rings(): return 1\n";

describe("try --all", () => {
  let tally;
  before(async () => (tally = await startSampleIndex()));
  after(() => tally.index.stop());

  function publishVersions(
    name: string,
    oldSource: string,
    newSource: string,
    requires: [string[], string[]] = [[], []],
  ) {
    tally.index.release(name, "1.0", { [`${name}.py`]: oldSource }, { requires: requires[0] });
    tally.index.release(name, "2.0", { [`${name}.py`]: newSource }, { requires: requires[1], date: "2024-10-01" });
  }

  async function runUpgradeAll(names: string[], files = {}) {
    const tests = names.map((name) => [
      `test_${name}.py`,
      `import ${name}\n\ndef test_${name}():\n    assert ${name}.rings() == 1\n`,
    ]);
    const requirements = ["tally", ...names].map((name) => `${name}==1.0\n`).join("");
    const project = tally.project({
      ...PASSING_TEST_FILES,
      ...Object.fromEntries(tests),
      "requirements.txt": requirements,
      ...files,
    });
    const { json, stderr } = await project.trial("--all", "--branch", "safe");
    return {
      project,
      json,
      reasons: Object.fromEntries(json.heldBack.map(({ name, summary }) => [name, summary])),
      taken: json.moves.map(({ name }) => name),
      attempts: stderr.match(/Trying .* together|Bisecting/g).length,
    };
  }

  it("holds back an upgrade that removes a name, and its dependent, in one step", async () => {
    publishVersions("trunk", MODULE_SOURCE, "def years(): return 1\n");
    publishVersions("twig", MODULE_SOURCE, MODULE_SOURCE, [["trunk"], ["trunk>=2"]]);
    publishVersions("moss", MODULE_SOURCE, MODULE_SOURCE, [["trunk"], ["trunk"]]);
    const { reasons, taken: upgradedNames, attempts: attemptCount } = await runUpgradeAll(["trunk", "twig", "moss"]);
    assert.deepEqual([upgradedNames, attemptCount], [["moss", "tally"], 2]);
    assert.match(reasons.trunk, /^trunk 2\.0 breaks test_trunk::test_trunk at test_trunk\.py:4: AttributeError/);
    assert.match(reasons.twig, /^twig 2\.0 also installs trunk 2\.0, which breaks test_trunk::test_trunk/);
  });

  it("attributes a transitive dependency's failure to the upgrade that requires it", async () => {
    publishVersions("sap", "def flow(): return 1\n", "def flow(): return 1 / 0\n");
    const barkSource = "import sap\ndef rings(): return sap.flow()\n";
    publishVersions("bark", barkSource, barkSource, [["sap"], ["sap"]]);
    publishVersions("bud", MODULE_SOURCE, MODULE_SOURCE, [[], ["sap>=2"]]);
    const {
      reasons,
      taken: upgradedNames,
      attempts: attemptCount,
    } = await runUpgradeAll(["bark", "bud"], {
      "requirements.txt": "tally==1.0\nbark==1.0\nbud==1.0\n-c constraints.txt\n",
      "constraints.txt": "sap==1.0\n",
    });
    assert.deepEqual([upgradedNames, attemptCount], [["bark", "tally"], 3]);
    assert.match(reasons.bud, /^bud 2\.0 also installs sap 2\.0, which breaks test_bark::test_bark: ZeroDivisionError/);
  });

  it("keeps an upgrade that only raised the error, and stores the artifacts of the passing set @slow", async () => {
    publishVersions("soil", `${MODULE_SOURCE}DEPTH = 1\n`, `${MODULE_SOURCE}DEPTH = 0\n`);
    const rootSource = "import soil\ndef rings(): return 1 // soil.DEPTH\n";
    publishVersions("root", rootSource, rootSource, [["soil"], ["soil"]]);
    const { project, json, reasons, taken: upgradedNames } = await runUpgradeAll(["root", "soil"]);
    assert.deepEqual([upgradedNames, Object.keys(reasons)], [["root", "tally"], ["soil"]]);
    assert.match(project.read(`.uptrial/trials/${json.id}/freeze-after.txt`), /^root==2\.0$.*^soil==1\.0$/ms);
  });

  it("holds back the package on which another sets an upper bound", async () => {
    publishVersions("seed", MODULE_SOURCE, MODULE_SOURCE);
    publishVersions("cone", MODULE_SOURCE, MODULE_SOURCE, [["seed"], ["seed<2"]]);
    const { json, taken: upgradedNames } = await runUpgradeAll(["cone", "seed"]);
    assert.deepEqual(upgradedNames, ["cone", "tally"]);
    assert.deepEqual(
      json.heldBack.map(({ name, verdict }) => [name, verdict]),
      [["seed", "conflict"]],
    );
  });
});
