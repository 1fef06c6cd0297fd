import {
  createBlockerLookup,
  getTestFunctionId,
  isFailing,
  mergeByWorstOutcome,
  toScopeId,
  getEnclosingScopeIds,
} from "../test-ids.js";
import type { Failure, RunWarning, TestResult } from "../types.js";
import { getCommandNumber, joinCommandResults } from "./command-results.js";
import type { ProbeEvent } from "./probe-events.js";
import type { LineHits } from "./line-coverage.js";
import type { OutputSanitizer } from "./output-sanitizer.js";

type LinesEvent = Extract<ProbeEvent, { event: "lines" }>;

interface CommandResults {
  collectedIds: Set<string>;
  results: TestResult[];
  blockedScopes: Map<string, TestResult>;
}

/** Accumulates the probe events of one test run. */
export class ResultCollector {
  readonly failures: Failure[] = [];
  readonly modules = new Set<string>();
  /** Each listing of the metadata directories on a runner's `sys.path`. */
  readonly metadataListings: string[][] = [];
  /** By path and test function: the lines that this passing test ran before any other did. */
  readonly firstCoveringTests: Record<string, Record<string, number[]>> = {};
  /** By command number. */
  private readonly commands = new Map<number, CommandResults>();
  private readonly warningsByKey = new Map<string, RunWarning>();
  /** Keyed by process. */
  private readonly runningTestIds = new Map<string, string>();
  private readonly openProcesses = new Set<string>();
  private readonly passedKeys = new Set<string>();
  private readonly lineEvents: LinesEvent[] = [];

  constructor(
    private readonly sanitizer: OutputSanitizer,
    private readonly onFailure?: (test: TestResult) => void,
  ) {}

  handleEvent(process: string, event: ProbeEvent): void {
    const { sanitizer } = this;
    const commandNumber = getCommandNumber(process);
    const command: CommandResults = this.commands.get(commandNumber) ?? {
      collectedIds: new Set(),
      results: [],
      blockedScopes: new Map(),
    };
    this.commands.set(commandNumber, command);
    switch (event.event) {
      case "opened":
      case "closed":
        // A runner that calls exec starts a new log, but keeps its process id.
        this.openProcesses[event.event === "opened" ? "add" : "delete"](`${commandNumber}:${event.pid}`);
        return void this.metadataListings.push(event.installed);
      case "collected":
        return event.ids.forEach((id) => command.collectedIds.add(id));
      case "started":
        return void this.runningTestIds.set(process, event.id);
      case "finished":
        this.runningTestIds.delete(process);
        if (event.outcome === "passed") this.passedKeys.add(event.key);
        return void command.results.push(
          this.reportFailure({
            id: event.id,
            outcome: event.outcome,
            ...(event.failure && sanitizer.sanitizeFailure(event.failure)),
            ...(event.subtests?.length && {
              subtests: event.subtests.map(({ label, outcome, failure }) => ({
                label: sanitizer.sanitizeText(label),
                outcome,
                ...(failure && sanitizer.sanitizeFailure(failure)),
              })),
            }),
          }),
        );
      case "blocked": {
        const [id, failure] = [toScopeId(event.scope), sanitizer.sanitizeFailure(event.failure)];
        if (command.blockedScopes.has(id)) return;
        if (event.outcome !== "skipped") this.failures.push(failure);
        return void command.blockedScopes.set(
          id,
          this.reportFailure({ id, outcome: event.outcome, hides: event.hides, ...failure }),
        );
      }
      case "failed":
        return void this.failures.push(sanitizer.sanitizeFailure(event.failure));
      case "modules":
        return event.names.forEach((name) => this.modules.add(name));
      case "lines":
        this.attributeLines(this.runningTestIds.get(process), event.lines);
        return void this.lineEvents.push(event);
      case "warning":
        return void this.warningsByKey.set(
          `${event.path}:${event.line}:${event.message}`,
          sanitizer.sanitizeWarning(event),
        );
    }
  }

  private reportFailure(test: TestResult): TestResult {
    if (isFailing(test.outcome)) this.onFailure?.(test);
    return test;
  }

  private attributeLines(testId: string | undefined, lines: LinesEvent["lines"]): void {
    if (testId === undefined) return;
    const functionId = getTestFunctionId(testId);
    for (const [path, line] of lines) ((this.firstCoveringTests[path] ??= {})[functionId] ??= []).push(line);
  }

  get progress(): [done: number, total: number | null] {
    const commands = [...this.commands.values()];
    const resultCount = commands.reduce((sum, { results }) => sum + results.length, 0);
    const collectedCount = commands.reduce((sum, { collectedIds }) => sum + collectedIds.size, 0);
    return [resultCount, collectedCount > 0 ? Math.max(collectedCount, resultCount) : null];
  }

  get warnings(): RunWarning[] {
    return [...this.warningsByKey.values()];
  }

  /** Whether a runner exited before it finished. */
  get wasInterrupted(): boolean {
    return this.openProcesses.size > 0 || this.runningTestIds.size > 0;
  }

  get hasResults(): boolean {
    return this.progress[0] > 0;
  }

  /** The results in collection order. `unfinishedResult` is used for a test that was still running at the end. */
  getTestResults(unfinishedResult: Omit<TestResult, "id">): TestResult[] {
    const commands = [...this.commands].sort(([first], [second]) => first - second);
    return joinCommandResults(
      commands.map(([number, command]) => [number, this.listResults(number, command, unfinishedResult)]),
    );
  }

  private listResults(
    commandNumber: number,
    command: CommandResults,
    unfinishedResult: Omit<TestResult, "id">,
  ): TestResult[] {
    const interruptedResults = [...this.runningTestIds]
      .filter(([process]) => getCommandNumber(process) === commandNumber)
      .map(([, id]) => ({ id, ...unfinishedResult }));
    const results = new Map(
      mergeByWorstOutcome([...command.results, ...interruptedResults]).map((test) => [test.id, test]),
    );
    const findBlocker = createBlockerLookup([...command.blockedScopes.values()]);
    const createUnreachedResult = (id: string): TestResult => {
      const { outcome = "missing", error, frames, output } = findBlocker(id) ?? {};
      return { id, outcome, ...(error !== undefined && { error, frames, output }) };
    };
    const ids = [...new Set([...command.collectedIds, ...results.keys()])];
    // A class whose fixture failed is reported through its tests.
    const representedScopes = new Set(
      command.blockedScopes.size > 0 ? ids.filter((id) => !results.has(id)).flatMap(getEnclosingScopeIds) : [],
    );
    const blockedScopes = [...command.blockedScopes.values()].filter(
      (scope) => scope.hides !== 0 || !representedScopes.has(scope.id),
    );
    return [...blockedScopes, ...ids.map((id) => results.get(id) ?? createUnreachedResult(id))];
  }

  /** The lines that passing tests executed, by path. */
  getLineHits(): Map<string, LineHits> {
    const attributedEvents = this.lineEvents.filter(({ during }) => during === null || this.passedKeys.has(during));
    const linesByPath = Map.groupBy(
      attributedEvents.flatMap((event) => event.lines),
      ([path]) => path,
    );
    return new Map(
      [...linesByPath].map(([path, lines]) => [path, lines.map(([, line, isInFunction]) => ({ line, isInFunction }))]),
    );
  }
}
