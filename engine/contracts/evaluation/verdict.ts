import type { RunComparison } from "../../test-runs/types.js";
import { COMPARISON_REDACTION } from "../../test-runs/redaction.js";
import { markIdentifiers, redactBySchema, type RedactionSchema } from "../../system/redaction/redaction-schema.js";
import type { Redactor } from "../../system/redaction/redactor.js";
import { formatCount, formatList } from "../../system/text-format.js";
import { isBehaviorChange, isBreakingChange, isWeakening } from "../finding-kinds.js";
import type { ContractEvaluation } from "./evaluate-contract.js";
import { NO_TESTS } from "./obligations.js";
import { STORE_FORMAT, type ContractReport } from "../schema.js";
import { toNextStepFields, type NextStep } from "../../system/next-actions.js";

type Decision = Pick<ContractReport, "verdict" | "summary" | "next" | "nextAction">;

const WEAKENING_REDACTION = { ...markIdentifiers("id", "kind", "path"), tests: "testId" } as const;
const REPORT_REDACTION: RedactionSchema<ContractReport> = {
  ...markIdentifiers("verdict", "nextAction", "revision", "mode", "root", "tree", "moves"),
  tests: COMPARISON_REDACTION,
  weakening: WEAKENING_REDACTION,
  approved: WEAKENING_REDACTION,
  obligations: markIdentifiers("id", "kind", "outcome"),
};

export function isPassing({ verdict }: Pick<ContractReport, "verdict">): boolean {
  return verdict === "READY" || verdict === "NO REGRESSIONS";
}

export function createContractReport(
  { changes, evaluations, findings, versionChanges }: ContractEvaluation,
  notes: string[],
  redact: Redactor,
): ContractReport {
  const { activeRevision, copy } = changes;
  const { mode, title, contract } = activeRevision.revision;
  const isContractEdited =
    contract && copy.getBlobId(contract.path) !== undefined && copy.getBlobId(contract.path) !== contract.id;
  const sortedFindings = findings.toSorted((a, b) => a.path.localeCompare(b.path) || a.line - b.line);
  const details = {
    revision: activeRevision.id,
    mode,
    title,
    root: copy.source.root,
    tree: copy.source.tree,
    tests: mergeComparisons(evaluations.flatMap(({ result, tests }) => (result.mandatory && tests ? [tests] : []))),
    weakening: sortedFindings.filter(({ id }) => !activeRevision.approved.includes(id)),
    approved: sortedFindings.filter(({ id }) => activeRevision.approved.includes(id)),
    obligations: evaluations.map(({ result }) => result),
    moves: versionChanges,
    notes: [
      ...notes,
      ...(isContractEdited ? [`${contract.path} has been edited. The accepted revision was used instead.`] : []),
    ],
  };
  return redactBySchema<ContractReport>(
    { format: STORE_FORMAT, ...computeVerdict(details), ...details },
    REPORT_REDACTION,
    redact,
  );
}

export function createInvalidReport(root: string, reason: string): ContractReport {
  return {
    format: STORE_FORMAT,
    verdict: "INVALID",
    summary: reason,
    ...toNextStepFields(
      "Find out what modified the contract store. Then check out a trusted commit, and lock or accept the contract again.",
    ),
    ...{ revision: null, mode: null, title: "", root, tree: null, tests: NO_TESTS },
    ...{ weakening: [], approved: [], obligations: [], moves: [], notes: [] },
  };
}

function computeVerdict({
  obligations,
  weakening,
  tests,
  mode,
}: Omit<ContractReport, keyof Decision | "format">): Decision {
  const mandatory = obligations.filter((obligation) => obligation.mandatory);
  const listDetails = (outcome: string): string[] =>
    mandatory
      .filter((obligation) => obligation.outcome === outcome)
      .map(({ id, detail }) => (id === "suite" ? detail : `${id}: ${detail}`));
  const unmet = listDetails("unmet");
  if (unmet.length + weakening.length > 0) {
    const weakeningCount = weakening.filter(isWeakening).length;
    const weakeningSummary =
      weakeningCount > 0
        ? [`${formatCount(weakeningCount, "change weakens", "changes weaken")} the tests or hides a failure.`]
        : [];
    const changeSummaries = [
      ...summarizeLocations(
        weakening.filter(isBreakingChange),
        "breaking change is unresolved",
        "breaking changes are unresolved",
      ),
      ...summarizeLocations(weakening.filter(isBehaviorChange), "result changed", "results changed"),
    ];
    const nextStep: NextStep =
      weakening.length > 0
        ? { code: "resolveFindings", hasBreakingChanges: changeSummaries.length > 0, isGate: mode === "gate" }
        : "Fix the code and verify again.";
    return {
      verdict: "BLOCKED",
      summary: [...unmet, ...weakeningSummary, ...changeSummaries].join(" "),
      ...toNextStepFields(nextStep),
    };
  }
  if (listDetails("unknown").length > 0) {
    return {
      verdict: "UNKNOWN",
      summary: listDetails("unknown").join(" "),
      ...toNextStepFields("Fix the test run, then lock or accept the contract again."),
    };
  }
  const remarks = [
    ...(tests.flaky.length > 0 ? [`${formatCount(tests.flaky.length, "is", "are")} flaky`] : []),
    ...(tests.unblamed.length > 0 ? [`${tests.unblamed.length} did not pass before either`] : []),
  ];
  const summary = `${listDetails("met").join(" ")}${remarks.length > 0 ? ` Of the tests, ${formatList(remarks)}.` : ""}`;
  const isTask = mandatory.some(({ kind }) => kind === "acceptance");
  return {
    verdict: isTask ? "READY" : "NO REGRESSIONS",
    summary,
    ...toNextStepFields("Nothing blocks this change."),
  };
}

/** Several obligations may run the same test. It is listed once, as broken if it broke in any of them. */
function mergeComparisons(comparisons: readonly RunComparison[]): RunComparison {
  const seenIds = new Set<string>();
  const markIfUnseen = (id: string): boolean => !seenIds.has(id) && !!seenIds.add(id);
  const collectTests = (category: "broken" | "flaky" | "fixed" | "unblamed"): RunComparison["broken"] =>
    comparisons.flatMap((comparison) => comparison[category]).filter(({ id }) => markIfUnseen(id));
  const changes = {
    broken: collectTests("broken"),
    flaky: collectTests("flaky"),
    fixed: collectTests("fixed"),
    unblamed: collectTests("unblamed"),
  };
  const passedBefore = comparisons.reduce((sum, comparison) => sum + comparison.passedBefore, 0);
  return { passedBefore, held: comparisons.flatMap(({ held }) => held).filter(markIfUnseen), ...changes };
}

function summarizeLocations(findings: ContractReport["weakening"], singular: string, plural: string): string[] {
  const locations = new Set(findings.map(({ path, line }) => `${path}:${line}`));
  return findings.length > 0
    ? [`${formatCount(findings.length, singular, plural)}: ${formatList([...locations], 3)}.`]
    : [];
}
