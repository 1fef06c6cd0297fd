import path from "node:path";
import type { Environment } from "../../../engine/environments/types.js";
import { chooseTestCommand } from "../../../engine/test-runs/command/test-command.js";
import { openWorkingCopy } from "../../../engine/workspace/working-copy.js";
import { runTests } from "../../../engine/test-runs/run.js";
import { openProjectSandbox } from "../../../engine/workspace/project-sandbox.js";
import { readSourceTree } from "../../../engine/workspace/source-tree.js";
import { CLI_PATH } from "../../support/cli.js";
import { Repository, createTempDirectory, writeFiles } from "../../support/repository.js";
import { startSampleIndex } from "../../support/sample-library.js";
import { commitAll, createUpgradeRepository, UPGRADES } from "../upgrades.js";
import {
  MEMORY_REPORTER_URL,
  measureMedians,
  withTempDirectory,
  runOrThrow,
  findPython,
  getScriptPath,
  formatSeconds,
  createTablePrinter,
  runTimed,
  type Section,
} from "../utilities.js";

const PYTHON_VERSIONS = ["3.11", "3.15"];
const ROUND_COUNT = 9;
const TEST_COUNT = 100;

/** The worst case for line coverage: all the time is spent in short loops and calls in project code. */
const SUITE = {
  "numbers_.py": `
    def fibonacci(n):
        if n < 2:
            return n
        return fibonacci(n - 1) + fibonacci(n - 2)

    def collatz(n):
        steps = 0
        while n != 1:
            if n % 2:
                n = 3 * n + 1
            else:
                n //= 2
            steps += 1
        return steps
  `,
  "test_numbers.py": `
    import pytest
    from numbers_ import collatz, fibonacci

    @pytest.mark.parametrize("n", range(${TEST_COUNT}))
    def test_numbers(n):
        assert fibonacci(22) == 17711
        assert max(collatz(start) for start in range(1, 1500)) == 181
  `,
};

interface SuiteOptions {
  requirements: string[];
  pytestArgs?: string;
}

/** Published projects with fast tests that make many calls, and the requirements that run them on each Python. */
const REAL_SUITES: (SuiteOptions & { name: string })[] = [
  { name: "cloup-3.0.5+click", requirements: ["click==8.1.7", "typing-extensions"] },
  {
    name: "yamllint-1.26.3+pyyaml",
    requirements: ["pyyaml", "pathspec<0.13"],
    pytestArgs: "tests/test_spec_examples.py",
  },
  {
    name: "django-crispy-forms-1.14.0+django",
    requirements: ["django<5", "pytest-django"],
    pytestArgs: "-k bootstrap4",
  },
  { name: "pandas-schema-0.3.6+pandas", requirements: ["pandas", "packaging"] },
];

const MEMORY_MODULE_COUNT = 200;
const MEMORY_TESTS_PER_MODULE = 100;
const MEMORY_FUNCTIONS_PER_MODULE = 20;

async function createEnvironment(version: string, requirements: string[]): Promise<Environment> {
  const prefix = createTempDirectory();
  const python = getScriptPath(prefix, "python");
  await runOrThrow(["uv", "venv", "-q", "--no-project", "-p", await findPython(version), prefix]);
  await runOrThrow(["uv", "pip", "install", "-q", "-p", python, "pytest", ...requirements]);
  const sitePackages = await runOrThrow([python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]);
  const scriptsDirectory = path.dirname(python);
  return { python, pythonVersion: version, scriptsDirectory, sitePackages, freeze: {}, importPaths: [] };
}

/** Measures the suite at `root` without the probe, with line coverage only, and with value recording too. */
async function measureSuite(root: string, environment: Environment, pytestArgs = "") {
  await using copy = await openWorkingCopy(await readSourceTree({ root, folder: "" }), "old");
  const command = await chooseTestCommand(root, { commandLine: `python -m pytest -q --tb=line ${pytestArgs}` });
  const sandbox = await openProjectSandbox(copy.source, {});
  const runProbed = (recordValues: boolean) =>
    runTests({ copy, environment, command, sandbox, timeoutSeconds: 600, redact: String, recordValues });
  const runBare = () =>
    runTimed([environment.python, ...command.argv.slice(1)], { cwd: root, env: { PYTHONHASHSEED: "0" } });
  // These first runs compile the bytecode.
  await runBare();
  const { tests, values, output } = await runProbed(true);
  if (!values?.functions.length || !tests.some(({ outcome }) => outcome === "passed")) throw new Error(output);
  const medians = await measureMedians(ROUND_COUNT, {
    bare: async () => (await runBare()).seconds,
    coverage: async () => (await runProbed(false)).seconds,
    recording: async () => (await runProbed(true)).seconds,
  });
  return { ...medians, testCount: tests.length, sampledCount: values.tests.filter((test) => test.isSampled).length };
}

/** Returns the peak memory in MB of the CLI's process, in a trial where one result changes in every test. */
async function measureTrialMemory(directory: string) {
  const listIndexes = (count: number) => Array.from({ length: count }, (_, index) => index);
  const functionIndexes = listIndexes(MEMORY_FUNCTIONS_PER_MODULE);
  const files = listIndexes(MEMORY_MODULE_COUNT).flatMap((index) => [
    [
      `shop/module${index}.py`,
      "from shop.prices import split_price\n" +
        functionIndexes.map((number) => `def step${number}(n):\n    return n + ${number}\n`).join("") +
        `def run(n):\n    return split_price(), ${functionIndexes.map((number) => `step${number}(n)`).join(", ")}\n`,
    ],
    [
      `test_module${index}.py`,
      `import unittest\nfrom shop.module${index} import run\nclass Tests(unittest.TestCase):\n` +
        listIndexes(MEMORY_TESTS_PER_MODULE)
          .map((number) => `    def test_${number}(self): assert run(${number})\n`)
          .join(""),
    ],
  ]);
  const repository = path.join(directory, "shop");
  writeFiles(repository, {
    ...Object.fromEntries(files),
    "shop/prices.py": "import tally\ndef split_price():\n    return tally.half(3)\n",
    "requirements.txt": "tally==1.0\n",
  });
  await commitAll(repository, "2026-01-15");
  const { index, env } = await startSampleIndex();
  try {
    const options = ["--yes", "--json", "--python", await findPython("3.15"), "--test-command", "python -m unittest"];
    const { stdout, stderr } = await runTimed(
      [process.execPath, "--import", MEMORY_REPORTER_URL, CLI_PATH, "try", "tally", ...options],
      { cwd: repository, env: { ...env, UPTRIAL_CACHE_DIR: path.join(directory, "cache") } },
    );
    const { reason, tests } = JSON.parse(stdout || "{}");
    if (reason !== "behavior_changed") throw new Error(stdout.slice(0, 500) + stderr.slice(-500));
    return { testCount: tests.passedBefore, megabytes: Number(stderr.trim().split("\n").at(-1)) / 1024 };
  } finally {
    await index.stop();
  }
}

export default {
  title: `suites without the probe, with line coverage, and with value recording too, medians of ${ROUND_COUNT}`,
  async run(matchesFilter) {
    const widths = { suite: 28, Python: 6, tests: 5, bare: 7, coverage: 16, recording: 16, "sampled tests": 0 };
    const printRow = createTablePrinter(widths);
    const formatIncrease = (seconds: number, reference: number) =>
      `${formatSeconds(seconds)} (${((seconds / reference - 1) * 100).toFixed(1)}%)`;
    const printSuite = async (
      name: string,
      { requirements, pytestArgs }: SuiteOptions,
      createRoot: () => Promise<string>,
    ) => {
      for (const version of PYTHON_VERSIONS.filter((candidate) => matchesFilter(`${name} ${candidate}`))) {
        const result = await measureSuite(
          await createRoot(),
          await createEnvironment(version, requirements),
          pytestArgs,
        );
        const { bare, coverage, recording, testCount, sampledCount } = result;
        const times = [formatSeconds(bare), formatIncrease(coverage, bare), formatIncrease(recording, coverage)];
        printRow(name, version, testCount, ...times, sampledCount);
      }
    };
    await printSuite("CPU-bound", { requirements: [] }, async () => new Repository(SUITE).root);
    for (const { name, ...options } of REAL_SUITES) {
      const upgrade = UPGRADES.find((candidate) => candidate.name === name);
      if (!upgrade) throw new Error(`upgrades.jsonl has no ${name}.`);
      await printSuite(upgrade.project, options, () => createUpgradeRepository(upgrade, createTempDirectory()));
    }
    if (matchesFilter("memory")) {
      const { testCount, megabytes } = await withTempDirectory(measureTrialMemory);
      console.log(`\nPeak memory of a trial with ${testCount} tests: ${Math.round(megabytes)} MB`);
    }
  },
} satisfies Section;
