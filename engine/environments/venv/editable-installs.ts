import { existsSync } from "node:fs";
import { cp, realpath } from "node:fs/promises";
import path from "node:path";
import { fileURLToPath } from "node:url";
import * as z from "zod";
import type { Package } from "../../project/types.js";
import { isVersion } from "../../project/requirements/versions.js";
import {
  ignoreMissingFile,
  computeHashKey,
  readFileIfExists,
  readJson,
  removePath,
  writeFileAtomically,
} from "../../system/files.js";
import { runGitForList, tryRunGit } from "../../system/git/git.js";
import { listDistributions, findDistributionMetadata, type Metadata } from "./distribution-metadata.js";
import { summarizeUvError } from "../uv/uv-errors.js";
import type { Venv } from "./venv.js";

const directUrlSchema = z.object({ url: z.string(), dir_info: z.object({ editable: z.literal(true) }) });

/** The result of building one of the repository's packages. */
export interface BuildResult {
  folder: string;
  name?: string;
  /** Absent after a failure. */
  metadata?: Metadata;
  failure?: string;
}

interface BuildOptions {
  /** The manifests that were edited in the copy. */
  edited?: readonly string[];
  /** The baseline's build results. Those that failed are not retried. */
  previousBuilds?: readonly BuildResult[];
}

/**
 * Installs the repository's local packages as editable. Files that a build generates in the source tree, such as
 * `_version.py` and extension modules, are cached with the environment and restored when it is reused.
 */
export async function buildLocalPackages(
  venv: Venv,
  localPackages: readonly Package[],
  options: BuildOptions = {},
): Promise<BuildResult[]> {
  const { project, treeId } = venv.context;
  const packages = localPackages.filter(({ installable }) => installable);
  const artifactDirectory = path.join(venv.directory, ".built");
  const manifestTexts = await Promise.all(
    (options.edited ?? []).map(async (file) => String(await readFileIfExists(path.join(project.root, file)))),
  );
  const key =
    packages.length > 0
      ? computeHashKey(
          treeId,
          packages.map(({ directory }) => directory),
          manifestTexts,
        )
      : "";

  await syncSourcePthFile(venv, localPackages);
  if (venv.content.build.key !== key) {
    await venv.invalidateMetadata();
    await removePath(artifactDirectory);
    await venv.uninstall(venv.content.build.packages.flatMap(({ name }) => name ?? []));
    venv.content.build = {
      key,
      packages: packages.length > 0 ? await buildPackages(venv, packages, artifactDirectory, options) : [],
    };
  } else if (key) {
    await cp(artifactDirectory, project.root, { recursive: true, verbatimSymlinks: true }).catch(
      ignoreMissingFile(undefined),
    );
  }
  return Promise.all(
    venv.content.build.packages.map(async (buildResult) => {
      const { name, failure } = buildResult;
      return {
        ...buildResult,
        metadata: name && !failure ? await findDistributionMetadata(venv.layout.sitePackages, name) : undefined,
      };
    }),
  );
}

/** The directories to add to the import path for the packages that failed to build. */
export function getFallbackImportPaths(root: string, buildResults: readonly BuildResult[]): string[] {
  const directories = buildResults
    .filter(({ failure }) => failure)
    .map(({ folder: directory }) => path.join(root, directory));
  return directories.flatMap((directory) => {
    const sourceDirectories = ["src", "lib"].map((name) => path.join(directory, name));
    return [
      directory,
      ...sourceDirectories.filter(
        (candidate) => existsSync(candidate) && !existsSync(path.join(candidate, "__init__.py")),
      ),
    ];
  });
}

/**
 * A non-installable project may still have its code in `src`. A .pth file appends that to `sys.path`, so it shadows
 * nothing.
 */
async function syncSourcePthFile(venv: Venv, localPackages: readonly Package[]): Promise<void> {
  const { root, folder: directory } = venv.context.project;
  const [sourceDirectory, pthFile] = [
    path.join(root, directory, "src"),
    path.join(venv.layout.sitePackages, "uptrial-sources.pth"),
  ];
  const isPthRequired =
    localPackages.some((localPackage) => localPackage.directory === directory && !localPackage.installable) &&
    existsSync(sourceDirectory);
  if (isPthRequired === existsSync(pthFile)) return;
  await venv.invalidateMetadata();
  // Python reads this file in the locale's encoding, so the path is relative.
  await (isPthRequired
    ? writeFileAtomically(pthFile, `${path.relative(path.dirname(pthFile), sourceDirectory)}\n`)
    : removePath(pthFile));
}

async function buildPackages(
  venv: Venv,
  packages: Package[],
  artifactDirectory: string,
  options: BuildOptions,
): Promise<BuildResult[]> {
  const { root } = venv.context.project;
  const { edited = [], previousBuilds = [] } = options;
  const listChangedFiles = (): Promise<string[]> => runGitForList(root, ["ls-files", "-z", "--others", "--modified"]);
  const previouslyChanged = new Set(await listChangedFiles());
  const failures = new Map(
    previousBuilds.flatMap(({ folder: directory, failure }) => (failure ? [[directory, failure]] : [])),
  );
  const packagesToBuild = packages.filter(({ directory }) => !failures.has(directory));

  // A version derived from git would be marked dirty, and differ between the baseline and upgraded environments.
  const assumeUnchangedFiles = packagesToBuild.some(({ version }) => !version) ? edited : [];
  if (assumeUnchangedFiles.length > 0)
    await tryRunGit(root, ["update-index", "--assume-unchanged", "--", ...assumeUnchangedFiles]);
  const isBatchInstalled = packagesToBuild.length > 1 && (await installEditable(venv, packagesToBuild)) === undefined;
  for (const localPackage of isBatchInstalled ? [] : packagesToBuild) {
    const failure = await installEditable(venv, [localPackage]);
    if (failure) failures.set(localPackage.directory, failure);
  }
  if (assumeUnchangedFiles.length > 0)
    await tryRunGit(root, ["update-index", "--no-assume-unchanged", "--", ...assumeUnchangedFiles]);

  for (const file of (await listChangedFiles()).filter(
    (name) => !previouslyChanged.has(name) && !name.includes("__pycache__/"),
  )) {
    await cp(path.join(root, file), path.join(artifactDirectory, file), {
      recursive: true,
      verbatimSymlinks: true,
    }).catch(ignoreMissingFile(undefined));
  }
  const names = await readEditableNames(venv.layout.sitePackages);
  return Promise.all(
    packages.map(async (localPackage) => {
      const failure = failures.get(localPackage.directory);
      const name = failure
        ? await writeStubDistInfo(venv, localPackage)
        : names.get(await realpath(path.join(root, localPackage.directory)));
      return { folder: localPackage.directory, name, failure };
    }),
  );
}

/**
 * Returns the error summary on failure. Retries with older build tools only for a single package with dynamic metadata.
 */
async function installEditable(venv: Venv, packages: Package[]): Promise<string | undefined> {
  const flags = packages.flatMap(({ directory }) => ["--editable", path.join(venv.context.project.root, directory)]);
  const canRetryWithOlderTools = packages.length === 1 && packages.some(({ dynamic }) => dynamic);
  const request = { requirements: [], flags: [...flags, "--no-sources"] };
  const result = await venv.install(request);
  if (result.ok || (canRetryWithOlderTools && (await venv.installWithOlderTools(request)))) return undefined;
  return summarizeUvError(result.detail).replace(/^Failed to build `.*?`: /, "") || "the build failed";
}

/** The names of the editable distributions, by source directory. */
async function readEditableNames(sitePackages: string): Promise<Map<string, string>> {
  const names = new Map<string, string>();
  for (const { name, distInfoDirectory: directory } of await listDistributions(sitePackages)) {
    const directUrl = await readJson(path.join(directory, "direct_url.json"), directUrlSchema);
    if (directUrl) names.set(await realpath(fileURLToPath(directUrl.url)), name);
  }
  return names;
}

/** Lets a package that is only on the import path look up its version with `importlib.metadata`. */
async function writeStubDistInfo(venv: Venv, { name, version: declaredVersion }: Package): Promise<string | undefined> {
  if (!name) return undefined;
  const version = declaredVersion && isVersion(declaredVersion) ? declaredVersion.replaceAll("-", "_") : "0.0.0";
  const directory = `${name.replaceAll("-", "_")}-${version}.dist-info`;
  const files = {
    METADATA: `Metadata-Version: 2.1\nName: ${name}\nVersion: ${version}\n`,
    RECORD: `${directory}/METADATA,,\n${directory}/RECORD,,\n`,
  };
  for (const [file, text] of Object.entries(files))
    await writeFileAtomically(path.join(venv.layout.sitePackages, directory, file), text);
  return name;
}
