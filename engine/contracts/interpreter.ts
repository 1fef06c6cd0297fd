import { existsSync } from "node:fs";
import path from "node:path";
import { listDistributions, readDistributionRecord } from "../environments/venv/distribution-metadata.js";
import { findInterpreter, findProjectEnvironment, type BaselineHint } from "../environments/interpreters/selection.js";
import type { Environment, Interpreter } from "../environments/types.js";
import type { Project } from "../project/project.js";
import { truncateVersion } from "../project/requirements/versions.js";
import { listFiles } from "../system/git/git.js";
import { containsPath } from "./definition/protected-files.js";

const SOURCE_DIRECTORIES = ["src", "lib", "python", ""];

/** The Python to test on: an existing environment, or else the base interpreter for building one as a trial does. */
export interface InterpreterSelection {
  projectEnvironment: Environment | undefined;
  getBaseInterpreter: () => Promise<Interpreter>;
}

/** The repository paths of the project's packages that are installed in an environment. */
interface InstalledProjectPaths {
  /** The directories to import the packages from, relative to the repository root. */
  roots: string[];
  /** Patterns for `readSourceTree` that match the packages' build outputs, which git may ignore. */
  builtFilePatterns: string[];
}

/** Precedence: the contract's interpreter, then the one that the user `requested`, then the `configured` one. */
export async function choosePython(
  project: Project,
  {
    contract: contractPython,
    requested,
    configured,
  }: Partial<Record<"contract" | "requested" | "configured", string | null>>,
  hint?: BaselineHint,
): Promise<InterpreterSelection> {
  const selectedPython = contractPython ?? requested ?? configured ?? undefined;
  // An executable named by a repository file must not run before consent, so it is passed as a setting.
  const resolveInterpreter = (): Promise<Interpreter> =>
    findInterpreter(
      { ...project, settings: { ...project.settings, python: selectedPython } },
      contractPython ? undefined : (requested ?? undefined),
      hint,
    );
  if (selectedPython === undefined)
    return { projectEnvironment: await findProjectEnvironment(project), getBaseInterpreter: resolveInterpreter };
  const interpreter = await resolveInterpreter();
  const projectEnvironment = await findProjectEnvironment(project, interpreter);
  const isCompatible =
    interpreter.environment ??
    (projectEnvironment &&
      truncateVersion(projectEnvironment.pythonVersion, 2) === truncateVersion(interpreter.version, 2));
  return {
    projectEnvironment: isCompatible ? projectEnvironment : undefined,
    getBaseInterpreter: () => Promise.resolve(interpreter),
  };
}

export async function describePython({
  projectEnvironment,
  getBaseInterpreter,
}: InterpreterSelection): Promise<string> {
  if (projectEnvironment) return `Python ${projectEnvironment.pythonVersion} (${projectEnvironment.python})`;
  const { version, path: executable } = await getBaseInterpreter();
  return `Python ${version} (${executable}), in a new environment`;
}

/**
 * Locates the project's installed packages, so that an installed copy or another checkout does not shadow the tree
 * under test.
 */
export async function findInstalledProjectPaths(
  environment: Environment,
  { root, packages }: Project,
): Promise<InstalledProjectPaths> {
  let files: Promise<string[]> | undefined;
  const moduleLocations: { root: string; module: string }[] = [];
  for (const distribution of await listDistributions(environment.sitePackages)) {
    const projectPackage = packages.find(({ name }) => name === distribution.name);
    if (!projectPackage) continue;
    // A sparse checkout omits files that the copy has.
    const repositoryFiles = await (files ??= listFiles(root));
    const hasPath = (relativePath: string): boolean =>
      existsSync(path.join(root, relativePath)) || repositoryFiles.some((file) => containsPath(relativePath, file));
    const topLevelNames = (await readDistributionRecord(distribution)).map(({ file }) => file.split("/", 1)[0] ?? "");
    const name = distribution.name.replaceAll("-", "_");
    const modules = [
      name,
      `${name}.py`,
      ...topLevelNames.filter((topLevelName) => /^\w+(\.py)?$/.test(topLevelName) && topLevelName !== "__pycache__"),
    ];
    const candidates = SOURCE_DIRECTORIES.map((directory) => path.posix.join(projectPackage.directory, directory));
    const locations = [...new Set(modules)].flatMap((module) => {
      const importRoot = candidates.find((directory) => hasPath(path.posix.join(directory, module)));
      return importRoot === undefined ? [] : [{ root: importRoot, module }];
    });
    const sourceDirectory = path.posix.join(projectPackage.directory, "src");
    moduleLocations.push(
      ...(locations.length > 0
        ? locations
        : [
            hasPath(sourceDirectory)
              ? { root: sourceDirectory, module: "*" }
              : { root: projectPackage.directory, module: name },
          ]),
    );
  }
  return {
    roots: [...new Set(moduleLocations.map((location) => location.root))],
    builtFilePatterns: moduleLocations.flatMap((location) =>
      ["py", "so", "pyd"].map(
        (extension) => `:(top,glob)${path.posix.join(location.root, location.module)}/**/*.${extension}`,
      ),
    ),
  };
}
