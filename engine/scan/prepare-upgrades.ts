import path from "node:path";
import { findInterpreter } from "../environments/interpreters/selection.js";
import type { Interpreter, UpgradeTarget } from "../environments/types.js";
import { findLatestProjectVersion, findCurrentVersions, unpackRelease } from "../environments/outdated.js";
import { NEWLY_ADDED_VERSION, findPredecessor } from "../packs/load.js";
import type { Project } from "../project/types.js";
import { normalizeName } from "../project/requirements/package-name.js";
import { compareVersions, isVersion, truncateVersion } from "../project/requirements/versions.js";
import { UptrialError } from "../system/errors.js";
import type { Upgrade } from "./types.js";

export interface UpgradeOptions {
  /** Overrides the current version that the project declares. Valid for a single target only. */
  from?: string;
  /** A version, a command or a path. */
  python?: string;
  signal?: AbortSignal;
}

/** Resolves the old and new version of each target and unpacks their wheels. Nothing is built or executed. */
export async function prepareUpgrades(
  project: Project,
  targets: readonly UpgradeTarget[],
  { from, python, signal }: UpgradeOptions = {},
): Promise<{ upgrades: Upgrade[]; pythonVersion: string; oldestPythonVersion: string }> {
  if (from !== undefined && !isVersion(from)) {
    throw new UptrialError("usage", `${from} is not a version.`, { code: "specifyCurrentVersion" });
  }
  const interpreter = await findInterpreter(project, python);
  signal?.throwIfAborted();
  const upgrades = await Promise.all(
    targets.map(async ({ name: rawName, version }) => {
      const name = normalizeName(rawName);
      return name === "python"
        ? createPythonUpgrade(interpreter, version, from)
        : prepareLibraryUpgrade(project, interpreter, { name, version }, from);
    }),
  );
  signal?.throwIfAborted();
  return {
    upgrades,
    pythonVersion: interpreter.version,
    oldestPythonVersion: getOldestPythonVersion(project, interpreter.version),
  };
}

/** Returns the lowest minor version that one of the project's Python constraints allows, at most `currentVersion`. */
export function getOldestPythonVersion({ pythonConstraints }: Project, currentVersion: string): string {
  const lowerBounds = pythonConstraints.map(
    ({ specifier }) => /(?:>=?|[~=]=)(\d+(?:\.\d+)?)/.exec(specifier)?.[1] ?? "3",
  );
  return [...lowerBounds, currentVersion].toSorted(compareVersions)[0] ?? currentVersion;
}

/** Returns the absolute paths of the user-defined packs. */
export function getPackFiles({ root, folder: directory, settings }: Project): string[] {
  return settings.packs.map((file) => path.resolve(root, directory, file));
}

function createPythonUpgrade(interpreter: Interpreter, to: string | undefined, from: string | undefined): Upgrade {
  if (to === undefined)
    throw new UptrialError("usage", "No target Python version was specified.", "Specify one, such as python==3.15.");
  return { name: "python", from: from ?? truncateVersion(interpreter.version, 2), to };
}

async function prepareLibraryUpgrade(
  project: Project,
  interpreter: Interpreter,
  { name, version }: UpgradeTarget,
  fromVersion?: string,
): Promise<Upgrade> {
  const resolveAndUnpack = async (
    release: Promise<string> | string,
  ): Promise<{ version: string; directory: string }> => {
    const resolvedVersion = await release;
    return {
      version: resolvedVersion,
      directory:
        resolvedVersion === NEWLY_ADDED_VERSION ? "" : await unpackRelease(project, interpreter, name, resolvedVersion),
    };
  };
  const [newResult, oldResult] = await Promise.allSettled([
    resolveAndUnpack(version ?? findLatestProjectVersion(project, interpreter, name)),
    resolveAndUnpack(fromVersion ?? getCurrentVersion(project, interpreter, name)),
  ]);
  // A misspelled name fails for both versions, and the error for the new version is clearer.
  if (newResult.status === "rejected") throw newResult.reason;
  if (oldResult.status === "rejected") throw oldResult.reason;
  const directories = oldResult.value.directory
    ? { from: oldResult.value.directory, to: newResult.value.directory }
    : undefined;
  return { name, from: oldResult.value.version, to: newResult.value.version, directories: directories };
}

async function getCurrentVersion(project: Project, interpreter: Interpreter, name: string): Promise<string> {
  const currentVersion = (await findCurrentVersions(project, interpreter, [name]))[name];
  if (currentVersion) return currentVersion;
  const predecessor = await findPredecessor(name, getPackFiles(project));
  if (predecessor && project.declarations.some((declaration) => declaration.name === predecessor))
    return NEWLY_ADDED_VERSION;
  throw new UptrialError("usage", `The project's current version of ${name} could not be determined.`, {
    code: "specifyCurrentVersion",
  });
}
