import { mkdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { readProject } from "../../../engine/project/project.js";
import { applyRulesOnce } from "../../../engine/rules/apply-rules.js";
import { createScanner } from "../../../engine/scan/scan-project.js";
import type { Scanner } from "../../../engine/scan/types.js";
import { commitAll } from "../upgrades.js";
import { createTablePrinter, findPython, formatSeconds, withTempDirectory, type Section } from "../utilities.js";
import { repeatCode } from "../../support/repeat-code.js";

const TARGETS = [
  { name: "numpy", version: "2.1.3" },
  { name: "pandas", version: "2.2.3" },
];
const CALL_COUNTS = [1000, 10_000];
const WARM_UP_CALL_COUNT = 200;
const HEADER = "import numpy as np\nimport pandas as pd\nfrom numpy import alltrue\nframe = pd.DataFrame()\n";

/** Each returns code with `count` flagged calls. */
const SHAPES: Record<string, (count: number) => string> = {
  list: (count) => `x = [\n${repeatCode(count, "    np.product(N),\n")}]`,
  "one-line list": (count) => `x = [${repeatCode(count, "np.product(N)", ", ")}]`,
  sum: (count) => `x = ${repeatCode(count, "np.product(N)", " + ")}`,
  "sum of patterns": (count) => `x = ${repeatCode(count, "pd.date_range(N, closed='left')", " + ")}`,
  "call chain": (count) => `x = frame${repeatCode(count, ".fillna(method='ffill')")}`,
  disjunction: (count) => `x = ${repeatCode(count, "np.product(N)", " or ")}`,
  arguments: (count) => `print(${repeatCode(count, "frame.iteritems()", ", ")})`,
  "imported name": (count) => `x = [${repeatCode(count, "alltrue(N)", ", ")}]`,
  statements: (count) => `def run(x):\n${repeatCode(count, "    x = np.product(x)\n")}`,
  "early returns": (count) => `def run(x):\n${repeatCode(count, "    if x == N:\n        return np.product(x)\n")}`,
  methods: (count) =>
    `class A:\n${repeatCode(count, "    def getN(self):\n        self.aN = np.product(N)\n        return self.aN\n")}`,
};

/** Returns the result of `operation`, and the CPU time that it took on this thread. */
function measureCpuTime<T>(operation: () => T) {
  const start = process.threadCpuUsage();
  const result = operation();
  const { user, system } = process.threadCpuUsage(start);
  return { result, seconds: (user + system) / 1e6 };
}

function measureScanAndRewrite(scanner: Scanner, code: string, callCount: number) {
  scanner.update("app.py", undefined);
  scanner.update("app.py", `${HEADER}${code}\n`);
  const scan = measureCpuTime(() => scanner.scanFile("app.py"));
  if (scan.result.length < callCount) throw new Error(`Expected ${callCount} findings, got ${scan.result.length}.`);
  const rewrite = measureCpuTime(() => applyRulesOnce(scanner, "app.py", scan.result));
  return { scan: scan.seconds, rewrite: rewrite.seconds, fixedCount: rewrite.result?.fixedFindings.length ?? 0 };
}

export default {
  title: "the CPU time of a scan and a rewrite of 10,000 flagged calls in one file; linear growth from 1,000 is 10",
  async run(matchesFilter) {
    await withTempDirectory(async (directory) => {
      const root = path.join(directory, "project");
      mkdirSync(root);
      writeFileSync(path.join(root, "requirements.txt"), "numpy==1.23.5\npandas==1.5.3\n");
      writeFileSync(path.join(root, "app.py"), HEADER);
      await commitAll(root, "2024-12-01");
      const python = await findPython("3.11");
      const scanner = await createScanner(await readProject({ root, folder: "" }), TARGETS, { python });
      const printRow = createTablePrinter({ shape: 16, scan: 8, "scan growth": 11, rewrite: 8, growth: 7, fixed: 0 });
      for (const [shape, createCode] of Object.entries(SHAPES).filter(([name]) => matchesFilter(name))) {
        const [, small, large] = [WARM_UP_CALL_COUNT, ...CALL_COUNTS].map((count) =>
          measureScanAndRewrite(scanner, createCode(count), count),
        );
        const formatPhase = (phase: "scan" | "rewrite") => [
          formatSeconds(large[phase]),
          (large[phase] / small[phase]).toFixed(1),
        ];
        printRow(shape, ...formatPhase("scan"), ...formatPhase("rewrite"), large.fixedCount);
      }
      scanner.dispose();
    });
  },
} satisfies Section;
