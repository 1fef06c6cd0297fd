import path from "node:path";
import * as z from "zod";
import type { Environment } from "../environments/types.js";
import { getProbeDirectory, getProbeVariables } from "../environments/venv/probe-paths.js";
import { getTopLevelModule } from "../python/semantics/inferred-value.js";
import { createTemporaryDirectory, readFileIfExists } from "../system/files.js";
import { CacheEntry } from "../system/disk-cache.js";
import { runProcess, runUntrustedCode } from "../system/launcher.js";
import { createRedactor } from "../system/redaction/redactor.js";
import type { WorkingCopy } from "../workspace/working-copy.js";
import type { NameLookup } from "./types.js";
import { getInheritedVariables } from "./environment-variables.js";
import type { Sandbox } from "../system/sandbox/types.js";

const LOOKUP_TIMEOUT_SECONDS = 30;
/** After this many crashes or hangs under one top-level module, its other names are not tried. */
const MAX_CRASH_COUNT = 2;

const lookupSchema = z.object({ state: z.enum(["present", "missing", "unknown"]), message: z.string().optional() });
const cacheSchema = z.array(z.tuple([z.string(), lookupSchema]));

interface LookupOptions {
  /** Provides only the temporary directory; no project code is imported. */
  copy: Pick<WorkingCopy, "temporaryDirectory">;
  sandbox: Sandbox;
  signal?: AbortSignal;
}

/**
 * Imports and resolves each dotted name in `environment`. Results are cached by checkout, Python version and installed
 * packages.
 */
export async function lookUpNames(
  environment: Environment,
  names: readonly string[],
  options: LookupOptions,
): Promise<Record<string, NameLookup>> {
  const cacheEntry = new CacheEntry(
    "names",
    cacheSchema,
    environment.pythonVersion,
    Object.entries(environment.freeze).sort(),
    options.sandbox.checkoutRoot,
  );
  const cachedResults = new Map(await cacheEntry.read());
  const crashCounts = new Map<string, number>();
  let pendingNames = [...new Set(names)].filter((name) => !cachedResults.has(name));
  const hasUncachedNames = pendingNames.length > 0;
  while (pendingNames.length > 0) {
    const results = await runLookupProcess(environment, pendingNames, options);
    results.forEach((result, index) => cachedResults.set(pendingNames[index] ?? "", result));
    const [crashedName = "", ...remainingNames] = pendingNames.slice(results.length);
    crashCounts.set(getTopLevelModule(crashedName), (crashCounts.get(getTopLevelModule(crashedName)) ?? 0) + 1);
    pendingNames = remainingNames.filter((name) => (crashCounts.get(getTopLevelModule(name)) ?? 0) < MAX_CRASH_COUNT);
  }
  if (hasUncachedNames) await cacheEntry.write([...cachedResults]);
  return Object.fromEntries(names.map((name) => [name, cachedResults.get(name) ?? { state: "unknown" }]));
}

/** The results for the leading `names` that one process resolves before it exits. */
async function runLookupProcess(
  environment: Environment,
  names: string[],
  { copy, sandbox, signal }: LookupOptions,
): Promise<NameLookup[]> {
  await using directory = await createTemporaryDirectory("names-", copy.temporaryDirectory);
  const file = path.join(directory.path, "results");
  const argv = [environment.python, "-s", "-m", "uptrial_probe.lookup", file, String(LOOKUP_TIMEOUT_SECONDS)];
  const env = { ...getInheritedVariables(), ...getProbeVariables(sandbox), DJANGO_SETTINGS_MODULE: undefined };
  const input = JSON.stringify(names);
  const supervisor = { python: environment.basePython ?? environment.python, privatePaths: [] };
  const policy = { sandbox, writablePaths: [directory.path] };
  await runUntrustedCode(argv, {
    policy,
    supervisor,
    cwd: directory.path,
    env,
    input,
    signal,
    onOutput: () => undefined,
  });
  const lines = ((await readFileIfExists(file))?.toString() ?? "").split("\n").slice(0, -1);
  const redact = createRedactor();
  return lines.map((line) => {
    const { state, message } = lookupSchema.parse(JSON.parse(line));
    // A message may contain a path, and the cached result is shared by environments in other directories.
    const portableMessage = message?.replaceAll(path.dirname(environment.sitePackages) + path.sep, "");
    return portableMessage ? { state, message: redact(portableMessage) } : { state };
  });
}

/**
 * The error from compiling `text` with the environment's Python; undefined if it compiles. The code is not executed.
 */
export async function findCompileError(
  environment: Environment,
  file: string,
  text: string,
  signal?: AbortSignal,
): Promise<string | undefined> {
  const argv = [
    environment.basePython ?? environment.python,
    "-I",
    "-S",
    "-W",
    "ignore",
    path.join(getProbeDirectory(), "uptrial_compile.py"),
    file,
  ];
  const { exitCode, stdout, stderr } = await runProcess(argv, {
    input: text,
    env: getInheritedVariables(),
    timeoutSeconds: LOOKUP_TIMEOUT_SECONDS,
    signal,
  });
  return exitCode === 0 ? undefined : stdout || stderr || `Python could not compile ${file}.`;
}
