import { mkdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { createScanner } from "../../../engine/scan/scan-project.js";
import { readProject } from "../../../engine/project/project.js";
import {
  withTempDirectory,
  computeMedian,
  findPython,
  formatSeconds,
  createTablePrinter,
  measureScan,
  type Section,
} from "../utilities.js";
import { commitAll } from "../upgrades.js";

const TARGET = { name: "pandas", version: "2.2.3" };
const PROJECT_LINE_COUNTS = [150_000, 1_500_000];
const CLASS_LINE_COUNT = 25;
const FILE_LINE_COUNT = 500;
const KEYSTROKE_COUNT = 40;

/** Every line uses the library or its values, and one class in twenty has a finding. */
const createClassSource = (index: number) => `
class Report${index}(Base):
    """Sums the sales of region ${index} by the day."""

    def __init__(self, source, limit: int = ${index}):
        self.frame = pd.read_csv(source, parse_dates=["day"])
        self.notes = []
        self.limit = limit

    def totals(self, extra: pd.DataFrame, options=None):
        frame = pd.concat([self.frame, extra], ignore_index=True)
        if options and options.get("clean"):
            frame = frame.dropna(subset=["amount"])
        for name, column in frame.${index % 20 === 0 ? "iteritems" : "items"}():
            self.notes.append(f"{name}: {column.count()} of {self.limit}")
        return frame.groupby("day")["amount"].sum().to_dict()

    def describe(self, writer):
        try:
            rows = [tidy(note, width=${index}) for note in self.notes if note]
        except ValueError as error:
            raise RuntimeError("A note is too wide.") from error
        writer.write("\\n".join(sorted(rows)))
        return len(rows)

`;

function createModuleSource(lineCount: number, firstClassIndex = 0) {
  const classes = Array.from({ length: lineCount / CLASS_LINE_COUNT }, (_, index) =>
    createClassSource(firstClassIndex + index),
  );
  return `import pandas as pd\nfrom shop.base import Base, tidy\n${classes.join("")}`;
}

async function createProject(directory: string, files: Record<string, string>) {
  const root = path.join(directory, "project");
  const allFiles = {
    "requirements.txt": "pandas==1.5.3\n",
    "shop/__init__.py": "",
    "shop/base.py": "class Base: pass\ndef tidy(text, width): return text[:width]\n",
    ...files,
  };
  for (const [name, text] of Object.entries(allFiles)) {
    mkdirSync(path.dirname(path.join(root, name)), { recursive: true });
    writeFileSync(path.join(root, name), text);
  }
  await commitAll(root, "2024-06-01");
  return root;
}

async function measureProjectScan(cwd: string, cacheDirectory: string, expectedFindingCount: number) {
  const args = [`${TARGET.name}==${TARGET.version}`, "--python", await findPython("3.11")];
  const { findingCount, seconds, megabytes } = await measureScan(cwd, cacheDirectory, args);
  if (findingCount !== expectedFindingCount)
    throw new Error(`Expected ${expectedFindingCount} findings, got ${findingCount}.`);
  return [findingCount, formatSeconds(seconds), `${megabytes} MB`];
}

/** Types a name in the middle of a file, and scans the file after each character. */
async function measureKeystrokes(directory: string) {
  const text = createModuleSource(2000);
  const root = await createProject(directory, { "shop/long.py": text });
  const scanner = await createScanner(await readProject({ root, folder: "" }), [TARGET], {
    python: await findPython("3.11"),
  });
  scanner.scan();
  const offset = text.indexOf("self.limit = limit", text.length / 2) + "self.limit = limit".length;
  const durations = Array.from({ length: KEYSTROKE_COUNT }, (_, typedCount) => {
    const startTime = performance.now();
    scanner.update("shop/long.py", text.slice(0, offset) + "s".repeat(typedCount + 1) + text.slice(offset));
    if (scanner.scanIncrementally("shop/long.py").length === 0)
      throw new Error("The incremental scan returned no findings.");
    return performance.now() - startTime;
  });
  scanner.dispose();
  return `${computeMedian(durations).toFixed(0)} ms (the median), ${Math.max(...durations).toFixed(0)} ms at most`;
}

export default {
  title: "scans of generated projects, and of one file while it is typed in",
  async run(matchesFilter) {
    const printRow = createTablePrinter({ lines: 10, scan: 9, findings: 9, time: 9, memory: 0 });
    for (const lineCount of PROJECT_LINE_COUNTS.filter((size) => matchesFilter(`${size}-lines`))) {
      await withTempDirectory(async (directory) => {
        const modules = Array.from({ length: lineCount / FILE_LINE_COUNT }, (_, index) => [
          `shop/part${index % 30}/module${index}.py`,
          createModuleSource(FILE_LINE_COUNT, (index * FILE_LINE_COUNT) / CLASS_LINE_COUNT),
        ]);
        const root = await createProject(directory, Object.fromEntries(modules));
        for (const runLabel of ["first", "repeated"])
          printRow(
            lineCount,
            runLabel,
            ...(await measureProjectScan(root, path.join(directory, "cache"), lineCount / CLASS_LINE_COUNT / 20)),
          );
      });
    }
    if (matchesFilter("keystroke"))
      console.log(`\nA keystroke in a file of 2,000 lines: ${await withTempDirectory(measureKeystrokes)}.`);
  },
} satisfies Section;
