import { findDoctestStrings } from "../../agent/guard/validate-edit.js";
import type { Environment } from "../../environments/types.js";
import type { ScanFinding, ProjectFile } from "../../scan/types.js";
import { hasPathPrefix } from "../../python/semantics/inferred-value.js";
import type { UpgradeAttempt, TestedEditSet } from "../upgrade-attempt.js";
import { toOriginalPosition, getFindingKey, getModelResolvedKeys, type EditSet } from "../edits/edit-set.js";
import { AgentFixSession, type AgentFixResult } from "./agent-fix-session.js";

/**
 * Requests model fixes for the definite breaking findings that no rule fixed, before the first test run on the new
 * version.
 */
export async function requestBreakingFixes(attempt: UpgradeAttempt, editSet: EditSet): Promise<EditSet> {
  if (!attempt.context.agent || !attempt.builder.scanner.scan().findings.some(isBreaking)) return editSet;
  const after = await attempt.install(editSet);
  return after.ok ? (await requestFindingFixes(attempt, editSet, after.environment, isBreaking)).editSet : editSet;
}

/** Requests model fixes for the findings that passing tests leave unresolved: deprecations and runtime findings. */
export function requestRemainingFixes(
  attempt: UpgradeAttempt,
  { editSet, run, after }: TestedEditSet,
): Promise<AgentFixResult> {
  const isRemaining = (finding: ScanFinding): boolean =>
    !attempt.context.agent?.hasFailedAt(finding.path, toOriginalPosition(editSet, finding).line) &&
    (!isBreaking(finding) || finding.needsEdit || !run.lines?.[finding.path]?.includes(finding.line));
  return requestFindingFixes(attempt, editSet, after.environment, isRemaining);
}

function isBreaking({ severity }: ScanFinding): boolean {
  return severity === "breaking";
}

function getOriginalKey(editSet: EditSet, finding: ScanFinding): string {
  return getFindingKey(toOriginalPosition(editSet, finding));
}

function requestFindingFixes(
  attempt: UpgradeAttempt,
  base: EditSet,
  environment: Environment,
  filter: (finding: ScanFinding) => boolean,
): Promise<AgentFixResult> {
  const { scanner } = attempt.builder;
  const modelResolvedKeys = getModelResolvedKeys(base);
  const isUnresolved = (editSet: EditSet, finding: ScanFinding): boolean =>
    finding.certainty === "certain" && !finding.ignored && !modelResolvedKeys.has(getOriginalKey(editSet, finding));
  const unresolvedFindings = scanner
    .scan()
    .findings.filter((finding) => isUnresolved(base, finding) && filter(finding));
  const pendingKeys = new Set(unresolvedFindings.map((finding) => getOriginalKey(base, finding)));

  return AgentFixSession.run(
    attempt,
    base,
    environment,
    [...new Set(unresolvedFindings.map(({ path }) => path))],
    async (fixSession, path) => {
      const requestedSymbols = new Set<string>();
      for (let file = scanner.getFile(path); file; file = scanner.getFile(path)) {
        const eligibleFindings = filterEligibleFindings(
          file,
          scanner.scanFile(path).filter((finding) => isUnresolved(fixSession.editSet, finding)),
          requestedSymbols,
        );
        const pendingFindings = eligibleFindings.filter(
          (finding) =>
            pendingKeys.has(getOriginalKey(fixSession.editSet, finding)) &&
            !fixSession.isLineReplaced(path, finding.line),
        );
        const [lastFinding] = pendingFindings.toSorted((a, b) => b.line - a.line);
        if (!lastFinding) return;

        const { line, symbol } = lastFinding;
        const findings = eligibleFindings.filter((finding) => finding.line === line);
        for (const finding of findings) {
          pendingKeys.delete(getOriginalKey(fixSession.editSet, finding));
          requestedSymbols.add(finding.symbol);
        }
        const note = [...new Set(findings.map((finding) => fixSession.apiContext.describeFinding(finding)))].join(
          "\n\n",
        );
        const definitions = fixSession.apiContext.collectDefinitions(lastFinding, attempt.context.reporter.redact);
        const requestRecord = await fixSession.requestFix({
          kind: "place",
          path,
          line,
          symbol,
          note,
          definitions,
          findings,
        });
        if (requestRecord?.outcome === "unchanged")
          fixSession.markUnchanged(findings.filter(({ needsEdit }) => !needsEdit));
      }
    },
  );
}

/**
 * Excludes findings in doctests, which must not be edited, and imports of `requestedSymbols`, which are resolved with
 * their uses.
 */
function filterEligibleFindings(
  file: ProjectFile,
  findings: ScanFinding[],
  requestedSymbols: ReadonlySet<string>,
): ScanFinding[] {
  const [doctests, imports] = [
    findDoctestStrings(file.root),
    file.getNodes("import_statement", "import_from_statement"),
  ];
  return findings.filter(({ start, symbol }) => {
    const excludedNodes = [...requestedSymbols].some((requestedSymbol) => hasPathPrefix(requestedSymbol, symbol))
      ? [...doctests, ...imports]
      : doctests;
    return !excludedNodes.some((node) => node.startIndex <= start && start < node.endIndex);
  });
}
