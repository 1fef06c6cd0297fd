import assert from "node:assert/strict";
import { runUptrial } from "../../support/cli.js";
import { Repository } from "../../support/repository.js";
import { PASSING_TEST_FILES, FIXABLE_PROJECT_FILES, startSampleIndex } from "../../support/sample-library.js";

const STOCK_FILES = {
  "stock.py": "import tally\n\ndef share(n):\n    return list(range(tally.half(n)))\n",
  "test_stock.py": "import stock\n\ndef test_share():\n    assert stock.share(5) == [0, 1]\n",
};

/** Starts the sample index for the enclosing suite. Call it before `useSharedEditor`, which inherits `UV_INDEX`. */
export function useSampleIndex() {
  const sample = {} as Awaited<ReturnType<typeof startSampleIndex>>;
  before(async () => {
    Object.assign(sample, await startSampleIndex());
    Object.assign(process.env, sample.env);
    sample.index.release("label", "1.0", { "label.py": "def of(n): return f'#{n}'\n" });
    sample.index.release("label", "1.1", { "label.py": "def of(n): return '#' + str(n)\n" }, { date: "2024-09-01" });
  });
  after(() => {
    sample.index.stop();
    for (const name of Object.keys(sample.env)) delete process.env[name];
  });
  return sample;
}

/** Runs a trial with the CLI, which is faster than running it through the editor, and returns its JSON. */
export async function storeTrial(directory: string, args: string[], expectedVerdict: "pass" | "fail") {
  const { json } = await runUptrial(directory, ["try", ...args, "--yes", "--json"]);
  assert.equal(json.verdict, expectedVerdict);
  return json;
}

/** Creates a project that regresses with `tally` 2.0, and passes with `label` 1.1. */
export function createShopRepository() {
  return new Repository({
    // Trimming trailing whitespace on save would change the first line.
    "requirements.txt": "# What the shop needs.  \r\nlabel==1.0\r\ntally==1.0\r\n",
    "test_label.py": "import label\n\ndef test_label():\n    assert label.of(1) == '#1'\n",
    ...PASSING_TEST_FILES,
    ...FIXABLE_PROJECT_FILES,
    ...STOCK_FILES,
  });
}

/** Creates a project that regresses with `tally` 2.0, and has settings for the Python extension. */
export function createBillingRepository() {
  return new Repository({
    "pyproject.toml": '[project]\nname = "billing"\nversion = "1"\ndependencies = ["tally==1.0"]\n',
    "test_waiting.py": `
      import os, time

      def test_waiting():
          while os.path.exists(os.environ.get("WAIT_FOR", "")):
              time.sleep(0.1)
    `,
    ".gitignore": "*.env\n",
    ".vscode/settings.json": JSON.stringify({
      "python.testing.pytestArgs": ["-k", "not left_out"],
      "python.envFile": "${workspaceFolder}/tests.env",
    }),
    ...PASSING_TEST_FILES,
    ...FIXABLE_PROJECT_FILES,
    ...STOCK_FILES,
  });
}
