import path from "node:path";
import { startPackageIndex } from "../../support/package-index.js";
import { writeFiles, type Files } from "../../support/repository.js";
import { startSampleIndex } from "../../support/sample-library.js";
import {
  withTempDirectory,
  findPython,
  formatSeconds,
  createTablePrinter,
  runUptrialTimed,
  type Section,
} from "../utilities.js";
import { commitAll } from "../upgrades.js";

const createArray = <T>(size: number, createItem: (index: number) => T) =>
  Array.from({ length: size }, (_, index) => createItem(index));
const SINGLE_TEST_SOURCE = "import tally\n\ndef test_double():\n    assert tally.double(2) == 4\n";

/**
 * Projects that use the fake library `tally`, keyed by the scaled dimension: base size, expected verdict and file
 * generator.
 */
const PROJECTS: Record<string, [number, string, (size: number) => Files]> = {
  files: [
    2000,
    "pass",
    (size) => ({
      ...Object.fromEntries(
        createArray(size, (index) => [`shop/part${index % 50}/module${index}.py`, `VALUE = ${index}\n`]),
      ),
      "test_double.py": SINGLE_TEST_SOURCE,
    }),
  ],
  tests: [
    2000,
    "pass",
    (size) => ({
      "test_double.py": `import pytest, tally\n\n@pytest.mark.parametrize("n", range(${size}))\ndef test_double(n):\n    assert tally.double(n) == n + n\n`,
    }),
  ],
  "findings in one file": [
    300,
    "pass",
    (size) => ({
      "sums.py": `import tally\n\n${createArray(size, (index) => `def pair${index}(n):\n    return tally.twice(n)\n`).join("\n")}`,
      "test_sums.py": "import sums\n\ndef test_pair():\n    assert sums.pair0(2) == 4\n",
    }),
  ],
  "broken tests": [
    50,
    "fail",
    (size) => ({
      "test_half.py": `import tally\n\n${createArray(size, (index) => `def test_${index}():\n    assert tally.half(3) == 1\n`).join("\n")}`,
    }),
  ],
};

async function createProjectRunner(files: Files, directory: string, args: string[]) {
  const repository = path.join(directory, "shop");
  writeFiles(repository, files);
  await commitAll(repository, "2026-01-15");
  const interpreter = await findPython("3.12");
  return () => runUptrialTimed(repository, directory, [...args, "--python", interpreter]);
}

async function measureTrial(files: Files, verdict: string) {
  return withTempDirectory(async (directory) => {
    const runCommand = await createProjectRunner({ "requirements.txt": "tally==1.0\n", ...files }, directory, [
      "try",
      "tally",
      "--yes",
    ]);
    const { json, seconds } = await runCommand();
    if (json.verdict !== verdict) throw new Error(json.summary ?? json.error.message);
    return seconds;
  });
}

async function measureOutdated(size: number) {
  const index = await startPackageIndex();
  process.env.UV_INDEX = index.url;
  const names = createArray(size, (index) => `made-up-${index}`);
  for (const name of names)
    for (const major of createArray(30, (index) => index + 1)) index.release(name, `${major}.0`, {});
  return withTempDirectory(async (directory) => {
    const runCommand = await createProjectRunner(
      { "requirements.txt": names.map((name) => `${name}==1.0\n`).join("") },
      directory,
      ["outdated"],
    );
    await runCommand();
    const { json, seconds } = await runCommand();
    if (json.outdated.length !== size) throw new Error("Some dependencies were not listed.");
    return seconds;
  }).finally(index.stop);
}

export default {
  title: "CLI commands on a mock index, at 1x and 10x the input size",
  async run(matchesFilter) {
    const printRow = createTablePrinter({ what: 30, amount: 7, time: 9, "ten times as many": 17, ratio: 0 });
    const printComparison = (label: string, size: number, smallSeconds: number, largeSeconds: number) =>
      printRow(
        label,
        size,
        formatSeconds(smallSeconds),
        formatSeconds(largeSeconds),
        (largeSeconds / smallSeconds).toFixed(1),
      );
    const { index, env } = await startSampleIndex();
    Object.assign(process.env, env);
    for (const [label, [size, verdict, createFiles]] of Object.entries(PROJECTS).filter(([label]) =>
      matchesFilter(label),
    ))
      printComparison(
        `try: ${label}`,
        size,
        await measureTrial(createFiles(size), verdict),
        await measureTrial(createFiles(size * 10), verdict),
      );
    index.stop();
    if (matchesFilter("outdated"))
      printComparison("outdated: dependencies", 10, await measureOutdated(10), await measureOutdated(100));
    delete process.env.UV_INDEX;
  },
} satisfies Section;
