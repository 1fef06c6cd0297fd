import type { VersionChange } from "../../environments/types.js";
import { groupRegressions, type RegressionGroup } from "../../test-runs/regression-groups.js";
import { formatList } from "../../system/text-format.js";
import type { TrialRecord, TrialFinding } from "../storage/trial-schema.js";

type BrokenTest = TrialRecord["tests"]["broken"][number];

/** Display names of the stored values of `VersionChange.why`. */
const CHANGE_REASON_LABELS: Record<VersionChange["why"], string> = {
  asked: "requested",
  required: "required by another upgrade",
  companion: "dependent package",
};

/** Example: "numpy 1.26.4 → 2.0.2". */
export function formatVersionChange({ name, from, to }: Pick<VersionChange, "name" | "from" | "to">): string {
  if (from === null) return `${name} ${to} (added)`;
  return to === null ? `${name} ${from} (removed)` : `${name} ${from} → ${to}`;
}

export function formatTrialTitle({ moves: versionChanges, request }: Pick<TrialRecord, "moves" | "request">): string {
  if (request.advisoryPackages) return "Security fixes that pass";
  if (request.all)
    return `${request.targets[0] ? `Python ${request.targets[0].version} and all` : "All"} upgrades that pass`;
  if (request.targets.length === 0 && !versionChanges.some(({ why }) => why === "asked"))
    return "This branch's upgrades";
  const requestedChanges = versionChanges
    .filter((versionChange) => versionChange.why === "asked")
    .map(formatVersionChange);
  return formatList(
    requestedChanges.length > 0
      ? requestedChanges
      : request.targets.map(({ name, version }) => `${name} ${version ?? ""}`.trim()),
    3,
  );
}

/** Suggests the user's next step for a held-back dependency. */
export function formatHeldBackNextStep({
  name,
  to,
  firstFailing,
  verdict,
  reason,
}: TrialRecord["heldBack"][number]): string {
  const command = `\`uptrial try ${name}==${firstFailing ?? to}\``;
  if (reason === "not_exercised") return "Add a test that uses it, or upgrade it manually.";
  if (reason === "behavior_changed") return `${command} shows each changed result, to fix or accept.`;
  if (verdict === "conflict") return `${command} shows how to resolve the conflict.`;
  const isFixable = verdict === "fail" || reason === "unresolved";
  return isFixable
    ? `${command} applies the available fixes, and lists the remaining failures.`
    : `${command} shows the details.`;
}

export function formatLocation({ path, line }: { path: string; line: number }): string {
  return `${path}:${line}`;
}

/** Whether `finding` prevents a `pass` verdict. */
export function isBlockingTrialFinding(finding: TrialFinding): boolean {
  return finding.outcome === "open" && finding.severity === "breaking" && finding.certainty === "certain";
}

export function hasModelContribution({ edits, places: findings }: TrialRecord): boolean {
  return edits.some((edit) => edit.by === "agent") || findings.some((finding) => finding.outcome === "unchanged");
}

export interface BrokenTestGroup extends RegressionGroup<BrokenTest> {
  /** The first differing value of the first test that has one. */
  difference?: BrokenTest["difference"];
  /** The changed package that causes every test's regression. */
  package?: string;
}

export function groupBrokenTests(broken: readonly BrokenTest[]): BrokenTestGroup[] {
  return groupRegressions(broken).map((group) => ({
    ...group,
    difference: group.tests.find((test) => test.difference)?.difference,
    package: new Set(group.tests.map((test) => test.package)).size === 1 ? group.tests[0]?.package : undefined,
  }));
}

/** The upgrades that lead to the change of `name`. Example: "openai → instructor → click". */
export function formatRequirementChain(versionChanges: readonly VersionChange[], name: string): string {
  const chain = new Set([name]);
  for (const chainName of chain) {
    const dependent = versionChanges.find((versionChange) => versionChange.name === chainName)?.requiredBy?.[0];
    if (dependent) chain.add(dependent);
  }
  return [...chain].reverse().join(" → ");
}

/** Example: "required by instructor". */
export function formatChangeReason({ why, requiredBy = [] }: VersionChange): string {
  return why === "required" && requiredBy.length > 0
    ? `required by ${formatList(requiredBy)}`
    : CHANGE_REASON_LABELS[why];
}

/** Example: "3, 7-9". */
export function formatLineRanges(lines: readonly number[]): string {
  const ranges: [number, number][] = [];
  for (const line of lines) {
    const lastRange = ranges.at(-1);
    if (lastRange?.[1] === line - 1) lastRange[1] = line;
    else ranges.push([line, line]);
  }
  return ranges.map(([first, last]) => (first === last ? `${first}` : `${first}-${last}`)).join(", ");
}
