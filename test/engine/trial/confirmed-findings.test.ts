import assert from "node:assert/strict";
import { startSampleIndex } from "../../support/sample-library.js";

const NEW_SOURCE = "class Ledger:\n    def items(self): return [1]\n";
const OLD_SOURCE = `${NEW_SOURCE}    def iterate_items(self):\n        return self.items()\n`;
const formatFunction = (name: string) => `def ${name}(source):\n    return source.iterate_items()\n`;

describe("the remaining findings of a rule on which a test failed", () => {
  let tally;
  before(async () => {
    tally = await startSampleIndex();
    tally.index.release("ledger", "1.0", { "ledger.py": OLD_SOURCE });
    tally.index.release("ledger", "2.0", { "ledger.py": NEW_SOURCE }, { date: "2024-10-01" });
  });
  after(() => tally.index.stop());

  async function listRewrittenFunctions(testSource: string) {
    const project = tally.project({
      "requirements.txt": "ledger==1.0\n",
      "app.py": ["first", "second", "third"].map(formatFunction).join(""),
      "test_app.py": `import app, ledger, types\nOTHER = types.SimpleNamespace(iterate_items=list)\n${testSource}`,
    });
    assert.equal((await project.trial("ledger", "--apply")).json.verdict, "pass");
    return project.read("app.py").match(/\w+(?=\(source\):\s+return source\.items)/g);
  }

  it("are rewritten, unless a passing test ran them", async () => {
    const source =
      "def test_first():\n    assert app.first(ledger.Ledger())\ndef test_second():\n    assert not app.second(OTHER)\n";
    assert.deepEqual(await listRewrittenFunctions(source), ["first", "third"]);
  });

  it("are not rewritten if a test then fails on one", async () => {
    const source = "def test_both():\n    assert app.first(ledger.Ledger())\n    assert not app.second(OTHER)\n";
    assert.deepEqual(await listRewrittenFunctions(source), ["first"]);
  });
});
