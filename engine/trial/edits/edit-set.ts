import type { UpgradedEnvironment } from "../../environments/upgraded-environment.js";
import type { UpgradeTarget } from "../../environments/types.js";
import type { ScanFinding } from "../../scan/types.js";
import type { LineMap } from "../../system/line-map.js";

export type RemovedExtra = UpgradedEnvironment["removedExtras"][number];

export type EditSource = "rule" | "agent";

export interface EditedText {
  readonly originalText: string;
  readonly text: string;
  /** `text` in the file's encoding. */
  readonly bytes: Buffer;
  readonly lineMap: LineMap;
}

/** A finding that was edited or marked as needing no edit, at its line in the unedited file. */
export interface ResolvedFinding {
  readonly finding: ScanFinding;
  readonly outcome: EditSource | "unchanged";
}

/**
 * All the changes of a trial, and the only store of edited text: the scanner and the temporary copy are synchronized
 * from it. Immutable, so a rollback only needs a reference to an earlier set.
 */
export interface EditSet {
  readonly files: ReadonlyMap<string, EditedText>;
  readonly resolvedFindings: readonly ResolvedFinding[];
  /** Requirements that the edited code depends on. */
  readonly requirements: readonly string[];
  readonly dependentUpgrades: readonly UpgradeTarget[];
  /** Extras that the new version removed, and whose replacements a rule pack added to `requirements`. */
  readonly replacedExtras: readonly RemovedExtra[];
}

export const EMPTY_EDIT_SET: EditSet = {
  files: new Map(),
  resolvedFindings: [],
  requirements: [],
  dependentUpgrades: [],
  replacedExtras: [],
};

/** Maps the lines of `finding` from the edited file to the unedited file. */
export function toOriginalPosition(editSet: EditSet, finding: ScanFinding): ScanFinding {
  const line = getOriginalLine(editSet, finding.path, finding.line);
  return { ...finding, line, endLine: Math.max(line, getOriginalLine(editSet, finding.path, finding.endLine)) };
}

export function getOriginalLine(editSet: EditSet, path: string, line: number): number {
  return editSet.files.get(path)?.lineMap[line - 1] ?? line;
}

/** For a finding mapped by `toOriginalPosition`, the key is the same before and after an edit of its file. */
export function getFindingKey({ path, line, symbol }: ScanFinding): string {
  return `${path}\0${line}\0${symbol}`;
}

export function withResolvedFindings(
  editSet: EditSet,
  findings: readonly ScanFinding[],
  outcome: ResolvedFinding["outcome"],
): EditSet {
  const getColumnKey = (finding: ScanFinding): string => `${getFindingKey(finding)}\0${finding.column}`;
  const addedEntries = new Map(findings.map((finding) => [getColumnKey(finding), { finding, outcome }]));
  const paths = new Set(findings.map((finding) => finding.path));
  const isSuperseded = ({ finding, outcome }: ResolvedFinding): boolean =>
    outcome === "unchanged" && paths.has(finding.path) && addedEntries.has(getColumnKey(finding));
  return {
    ...editSet,
    resolvedFindings: [...editSet.resolvedFindings.filter((entry) => !isSuperseded(entry)), ...addedEntries.values()],
  };
}

export function withRequirements(editSet: EditSet, requirements: readonly string[]): EditSet {
  return { ...editSet, requirements: [...new Set([...editSet.requirements, ...requirements])] };
}

/** Returns the keys of the findings that the model edited or marked as needing no edit. */
export function getModelResolvedKeys({ resolvedFindings }: EditSet): Set<string> {
  return new Set(
    resolvedFindings.filter(({ outcome }) => outcome !== "rule").map(({ finding }) => getFindingKey(finding)),
  );
}
