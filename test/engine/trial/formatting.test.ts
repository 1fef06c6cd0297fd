import assert from "node:assert/strict";
import { startSampleIndex } from "../../support/sample-library.js";

const TEST_FILES = { "test_sums.py": "import sums\n\ndef test_pair():\n    assert sums.pair(2) == 4\n" };
const FUNCTION_SOURCE = "\n\ndef pair(number):\n    return twice(number) + 0 * half(number)\n";
const SOURCE = `from tally import half, twice\n${FUNCTION_SOURCE}`;
/** The edited `return` statement is one character longer. */
const LINE_LENGTH = 43;
const FORMATTED_SOURCE = `from tally import double, half


def pair(number):
    return double(number) + 0 * half(
        number
    )
`;

describe("the project's formatter", () => {
  let tally;
  before(async () => (tally = await startSampleIndex()));
  after(() => tally.index.stop());

  async function applyUpgrade(pyproject: string, source: string) {
    const project = tally.project({ ...TEST_FILES, "pyproject.toml": pyproject, "sums.py": source });
    const { json } = await project.trial("tally", "--apply");
    assert.equal(json.verdict, "pass");
    return { json, text: project.read("sums.py") };
  }

  it("is ruff, which keeps a formatted file formatted, with its line endings", async () => {
    const pyproject = `[tool.ruff]\nline-length = ${LINE_LENGTH}\nlint.select = ["I"]\n[tool.ruff.format]\n`;
    const { json, text } = await applyUpgrade(pyproject, SOURCE.replaceAll("\n", "\r\n"));
    assert.equal(text, FORMATTED_SOURCE.replaceAll("\n", "\r\n"));
    assert.deepEqual(
      json.places.map(({ line }) => line),
      [1, 5],
    );
  });

  it("is black with isort, which leave the unedited lines alone", async () => {
    const unformattedLine = "unit={ 'a':1 }\n";
    const pyproject = `[tool.black]\nline-length = ${LINE_LENGTH}\n[tool.isort]\n`;
    const { text } = await applyUpgrade(pyproject, SOURCE + unformattedLine);
    assert.equal(text, FORMATTED_SOURCE + unformattedLine);
  });

  it("may fail without the loss of an edit", async () => {
    const { json, text } = await applyUpgrade('[tool.ruff.format]\nquote-style = "curly"\n', SOURCE);
    assert.match(text, /return double\(number\) \+ 0 \* half\(number\)\n/);
    assert.match(json.notes.join(), /Run your formatter on the edited lines.*ruff failed/);
  });
});
