import assert from "node:assert/strict";
import { startSampleIndex } from "../../support/sample-library.js";

const SOURCE = "import tally\n\nvalue = tally.twice(1)\n";

describe("uptrial scan --diff", () => {
  let tally: Awaited<ReturnType<typeof startSampleIndex>>;
  before(async () => (tally = await startSampleIndex()));
  after(() => tally.index.stop());

  it("omits nested projects and undecodable files, and includes only UTF-8 files in JSON output", async () => {
    const project = tally.project({
      "requirements.txt": "tally==1.0\n-e ./shared\n",
      "app/__init__.py": "",
      "app/setup.py": SOURCE,
      "shared/pyproject.toml": '[project]\nname = "shared"\nversion = "1"\n',
      "shared/helper.py": SOURCE,
      "plugin/pyproject.toml": '[project]\nname = "plugin"\nversion = "1"\ndependencies = ["tally==1.0"]\n',
      "plugin/inner.py": SOURCE,
      "latin.py": Buffer.from(`# coding: latin-1\n${SOURCE}# café\n`, "latin1"),
      "undeclared.py": Buffer.from(`${SOURCE}# café\n`, "latin1"),
    });
    const { json, stderr } = await project.run("scan", "tally==2.0", "--diff", "--json");
    assert.deepEqual(json.patch.match(/(?<=^\+\+\+ b\/)\S+/gm), ["app/setup.py", "shared/helper.py"]);
    assert.match(stderr, /leaves 3 breaking[^]*nested projects.*plugin[^]*undeclared\.py[^]*latin\.py/);
  });
});
