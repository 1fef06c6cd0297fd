import { existsSync, lstatSync, readdirSync, realpathSync, statSync } from "node:fs";
import path from "node:path";
import { readFileIfExists, getRelativePath } from "../../system/files.js";
import { runGitForList } from "../../system/git/git.js";
import { decodeFile } from "../../system/encoding.js";
import { checkEnvFile, checkPytestEnvPaths, checkSiblingEnvFiles, MAX_FILE_BYTES } from "./configuration-checks.js";

export const ENV_FILE =
  /(?:^|\/)(?:\.env[^/]*|\.flaskenv|env\.(?!py$)[^/]+|\.envs?\/.*)$|[._-](?:dot)?env(?:\.(?:local|test\w*|dev\w*))?$/;
const CONFIGURATION_EXTENSION = /\.(?:py|ini|cfg|conf|toml|ya?ml|properties)$/;
const CONFIGURATION_PATH =
  /(?:^|[/._-])(?:settings?|conf(?:igs?|iguration|test)?|secrets?|credentials|pytest|tox|env)[/._-]/i;
/** Ignored directories that are searched. Others contain dependencies, data or build output. */
const CONFIGURATION_DIRECTORY = /(?:^|\/)\.?(?:envs?|instance|settings|conf(?:igs?)?|secrets?)\/$/;
const RUNNER_SETTINGS = /(?:^|\/)(?:\.?pytest\.(?:ini|toml)|pyproject\.toml|tox\.(?:ini|toml)|setup\.cfg)$/;
/** The value of `env_files`, `--envfile` or tox's `file|`, with its continuation lines. */
const ENV_FILE_SETTING =
  /env_files\s*=(?:\s*\[[^\]]*|.*(?:\r?\n[ \t]+.*)*)|--envfile\W+\S+|\bfile\|.*|\bfile\s*=\s*["'].*/g;

export interface LocalConfiguration {
  /** Ignored env files and settings files, relative to the root. */
  ignoredFiles: string[];
  /** The ignored or external env files that the settings of pytest or tox name, as absolute paths. */
  referencedEnvFiles: string[];
  trackedEnvFiles: string[];
}

/** Finds the files that configure the user's own test run and that a copy of the tracked files would lack. */
export async function findLocalConfiguration(root: string, projectDirectory = ""): Promise<LocalConfiguration> {
  const { visibleFiles, ignoredEntries } = await listEntries(root);
  const linkedDirectories = [...visibleFiles, ...ignoredEntries].filter(
    (entry) =>
      CONFIGURATION_DIRECTORY.test(`${entry}/`) &&
      isExternalLink(root, entry) &&
      statSync(path.join(root, entry)).isDirectory(),
  );
  const visibleFileSet = new Set(visibleFiles);
  const isSmallFile = (file: string): boolean => {
    const stats = existsSync(path.resolve(root, file)) ? statSync(path.resolve(root, file)) : undefined;
    return stats !== undefined && stats.isFile() && stats.size <= MAX_FILE_BYTES;
  };
  const candidates = [...ignoredEntries, ...linkedDirectories.map((entry) => `${entry}/`)]
    .flatMap((entry) => (entry.endsWith("/") ? listConfigurationDirectory(root, entry) : entry))
    .filter((file) => !visibleFileSet.has(file));
  const readText = async (file: string): Promise<string> =>
    decodeFile((await readFileIfExists(path.join(root, file))) ?? Buffer.alloc(0)).text;

  const isInProjectScope = (file: string): boolean => {
    const [directory, project] = [path.join(root, path.dirname(file)), path.join(root, projectDirectory)];
    return (getRelativePath(directory, project) ?? getRelativePath(project, directory)) !== undefined;
  };
  checkSiblingEnvFiles(root, [...visibleFiles, ...candidates].filter(isInProjectScope));

  const referencedEnvFiles: string[] = [];
  for (const file of [...visibleFiles, ...candidates].filter((name) => RUNNER_SETTINGS.test(name))) {
    const text = await readText(file);
    if (visibleFileSet.has(file) && isInProjectScope(file)) checkPytestEnvPaths(root, file, text);
    const settings = text.match(ENV_FILE_SETTING)?.join("\n") ?? "";
    const names = settings.replaceAll("{/}", "/").replace(/\{tox(?:inidir|_root)\}/g, ".");
    const paths = names.split(/[\s"',|=[\]]+/).map((name) => path.resolve(root, path.dirname(file), name));
    if (isInProjectScope(file)) paths.forEach(checkEnvFile);
    referencedEnvFiles.push(...paths.filter(isSmallFile));
  }

  const selectedFiles = new Set(candidates.filter((file) => ENV_FILE.test(file) || isConfigurationFile(file)));
  const remainingFiles = candidates.filter((file) => CONFIGURATION_EXTENSION.test(file) && !selectedFiles.has(file));
  // A settings module or conftest.py may import or open a file of any name.
  const modules = [...visibleFiles, ...selectedFiles].filter(
    (file) => file.endsWith(".py") && isConfigurationFile(file),
  );
  for (const module of remainingFiles.length > 0 ? modules : []) {
    const text = await readText(module);
    const importedNames = new Set(text.match(/^[ \t]*(?:from|import)\s.*/gm)?.flatMap((line) => line.split(/\W+/)));
    for (const file of remainingFiles) {
      const { name, base, ext } = path.posix.parse(file);
      // The build generates a version module.
      const isImported = ext === ".py" && importedNames.has(name) && !/^_*version_*$/.test(name);
      if (isImported || text.includes(`${base}"`) || text.includes(`${base}'`)) selectedFiles.add(file);
    }
  }
  return {
    ignoredFiles: [...selectedFiles].filter(isSmallFile),
    referencedEnvFiles: referencedEnvFiles.filter((file) => !visibleFileSet.has(getRelativePath(root, file) ?? file)),
    trackedEnvFiles: [
      ...visibleFiles.filter((file) => ENV_FILE.test(file)),
      ...referencedEnvFiles
        .flatMap((file) => getRelativePath(root, file) ?? [])
        .filter((file) => visibleFileSet.has(file)),
    ].filter(isSmallFile),
  };
}

/** The files that git does not ignore and the entries that it ignores, including those of checked-out submodules. */
async function listEntries(root: string): Promise<Record<"visibleFiles" | "ignoredEntries", string[]>> {
  const listPaths = (...options: string[]): Promise<string[]> =>
    runGitForList(root, ["ls-files", "-z", "--others", "--exclude-standard", ...options]);
  let [visibleFiles, ignoredEntries] = await Promise.all([
    listPaths("--cached"),
    listPaths("--ignored", "--directory"),
  ]);
  const isSubmodule = (name: string): boolean =>
    !name.endsWith("/") && existsSync(path.join(root, name, ".git")) && lstatSync(path.join(root, name)).isDirectory();
  for (const submodule of visibleFiles.includes(".gitmodules") ? visibleFiles.filter(isSubmodule) : []) {
    const entries = await listEntries(path.join(root, submodule));
    visibleFiles = visibleFiles.concat(entries.visibleFiles.map((name) => `${submodule}/${name}`));
    ignoredEntries = ignoredEntries.concat(entries.ignoredEntries.map((name) => `${submodule}/${name}`));
  }
  return { visibleFiles, ignoredEntries };
}

/** Whether `name` resolves to an existing path outside `root`. A copy omits such a symbolic link. */
export function isExternalLink(root: string, name: string): boolean {
  const file = path.join(root, name);
  return existsSync(file) && getRelativePath(realpathSync.native(root), realpathSync.native(file)) === undefined;
}

/** Whether pytest or tox loads `file` by its name, so that it can decide a test's outcome. */
export function isRunnerConfiguration(file: string): boolean {
  const name = path.basename(file);
  return name === "conftest.py" || RUNNER_SETTINGS.test(name);
}

function isConfigurationFile(file: string): boolean {
  return CONFIGURATION_PATH.test(file) && (CONFIGURATION_EXTENSION.test(file) || file.endsWith(".json"));
}

function listConfigurationDirectory(root: string, directory: string): string[] {
  const cwd = path.join(root, directory);
  const isEnvironment = ["pyvenv.cfg", "conda-meta", "bin", "Scripts"].some((name) => existsSync(path.join(cwd, name)));
  if (isEnvironment || !CONFIGURATION_DIRECTORY.test(directory)) return [];
  const entries = readdirSync(cwd, { recursive: true, encoding: "utf8" });
  return entries.map((entry) => directory + entry.replaceAll(path.sep, "/"));
}

/** The credentials in a settings file: values of keys with a secret's name, and URLs with a password. */
export function findSettingsSecrets(text: string): string[] {
  const assignment =
    /(?:pass|pwd|secret|token|key|credential|auth|dsn)\w{0,40}["']?\]?[ \t]*[:=,][ \t]*(?:[a-z]?(["'])(.+?)\1|([^\s"'({[]+)[ \t]*$)/gim;
  const values = Array.from(text.matchAll(assignment), (match) => match[2] ?? match[3] ?? "");
  return [...values, ...(text.match(/\b[\w+]+:\/\/[^\s"'@/]*:[^\s"']+@[^\s"']+/g) ?? [])];
}
