import { diffLines } from "diff";
import type { UpgradedEnvironment } from "../../environments/upgraded-environment.js";
import type { ScanFinding } from "../../scan/types.js";
import { IGNORE_COMMENT_PATTERN, findingSchema } from "../../scan/finding.js";
import { decodeSource } from "../../python/syntax/source-file.js";
import type { LinesByPath, TestChange } from "../../test-runs/types.js";
import { decodeFile } from "../../system/encoding.js";
import { formatList } from "../../system/text-format.js";
import {
  toOriginalPosition,
  getOriginalLine,
  getFindingKey,
  getModelResolvedKeys,
  type EditSet,
  type RemovedExtra,
} from "../edits/edit-set.js";
import type { EditedFile } from "../storage/trial-store.js";
import { formatVersionChange, formatLocation } from "./format.js";
import { listChangesInEdit } from "./requirement-edits.js";
import type { TrialEdit, TrialFinding } from "../storage/trial-schema.js";

/** The final edit set of an attempt, with its last scan and the results of its full test run. */
export interface FinalAttemptState {
  editSet: EditSet;
  after: UpgradedEnvironment;
  findings: ScanFinding[];
  lines: LinesByPath | null;
  broken: TestChange[];
  files: EditedFile[];
}

/** Returns every finding with its outcome, at its line in the unedited file. */
export function buildTrialFindings(
  finalState: FinalAttemptState,
  getManifestLine: (path: string, line: number) => string,
): TrialFinding[] {
  const { editSet, findings, lines, broken, after } = finalState;
  const coveredOriginalLocations = new Set(
    Object.entries(lines ?? {}).flatMap(([path, lineNumbers]) =>
      lineNumbers.map((line) => formatLocation({ path, line: getOriginalLine(editSet, path, line) })),
    ),
  );
  const failingTestIdsByLocation = new Map<string, Set<string>>();
  for (const test of broken) {
    for (const { path, line } of (test.frames ?? []).filter((frame) => frame.origin === "project")) {
      const location = formatLocation({ path, line: getOriginalLine(editSet, path, line) });
      failingTestIdsByLocation.set(location, (failingTestIdsByLocation.get(location) ?? new Set()).add(test.id));
    }
  }
  const toTrialFinding = (
    finding: ScanFinding,
    outcome: TrialFinding["outcome"],
    isCovered: boolean,
  ): TrialFinding => ({
    ...findingSchema.parse(finding),
    outcome,
    ran: lines && isCovered,
    tests: [...(failingTestIdsByLocation.get(formatLocation(finding)) ?? [])],
  });

  const modelResolvedKeys = getModelResolvedKeys(editSet);
  const remainingFindings = findings.flatMap((currentFinding) => {
    const finding = toOriginalPosition(editSet, currentFinding);
    if (
      modelResolvedKeys.has(getFindingKey(finding)) &&
      !finding.needsEdit &&
      !failingTestIdsByLocation.has(formatLocation(finding))
    )
      return [];
    const isCovered = lines?.[currentFinding.path]?.includes(currentFinding.line) ?? false;
    return [
      {
        finding,
        entry: toTrialFinding(
          finding,
          classifyFinding(finding, isCovered && !failingTestIdsByLocation.has(formatLocation(finding))),
          isCovered,
        ),
      },
    ];
  });
  const remainingKeys = new Set(remainingFindings.map(({ finding }) => getFindingKey(finding)));
  const resolvedEntries = editSet.resolvedFindings
    .filter(({ finding, outcome }) => outcome === "rule" || !remainingKeys.has(getFindingKey(finding)))
    .map(({ finding, outcome }) =>
      toTrialFinding(finding, outcome, coveredOriginalLocations.has(formatLocation(finding))),
    );

  const extraFindings = [
    ...after.removedExtras.map((removedExtra) =>
      createRemovedExtraFinding(removedExtra, getManifestLine(removedExtra.path, removedExtra.line)),
    ),
    ...editSet.replacedExtras.map((removedExtra) => ({
      ...createRemovedExtraFinding(removedExtra, getManifestLine(removedExtra.path, removedExtra.line)),
      outcome: "rule" as const,
    })),
  ];
  return [...resolvedEntries, ...remainingFindings.map(({ entry }) => entry), ...extraFindings].sort(
    (a, b) => a.path.localeCompare(b.path) || a.line - b.line || a.column - b.column,
  );
}

export function buildTrialEdits({ editSet, after, lines, files }: FinalAttemptState): TrialEdit[] {
  const symbolsByEdit = new Map<string, Set<string>>();
  for (const { finding, outcome } of editSet.resolvedFindings) {
    const key = `${outcome} ${finding.path}`;
    symbolsByEdit.set(key, (symbolsByEdit.get(key) ?? new Set()).add(finding.symbol));
  }
  return files.flatMap((file) => {
    const { path } = file;
    const requirementEdits = after.edited.includes(path) ? [createRequirementEdit(file, after)] : [];
    const text = editSet.files.get(path)?.text;
    if (text === undefined) return requirementEdits;
    const changedLines = findChangedCodeLines(decodeSource(file.before ?? Buffer.alloc(0)).text, text);
    const coveredLines = new Set(lines?.[path]);
    const coverage = {
      linesRun: changedLines.filter((line) => coveredLines.has(line)),
      linesNotRun: changedLines.filter((line) => !coveredLines.has(line)),
    };
    const editSources = (["rule", "agent"] as const).filter((by) => symbolsByEdit.has(`${by} ${path}`));
    return [
      ...editSources.map((by) => ({
        path,
        by,
        why: formatList([...(symbolsByEdit.get(`${by} ${path}`) ?? [])]),
        ...coverage,
      })),
      ...requirementEdits,
    ];
  });
}

function classifyFinding(finding: ScanFinding, isCoveredWithoutFailure: boolean): TrialFinding["outcome"] {
  if (finding.ignored) return "ignored";
  const isDefiniteDeprecation = finding.severity === "deprecated" && finding.certainty === "certain";
  return isCoveredWithoutFailure && !finding.needsEdit && !isDefiniteDeprecation ? "cleared" : "open";
}

function createRemovedExtraFinding({ path, line, name, extra }: RemovedExtra, text: string): TrialFinding {
  return {
    path,
    line,
    column: 1,
    endLine: line,
    endColumn: text.length + 1,
    library: name,
    symbol: `${name}[${extra}]`,
    severity: "breaking",
    certainty: "certain",
    message: `The new ${name} has no extra "${extra}", so that extra's dependencies are no longer installed. Remove it, and declare what you still need.`,
    closest: [],
    source: "environment",
    outcome: IGNORE_COMMENT_PATTERN.test(text) ? "ignored" : "open",
    ran: false,
    tests: [],
  };
}

function createRequirementEdit({ path, before, after }: EditedFile, { moves }: UpgradedEnvironment): TrialEdit {
  const versionChanges = listChangesInEdit(moves, before ? decodeFile(before).text : "", decodeFile(after).text);
  return {
    path,
    by: "pin",
    why: formatList(versionChanges.map(formatVersionChange), 3) || "updated requirements",
    linesRun: [],
    linesNotRun: [],
  };
}

function findChangedCodeLines(before: string, after: string): number[] {
  const changedLines: number[] = [];
  let line = 1;
  for (const { added, removed, value, count } of diffLines(before, after)) {
    if (added) value.split("\n").forEach((text, index) => /^\s*[^\s#]/.test(text) && changedLines.push(line + index));
    if (!removed) line += count;
  }
  return changedLines;
}
