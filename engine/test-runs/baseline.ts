import { readdir, readFile } from "node:fs/promises";
import path from "node:path";
import { getProbeDirectory } from "../environments/venv/probe-paths.js";
import { computeHashKey } from "../system/files.js";
import { CacheEntry } from "../system/disk-cache.js";
import { getFirstLine } from "../system/text-format.js";
import { testRunSchema, type TestRun, type TestResult } from "./types.js";
import { runTests, type RunRequest } from "./run.js";
import { getConfiguredVariables } from "./environment-variables.js";
import { hasConnectionError, describeBaselineIssue } from "./baseline-validation.js";

/** Variables that differ between terminals, editor windows or CI jobs, and do not affect tests. */
const VOLATILE_VARIABLE =
  /^(?:_|OLDPWD|PWD|SHLVL|TMP|TEMP|TMPDIR|WINDOWID|GPG_TTY|STY|INIT_CWD|INVOCATION_ID|JOURNAL_STREAM|SECURITYSESSIONID|VIRTUAL_ENV\w*|PS1|(?:SSH|TERM|ITERM|TMUX|KITTY|WEZTERM|ALACRITTY|WT|KONSOLE|GNOME_TERMINAL|VSCODE|XDG_SESSION|DBUS|STARSHIP|ATUIN|DIRENV|GITHUB|RUNNER|ACTIONS|CI|npm)_\w*|TMUX)$/;

/**
 * Runs all tests, or reuses a run with the same files, package versions, command, variables and sandbox that is less
 * than a day old. `earlierRun` replaces the cached run.
 */
export async function runBaseline(
  request: RunRequest,
  earlierRun?: TestRun,
): Promise<{ run: TestRun; reused: boolean }> {
  const cacheEntry = new CacheEntry(
    "baselines",
    testRunSchema,
    await computeBaselineKey(request),
    request.recordValues ?? false,
  );
  const cachedRun = earlierRun ?? (await cacheEntry.read());
  if (cachedRun && (await isStillValid(cachedRun, request))) return { run: cachedRun, reused: true };
  const run = await runTests({ ...request, only: undefined });
  if (isCacheable(run)) await cacheEntry.write(run);
  else if (cachedRun) await cacheEntry.remove();
  return { run, reused: false };
}

/**
 * Reruns the tests that did not pass in `cachedRun`, and returns whether each has the same result. A service, a file or
 * a variable outside the cache key may have enabled one, and its cached result would then hide a regression.
 */
async function isStillValid(cachedRun: TestRun, request: RunRequest): Promise<boolean> {
  const nonPassingTests = cachedRun.tests.filter((test) =>
    [test, ...(test.subtests ?? [])].some(({ outcome }) => outcome !== "passed"),
  );
  if (cachedRun.ending !== "finished") return false;
  if (nonPassingTests.length === 0) return true;
  const rerun = await runTests({ ...request, only: nonPassingTests.map(({ id }) => id) });
  const signatures = new Map(rerun.tests.map((test) => [test.id, getResultSignature(test)]));
  return nonPassingTests.every((test) => signatures.get(test.id) === getResultSignature(test));
}

/** Includes the error, because a test that depends on earlier tests can fail differently without them. */
function getResultSignature(test: TestResult): string {
  const results = [test, ...(test.subtests ?? [])];
  return results
    .map(({ outcome, error = "" }) => `${outcome} ${getFirstLine(error).replace(/0x[\da-f]+|\d+/gi, "")}`)
    .join("\n");
}

async function computeBaselineKey({ copy, environment, command, setupCommand, sandbox }: RunRequest): Promise<string> {
  const variables = Object.entries(getConfiguredVariables(copy, command, sandbox)).filter(
    ([name]) => !VOLATILE_VARIABLE.test(name),
  );
  return computeHashKey(
    copy.getContentId(),
    copy.source.folder,
    Object.entries(environment.freeze).sort(),
    environment.pythonVersion,
    environment.importPaths.map((directory) => path.relative(copy.root, path.resolve(copy.directory, directory))),
    command,
    setupCommand?.argv ?? [],
    variables.sort(),
    [sandbox.mode, sandbox.backend?.name, sandbox.writablePaths],
    await readProbeSources(),
  );
}

/** Part of the cache key, because another version of the probe may name tests or record line coverage differently. */
async function readProbeSources(): Promise<string[]> {
  const names = (await readdir(getProbeDirectory(), { recursive: true })).filter((name) => name.endsWith(".py"));
  return Promise.all(names.sort().map((name) => readFile(path.join(getProbeDirectory(), name), "utf8")));
}

function isCacheable(run: TestRun): boolean {
  const hasPassingTest = run.tests.some((test) => test.outcome === "passed");
  return (
    hasPassingTest && run.ending === "finished" && !describeBaselineIssue(run) && !run.tests.some(hasConnectionError)
  );
}
