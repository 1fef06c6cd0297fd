import assert from "node:assert/strict";
import { startSampleIndex } from "../../support/sample-library.js";

const NEW_RELEASE = { date: "2024-10-01" };

describe("fixes that involve other packages", () => {
  let tally;
  before(async () => (tally = await startSampleIndex()));
  after(() => tally.index.stop());

  it("declare the package that a rewritten import needs, and leave a transitive deprecation alone", async () => {
    const countSource = "def count(): return 1\n";
    const deprecatedSource = `import warnings\ndef tick():\n    warnings.warn("Use count() instead.", DeprecationWarning)\n    return count()\n`;
    tally.index.release("ticks", "1.0", { "ticks.py": `${countSource}def tick(): return 1\n` });
    tally.index.release("ticks", "2.0", { "ticks.py": countSource + deprecatedSource }, NEW_RELEASE);
    tally.index.release("zones", "1.0", { "zones.py": "class Zone: pass\n" });
    tally.index.release(
      "clock",
      "1.0",
      { "clock.py": "from zones import Zone\ndef now(): return 1\n" },
      { requires: ["zones", "ticks"] },
    );
    tally.index.release(
      "clock",
      "2.0",
      { "clock.py": "def now(): return 1\n" },
      { ...NEW_RELEASE, requires: ["ticks>=2"] },
    );
    const project = tally.project({
      "requirements.txt": "clock>=1.0\n",
      "app.py":
        "import ticks\nfrom clock import Zone, now\n\ndef run():\n    Zone()\n    return now() + ticks.tick()\n",
      "test_app.py": "import app\n\ndef test_run():\n    assert app.run() == 2\n",
    });
    const { json } = await project.trial("clock", "--apply");
    assert.equal(json.verdict, "pass");
    assert.match(project.read("requirements.txt"), /^clock>=2\.0\nzones>=1\.0\n$/);
    assert.match(project.read("app.py"), /from zones import Zone\n[^]*ticks\.tick\(\)/);
    assert.ok(json.places.some(({ library, severity }) => library === "ticks" && severity === "deprecated"));
  });

  it("upgrade the package that owns a missing submodule", async () => {
    const createShimSource = (condition: string) =>
      `import sys, tally\n__path__ = []\nif ${condition}:\n    sys.modules["shim.moves"] = tally\n`;
    tally.index.release("shim", "1.0", { "shim.py": createShimSource('hasattr(tally, "twice")') });
    tally.index.release("shim", "1.1", { "shim.py": createShimSource("True") }, NEW_RELEASE);
    const project = tally.project({
      "requirements.txt": "tally==1.0\nshim>=1.0\n",
      "test_shim.py":
        "import tally\n\ndef test_double():\n    from shim.moves import double\n    assert double(1) == tally.double(1)\n",
    });
    const { json } = await project.trial("tally", "--apply");
    assert.equal(project.read("requirements.txt"), "tally==2.0\nshim>=1.1\n");
    assert.deepEqual([json.verdict, json.moves.at(-1).name, json.moves.at(-1).why], ["pass", "shim", "companion"]);
  });
});
