import { readFileSync, statSync } from "node:fs";
import { mkdtemp, realpath, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import path from "node:path";
import type { Environment } from "../environments/types.js";
import { getProbeVariables } from "../environments/venv/probe-paths.js";
import { removePath } from "../system/files.js";
import { runUntrustedCode, type LaunchOptions, type ProcessResult } from "../system/launcher.js";
import type { Redactor } from "../system/redaction/redactor.js";
import type { TestCommand } from "./command/test-command.js";
import type { WorkingCopy } from "../workspace/working-copy.js";
import { getTestFunctionId, isFailing, mergeByWorstOutcome } from "./test-ids.js";
import { dropTestDatabases } from "./cleanup.js";
import { markMissingPaths } from "./results/missing-files.js";
import type { LinesByPath, TestRun, TestResult } from "./types.js";
import { EventReader, probeEventSchema } from "./results/probe-events.js";
import { getInstalledVersions } from "./results/installed-versions.js";
import type { JunitReadResult } from "./results/junit-reader.js";
import { formatJunit } from "./results/junit-writer.js";
import { ResultCollector } from "./results/result-collector.js";
import { BoundedOutput } from "./results/bounded-output.js";
import { getCoveredLines } from "./results/line-coverage.js";
import { OutputSanitizer } from "./results/output-sanitizer.js";
import { readRecording } from "./values/recording.js";
import type { SetupCommand } from "./command/setup-command.js";
import { expandPlaceholders, getTestVariables, redirectPathsToCopy } from "./environment-variables.js";
import type { Sandbox } from "../system/sandbox/types.js";
import { markSandboxDenials } from "./sandbox/denials.js";
import { getTestPolicy } from "./sandbox/test-policy.js";

export interface RunRequest {
  copy: WorkingCopy;
  environment: Environment;
  command: TestCommand;
  /** Runs in the copy before the tests. */
  setupCommand?: SetupCommand;
  timeoutSeconds: number;
  redact: Redactor;
  sandbox: Sandbox;
  /** Shares no network, socket or writable file with other processes. Requires `sandbox.backend.canIsolateNetwork`. */
  isIsolated?: boolean;
  signal?: AbortSignal;
  /** Test ids. Each selects its function with all its parameters, and one that no longer exists selects nothing. */
  only?: string[];
  /** Records digests of the project's results, or the values themselves for the functions in an array. */
  recordValues?: boolean | string[];
  /** For a run that no verdict uses. pytest imports only the files of `testIds`, and no line coverage is recorded. */
  interactive?: { testIds: string[]; debugger?: Debugger };
  onProgress?: (done: number, total: number | null) => void;
  /** Called while the tests run, for each test or module that fails. */
  onFailure?: (test: TestResult) => void;
}

/** pdb uses this process's terminal. debugpy appends each port that it listens on to `portFile`. */
export type Debugger = { name: "pdb" } | { name: "debugpy"; packagePath: string; portFile: string };

interface RunDirectories {
  /** The probe's settings and logs, and the junit file. */
  logs: string;
  working: string;
  temporary: string;
  /** `HOME` in a sandbox. The launcher creates it. */
  home: string;
}

const POLL_INTERVAL_MILLISECONDS = 250;
const OUTPUT_TAIL_LENGTH = 4000;
/** A shell and the supervisor report termination by a signal as 128 plus the signal number. */
const MIN_SIGNAL_EXIT_CODE = 129;

/** Runs the tests once from the copy's checkpoint, and restores the checkpoint afterwards. */
export async function runTests(request: RunRequest): Promise<TestRun> {
  const { copy, command } = request;
  await copy.restoreCheckpoint();
  const directories: RunDirectories = {
    logs: await mkdtemp(path.join(copy.temporaryDirectory, "run-")),
    working: path.join(copy.directory, command.folder),
    // The prefix is short, because a socket path is limited to about 100 bytes.
    temporary: await realpath(await mkdtemp(path.join(tmpdir(), "up"))),
    home: path.join(copy.persistentDirectory, "user"),
  };
  try {
    await removePath(directories.home);
    const run = (await runSetup(directories, request)) ?? (await runTestCommand(directories, request));
    return await markSandboxDenials(run, { copy, sandbox: request.sandbox, homeDirectory: directories.home });
  } finally {
    await Promise.allSettled([directories.logs, directories.temporary, directories.home].map(removePath));
  }
}

/** Runs the setup command, if there is one. Returns a run without tests if it fails. */
async function runSetup(directories: RunDirectories, request: RunRequest): Promise<TestRun | undefined> {
  const { copy, environment, setupCommand, timeoutSeconds, only } = request;
  if (!setupCommand) return undefined;
  const argv = setupCommand.argv.map((argument, index) =>
    index === 0 && argument === "python" ? environment.python : redirectPathsToCopy(copy, argument),
  );
  const env = { ...getRunVariables(directories, request), PWD: copy.directory, PYTHONDONTWRITEBYTECODE: "1" };
  const outputBuffer = new BoundedOutput();
  const { termination, exitCode, stderr } = await runUntrustedCode(argv, {
    ...getLaunchOptions(directories, request, outputBuffer),
    cwd: copy.directory,
    env,
  });
  const timedOut = termination === "timed_out";
  if (exitCode === 0 && !timedOut) return undefined;
  await copy.restoreCheckpoint();

  const sanitizer = new OutputSanitizer(copy, environment, request.redact, { ...directories, working: copy.directory });
  const output = sanitizer.sanitizeText(`${outputBuffer.toString()}${stderr}`);
  const status = timedOut ? `exceeded the timeout of ${timeoutSeconds} s` : `exited with code ${exitCode ?? "unknown"}`;
  const lastLine = timedOut ? "" : output.trim().split("\n").at(-1);
  const error = `The setup command \`${setupCommand.display}\` ${status}${lastLine ? `: ${lastLine}` : ""}`;
  return {
    tests: [],
    failures: [sanitizer.sanitizeFailure({ error, frames: [], output: output.slice(-OUTPUT_TAIL_LENGTH) })],
    ending: timedOut ? "timed_out" : "crashed",
    setupFailed: true,
    ...(only && { only }),
    warnings: [],
    lines: null,
    modules: null,
    installed: null,
    seconds: 0,
    junit: formatJunit([], 0),
    output,
  };
}

async function runTestCommand(directories: RunDirectories, request: RunRequest): Promise<TestRun> {
  const { copy, environment, timeoutSeconds, only } = request;
  const sanitizer = new OutputSanitizer(copy, environment, request.redact, directories);
  const collector = new ResultCollector(sanitizer, request.onFailure);
  const outputBuffer = new BoundedOutput();
  const startedAt = performance.now();
  const processResult = await executeCommand(directories, request, collector, outputBuffer);
  const seconds = (performance.now() - startedAt) / 1000;
  await copy.restoreCheckpoint();

  const junit = await readJunitOutput(directories, sanitizer);
  const junitErrorNote = junit && "error" in junit ? `\nThe junit file was rejected: ${junit.error}.\n` : "";
  const output = sanitizer.sanitizeText(`${outputBuffer.toString()}${processResult.stderr}${junitErrorNote}`);
  const timedOut = processResult.termination === "timed_out";
  const exitCode =
    (processResult.exitCode ?? MIN_SIGNAL_EXIT_CODE) < MIN_SIGNAL_EXIT_CODE ? processResult.exitCode : undefined;
  const probeResults = collector.getTestResults({
    outcome: timedOut ? "timed_out" : "crashed",
    error: timedOut ? `Exceeded the timeout of ${timeoutSeconds} s` : "The test process ended during this test",
    ...(output && { output: output.slice(-OUTPUT_TAIL_LENGTH) }),
  });
  const junitReport = junit && "tests" in junit ? junit : undefined;
  const tests = sanitizer.sanitizeTestIds(junitReport ? mergeResults(probeResults, junitReport.tests) : probeResults);
  const recording = request.recordValues && readRecording(directories.logs, request.redact.testId ?? request.redact);
  return {
    ...(recording && { values: { ...recording, tests: sanitizer.sanitizeTestIds(recording.tests) } }),
    tests: markMissingPaths(tests, copy, directories.working),
    failures: collector.failures,
    ending: timedOut ? "timed_out" : collector.wasInterrupted || exitCode === undefined ? "crashed" : "finished",
    ...(exitCode !== undefined && { exitCode }),
    ...(only && { only }),
    warnings: collector.warnings,
    lines: collector.hasResults ? getCoveredLinesByPath(collector, copy) : null,
    ...(!only && { firstCoveringTests: collector.firstCoveringTests }),
    modules: collector.hasResults ? [...collector.modules].sort() : null,
    installed:
      collector.metadataListings.length > 0
        ? getInstalledVersions(collector.metadataListings, environment.freeze)
        : null,
    seconds,
    junit: junitReport ? request.redact(junitReport.text) : formatJunit(tests, seconds),
    output,
  };
}

async function executeCommand(
  directories: RunDirectories,
  request: RunRequest,
  collector: ResultCollector,
  outputBuffer: BoundedOutput,
): Promise<ProcessResult> {
  const { logs, working } = directories;
  const { copy, environment, command, only, onProgress } = request;
  const settings = {
    root: copy.root,
    original: copy.source.root,
    only: only?.map(getTestFunctionId) ?? null,
    keepCoverage: command.keepCoverage,
    interactive: request.interactive,
    values: request.recordValues && {
      functions: request.recordValues === true ? null : request.recordValues,
      placeholders: listPathPlaceholders(directories, request),
    },
  };
  await writeFile(path.join(logs, "settings.json"), JSON.stringify(settings));
  const variables = getRunVariables(directories, request);
  const env = { ...variables, ...getProbeVariables(request.sandbox, variables.PYTHONPATH), UPTRIAL_PROBE: logs };
  const argv = command.argv.map((argument) =>
    expandPlaceholders(copy, environment, request.sandbox, argument).replaceAll("{junit}", () => getJunitPath(logs)),
  );

  const reader = new EventReader(logs, probeEventSchema, (process, event) => collector.handleEvent(process, event));
  let lastProgress = "";
  const reportProgress = (): void => {
    reader.readNewEvents("runner");
    if (lastProgress !== (lastProgress = collector.progress.join())) onProgress?.(...collector.progress);
  };
  const pollTimer = setInterval(reportProgress, POLL_INTERVAL_MILLISECONDS);
  const options = { ...getLaunchOptions(directories, request, outputBuffer), cwd: working, env };
  // The supervisor starts a new session, which has no terminal.
  if (request.interactive?.debugger?.name === "pdb")
    Object.assign(options, { supervisor: undefined, onOutput: undefined, inheritsStdio: true });
  const processResult = await runUntrustedCode(argv, options).finally(() => {
    clearInterval(pollTimer);
    return dropTestDatabases(environment.python, logs, options);
  });
  reportProgress();
  reader.readNewEvents("child");
  return processResult;
}

/** The paths that differ between runs, longest first, with their replacements in recorded values. */
function listPathPlaceholders({ temporary }: RunDirectories, { copy, environment }: RunRequest): [string, string][] {
  const placeholders: [string, string][] = [
    [environment.sitePackages, "<site-packages>"],
    [path.dirname(environment.scriptsDirectory), "<environment>"],
    [copy.root, "<root>"],
    [copy.persistentDirectory, "<home>"],
    [temporary, "<tmp>"],
  ];
  return placeholders.sort(([left], [right]) => right.length - left.length);
}

function getRunVariables(
  { temporary }: RunDirectories,
  { copy, environment, command, sandbox }: RunRequest,
): Record<string, string> {
  return {
    ...getTestVariables(copy, environment, command, sandbox),
    TMPDIR: temporary,
    TEMP: temporary,
    TMP: temporary,
  };
}

/** The options that the setup command and the test command share. */
function getLaunchOptions(
  { logs, temporary, home }: RunDirectories,
  request: RunRequest,
  outputBuffer: BoundedOutput,
): LaunchOptions {
  const { copy, environment, command, setupCommand, isIsolated, timeoutSeconds, signal } = request;
  const testPolicy = getTestPolicy(request, command);
  const policy = {
    ...testPolicy,
    writablePaths: [...testPolicy.writablePaths, logs, temporary],
    homeDirectory: home,
    keepsCacheWrites: setupCommand !== undefined,
    isIsolated,
  };
  const privateFiles = copy.source.privateFiles.keys().map((name) => path.join(copy.root, name));
  const supervisor = {
    python: environment.basePython ?? environment.python,
    privatePaths: [logs, temporary, home, ...privateFiles],
  };
  return { policy, supervisor, timeoutSeconds, signal, onOutput: (chunk) => outputBuffer.append(chunk) };
}

function getJunitPath(logs: string): string {
  return path.join(logs, "junit.xml");
}

async function readJunitOutput(
  { logs }: RunDirectories,
  sanitizer: OutputSanitizer,
): Promise<JunitReadResult | undefined> {
  const stats = statSync(getJunitPath(logs), { throwIfNoEntry: false });
  if (!stats?.isFile()) return undefined;
  const { readJunit } = await import("./results/junit-reader.js");
  return readJunit(getJunitPath(logs), stats.size, sanitizer);
}

/** `probeResults` have more detail, but if the JUnit file uses different test ids, only `junitResults` are used. */
function mergeResults(probeResults: TestResult[], junitResults: TestResult[]): TestResult[] {
  const ids = new Set(probeResults.map((test) => test.id));
  const hasMatchingIds =
    junitResults.length === 0 || junitResults.some((test) => test.hides === undefined && ids.has(test.id));
  if (!hasMatchingIds && !junitResults.every((test) => ids.has(test.id))) return junitResults;
  // In junit, one skipped subtest marks its parent test as skipped.
  const idsWithSubtests = new Set(probeResults.filter((test) => test.subtests).map((test) => test.id));
  return mergeByWorstOutcome([
    ...probeResults,
    ...junitResults.filter((test) => !idsWithSubtests.has(test.id) || isFailing(test.outcome)),
  ]);
}

function getCoveredLinesByPath(collector: ResultCollector, { root }: WorkingCopy): LinesByPath {
  const lines: LinesByPath = {};
  for (const [name, hits] of collector.getLineHits()) {
    const file = path.join(root, name);
    // Every character that delimits a statement is ASCII, regardless of the file's encoding.
    if (statSync(file, { throwIfNoEntry: false })) lines[name] = getCoveredLines(readFileSync(file, "latin1"), hits);
  }
  return lines;
}
