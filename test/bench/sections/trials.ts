import { execa } from "execa";
import path from "node:path";
import { CLI_PATH } from "../../support/cli.js";
import { writeFiles } from "../../support/repository.js";
import { ManualUpgrade } from "../manual-upgrade.js";
import {
  withTempDirectory,
  computeMedian,
  measureMedians,
  runOrThrow,
  runObelize,
  findPython,
  formatSeconds,
  createTablePrinter,
  runTimed,
  runUptrialTimed,
  type Section,
} from "../utilities.js";
import { commitAll } from "../upgrades.js";

const PYTHON_VERSION = "3.12";
const ROUND_COUNT = 3;

const createPydanticProject = (exportExpression: string) => ({
  library: "pydantic",
  from: "1.10.26",
  to: "2.12.5",
  files: {
    "orders.py": `
      from pydantic import BaseModel

      class Order(BaseModel):
          item: str

      def export(order: Order):
          return ${exportExpression}
    `,
    "test_orders.py": `
      from orders import Order, export

      def test_export():
          assert export(Order(item="tea")) == {"item": "tea"}
    `,
  },
});

/** About 20 seconds of validation. `lastTestBody` runs after all of it. */
const createSlowProject = (lastTestBody: string) => ({
  ...createPydanticProject("dict(order)"),
  from: "2.9.2",
  files: {
    "orders.py": `
      import tomllib
      from pydantic import BaseModel

      class Order(BaseModel):
          item: str

      def load(text):
          return [Order(**fields) for fields in tomllib.loads(text)["order"]]
    `,
    "test_orders.py": `
      import pytest
      from orders import load

      @pytest.mark.parametrize("index", range(200))
      def test_load(index):
          for _ in range(20):
              assert len(load(f'[[order]]\\nitem = "{index}"\\n' * 500)) == 500

      def test_last():
          ${lastTestBody}
    `,
  },
});

/** pydantic 2.10 removed this private function. */
const BROKEN_TEST_BODY = "from pydantic._internal._core_utils import simplify_schema_references";

const PDF_PROJECT = {
  library: "PyPDF2",
  from: "3.0.1",
  to: "",
  files: {
    "pages.py": `
      from PyPDF2 import PdfWriter

      def blank():
          writer = PdfWriter()
          writer.add_blank_page(100, 100)
          return len(writer.pages)
    `,
    "test_pages.py": "from pages import blank\n\ndef test_blank():\n    assert blank() == 1\n",
  },
};

type Project = Omit<typeof PDF_PROJECT, "files"> & { files: Record<string, string> };

async function createRepository({ library, from, files }: Project, directory: string) {
  const repository = path.join(directory, "shop");
  writeFiles(repository, { ...files, "requirements.txt": `${library}==${from}\npytest\n`, "pytest.ini": "[pytest]\n" });
  await commitAll(repository, "2026-01-15");
  return repository;
}

async function measureUptrial({ library, to }: Project, repository: string, stateDirectory: string) {
  const target = to ? `${library}==${to}` : "pypdf";
  const trial = await runUptrialTimed(repository, stateDirectory, [
    "try",
    target,
    "--python",
    await findPython(PYTHON_VERSION),
    "--yes",
    "--apply",
  ]);
  if (trial.json.verdict !== "pass") throw new Error(trial.json.summary);
  return trial.seconds;
}

async function measureObelize({ library, to }: Project, repository: string, stateDirectory: string) {
  const args = [
    "upgrade",
    library,
    ...(to ? ["--to", to] : []),
    "--python",
    await findPython(PYTHON_VERSION),
    "--apply",
    "--yes",
  ];
  const trial = await runObelize(repository, stateDirectory, args);
  if (trial.exitCode !== 0)
    throw new Error(`obelize exited with ${trial.exitCode}: ${(trial.stdout + trial.stderr).slice(-800)}`);
  return trial.seconds;
}

async function measureManualUpgrade(project: Project, repository: string, directory: string) {
  const manualUpgrade = new ManualUpgrade({ ...project, python: PYTHON_VERSION }, directory);
  const before = await manualUpgrade.installBaseline(repository);
  const firstRun = await before.runTests();
  const after = await manualUpgrade.installUpgrade(repository, [`${project.library}==${project.to}`]);
  const totalSeconds = before.seconds + firstRun.seconds + after.seconds + (await after.runTests()).seconds;
  return [totalSeconds, (await after.runTests()).seconds];
}

/** Measures `tool` twice: with its own empty cache, then with that cache filled. */
function withRepeatedRun(tool: typeof measureUptrial): typeof measureManualUpgrade {
  return async (project, repository, stateDirectory) => {
    const firstRun = await tool(project, repository, stateDirectory);
    await runOrThrow(["git", "checkout", "-q", "--", "."], { cwd: repository });
    return [firstRun, await tool(project, repository, stateDirectory)];
  };
}

/** Returns the median first and repeated durations of each measurement. An uncounted warm-up round fills uv's cache. */
async function measureMedianDurations(project: Project, measurements: (typeof measureManualUpgrade)[]) {
  const samples = measurements.map((): number[][] => []);
  for (let round = 0; round <= ROUND_COUNT; round++) {
    for (const [index, measure] of measurements.slice(0, round === 0 ? 1 : undefined).entries()) {
      const durations = await withTempDirectory(async (directory) =>
        measure(project, await createRepository(project, directory), directory),
      );
      if (round > 0) samples[index].push(durations);
    }
  }
  return samples.map((rounds) =>
    [0, 1].map((runIndex) => computeMedian(rounds.map((durations) => durations[runIndex]))),
  );
}

/** Returns the duration of the baseline, and the time from its end to the first regression's output. */
async function measureFirstRegression(project: Project, repository: string, stateDirectory: string) {
  const args = ["try", `${project.library}==${project.to}`, "--python", await findPython(PYTHON_VERSION), "--yes"];
  const env = { UPTRIAL_CACHE_DIR: path.join(stateDirectory, "cache"), VIRTUAL_ENV: undefined };
  const subprocess = execa(process.execPath, [CLI_PATH, ...args], { cwd: repository, env, reject: false });
  const markers = ["… Run the tests before", "✓ Run the tests before", "First regression"];
  const times: number[] = [];
  for await (const line of subprocess.iterable({ from: "stderr" })) {
    const index = markers.findIndex((marker) => line.includes(marker));
    if (index >= 0) times[index] ??= performance.now() / 1000;
  }
  return [times[1] - times[0], times[2] - times[1]];
}

export default {
  title: `small projects, with uv's downloads cached, medians of ${ROUND_COUNT}`,
  async run(matchesFilter) {
    const printRow = createTablePrinter({ case: 30, Uptrial: 9, beside: 28, "": 9, "times as fast": 0 });
    const printComparison = (name: string, uptrialSeconds: number, referenceName: string, referenceSeconds: number) =>
      printRow(
        name,
        formatSeconds(uptrialSeconds),
        referenceName,
        formatSeconds(referenceSeconds),
        (referenceSeconds / uptrialSeconds).toFixed(2),
      );

    const migrations = { "pydantic .dict()": createPydanticProject("order.dict()"), "PyPDF2 to pypdf": PDF_PROJECT };
    for (const [name, project] of Object.entries(migrations).filter(([name]) => matchesFilter(name))) {
      const [uptrialSeconds, obelizeSeconds] = await measureMedianDurations(project, [
        withRepeatedRun(measureUptrial),
        withRepeatedRun(measureObelize),
      ]);
      printComparison(`${name}, first`, uptrialSeconds[0], "obelize", obelizeSeconds[0]);
      printComparison(`${name}, repeated`, uptrialSeconds[1], "obelize", obelizeSeconds[1]);
    }
    if (matchesFilter("passes")) {
      const [uptrialSeconds, manualSeconds] = await measureMedianDurations(createPydanticProject("dict(order)"), [
        withRepeatedRun(measureUptrial),
        measureManualUpgrade,
      ]);
      printComparison("passes, first", uptrialSeconds[0], "two installs, two bare runs", manualSeconds[0]);
      printComparison("passes, repeated", uptrialSeconds[1], "one bare run", manualSeconds[1]);
    }
    if (matchesFilter("slow")) {
      const [uptrialSeconds, manualSeconds] = await measureMedianDurations(createSlowProject("pass"), [
        withRepeatedRun(measureUptrial),
        measureManualUpgrade,
      ]);
      printComparison("slow suite, first", uptrialSeconds[0], "two bare runs", 2 * manualSeconds[1]);
      printComparison("slow suite, repeated", uptrialSeconds[1], "one bare run", manualSeconds[1]);
      const project = createSlowProject(BROKEN_TEST_BODY);
      const [runSeconds, delaySeconds] = await withTempDirectory(async (directory) =>
        measureFirstRegression(project, await createRepository(project, directory), directory),
      );
      printComparison("slow suite, first regression", delaySeconds, "one run", runSeconds);
    }
    if (matchesFilter("version")) {
      // With this variable set, Node spends most of its startup time reading certificates.
      const env = { NODE_EXTRA_CA_CERTS: undefined };
      const createStartupMeasurement =
        (...args: string[]) =>
        async () =>
          (await runTimed([process.execPath, ...args], { env })).seconds;
      const { own: uptrialSeconds, node } = await measureMedians(15, {
        own: createStartupMeasurement(CLI_PATH, "--version"),
        node: createStartupMeasurement("-e", ""),
      });
      printComparison("--version", uptrialSeconds, "node alone", node);
    }
  },
} satisfies Section;
