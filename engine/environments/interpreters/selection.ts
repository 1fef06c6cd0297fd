import { realpath } from "node:fs/promises";
import path from "node:path";
import type { Project } from "../../project/types.js";
import { parseSpecifier } from "../../project/requirements/requirement.js";
import { satisfiesSpecifier, truncateVersion } from "../../project/requirements/versions.js";
import { findExecutables } from "../../system/executables.js";
import { getRelativePath } from "../../system/files.js";
import { UptrialError } from "../../system/errors.js";
import { getLastCommitDate, readBranchUpgrade, readTrailingUpgrades } from "../../system/git/upgrade-commits.js";
import type { Interpreter } from "../types.js";
import { findProjectEnvironment, readPyvenv } from "./project-venv.js";
import {
  findDefaultPython,
  downloadPython,
  inspectPython,
  listInstalledPythons,
  getWheelAvailabilityDate,
} from "./discovery.js";

export { findProjectEnvironment };

const SUPPORTED_PYTHON_RANGE = ">=3.8";

/** The baseline whose interpreter is reused when no option, setting or virtual environment selects one. */
export interface BaselineHint {
  /** The version that the baseline ran on, and the version that the project declared at that time. */
  python?: { version: string; statedVersion?: string };
  /** The commit whose history is read, instead of HEAD. */
  rev?: string;
  /** Whether the project's virtual environment is ignored, because it may have the Python of another tree. */
  ignoresProjectEnvironment?: boolean;
}

/**
 * Selects the interpreter, in order of precedence: `requested` (a version, a command or a path), the project's
 * settings, its virtual environment, its declarations. No executable in the repository is run unless it is `requested`.
 */
export async function findInterpreter(
  project: Project,
  requested?: string,
  hint: BaselineHint = {},
): Promise<Interpreter> {
  const pythonRequest = requested ?? project.settings.python;
  const interpreter = pythonRequest
    ? await findRequestedInterpreter(project, pythonRequest, requested !== undefined)
    : await inferInterpreter(project, hint);
  if (satisfiesSpecifier(SUPPORTED_PYTHON_RANGE, interpreter.version)) return interpreter;
  throw new UptrialError("missing_python", `Uptrial needs Python 3.8 or later, not ${interpreter.version}.`, {
    code: "installPython",
  });
}

/** The exact version that a file such as `.python-version` declares. */
export function getDeclaredPythonVersion({ pythonConstraints }: Project): string | undefined {
  return pythonConstraints.find(({ specifierText }) => specifierText?.dialect === "bare")?.specifierText?.text;
}

async function findRequestedInterpreter(
  project: Project,
  pythonRequest: string,
  isTrusted: boolean,
): Promise<Interpreter> {
  const version = /^(?:c?python[-@]?)?(\d\.\d+(?:\.\d+)?)$/.exec(pythonRequest)?.[1];
  const specifier = version ? `==${version}.*` : parseSpecifier(pythonRequest);
  const interpreter = specifier
    ? await findMatchingInterpreter(specifier)
    : await findInterpreterByExecutable(project, pythonRequest, isTrusted);
  if (interpreter) return interpreter;
  throw new UptrialError("missing_python", `Python ${pythonRequest} was not found.`, { code: "installPython" });
}

async function findMatchingInterpreter(specifier: string): Promise<Interpreter | undefined> {
  return (await listInstalledPythons(specifier))[0] ?? downloadPython(specifier);
}

async function findInterpreterByExecutable(
  project: Project,
  pythonRequest: string,
  isTrusted: boolean,
): Promise<Interpreter | undefined> {
  const baseDirectory = isTrusted ? "" : path.join(project.root, project.folder);
  const executable =
    (!/[\\/]/.test(pythonRequest) && findExecutables(pythonRequest)[0]) || path.resolve(baseDirectory, pythonRequest);
  for (const environment of [executable, path.dirname(path.dirname(executable))]) {
    const baseInterpreter = await findBaseInterpreter(project, environment);
    if (baseInterpreter) return { ...baseInterpreter, environment };
  }
  return isTrusted || (await isOutsideRepository(project, executable)) ? inspectPython(executable) : undefined;
}

/** The base interpreter of the virtual environment, or another installed one of the same minor version. */
async function findBaseInterpreter(project: Project, environment: string): Promise<Interpreter | undefined> {
  const pyvenv = await readPyvenv(environment);
  if (!pyvenv) return undefined;
  const minor = truncateVersion(pyvenv.version, 2);
  for (const name of [`python${minor}`, "python3", "python", "python.exe"]) {
    const executable = path.resolve(environment, pyvenv.home, name);
    const interpreter = (await isOutsideRepository(project, executable)) ? await inspectPython(executable) : undefined;
    if (interpreter && truncateVersion(interpreter.version, 2) === minor) return interpreter;
  }
  return (await listInstalledPythons(`==${minor}.*`))[0];
}

async function isOutsideRepository({ root }: Project, executable: string): Promise<boolean> {
  const realPath = await realpath(executable).catch(() => undefined);
  return realPath !== undefined && getRelativePath(await realpath(root), realPath) === undefined;
}

async function inferInterpreter(project: Project, hint: BaselineHint): Promise<Interpreter> {
  const userEnvironment = hint.ignoresProjectEnvironment ? undefined : await findProjectEnvironment(project);
  const baseInterpreter =
    userEnvironment && (await findBaseInterpreter(project, path.dirname(userEnvironment.scriptsDirectory)));
  if (baseInterpreter) return baseInterpreter;

  const ranges = project.pythonConstraints.filter(({ specifierText }) => specifierText?.dialect !== "bare");
  const range = [SUPPORTED_PYTHON_RANGE, ...ranges.map(({ specifier }) => specifier).filter(Boolean)].join(",");
  const declaredVersion = getDeclaredPythonVersion(project);
  const interpreter =
    (await findBaselineInterpreter(project, range, hint)) ??
    (await (declaredVersion
      ? findClosestInterpreter(declaredVersion, range)
      : findInterpreterByManifestDate(project, range, hint.rev))) ??
    (await downloadPython(range));
  if (interpreter) return interpreter;
  throw new UptrialError("missing_python", `No Python ${range} was found.`, { code: "installPython" });
}

/** The interpreter of a contract's baseline or of Uptrial's last commit, unless the project no longer allows it. */
async function findBaselineInterpreter(
  project: Project,
  range: string,
  { python, rev }: BaselineHint,
): Promise<Interpreter | undefined> {
  const declaredVersion = getDeclaredPythonVersion(project);
  const [trailingUpgrades, branchUpgrade] = await Promise.all([
    readTrailingUpgrades(project.root, getManifestPaths(project), rev),
    rev === undefined ? readBranchUpgrade(project.root) : undefined,
  ]);
  const upgrade = trailingUpgrades.pythonVersion === undefined && branchUpgrade ? branchUpgrade : trailingUpgrades;
  // An upgrade of Python itself must be verified on the new version.
  const isPythonUpgrade = declaredVersion === undefined && "python" in upgrade.versions;
  if (
    python &&
    !isPythonUpgrade &&
    python.statedVersion === declaredVersion &&
    satisfiesSpecifier(range, python.version)
  ) {
    const interpreter =
      (await findSameMinorInterpreter(python.version, range)) ??
      (await downloadPython(`==${truncateVersion(python.version, 2)}.*`));
    if (interpreter) return interpreter;
    throw new UptrialError("missing_python", `Python ${python.version}, which the baseline ran on, was not found.`, {
      code: "installPython",
    });
  }
  return upgrade.pythonVersion && !declaredVersion ? findSameMinorInterpreter(upgrade.pythonVersion, range) : undefined;
}

async function findSameMinorInterpreter(version: string, range: string): Promise<Interpreter | undefined> {
  const installed = await listInstalledPythons(`${range},==${truncateVersion(version, 2)}.*`);
  const candidates = [(await findDefaultPython()) ?? [], installed].flat();
  return (
    candidates.find((candidate) => candidate.version === version && satisfiesSpecifier(range, version)) ?? installed[0]
  );
}

function getManifestPaths({ declarations, locks }: Project): string[] {
  return [...new Set([...declarations, ...locks].map((manifest) => manifest.path))];
}

/** Prefers `declaredVersion`, then the same minor version, then the closest installed version. */
async function findClosestInterpreter(declaredVersion: string, range: string): Promise<Interpreter | undefined> {
  const installed = await listInstalledPythons(range);
  const minor = truncateVersion(declaredVersion, 2);
  const findFirstMatch = (specifier: string): Interpreter | undefined =>
    installed.find((interpreter) => satisfiesSpecifier(specifier, interpreter.version));
  return (
    findFirstMatch(`==${declaredVersion}.*`) ??
    findFirstMatch(`==${minor}.*`) ??
    (satisfiesSpecifier(range, `${minor}.99`) ? await downloadPython(`==${minor}.*`) : undefined) ??
    installed.findLast(({ version }) => satisfiesSpecifier(`>=${minor}`, version)) ??
    installed[0]
  );
}

/** Old pins have no wheels for a later Python, so this prefers one that was available at the manifests' last commit. */
async function findInterpreterByManifestDate(
  project: Project,
  range: string,
  rev?: string,
): Promise<Interpreter | undefined> {
  const [manifestDate, defaultInterpreter] = await Promise.all([
    getLastCommitDate(project.root, getManifestPaths(project), rev),
    findDefaultPython(),
  ]);
  const wasAvailable = ({ version }: Interpreter): boolean => getWheelAvailabilityDate(version) <= manifestDate;
  if (defaultInterpreter && satisfiesSpecifier(range, defaultInterpreter.version) && wasAvailable(defaultInterpreter))
    return defaultInterpreter;
  const installed = await listInstalledPythons(range);
  return installed.find(wasAvailable) ?? installed.at(-1);
}
