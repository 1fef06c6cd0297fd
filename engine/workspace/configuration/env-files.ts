import { parse } from "dotenv";
import { readFile, stat } from "node:fs/promises";
import path from "node:path";
import { ignoreMissingFile, getRelativePath } from "../../system/files.js";
import { tryRunGit, type ProjectLocation } from "../../system/git/git.js";
import { decodeFile } from "../../system/encoding.js";
import { redirectCheckoutPaths } from "../checkout-paths.js";
import { checkEnvFile, isEnvFileName } from "./configuration-checks.js";
import { parseEditorEnvFile } from "./env-syntax.js";
import {
  ENV_FILE,
  findLocalConfiguration,
  findSettingsSecrets,
  isExternalLink,
  isRunnerConfiguration,
} from "./local-configuration.js";

export interface EnvFiles {
  /** The file that the consent prompt shows: relative to the root, or absolute if it is outside the repository. */
  envFile: string | undefined;
  /** The values of all these files. */
  secrets: string[];
  /**
   * The test variables from the file that the user configured. A discovered `.env` is not applied; the project loads
   * it.
   */
  variables: Record<string, string>;
  /** Keyed by path relative to the root. They are kept in memory, and are on disk only while a copy is open. */
  privateFiles: Map<string, Buffer>;
  /** The ignored files among `privateFiles`. */
  localFiles: Set<string>;
  /** The nearest `.env` above the repository, which python-dotenv finds when the repository has none. */
  outerEnvFile: Buffer | undefined;
}

interface EnvFileOptions {
  configuredFile: string | undefined;
  ignoredFiles: readonly string[];
  /** If set, a file that exists in this commit is read from it. */
  commit: string | undefined;
  excludeRunnerConfiguration: boolean | undefined;
}

export async function readEnvFiles(
  { root, folder: projectDirectory }: ProjectLocation,
  options: EnvFileOptions,
): Promise<EnvFiles> {
  const contents = new Map<string, Buffer>();
  const loadFile = async (file: string): Promise<string | undefined> => {
    const name = getRelativePath(root, file) ?? file;
    const bytes = (await readCommittedFile(root, options.commit, name)) ?? (await readRegularFile(file));
    if (bytes) contents.set(name, bytes);
    return bytes && name;
  };

  let nearestName: string | undefined;
  const segments = projectDirectory.split("/").filter(Boolean);
  for (let depth = segments.length; depth >= 0 && !nearestName; depth--) {
    nearestName = await loadFile(path.join(root, ...segments.slice(0, depth), ".env"));
  }
  let outerName: string | undefined;
  for (let directory = root; !nearestName && !outerName && directory !== path.dirname(directory);) {
    directory = path.dirname(directory);
    outerName = await loadFile(path.join(directory, ".env"));
  }
  const configuredName = options.configuredFile
    ? await loadFile(path.resolve(root, projectDirectory, options.configuredFile))
    : undefined;
  for (const file of options.ignoredFiles) if (ENV_FILE.test(file)) await loadFile(path.join(root, file));

  const { ignoredFiles, referencedEnvFiles, trackedEnvFiles } = await findLocalConfiguration(root, projectDirectory);
  const localFiles = new Set<string>();
  const settingsFiles = new Set<string>();
  for (const file of [...ignoredFiles.map((name) => path.join(root, name)), ...referencedEnvFiles]) {
    const name = options.excludeRunnerConfiguration && isRunnerConfiguration(file) ? undefined : await loadFile(file);
    if (name === undefined) continue;
    localFiles.add(name);
    if (name !== configuredName && !ENV_FILE.test(name) && !referencedEnvFiles.includes(file)) settingsFiles.add(name);
  }
  // Only a private file can differ between two copies.
  for (const name of trackedEnvFiles) {
    const bytes = await readRegularFile(path.join(root, name));
    const hasCheckoutPath = bytes && redirectEnvFile(bytes, root, path.join(root, "copy")) !== bytes;
    if (hasCheckoutPath || isExternalLink(root, name)) await loadFile(path.join(root, name));
  }

  const variables = parseEditorEnvFile(
    decodeFile(contents.get(configuredName ?? "") ?? Buffer.alloc(0)).text,
    process.env,
  );
  const secrets = [...contents].flatMap(([name, bytes]) => {
    const { text } = decodeFile(bytes);
    return settingsFiles.has(name) ? findSettingsSecrets(text) : Object.values(parse(text));
  });
  return {
    envFile: configuredName ?? nearestName ?? outerName,
    secrets: [...new Set([...secrets, ...Object.values(variables)])],
    variables,
    privateFiles: new Map([...contents].filter(([name]) => !path.isAbsolute(name))),
    localFiles,
    outerEnvFile: contents.get(outerName ?? ""),
  };
}

/** The content of a private file for one copy. It is `bytes` itself when it has no path into the checkout. */
export function redirectEnvFile(bytes: Buffer, checkoutRoot: string, copyRoot: string): Buffer {
  const { text, encode } = decodeFile(bytes);
  const variables = { ...process.env, ...parse(text) };
  const redirectedText = redirectCheckoutPaths(text, checkoutRoot, copyRoot, variables);
  return redirectedText === text ? bytes : (encode(redirectedText) ?? Buffer.from(redirectedText));
}

async function readCommittedFile(root: string, commit: string | undefined, name: string): Promise<Buffer | undefined> {
  if (!commit) return undefined;
  const { exitCode, stdoutBytes } = await tryRunGit(root, ["cat-file", "--filters", `${commit}:${name}`]);
  if (exitCode !== 0) return undefined;
  // The blob of a symbolic link is its target's path, not the variables.
  const { stdout: entry } = await tryRunGit(root, ["ls-tree", commit, "--", name]);
  return entry.startsWith("120000") ? undefined : stdoutBytes;
}

/** `.env` is also a common name for a virtual environment. */
async function readRegularFile(file: string): Promise<Buffer | undefined> {
  if (!ENV_FILE.test(path.basename(file)) || isEnvFileName(file)) checkEnvFile(file);
  const stats = await stat(file).catch(ignoreMissingFile(undefined));
  return stats?.isFile() ? readFile(file) : undefined;
}
