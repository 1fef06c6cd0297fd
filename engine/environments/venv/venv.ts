import { createHash } from "node:crypto";
import { lstatSync, readdirSync } from "node:fs";
import path from "node:path";
import * as z from "zod";
import type { Requirement } from "../../project/types.js";
import { findHashes } from "../../project/installer/pinned-hashes.js";
import { formatRequirement } from "../../project/requirements/requirement.js";
import { computeHashKey, readJson, removePath, writeFileAtomically } from "../../system/files.js";
import { UptrialError } from "../../system/errors.js";
import { readInstalledVersions, hasAllRecordedFiles, getVenvLayout } from "./distribution-metadata.js";
import type { Environment } from "../types.js";
import {
  LEGACY_SETUPTOOLS_CONSTRAINT,
  type UvPipResult,
  type UvPipFailure,
  type UvPip,
  type UvPipRequest,
} from "../uv/uv-pip.js";
import { markCacheGrown } from "../../system/disk-cache.js";
import type { EnvironmentContext } from "../environment-context.js";
import { extractUvErrorDetail, summarizeUvError, throwIfOutage, findFailedBuildPackage } from "../uv/uv-errors.js";
import { runUv } from "../uv/uv.js";
import { resolveRealPath } from "../../system/sandbox/paths.js";

/**
 * With hard links, a test that writes to a library file would also modify the trial's other environment and uv's cache.
 */
const LINK_MODE_FLAG = `--link-mode=${process.platform === "darwin" ? "clone" : "copy"}`;

const contentSchema = z.object({
  /** The requirement that each third-party package was installed from, with its verified hashes. */
  releases: z.record(z.string(), z.string()),
  /** The cache key and the results of the build of the project's local packages. */
  build: z.object({
    key: z.string(),
    packages: z.array(z.object({ folder: z.string(), name: z.string().optional(), failure: z.string().optional() })),
  }),
});
const metadataSchema = z.object({ key: z.string(), fingerprint: z.string(), content: contentSchema });

type VenvContent = z.infer<typeof contentSchema>;

/**
 * The virtual environment of an `EnvironmentContext`. It is updated in place, so unchanged packages keep their
 * bytecode. The metadata file is removed before the first change and written after the last, so an incomplete environment
 * is never reused.
 */
export class Venv {
  readonly directory: string;
  content: VenvContent = createEmptyContent();
  private isModified = false;
  private interpreterTarget = "";
  private readonly key: string;
  private readonly metadataFile: string;

  private constructor(
    readonly context: EnvironmentContext,
    private readonly pip: UvPip,
    /** The cutoff date for build tools, used when the latest versions fail. */
    private readonly asOf: string,
  ) {
    this.directory = path.join(context.cacheDirectory, "env");
    this.metadataFile = path.join(context.cacheDirectory, "stamp.json");
    this.key = computeHashKey(
      context.interpreter.path,
      context.interpreter.version,
      context.project.root,
      pip.indexes.key,
    );
  }

  static async open(context: EnvironmentContext, pip: UvPip, asOf: string): Promise<Venv> {
    const venv = new Venv(context, pip, asOf);
    const metadata = await readJson(venv.metadataFile, metadataSchema);
    if (metadata?.key === venv.key && metadata.fingerprint === fingerprintDirectory(venv.directory).fingerprint)
      venv.content = metadata.content;
    else await venv.create();
    venv.interpreterTarget = resolveRealPath(venv.layout.python);
    return venv;
  }

  get layout(): ReturnType<typeof getVenvLayout> {
    return getVenvLayout(this.directory, this.context.interpreter.version);
  }

  /** Installs and uninstalls third-party packages to match `requirements` exactly. */
  async sync(requirements: readonly Requirement[]): Promise<UvPipFailure | undefined> {
    const hashPins = await this.pip.getHashPins();
    const formatWithHashes = (requirement: Requirement): string =>
      [formatRequirement(requirement), ...findHashes(hashPins, requirement)].join(" ");
    const requestedByName = Object.fromEntries(
      requirements.map((requirement) => [requirement.name, formatWithHashes(requirement)]),
    );
    const namesToUninstall = Object.keys(this.content.releases).filter(
      (name) => this.content.releases[name] !== requestedByName[name],
    );
    const requirementsToInstall = requirements.filter(
      ({ name }) => this.content.releases[name] !== requestedByName[name],
    );
    await this.uninstall(namesToUninstall);
    for (const name of namesToUninstall) delete this.content.releases[name];
    // Two packages may share a file, and uninstalling either one deletes it.
    if (
      namesToUninstall.length > 0 &&
      requirementsToInstall.length < requirements.length &&
      !(await hasAllRecordedFiles(this.layout.sitePackages))
    ) {
      await this.create();
      return this.sync(requirements);
    }
    const result = await this.installInBuildOrder(requirementsToInstall);
    if (result && !result.ok) {
      // Only the failed package gets older build tools, because another may require the latest.
      const failedRequirement = requirementsToInstall.find(
        ({ name }) => name === findFailedBuildPackage(result.detail),
      );
      if (!failedRequirement || !(await this.installWithOlderTools({ requirements: [failedRequirement] })))
        return result;
      this.content.releases[failedRequirement.name] = formatWithHashes(failedRequirement);
      return this.sync(requirements);
    }
    this.content.releases = requestedByName;
    return undefined;
  }

  async install(request: UvPipRequest): Promise<UvPipResult<object>> {
    await this.invalidateMetadata();
    this.requireOriginalInterpreter();
    const [flags, hashPins] = [[...(request.flags ?? []), LINK_MODE_FLAG], await this.pip.getHashPins()];
    return this.pip.install(this.layout.python, { ...request, flags, hashPins });
  }

  /** A package without build isolation is built last, because its build imports the others. */
  private async installInBuildOrder(
    requirements: readonly Requirement[],
    deferredNames = this.pip.indexes.noBuildIsolation,
  ): Promise<UvPipResult<object> | undefined> {
    const isolated = requirements.filter(({ name }) => !deferredNames.includes(name));
    const result = isolated.length > 0 ? await this.install({ requirements: isolated }) : undefined;
    if (result && !result.ok) {
      const failedRequirement = isolated.find(({ name }) => name === findFailedBuildPackage(result.detail));
      return failedRequirement && deferredNames.includes(":all:")
        ? this.installInBuildOrder(requirements, [...deferredNames, failedRequirement.name])
        : result;
    }
    const deferred = requirements.filter(({ name }) => deferredNames.includes(name));
    return deferred.length > 0 ? this.install({ requirements: deferred, flags: ["--no-build-isolation"] }) : result;
  }

  /** Retries a failed build with an older setuptools, and then with the build tools as of `asOf`. */
  async installWithOlderTools(request: UvPipRequest): Promise<boolean> {
    if ((await this.install({ ...request, buildConstraint: LEGACY_SETUPTOOLS_CONSTRAINT })).ok) return true;
    const exemptionFlags = request.requirements.map(({ name }) => `--exclude-newer-package=${name}=false`);
    const flags = [...(request.flags ?? []), `--exclude-newer=${this.asOf}`, ...exemptionFlags];
    return (await this.install({ ...request, flags })).ok;
  }

  async uninstall(names: readonly string[]): Promise<void> {
    if (names.length === 0) return;
    await this.invalidateMetadata();
    this.requireOriginalInterpreter();
    await this.runUvOrThrow(["pip", "uninstall", "--python", this.layout.python, ...names]);
    // uv leaves the bytecode of top-level modules, which Python would reuse for a file with the same size and mtime in
    // seconds.
    await removePath(path.join(this.layout.sitePackages, "__pycache__"));
  }

  async invalidateMetadata(): Promise<void> {
    if (!this.isModified) await removePath(this.metadataFile);
    this.isModified = true;
  }

  async finalize(importPaths: string[] = []): Promise<Environment> {
    const { key, content, layout } = this;
    if (this.isModified) {
      const { fingerprint, bytes } = fingerprintDirectory(this.directory);
      await writeFileAtomically(this.metadataFile, JSON.stringify({ key, fingerprint, content }));
      markCacheGrown(this.context.cacheDirectory, bytes);
    }
    this.isModified = false;
    const projectPackageNames = content.build.packages.flatMap(({ name }) => name ?? []);
    const freeze = await readInstalledVersions(layout.sitePackages, projectPackageNames);
    return { ...layout, basePython: this.context.interpreter.path, freeze, importPaths };
  }

  /** uv runs the environment's interpreter outside the sandbox, and project code can replace that link. */
  private requireOriginalInterpreter(): void {
    const { sandbox, interpreter } = this.context;
    if (!sandbox.backend || resolveRealPath(this.layout.python) === this.interpreterTarget) return;
    const message = `The project's code replaced ${this.layout.python}, which was a link to ${interpreter.path}.`;
    throw new UptrialError("refused", message, "Review the packages that the trial installs before you run it again.");
  }

  private async create(): Promise<void> {
    await this.invalidateMetadata();
    await removePath(this.directory);
    this.content = createEmptyContent();
    await this.runUvOrThrow(["venv", "--no-project", "--python", this.context.interpreter.path, this.directory]);
  }

  private async runUvOrThrow(args: string[]): Promise<void> {
    const { exitCode, stderr } = await runUv([...args, "--no-config"], {
      cwd: this.context.cacheDirectory,
      signal: this.context.signal,
    });
    if (exitCode === 0) return;
    throwIfOutage(stderr);
    const message = `uv could not prepare an environment: ${summarizeUvError(extractUvErrorDetail(stderr))}`;
    throw new UptrialError("storage", message, { code: "clearCache" });
  }
}

function createEmptyContent(): VenvContent {
  return { releases: {}, build: { key: "", packages: [] } };
}

/**
 * The digest and total size of the files under `root`, excluding bytecode. Uses synchronous calls, which are much
 * faster.
 */
function fingerprintDirectory(root: string): { fingerprint: string; bytes: number } {
  const hash = createHash("sha256");
  let bytes = 0;
  const directories = lstatSync(root, { throwIfNoEntry: false })?.isDirectory() ? [root] : [];
  for (const directory of directories) {
    for (const entry of readdirSync(directory, { withFileTypes: true })) {
      if (entry.name === "__pycache__" || entry.name === ".lock") continue;
      const file = directory + path.sep + entry.name;
      const stats = entry.isDirectory() ? undefined : lstatSync(file);
      if (!stats) directories.push(file);
      bytes += stats?.size ?? 0;
      hash.update(`${file} ${stats?.size} ${stats?.ctimeMs}\n`);
    }
  }
  return { fingerprint: hash.digest("hex"), bytes };
}
