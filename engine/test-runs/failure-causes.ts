import { getFirstLine } from "../system/text-format.js";
import { isFailing } from "./test-ids.js";
import type { TestResult } from "./types.js";
import type { NextStep } from "../system/next-actions.js";
import { describeDenials } from "./sandbox/denial-format.js";

/** Why some tests could not run, and how to fix it. */
export interface FailureCause {
  description: string;
  nextStep: NextStep;
  testCount: number;
}

export const CONNECTION_ERROR =
  /^\w*Connect\w*(?:Error|Timeout|Failure)\b|^(?:gaierror|ServerSelectionTimeoutError|NoBrokersAvailable)\b|connection refused|(?:could not|couldn't|cannot|can't|unable to|failed to) connect|connection to server|name or service not known|failure in name resolution|could not translate host name|network is unreachable/i;
const MISSING_MODULE_ERROR =
  /no module named|(?:not|n't|unable to|failed to) (?:be )?(?:import|installed)|\b(?:Import|ModuleNotFound)Error\b|missing (?:optional )?(?:module|package|dependency)|\b(?:module|package|library) (?:\S+ )?(?:is )?(?:missing|required|not (?:found|available))|pip install/i;
const MODULE_NAME = /(?:no module named|could not import) ['"]?(\w+)/i;
const ASSERTION_ERROR = /^(?:AssertionError|assert)\b/;
const VARIABLE_TEXT = /(?<!\w)b?'[^']*'|"[^"]*"|0x[\da-f]+|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|\d+/gi;

/** A module that was skipped or did not load counts as the tests in it. */
export function countTests(tests: readonly TestResult[]): number {
  return tests.reduce((sum, { hides: blockedTestCount }) => sum + (blockedTestCount || 1), 0);
}

/** The cause shared by the most tests. Failed assertions and deliberate skips have none. */
export function findLargestCause(tests: readonly TestResult[]): FailureCause | undefined {
  const groups = Map.groupBy(tests, getCauseKey);
  groups.delete("");
  const [largestGroup] = [...groups.values()].sort((a, b) => countTests(b) - countTests(a));
  return largestGroup && describeCause(largestGroup);
}

/** Describes `tests`, which share a cause, by the first of them. */
export function describeCause(tests: readonly TestResult[]): FailureCause {
  const { error = "", missingPath } = tests[0] ?? {};
  const testCount = countTests(tests);
  const denials = tests.flatMap((test) => test.denials ?? []);
  if (tests[0]?.denials) return { ...describeDenials(denials), testCount };
  if (missingPath === undefined) return { description: getFirstLine(error), nextStep: getNextStep(error), testCount };
  const paths = [...new Set(tests.flatMap((test) => test.missingPath ?? []))].map((name) => JSON.stringify(name));
  return {
    description: `the temporary copy lacks ${paths.join(", ")}`,
    nextStep: `Add \`copy = [${paths.join(", ")}]\` under [tool.uptrial] in pyproject.toml (or to uptrial.toml, if you have one), then try again.`,
    testCount,
  };
}

function getCauseKey({ outcome, error = "", missingPath, denials }: TestResult): string {
  if (denials) return "sandbox";
  if (missingPath !== undefined) return "missing path";
  const message = getFirstLine(error);
  if (outcome === "skipped")
    return MISSING_MODULE_ERROR.test(message) ? `module ${MODULE_NAME.exec(message)?.[1] ?? message}` : "";
  return isFailing(outcome) && !ASSERTION_ERROR.test(message) ? message.replace(VARIABLE_TEXT, "#") : "";
}

function getNextStep(error: string): NextStep {
  if (CONNECTION_ERROR.test(error)) return "Start the service that those tests connect to, then try again.";
  if (MISSING_MODULE_ERROR.test(error) || error.includes("async def")) {
    const moduleName = MODULE_NAME.exec(error)?.[1];
    const dependency = moduleName ? `provides \`${moduleName}\`` : "those tests need";
    return `Declare the package that ${dependency} in your test dependencies (or set \`setup-command\`, if the module is generated), then try again.`;
  }
  return { code: "addSetupCommand" };
}
