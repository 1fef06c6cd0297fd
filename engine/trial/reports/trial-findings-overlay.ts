import { statSync } from "node:fs";
import path from "node:path";
import type { ScanFinding, FindingRecord, Scanner } from "../../scan/types.js";
import type { TrialFinding, TrialRecord } from "../storage/trial-schema.js";

/** One trial's findings for one upgrade. */
export interface TrialFindings extends Pick<TrialRecord, "id" | "startedAt"> {
  places: (TrialFinding & Pick<DisplayedFinding, "behaviorChange">)[];
  /**
   * Whether the trial ran on the working tree. If so, its findings apply to every file unmodified since `startedAt`.
   */
  isWorkingTreeTrial: boolean;
}

/** A finding as displayed in the editor. */
export interface DisplayedFinding extends FindingRecord {
  /** Absent for a finding that only a trial detected. */
  finding?: ScanFinding;
  regression?: { trial: string; tests: string[] };
  /** Set for a behavior change, which covers its whole line. */
  behaviorChange?: { trial: string; id: string; description: string; isHeldBack: boolean };
}

/** A trial finding anchored to its line's text, so that it moves with the line and is dropped when the line changes. */
interface Anchor {
  trial: string;
  trialFinding: TrialFindings["places"][number];
  text: string;
}

/** Adds trial results to static findings: the tests that regressed at each finding, and runtime-only findings. */
export class TrialFindingsOverlay {
  private readonly anchors = new Map<string, Anchor[]>();

  /** `previousOverlay` has the anchors created before the project was reopened, when line numbers may have differed. */
  constructor(
    scanner: Scanner,
    root: string,
    trialResults: readonly TrialFindings[],
    previousOverlay?: TrialFindingsOverlay,
  ) {
    for (const trialResult of trialResults) {
      const findingsByPath = new Map<string, TrialFindings["places"]>();
      for (const trialFinding of trialResult.places)
        findingsByPath.set(trialFinding.path, [...(findingsByPath.get(trialFinding.path) ?? []), trialFinding]);
      for (const [file, trialFindings] of findingsByPath) {
        const previousAnchors = previousOverlay?.anchors
          .get(file)
          ?.filter(
            ({ trial, trialFinding }) => trial === trialResult.id && trialFinding.library === trialFindings[0]?.library,
          );
        const anchors = previousAnchors?.length
          ? previousAnchors
          : createAnchors(scanner, root, file, { ...trialResult, places: trialFindings });
        this.anchors.set(file, [...(this.anchors.get(file) ?? []), ...anchors]);
      }
    }
  }

  get files(): string[] {
    return [...this.anchors.keys()];
  }

  getDisplayedFindings(file: string, getText: () => string, findings: readonly ScanFinding[]): DisplayedFinding[] {
    const displayedFindings = new Set(findings.map((finding): DisplayedFinding => ({ ...finding, finding })));
    const anchors = this.anchors.get(file) ?? [];
    const lines = anchors.length > 0 ? splitLines(getText()) : [];
    for (const { trial, trialFinding, text: anchorText } of anchors) {
      const line = findNearestLine(lines, anchorText, trialFinding.line);
      if (line === undefined) continue;
      if (trialFinding.behaviorChange) {
        const range = { line, column: anchorText.search(/\S|$/) + 1, endLine: line, endColumn: anchorText.length + 1 };
        displayedFindings.add({ ...trialFinding, ...range });
        continue;
      }
      const regression = trialFinding.tests.length > 0 ? { trial, tests: trialFinding.tests } : undefined;
      const displayedFinding = [...displayedFindings].find(
        (candidate) => candidate.line === line && candidate.symbol === trialFinding.symbol,
      );
      if (trialFinding.outcome === "cleared") {
        if (displayedFinding?.certainty === "possible") displayedFindings.delete(displayedFinding);
      } else if (displayedFinding?.finding) {
        const certainty = trialFinding.certainty === "certain" ? "certain" : displayedFinding.certainty;
        Object.assign(displayedFinding, {
          regression: regression ?? displayedFinding.regression,
          certainty,
          finding: { ...displayedFinding.finding, certainty },
        });
      } else if (!displayedFinding && trialFinding.outcome !== "ignored") {
        const endLine = trialFinding.endLine + line - trialFinding.line;
        addTrialFinding(displayedFindings, { ...trialFinding, line, endLine, regression });
      }
    }
    return [...displayedFindings].filter(({ finding }) => !finding?.ignored);
  }
}

export function hasOverlappingRange(a: FindingRecord, b: FindingRecord): boolean {
  const startsBeforeEnd = (first: FindingRecord, second: FindingRecord): boolean =>
    (first.line - second.endLine || first.column - second.endColumn) < 0;
  return startsBeforeEnd(a, b) && startsBeforeEnd(b, a);
}

/**
 * Adds `trialFinding`, unless the scan reports the same code under another symbol, as it does when a traceback names the
 * enclosing function. Then the two are displayed as one finding.
 */
function addTrialFinding(displayedFindings: Set<DisplayedFinding>, trialFinding: DisplayedFinding): void {
  const overlappingFindings = [...displayedFindings].filter(
    (candidate) => candidate.library === trialFinding.library && hasOverlappingRange(candidate, trialFinding),
  );
  const keptFinding =
    overlappingFindings.find(({ certainty }) => certainty === "certain") ??
    (trialFinding.certainty === "possible" ? overlappingFindings[0] : undefined);
  if (!keptFinding) {
    for (const possibleFinding of overlappingFindings) displayedFindings.delete(possibleFinding);
    if (!overlappingFindings.some(({ finding }) => finding?.ignored)) displayedFindings.add(trialFinding);
    return;
  }
  keptFinding.regression ??= trialFinding.regression;
  if (
    keptFinding.severity === "deprecated" &&
    trialFinding.severity === "breaking" &&
    trialFinding.certainty === "certain"
  )
    Object.assign(keptFinding, { severity: "breaking", message: `${keptFinding.message} ${trialFinding.message}` });
}

function createAnchors(
  scanner: Scanner,
  root: string,
  file: string,
  { id, startedAt, isWorkingTreeTrial, places: trialFindings }: TrialFindings,
): Anchor[] {
  const modifiedTimeMs = statSync(path.join(root, file), { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
  const isUnchanged = isWorkingTreeTrial && modifiedTimeMs <= Date.parse(startedAt);
  const findingKeys = new Set(scanner.scanFile(file).map(({ line, symbol }) => `${line} ${symbol}`));
  const lines = splitLines(scanner.getText(file) ?? "");
  return trialFindings.flatMap((trialFinding) => {
    const text = lines[trialFinding.line - 1];
    return text && (isUnchanged || findingKeys.has(`${trialFinding.line} ${trialFinding.symbol}`))
      ? [{ trial: id, trialFinding, text }]
      : [];
  });
}

function findNearestLine(lines: readonly string[], text: string, line: number): number | undefined {
  const nearbyIndexes = [lines.lastIndexOf(text, line - 1), lines.indexOf(text, line - 1)].filter(
    (index) => index >= 0,
  );
  return nearbyIndexes.map((index) => index + 1).sort((a, b) => Math.abs(a - line) - Math.abs(b - line))[0];
}

function splitLines(text: string): string[] {
  return text.split(/\r?\n/);
}
