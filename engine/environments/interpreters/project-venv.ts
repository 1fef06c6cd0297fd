import path from "node:path";
import type { Project } from "../../project/types.js";
import { readFileIfExists } from "../../system/files.js";
import { readInstalledVersions, getVenvLayout } from "../venv/distribution-metadata.js";
import type { Environment, Interpreter } from "../types.js";

const DEFAULT_VENV_NAMES = [".venv", "venv", "env", ".env"];

/** Reads the project's virtual environment without running it. `interpreter.environment` takes precedence. */
export async function findProjectEnvironment(
  project: Project,
  interpreter?: Pick<Interpreter, "environment">,
): Promise<Environment | undefined> {
  const { VIRTUAL_ENV: activeVenv, UV_PROJECT_ENVIRONMENT: uvProjectVenv } = process.env;
  const projectPackageNames = project.packages.flatMap(({ name }) => name ?? []);
  for (const name of [interpreter?.environment ?? [], uvProjectVenv || [], DEFAULT_VENV_NAMES].flat()) {
    const environment = await readEnvironment(path.resolve(project.root, project.folder, name), projectPackageNames);
    if (environment) return environment;
  }
  // The shell's active environment may belong to another project.
  const activeEnvironment = activeVenv ? await readEnvironment(activeVenv, projectPackageNames) : undefined;
  const installedDeclarations = project.declarations.filter(({ name }) => activeEnvironment?.freeze[name]);
  return installedDeclarations.length * 2 > project.declarations.length ? activeEnvironment : undefined;
}

/** Reads the Python version and the base interpreter's directory (`home`) from pyvenv.cfg. */
export async function readPyvenv(directory: string): Promise<{ version: string; home: string } | undefined> {
  const text = (await readFileIfExists(path.join(directory, "pyvenv.cfg")))?.toString() ?? "";
  const version = /^version(?:_info)?\s*=\s*(\d+\.\d+(?:\.\d+)?)/m.exec(text)?.[1];
  const home = /^home\s*=\s*(.*\S)/m.exec(text)?.[1];
  return version && home ? { version, home } : undefined;
}

async function readEnvironment(directory: string, projectPackageNames: string[]): Promise<Environment | undefined> {
  const pyvenv = await readPyvenv(directory);
  if (!pyvenv) return undefined;
  const layout = getVenvLayout(directory, pyvenv.version);
  return { ...layout, freeze: await readInstalledVersions(layout.sitePackages, projectPackageNames), importPaths: [] };
}
