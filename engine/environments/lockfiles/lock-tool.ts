import { mkdir, readFile, writeFile } from "node:fs/promises";
import path from "node:path";
import { parse, stringify } from "smol-toml";
import type { Lockfile, Project } from "../../project/types.js";
import { satisfiesSpecifier, compareVersions, getExactVersion } from "../../project/requirements/versions.js";
import type { LaunchOptions, ProcessResult } from "../../system/launcher.js";
import { decodeFile } from "../../system/encoding.js";
import { getNewVersions, type ResolvedUpgrade } from "./resolved-upgrade.js";
import { installTool, runInstalledTool } from "../uv/tools.js";
import { getBuildPolicy } from "../environment-context.js";
import { listReferencedVariables } from "../uv/index-credentials.js";

export interface LockUpdateContext extends ResolvedUpgrade {
  /** The project after its requirements were updated. */
  project: Project;
  lock: Lockfile;
  /** The original text of each edited manifest, by path. */
  previousManifests: ReadonlyMap<string, string>;
  /** The `Requires-Python` of each new version, by package name. */
  requiresPythonByName: Record<string, string>;
}

/** Updates the lockfile for an upgrade. Returns the error output on failure. */
export type LockfileUpdater = (updateContext: LockUpdateContext) => Promise<string | undefined>;

const CACHE_VARIABLES = ["POETRY_CACHE_DIR", "PDM_CACHE_DIR", "PIPENV_CACHE_DIR"];

type Table = Record<string, unknown>;

export function getLockfilePath({ project, lock: runLock }: LockUpdateContext): string {
  return path.join(project.root, runLock.path);
}

export function getErrorOutput({ exitCode, stdout, stderr }: ProcessResult): string | undefined {
  return exitCode === 0
    ? undefined
    : `${stdout}\n${stderr}`.trim().slice(-6000) || "The lock tool exited without output.";
}

/** Runs a tool in the project directory, using the first of `toolRequirements` that uv can install. */
export async function runLockTool(
  updateContext: Pick<LockUpdateContext, "project" | "context">,
  toolRequirements: readonly string[],
  buildArgv: (toolRequirement: string) => string[],
  env: NodeJS.ProcessEnv,
  installArgs: readonly string[] = [],
): Promise<string | undefined> {
  const { context } = updateContext;
  const options = await createLaunchOptions(updateContext, env);
  let errorOutput: string | undefined;
  for (const toolRequirement of toolRequirements) {
    // Current tool versions do not run on Python older than 3.10.
    const canUseProjectPython =
      getExactVersion(toolRequirement.replace(/^[^=]*/, "")) ||
      satisfiesSpecifier(">=3.10", context.interpreter.version);
    const pythonArgs = canUseProjectPython ? ["--python", context.interpreter.path] : [];
    const installation = await installTool([...pythonArgs, ...installArgs, "--from", toolRequirement], {
      cwd: options.cwd,
      buildPolicy: getBuildPolicy(context),
      signal: context.signal,
    });
    errorOutput = getErrorOutput(await runInstalledTool(installation, buildArgv(toolRequirement), options));
    if (errorOutput === undefined || !/^error: |^Traceback|^\s+× /m.test(errorOutput)) break;
  }
  return errorOutput;
}

/** A lock tool runs the project's plugins and build backends itself, so all of it runs in the sandbox. */
async function createLaunchOptions(
  { project, context }: Pick<LockUpdateContext, "project" | "context">,
  env: NodeJS.ProcessEnv,
): Promise<LaunchOptions> {
  const buildPolicy = getBuildPolicy(context);
  const cacheDirectory = path.join(context.cacheDirectory, "lock-tool-cache");
  await mkdir(cacheDirectory, { recursive: true });
  const cacheVariables = context.sandbox.backend ? CACHE_VARIABLES : [];
  const cacheEntries = cacheVariables.map((name) => [name, path.join(cacheDirectory, name.toLowerCase())] as const);
  return {
    policy: {
      ...buildPolicy,
      writablePaths: [...buildPolicy.writablePaths, cacheDirectory],
      explicitVariables: [...cacheVariables, ...project.indexes.flatMap(listReferencedVariables)],
      usesPackageIndex: true,
    },
    cwd: path.join(project.root, project.folder),
    env: { ...env, ...Object.fromEntries(cacheEntries) },
    signal: context.signal,
  };
}

/**
 * Lock tools select the newest version in a range, or keep the locked one. To get exact versions, `runLock` runs twice:
 * with `addPins` applied to pyproject.toml, and again with the file restored.
 */
export async function lockExactVersions(
  updateContext: LockUpdateContext,
  addPins: (pyproject: Table, versions: [string, string][]) => void,
  runLock: () => Promise<string | undefined>,
): Promise<string | undefined> {
  const { project } = updateContext;
  const isPinned = (name: string, to: string): boolean =>
    project.declarations.some(
      (declaration) =>
        declaration.name === name &&
        declaration.path.endsWith("pyproject.toml") &&
        compareVersions(getExactVersion(declaration.specifier) ?? "0", to) === 0,
    );
  const unpinnedVersions = Object.entries(getNewVersions(updateContext)).filter(
    ([name, to]) => updateContext.lock.entries.some((entry) => entry.name === name) && !isPinned(name, to),
  );
  if (unpinnedVersions.length === 0) return runLock();
  const file = path.join(project.root, project.folder, "pyproject.toml");
  const originalBytes = await readFile(file);
  const pyproject = parse(decodeFile(originalBytes).text);
  addPins(pyproject, unpinnedVersions);
  await writeFile(file, stringify(pyproject));
  const errorOutput = await runLock().finally(() => writeFile(file, originalBytes));
  return errorOutput ?? runLock();
}

/** Returns the nested table at `keys`, creating it if it is missing. */
export function ensureTable(root: Table, ...keys: string[]): Table {
  return keys.reduce((table, key) => (table[key] ??= {}) as Table, root);
}
