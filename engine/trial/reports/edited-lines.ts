// Findings and value differences are stored at the lines of the unedited files, and tracebacks at those of the edited
// files. A report shows them together, so it converts the former.
import type { EditSet } from "../edits/edit-set.js";
import type { TrialRecord } from "../storage/trial-schema.js";
import { formatLocation } from "./format.js";

type LocatedResults = Pick<TrialRecord, "places" | "behaviorChanges" | "tests" | "editedLines">;

/** Returns the locations in `results` whose line number differs in the files of `editSet`. */
export function listEditedLines(
  editSet: EditSet,
  { places: findings, behaviorChanges, tests }: LocatedResults,
): NonNullable<TrialRecord["editedLines"]> {
  const locations = [...findings, ...behaviorChanges, ...tests.broken.flatMap(({ difference }) => difference ?? [])];
  return [...new Map(locations.map((location) => [formatLocation(location), location])).values()].flatMap(
    ({ path, line }) => {
      const lineMap = editSet.files.get(path)?.lineMap ?? [];
      // An inserted line maps to the line that it precedes, so the last match is the line itself.
      const editedLine = lineMap.findLastIndex((originalLine) => originalLine <= line) + 1;
      return editedLine === 0 || editedLine === line ? [] : [{ path, line, editedLine }];
    },
  );
}

/** Returns `results` for display, with every line numbered as in the edited file. */
export function withEditedLines<T extends LocatedResults>(results: T): T {
  const { places: findings, behaviorChanges, tests, editedLines = [] } = results;
  if (editedLines.length === 0) return results;
  const linesByLocation = new Map(editedLines.map((entry) => [formatLocation(entry), entry.editedLine]));
  const convertLine = <Location extends { path: string; line: number }>(location: Location): Location => ({
    ...location,
    line: linesByLocation.get(formatLocation(location)) ?? location.line,
  });
  const broken = tests.broken.map((test) => ({ ...test, difference: test.difference && convertLine(test.difference) }));
  return {
    ...results,
    places: findings.map(convertLine),
    behaviorChanges: behaviorChanges.map(convertLine),
    tests: { ...tests, broken },
  };
}
