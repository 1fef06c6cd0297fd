import path from "node:path";
import { createUpgradeRepository } from "../upgrades.js";
import {
  createTablePrinter,
  findPython,
  formatSeconds,
  measureMedians,
  measureScan,
  runOrThrow,
  withTempDirectory,
  type Section,
} from "../utilities.js";

/** Only statsmodels was used for profiling. */
const CASES = [
  { project: "statsmodels", version: "0.13.5", library: "pandas", from: "1.5.3", to: "2.2.3" },
  { project: "astropy", version: "5.2.2", library: "numpy", from: "1.23.5", to: "2.1.3" },
  { project: "wagtail", version: "5.2.3", library: "django", from: "3.2.25", to: "5.1.4" },
];
const ROUND_COUNT = 2;
const AST_PARSE_SCRIPT = `
import ast, pathlib, time
start, line_count = time.perf_counter(), 0
for path in pathlib.Path().rglob("*.py"):
    source = path.read_bytes()
    line_count += source.count(b"\\n")
    try:
        ast.parse(source)
    except SyntaxError:
        pass
print(time.perf_counter() - start, line_count)
`;

export default {
  title: "scans of large published projects beside Python 3.11's ast.parse of their files, with uv's downloads cached",
  async run(matchesFilter) {
    const python = await findPython("3.11");
    const columnWidths = { lines: 7, findings: 8, "ast.parse": 9, first: 8, ratio: 5, memory: 7, repeated: 0 };
    const printRow = createTablePrinter({ project: 20, ...columnWidths });
    for (const upgrade of CASES.filter(({ project }) => matchesFilter(project))) {
      await withTempDirectory(async (directory) => {
        const cwd = await createUpgradeRepository(upgrade, directory);
        const args = [`${upgrade.library}==${upgrade.to}`, "--from", upgrade.from, "--python", python];
        const firstScans: Awaited<ReturnType<typeof measureScan>>[] = [];
        let [cacheDirectory, lineCount] = ["", ""];
        // A scan of the same upgrade fills uv's cache, so that no timed scan downloads a wheel.
        await measureScan(cwd, path.join(directory, "warm-up"), args);
        const durations = await measureMedians(ROUND_COUNT, {
          async astParse() {
            const [seconds, count] = (await runOrThrow([python, "-c", AST_PARSE_SCRIPT], { cwd })).split(" ");
            lineCount = count;
            return Number(seconds);
          },
          async first() {
            cacheDirectory = path.join(directory, `cache-${firstScans.length}`);
            const scan = await measureScan(cwd, cacheDirectory, args);
            firstScans.push(scan);
            return scan.seconds;
          },
          repeated: async () => (await measureScan(cwd, cacheDirectory, args)).seconds,
        });
        printRow(
          `${upgrade.project}+${upgrade.library}`,
          lineCount,
          firstScans[0].findingCount,
          formatSeconds(durations.astParse),
          formatSeconds(durations.first),
          (durations.first / durations.astParse).toFixed(1),
          `${Math.max(...firstScans.map(({ megabytes }) => megabytes))} MB`,
          formatSeconds(durations.repeated),
        );
      });
    }
  },
} satisfies Section;
