import { getLastSegment } from "../../scan/patterns/name-resolution.js";
import type { ScanFinding } from "../../scan/types.js";
import { getFindingKey, getOriginalLine, toOriginalPosition } from "../edits/edit-set.js";
import { formatLocation } from "../reports/format.js";
import type { TestedEditSet, UpgradeAttempt } from "../upgrade-attempt.js";
import { declareRemovedDependencies } from "./dependency-fixes.js";
import type { FixStrategy } from "./fix-strategy.js";

export interface RuleOptions {
  filter: (finding: ScanFinding) => boolean;
}

/**
 * Applies rules to the findings that the last run confirmed, and to the remaining possible findings of the same rules.
 * One error often masks the next, so an equal failure count is accepted as progress.
 */
export function createRuleStrategy(attempt: UpgradeAttempt, ruleOptions: RuleOptions): FixStrategy {
  const { builder } = attempt;
  /** The lines of the unedited files that a passing test ran on the new version. */
  const coveredLocations = new Set<string>();
  let hasCausedRegression = false;
  return async function* (current) {
    if (hasCausedRegression) return undefined;
    for (const [path, lines] of Object.entries(current.run.lines ?? {})) {
      for (const line of lines)
        coveredLocations.add(formatLocation({ path, line: getOriginalLine(current.editSet, path, line) }));
    }
    const errors = current.broken.flatMap(({ error }) => error ?? []);
    const remainingFindings = findRemainingFindings(attempt, current).filter(
      (finding) => !coveredLocations.has(formatLocation(finding)),
    );
    for (const assumedFindings of remainingFindings.length > 0 ? [remainingFindings, []] : [[]]) {
      await attempt.restoreEditSet(current);
      const assumedKeys = new Set(assumedFindings.map(getFindingKey));
      const isConfirmed = (finding: ScanFinding): boolean => assumedKeys.has(getFindingKey(finding));
      const editSet = await builder.applyRules(current.editSet, ruleOptions.filter, errors, isConfirmed);
      if (editSet === current.editSet) return undefined;
      const result = yield { editSet: declareRemovedDependencies(attempt, editSet, current.after), previous: current };
      if (result && result.broken.length <= current.broken.length && !failsAtRewrite(result, assumedFindings))
        return result;
    }
    hasCausedRegression = true;
    return undefined;
  };
}

/**
 * Returns the possible findings, at their lines in the unedited files, of each rule on which a test failed. A scan
 * omits those whose name is too common to indicate the library.
 */
function findRemainingFindings({ builder }: UpgradeAttempt, { editSet }: TestedEditSet): ScanFinding[] {
  builder.synchronizeScanner(editSet);
  const { scanner } = builder;
  const findings = scanner.scan().findings.filter(({ severity }) => severity === "breaking");
  const getRuleKey = ({ rule, symbol, change }: ScanFinding): string =>
    rule ?? [symbol, change?.kind === "keyword" && change.keyword].join();
  const failedRuleKeys = new Set(findings.filter((finding) => finding.isConfirmedByFailure).map(getRuleKey));
  return findings
    .filter((finding) => finding.certainty === "possible" && failedRuleKeys.has(getRuleKey(finding)))
    .filter(({ symbol }) => !scanner.definesMember(getLastSegment(symbol)))
    .map((finding) => toOriginalPosition(editSet, finding));
}

/** Whether the innermost project frame of a regression is at one of `findings` that a rule rewrote. */
function failsAtRewrite({ broken, editSet }: TestedEditSet, findings: readonly ScanFinding[]): boolean {
  const rewrittenKeys = new Set(editSet.resolvedFindings.map(({ finding }) => getFindingKey(finding)));
  const rewrittenLocations = new Set(
    findings.filter((finding) => rewrittenKeys.has(getFindingKey(finding))).map(formatLocation),
  );
  return broken.some(({ frames = [] }) => {
    const { path = "", line = 0 } = frames.findLast(({ origin }) => origin === "project") ?? {};
    return rewrittenLocations.has(formatLocation({ path, line: getOriginalLine(editSet, path, line) }));
  });
}
