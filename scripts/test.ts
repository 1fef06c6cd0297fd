import { execa } from "execa";
import { readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import path from "node:path";
import pLimit from "p-limit";
import { ensureUv, ROOT, runScript } from "./support/project.js";

interface TestCounts {
  passed: number;
  failed: number;
  skipped: number;
}

const MOCHA = path.join(path.dirname(createRequire(import.meta.url).resolve("mocha/package.json")), "bin", "mocha.js");
const MAX_CONCURRENCY = 4;
/** They start first, so that no core is idle at the end. */
const SLOWEST_SUITES = ["test/editor", "test/engine/trial", "test/engine/test-runs"];

await runScript(async () => {
  await ensureUv();
  const engineDirectories = readdirSync(path.join(ROOT, "test", "engine"), { withFileTypes: true }).filter((entry) =>
    entry.isDirectory(),
  );
  const engineSuites = engineDirectories.map(({ name }) => `test/engine/${name}`);
  const suites = new Set([...SLOWEST_SUITES, ...engineSuites, "test/unit"]);
  const suiteCounts = await pLimit(Math.min(availableParallelism(), MAX_CONCURRENCY)).map(suites, runSuite);
  const sumCounts = (key: keyof TestCounts): number => suiteCounts.reduce((sum, counts) => sum + counts[key], 0);
  console.log(`\n${sumCounts("passed")} passed, ${sumCounts("failed")} failed, ${sumCounts("skipped")} skipped`);
  process.exitCode = sumCounts("failed") > 0 ? 1 : 0;
});

/** This script's arguments. Without `--all` or a filter, they exclude the tests whose title has `@slow`. */
function getMochaArguments(): string[] {
  const args = process.argv.slice(2);
  const isSelectionExplicit = args.some((argument) => /^(?:--all$|-[fg]$|--f?grep\b)/.test(argument));
  return isSelectionExplicit ? args.filter((argument) => argument !== "--all") : [...args, "--fgrep=@slow", "--invert"];
}

/** A suite that crashes or prints no summary counts as one failure. */
async function runSuite(directory: string): Promise<TestCounts> {
  const options = { cwd: ROOT, all: true, reject: false, input: "" } as const;
  const { all: output, exitCode } = await execa(
    process.execPath,
    [MOCHA, "--no-color", ...getMochaArguments(), `${directory}/**/*.test.ts`],
    options,
  );
  const [, passing, duration, pending, failing] =
    /^ {2}(\d+) passing (\(.+\))(?:\s+(\d+) pending)?(?:\s+(\d+) failing)?/m.exec(output) ?? [];
  const counts = {
    passed: Number(passing ?? 0),
    failed: Number(failing ?? (exitCode === 0 && passing ? 0 : 1)),
    skipped: Number(pending ?? 0),
  };
  if (counts.failed > 0) console.log(output);
  console.log(
    `${counts.failed > 0 ? "FAILED" : "ok    "} ${directory}: ${counts.passed} of ${counts.passed + counts.failed} ${duration ?? ""}`,
  );
  for (const line of output.match(/^skipped .*/gm) ?? []) console.log(`       ${line}`);
  return counts;
}
