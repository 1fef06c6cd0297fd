import { hasPathPrefix } from "../../python/semantics/inferred-value.js";
import type { Failure, TestRun, RunWarning } from "../../test-runs/types.js";
import { getFirstLine } from "../../system/text-format.js";
import type { CandidateFinding } from "../file-analysis.js";
import { findFailedDeprecations } from "./failed-deprecations.js";
import type { UpgradedLibraries, UpgradedLibrary } from "../upgraded-libraries.js";
import { mapChangedLines } from "../../system/line-map.js";
import { LineIndex, type LineRange } from "../line-index.js";
import { joinSentences } from "../matchers/release-match.js";
import type { ApiChange, ScanFinding } from "../types.js";
import type { AnalysisStore } from "../analysis-store.js";

/** What a test run reported for a line. */
type Observation = { line: number } & (
  | { kind: "confirmed"; symbol: string; code: string; hasFailed?: boolean; isConfirmedByFailure?: boolean }
  /** `linesAbove` and `linesBelow` give the extent of the statement that contains `line`. */
  | {
      kind: "failure" | "before" | "after";
      library: string;
      symbol: string;
      message: string;
      linesAbove: number;
      linesBelow: number;
      /** Another package, which the line called, caused the warning. */
      isIndirect?: boolean;
    }
);

type ObservedFinding = CandidateFinding & Pick<ScanFinding, "hasFailed" | "isConfirmedByFailure">;

const MISSING_ATTRIBUTE_PATTERN = /'(\w+)' object has no attribute '\w+'/;

/** The warnings and tracebacks of test runs, stored per line and remapped when files are edited. */
export class RuntimeFindings {
  private readonly observationsByPath = new Map<string, Observation[]>();
  /** An edit elsewhere in a file, such as to an import, may have fixed a warning from the old version. */
  private readonly editedPaths = new Set<string>();

  /** The first runtime warning about each changed symbol or keyword, by `getChangeKey`. */
  private readonly warningsByChange = new Map<string, string>();

  constructor(
    private readonly analysisStore: AnalysisStore,
    private readonly libraries: UpgradedLibraries,
  ) {}

  recordRun(
    phase: "before" | "after",
    { tests, failures, warnings }: Pick<TestRun, "tests" | "failures" | "warnings">,
  ): void {
    const sortedWarnings = warnings.toSorted((a, b) => a.path.localeCompare(b.path));
    for (const warning of deduplicateBy(sortedWarnings, ({ path, line, message }) => [path, line, message]))
      this.recordWarning(phase, warning);
    if (phase === "before") return;
    for (const [path, observations] of this.observationsByPath)
      this.observationsByPath.set(
        path,
        observations.filter(({ kind }) => kind !== "failure"),
      );
    const failedResults = [...tests.filter(({ outcome }) => outcome !== "passed"), ...failures];
    const projectFailures = failedResults.flatMap(({ error = "", frames = [] }) => {
      const index = frames.findLastIndex(({ origin }) => origin === "project");
      return index === -1 ? [] : [{ error, frames: frames.slice(index) }];
    });
    const sortedFailures = projectFailures.toSorted((a, b) =>
      (a.frames[0]?.path ?? "").localeCompare(b.frames[0]?.path ?? ""),
    );
    for (const failure of deduplicateBy(sortedFailures, ({ frames: [frame] }) => [frame?.path, frame?.line]))
      this.recordFailure(failure);
  }

  /** Remaps a file's observations to `newText`. An edited line has not run yet, so only its confirmations remain. */
  remapLines(path: string, oldText: string, newText: string): void {
    const observations = this.observationsByPath.get(path);
    if (!observations?.length || oldText === newText) return;
    this.editedPaths.add(path);
    const lineMapping = mapChangedLines(oldText, newText);
    this.observationsByPath.set(
      path,
      observations.flatMap((observation) => {
        const line = lineMapping.get(observation.line);
        const span =
          observation.kind === "confirmed"
            ? []
            : Array.from(
                { length: observation.linesAbove + observation.linesBelow + 1 },
                (_, index) => observation.line - observation.linesAbove + index,
              );
        return line && span.every((lineNumber) => lineMapping.get(lineNumber)?.same)
          ? [{ ...observation, line: line.to }]
          : [];
      }),
    );
  }

  /** Adds the warning that a run recorded for `candidate`'s API change, unless the release's source has a message. */
  addLibraryMessage<T extends Pick<CandidateFinding, "change">>(candidate: T): T {
    const { change } = candidate;
    const libraryMessage = change && !change.libraryMessage && this.warningsByChange.get(getChangeKey(change));
    return change && libraryMessage ? { ...candidate, change: { ...change, libraryMessage } } : candidate;
  }

  has(path: string): boolean {
    return this.observationsByPath.has(path);
  }

  /**
   * Returns `candidates` with confirmed ones marked certain, plus a finding for each observation that none explains.
   */
  applyTo(path: string, text: string, candidates: CandidateFinding[]): ObservedFinding[] {
    const observations = this.observationsByPath.get(path) ?? [];
    const lines = new LineIndex(text);
    const findings = candidates.map((candidate): ObservedFinding => {
      const code = text.slice(candidate.start, candidate.end);
      const confirmations = observations.filter(
        (observation) =>
          observation.kind === "confirmed" &&
          observation.line === candidate.line &&
          observation.symbol === candidate.symbol &&
          observation.code === code,
      );
      if (confirmations.length === 0) return candidate;
      const hasFailed = confirmations.some((observation) => "hasFailed" in observation);
      const isConfirmedByFailure = confirmations.some((observation) => "isConfirmedByFailure" in observation);
      return {
        ...candidate,
        certainty: "certain",
        ...(hasFailed && { hasFailed }),
        ...(isConfirmedByFailure && { isConfirmedByFailure }),
      };
    });
    for (const observation of observations.toSorted(
      (a, b) => Number(b.kind === "failure") - Number(a.kind === "failure"),
    )) {
      if (observation.kind === "confirmed" || (observation.kind === "before" && this.editedPaths.has(path))) continue;
      const { kind, line, library, symbol, message } = observation;
      const severity = kind === "failure" ? "breaking" : "deprecated";
      const explainsObservation = (candidate: CandidateFinding): boolean =>
        candidate.certainty === "certain" &&
        overlapsLines(candidate, line - observation.linesAbove, line + observation.linesBelow) &&
        (kind !== "failure" || candidate.severity === severity);
      const isUnchanged = observations.some(
        (otherObservation) =>
          otherObservation.kind !== kind &&
          otherObservation.kind !== "failure" &&
          "message" in otherObservation &&
          otherObservation.line === line &&
          otherObservation.message === message,
      );
      if (findings.some(explainsObservation) || (kind !== "failure" && isUnchanged)) continue;
      const finding = {
        path,
        ...lines.getLineRange(line),
        library,
        symbol,
        severity,
        message,
        closest: [] as string[],
      } as const;
      findings.push({
        ...finding,
        certainty: observation.isIndirect ? "possible" : "certain",
        source: "run",
        ignored: lines.isIgnored(line),
        needsEdit: false,
      });
    }
    return findings;
  }

  private recordWarning(phase: "before" | "after", { path, line, message, issuer, callee }: RunWarning): void {
    const issuingLibrary = issuer === undefined ? undefined : this.findLibraryByFile(issuer);
    const mayBeFromUpgrade = issuer === undefined || issuingLibrary !== undefined;
    const span = mayBeFromUpgrade ? this.getStatementRange(path, line) : undefined;
    if (!span) return;
    const isIndirect = callee !== undefined && (!issuingLibrary || this.findLibraryByFile(callee) !== issuingLibrary);
    if (!isIndirect) this.confirmFindings(path, span, message);
    this.recordChangeWarning(path, span, message);
    const library =
      issuingLibrary ??
      this.findLibraryUsedInRange(path, span) ??
      this.libraries.all.find(({ name }) => name === "python");
    if (!library) return;
    const position = { line, linesAbove: line - span.first, linesBelow: span.last - line };
    this.addObservation(path, {
      kind: phase,
      ...position,
      library: library.name,
      symbol: library.name,
      message: joinSentences(isIndirect ? `Raised through ${callee}, which this line calls:` : undefined, message),
      isIndirect,
    });
  }

  /** Attributes `message` to the API change in the statement at `span` that it names, if there is exactly one. */
  private recordChangeWarning(path: string, { first, last }: LineRange, message: string): void {
    const messageTokens = new Set(message.match(/\w+/g));
    const [key, secondKey] = new Set(
      this.analysisStore
        .getAnalysis(path)
        .candidates.flatMap((candidate) =>
          candidate.change && overlapsLines(candidate, first, last) ? getChangeKey(candidate.change) : [],
        )
        .filter((changeKey) => messageTokens.has(getIdentifyingName(changeKey))),
    );
    if (key && !secondKey && !this.warningsByChange.has(key)) this.warningsByChange.set(key, message);
  }

  private recordFailure({ error, frames: [frame, ...deeperFrames] }: Pick<Failure, "error" | "frames">): void {
    const span = frame && this.getStatementRange(frame.path, frame.line);
    if (!frame || !span) return;
    const { path, line } = frame;
    const className = MISSING_ATTRIBUTE_PATTERN.exec(error)?.[1];
    if (className) this.analysisStore.recordTracebackClass(path, className);
    if (className !== "NoneType") this.confirmFindings(path, span, error, { isConfirmedByFailure: true });
    this.markFailedDeprecations(path, span, error);
    const raisingLibrary = deeperFrames
      .flatMap((deeperFrame) => (deeperFrame.origin === "library" && this.findLibraryByFile(deeperFrame.path)) || [])
      .at(-1);
    const library = raisingLibrary ?? this.findLibraryUsedInRange(path, span) ?? this.libraries.all[0];
    const position = { line, linesAbove: line - span.first, linesBelow: span.last - line };
    this.addObservation(path, {
      kind: "failure",
      ...position,
      library: library?.name ?? "",
      symbol: frame.function,
      message: joinSentences(getFirstLine(error)),
    });
  }

  /** Confirms the statement's possible findings that `message` mentions, unless it matches two different receivers. */
  private confirmFindings(
    path: string,
    { first, last }: LineRange,
    message: string,
    fields: Pick<ScanFinding, "isConfirmedByFailure"> = {},
  ): void {
    const text = this.analysisStore.getFile(path)?.text ?? "";
    const messageTokens = new Set(message.match(/\w+/g));
    const getSourceText = ({ start, end }: CandidateFinding): string => text.slice(start, end);
    const possibleFindings = this.analysisStore
      .getAnalysis(path)
      .candidates.filter((candidate) => candidate.certainty === "possible" && overlapsLines(candidate, first, last));
    const mentionedFindings = possibleFindings.filter(
      (candidate) => candidate.error === undefined && messageTokens.has(getIdentifyingName(getSourceText(candidate))),
    );
    const isUnambiguous = (code: string): boolean =>
      mentionedFindings
        .map(getSourceText)
        .every(
          (otherCode) => getIdentifyingName(otherCode) !== getIdentifyingName(code) || isSameCallChain(code, otherCode),
        );
    const patternMatchedFindings = possibleFindings.filter(
      ({ error }) => error !== undefined && new RegExp(error).test(message),
    );
    for (const candidate of [
      ...mentionedFindings.filter((candidate) => isUnambiguous(getSourceText(candidate))),
      ...patternMatchedFindings,
    ]) {
      this.addObservation(path, {
        kind: "confirmed",
        line: candidate.line,
        symbol: candidate.symbol,
        code: getSourceText(candidate),
        ...fields,
      });
    }
  }

  /** Marks the deprecated uses that raised `error`, as they do under `-W error`. */
  private markFailedDeprecations(path: string, span: LineRange, error: string): void {
    const file = this.analysisStore.getFile(path);
    if (!file) return;
    const candidates = this.applyTo(path, file.text, this.analysisStore.getAnalysis(path).candidates);
    for (const { line, symbol, start, end } of findFailedDeprecations(file, candidates, span, error)) {
      this.addObservation(path, {
        kind: "confirmed",
        line,
        symbol,
        code: file.text.slice(start, end),
        hasFailed: true,
      });
    }
  }

  private addObservation(path: string, observation: Observation): void {
    const observations = this.observationsByPath.get(path) ?? [];
    if (
      !observations.some(
        (otherObservation) =>
          otherObservation.line === observation.line &&
          JSON.stringify(otherObservation) === JSON.stringify(observation),
      )
    )
      observations.push(observation);
    this.observationsByPath.set(path, observations);
  }

  private getStatementRange(path: string, line: number): LineRange | undefined {
    const file = this.analysisStore.getFile(path);
    return file && new LineIndex(file.text).getStatementLines(file.root, line);
  }

  private findLibraryByFile(file: string): UpgradedLibrary | undefined {
    const module = file.replace(/\.\w+$/, "").replace(/[\\/]/g, ".");
    return this.libraries.all.find(
      ({ name, modules }) => name !== "python" && modules.some((moduleName) => hasPathPrefix(module, moduleName)),
    );
  }

  private findLibraryUsedInRange(path: string, { first, last }: LineRange): UpgradedLibrary | undefined {
    const { uses } = this.analysisStore.getAnalysis(path);
    return this.libraries.all.find(
      ({ name }) => Object.hasOwn(uses, name) && uses[name]?.some((line) => first <= line && line <= last),
    );
  }
}

function getChangeKey(change: ApiChange): string {
  return change.kind === "keyword" ? `${change.name} ${change.keyword}` : change.name;
}

function overlapsLines({ line, endLine }: CandidateFinding, first: number, last: number): boolean {
  return line <= last && first <= endLine;
}

/** Returns the name an error message would use for `code`: its keyword, otherwise its last identifier. */
function getIdentifyingName(code: string): string {
  return /^(\w+)\s*=[^=]/.exec(code)?.[1] ?? /(\w+)\W*$/.exec(code)?.[1] ?? "";
}

/** `a.add` and `a.add(b).add` are assumed to have the same receiver type. */
function isSameCallChain(left: string, right: string): boolean {
  return left.startsWith(right) || right.startsWith(left);
}

function deduplicateBy<T>(items: T[], getKey: (item: T) => unknown[]): T[] {
  return [...new Map(items.toReversed().map((item) => [JSON.stringify(getKey(item)), item])).values()].reverse();
}
