import * as fs from "node:fs";
import path from "node:path";
import { getRelativePath } from "../system/files.js";
import { runGit, runGitForList, listFiles, tryRunGit } from "../system/git/git.js";
import { getErrorCode, UptrialError } from "../system/errors.js";
import { createUptrialFileMatcher, getTemporaryIndexOptions, type SourceTree } from "./source-tree.js";
import { getFileFingerprint, type GitObjectStore } from "./git-object-store.js";
import { checkOutOmittedFiles } from "./sparse-checkout.js";
import {
  addSnapshotEntry,
  DIRECTORY_ENTRY,
  getPermissions,
  type SnapshotEntry,
  type FileFingerprint,
  type Snapshot,
} from "./directory-tree.js";

const GIB = 1024 ** 3;
const MAX_FILE_BYTES = GIB;
const MAX_TOTAL_BYTES = 16 * GIB;
const MAX_FILE_COUNT = 500_000;
/** A more recently changed file could change again and keep its fingerprint. */
const MIN_FILE_AGE_MILLISECONDS = 2000;

export interface SnapshotResult {
  snapshot: Snapshot;
  excludedPaths: string[];
  /** The fingerprints of the source files, so that the next copy reads only the changed ones. */
  sourceFileStamps: Map<string, FileFingerprint>;
}

interface SourceEntry {
  name: string;
  /** The directory that `name` is relative to. */
  baseDirectory: string;
  stats: fs.Stats;
}

/** Reads the files of `source` into `objects`. A commit is first checked out in `temporaryDirectory`. */
export async function readSnapshot(
  source: SourceTree,
  objects: GitObjectStore,
  previousFileStamps: ReadonlyMap<string, FileFingerprint>,
  temporaryDirectory: string,
): Promise<SnapshotResult> {
  const { root, commit } = source;
  const baseDirectory = source.fromCommit ? path.join(temporaryDirectory, "checkout") : root;
  const omittedDirectory = path.join(temporaryDirectory, "omitted");
  const names =
    source.fromCommit && commit
      ? await checkOutCommit(root, commit, baseDirectory, temporaryDirectory)
      : await listWorkingTree(root);
  const omittedFiles = new Set<string>();
  const submodules = names.includes(".gitmodules")
    ? names.filter((name) => !name.endsWith("/") && isRepository(path.join(root, name)))
    : [];
  for (const repository of source.fromCommit ? [] : ["", ...submodules]) {
    const files = await checkOutOmittedFiles(
      path.join(root, repository),
      path.join(omittedDirectory, repository),
      temporaryDirectory,
    );
    for (const file of files) omittedFiles.add(path.posix.join(repository, file));
  }
  const isUptrialFile = createUptrialFileMatcher(root);
  const shouldCopy = (name: string): boolean => !isUptrialFile(name) && !source.privateFiles.has(name);
  const venvConfigFiles = names.filter(
    (name) => name.endsWith("/pyvenv.cfg") && isVirtualEnvironment(baseDirectory, name),
  );
  const venvDirectories = venvConfigFiles.map((name) => `${path.posix.dirname(name)}/`);
  const isInVenv = (name: string): boolean => venvDirectories.some((directory) => name.startsWith(directory));
  const sourceEntries = [
    ...names
      .filter((name) => shouldCopy(name) && !isInVenv(name))
      .flatMap((name) => statEntry(omittedFiles.has(name) ? omittedDirectory : baseDirectory, name)),
    ...source.ignoredFiles.filter(shouldCopy).flatMap((name) => statEntry(root, name)),
  ].sort((a, b) => (a.name < b.name ? -1 : 1));
  checkSizeLimits(sourceEntries);

  const result: SnapshotResult = { snapshot: new Map(), excludedPaths: venvDirectories, sourceFileStamps: new Map() };
  const maxCacheableCtime = Date.now() - MIN_FILE_AGE_MILLISECONDS;
  const toSnapshotEntry = ({ name, baseDirectory, stats }: SourceEntry): SnapshotEntry | undefined => {
    // An empty directory represents a submodule that is not checked out. A trailing slash marks a nested repository.
    if (stats.isDirectory()) return name.endsWith("/") ? undefined : DIRECTORY_ENTRY;
    if (stats.isSymbolicLink()) {
      const target = getInternalLinkTarget(baseDirectory, name);
      return target === undefined ? undefined : { kind: "link", id: objects.put(Buffer.from(target)), permissions: 0 };
    }
    if (!stats.isFile() || stats.size > MAX_FILE_BYTES) return undefined;
    const fingerprint = getFileFingerprint(stats);
    const previous = previousFileStamps.get(name);
    const isUnchanged = previous?.stamp === fingerprint && objects.has(previous.id);
    const id = isUnchanged ? previous.id : objects.put(fs.readFileSync(path.join(baseDirectory, name)));
    if (stats.ctimeMs < maxCacheableCtime) result.sourceFileStamps.set(name, { stamp: fingerprint, id });
    return { kind: "file", id, permissions: getPermissions(stats) };
  };
  for (const file of sourceEntries) {
    const entry = toSnapshotEntry(file);
    if (entry) addSnapshotEntry(result.snapshot, file.name, entry);
    else result.excludedPaths.push(file.name);
  }
  if (source.folder) addSnapshotEntry(result.snapshot, source.folder, DIRECTORY_ENTRY);
  return result;
}

async function listWorkingTree(root: string): Promise<string[]> {
  const names = await listFiles(root);
  if (!names.includes(".gitmodules")) return names;
  const submoduleFiles = await Promise.all(
    names
      .filter((name) => !name.endsWith("/") && isRepository(path.join(root, name)))
      .map(async (name) => (await listWorkingTree(path.join(root, name))).map((file) => `${name}/${file}`)),
  );
  return names.concat(...submoduleFiles);
}

/**
 * Writes the files of `commit` to `outputDirectory`, through the repository's filters, including checked-out
 * submodules.
 */
async function checkOutCommit(
  repository: string,
  commit: string,
  outputDirectory: string,
  temporaryDirectory: string,
): Promise<string[]> {
  const { options, env } = getTemporaryIndexOptions(temporaryDirectory);
  fs.mkdirSync(outputDirectory, { recursive: true });
  await runGit(repository, [...options, "read-tree", commit], { env });
  await runGit(repository, [...options, "checkout-index", "--all", `--prefix=${outputDirectory}/`], { env });
  let names: string[] = [];
  for (const line of await runGitForList(repository, ["ls-tree", "-r", "-z", commit])) {
    const [, type, id = "", name = ""] = /^\d+ (\w+) (\w+)\t(.*)$/s.exec(line) ?? [];
    names.push(name);
    const submodule = path.join(repository, name);
    if (type !== "commit" || !isRepository(submodule)) continue;
    if ((await tryRunGit(submodule, ["cat-file", "-e", id])).exitCode !== 0) {
      const message = `The submodule ${name} does not contain the commit ${id.slice(0, 12)}.`;
      throw new UptrialError("unreadable", message, "Run `git fetch` in it and try again.");
    }
    const submoduleFiles = await checkOutCommit(submodule, id, path.join(outputDirectory, name), temporaryDirectory);
    names = names.concat(submoduleFiles.map((file) => `${name}/${file}`));
  }
  return names;
}

function isRepository(directory: string): boolean {
  return fs.existsSync(path.join(directory, ".git")) && fs.lstatSync(directory).isDirectory();
}

/** Distinguishes a real virtual environment that is not ignored from a test fixture that has a `pyvenv.cfg`. */
function isVirtualEnvironment(baseDirectory: string, configFile: string): boolean {
  const directory = path.dirname(path.join(baseDirectory, configFile));
  const python = fs.lstatSync(path.join(directory, "bin", "python"), { throwIfNoEntry: false });
  return python?.isSymbolicLink() ?? fs.existsSync(path.join(directory, "Scripts", "python.exe"));
}

function statEntry(baseDirectory: string, name: string): SourceEntry[] {
  try {
    return [{ name, baseDirectory, stats: fs.lstatSync(path.join(baseDirectory, name)) }];
  } catch (error) {
    if (["ENOENT", "ENOTDIR"].includes(getErrorCode(error) ?? "")) return [];
    throw error;
  }
}

function checkSizeLimits(sourceEntries: readonly SourceEntry[]): void {
  const totalBytes = sourceEntries.reduce((sum, { stats }) => sum + (stats.size > MAX_FILE_BYTES ? 0 : stats.size), 0);
  if (sourceEntries.length <= MAX_FILE_COUNT && totalBytes <= MAX_TOTAL_BYTES) return;
  throw new UptrialError(
    "unreadable",
    `The repository lists ${sourceEntries.length} files of ${(totalBytes / GIB).toFixed(1)} GiB, and the limit for a temporary copy is ${MAX_FILE_COUNT} files or ${MAX_TOTAL_BYTES / GIB} GiB.`,
    "Add what the tests do not need to .gitignore, and remove it from the index.",
  );
}

/** The target that the symbolic link `name` gets in the copy; undefined if it points outside the repository. */
function getInternalLinkTarget(baseDirectory: string, name: string): string | undefined {
  const link = path.join(baseDirectory, name);
  const rawTarget = fs.readlinkSync(link);
  const target = path.resolve(path.dirname(link), rawTarget);
  const realTarget = fs.existsSync(link) ? fs.realpathSync.native(link) : target;
  if (getRelativePath(baseDirectory, target) === undefined || getRelativePath(baseDirectory, realTarget) === undefined)
    return undefined;
  // An absolute target would point into the user's checkout.
  return path.isAbsolute(rawTarget) ? path.relative(path.dirname(link), target) || "." : rawTarget;
}
