import path from "node:path";
import type { Lockfile, Project } from "./types.js";

const SYNC_COMMANDS: Record<Exclude<Lockfile["tool"], "pylock">, string[]> = {
  uv: ["uv", "sync"],
  poetry: ["poetry", "install"],
  pdm: ["pdm", "sync"],
  pipenv: ["pipenv", "sync", "--dev"],
};

/** A tested version that the user's environment lacks. */
export interface MissingVersion {
  /** As `name==version`. */
  pin: string;
  /** Whether a file of the project states this version. */
  isStated: boolean;
}

/**
 * Returns the argv that installs the new versions of `names` in the user's environment, to run in the project directory.
 * Undefined if the project declares nothing that an installer reads.
 */
export function getEnvironmentUpdateCommand(
  { folder, locks: [lock], declarations }: Pick<Project, "folder" | "locks" | "declarations">,
  names: readonly string[],
  installer: "pip" | "uv",
  missingVersions: readonly MissingVersion[] = [],
): string[] | undefined {
  const toProjectPath = (file: string): string => path.posix.relative(`/${folder}`, `/${file}`);
  if (lock)
    return lock.tool === "pylock" ? ["uv", "pip", "install", "-r", toProjectPath(lock.path)] : SYNC_COMMANDS[lock.tool];
  const requirements = declarations.filter(({ role }) => role === "requirement");
  const changedRequirements = requirements.filter(({ name }) => names.includes(name));
  const files = [
    ...new Set((changedRequirements.length > 0 ? changedRequirements : requirements).map(({ path }) => path)),
  ];
  const pipInstall = installer === "uv" ? ["uv", "pip", "install"] : ["pip", "install"];
  // An installer keeps an old version that an open requirement allows, so the tested one is requested explicitly.
  const pins = missingVersions.filter(({ isStated }) => !isStated).map(({ pin }) => pin);
  // Without a lockfile, Pipenv and Poetry need not resolve to the tested versions, and pip cannot read their manifests.
  const installAllVersions = [...pipInstall, ...missingVersions.map(({ pin }) => pin)];
  if (files.some((file) => path.posix.basename(file) === "Pipfile"))
    return pins.length > 0 ? ["pipenv", "run", ...installAllVersions] : ["pipenv", "install", "--dev"];
  if (requirements.some(({ specifierText }) => specifierText?.dialect === "poetry"))
    return pins.length > 0 ? ["poetry", "run", ...installAllVersions] : SYNC_COMMANDS.poetry;
  // An `.in` file is the source of a compiled file, which has the tested versions.
  const compiledFiles = files.filter((file) => file.endsWith(".txt"));
  const requirementFiles = compiledFiles.length > 0 ? compiledFiles : files.filter((file) => /\.(in|pip)$/.test(file));
  if (requirementFiles.length > 0)
    return [...pipInstall, ...requirementFiles.flatMap((file) => ["-r", toProjectPath(file)]), ...pins];
  return files.some((file) => /(^|\/)(pyproject\.toml|setup\.(py|cfg))$/.test(file))
    ? [...pipInstall, "-e", ".", ...pins]
    : undefined;
}
