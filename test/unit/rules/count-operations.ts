/**
 * Usage: `count-operations.ts SCANNER_OPTIONS_JSON PATH...`. Prints, as JSON, the number of engine code blocks that a
 * scan and a rewrite of each path execute. It needs its own process: V8 counts blocks only in newly compiled code.
 */
import { Session } from "node:inspector/promises";

const session = new Session();
session.connect();
await session.post("Profiler.enable");
await session.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
const { applyRulesOnce } = await import("../../../engine/rules/apply-rules.js");
const { openScanner } = await import("../../../engine/scan/scanner.js");

const [optionsJson, ...sourcePaths] = process.argv.slice(2);
const scanner = await openScanner(JSON.parse(optionsJson));

/** Returns the count since the previous call. */
async function takeOperationCount() {
  const { result } = await session.post("Profiler.takePreciseCoverage");
  return result
    .filter(({ url }) => url.includes("/engine/"))
    .flatMap(({ functions }) => functions.flatMap(({ ranges }) => ranges))
    .reduce((sum, { count }) => sum + count, 0);
}

const operationCounts: Record<string, number> = {};
for (const path of sourcePaths) {
  await takeOperationCount();
  applyRulesOnce(scanner, path, scanner.scanFile(path));
  operationCounts[path] = await takeOperationCount();
}
console.log(JSON.stringify(operationCounts));
