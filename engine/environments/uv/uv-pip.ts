import { writeFile } from "node:fs/promises";
import path from "node:path";
import { stringify } from "smol-toml";
import * as z from "zod";
import { isMarkerTrue } from "../../project/requirements/markers.js";
import type { Project, Requirement } from "../../project/types.js";
import { normalizeName } from "../../project/requirements/package-name.js";
import { findHashes, readHashPins, type HashPin } from "../../project/installer/pinned-hashes.js";
import { formatRequirement, createRequirement } from "../../project/requirements/requirement.js";
import { createTemporaryDirectory } from "../../system/files.js";
import { UptrialError } from "../../system/errors.js";
import { readIndexSettings, type IndexSettings } from "./indexes.js";
import type { Interpreter } from "../types.js";
import { findProjectEnvironment } from "../interpreters/project-venv.js";
import { ResolutionCache } from "../resolution/resolution-cache.js";
import { verifySourceHashes } from "./source-hashes.js";
import {
  createUvError,
  extractUvErrorDetail,
  findOwningIndex,
  isUnknownPackage,
  listMentionedPackages,
  throwIfHashMismatch,
  throwIfOutage,
  listUnavailablePackages,
  findFailedBuildPackage,
} from "./uv-errors.js";
import { getNoBinaryFlags } from "./settings-table.js";
import { runUv } from "./uv.js";
import { openSandbox } from "../../system/sandbox/sandbox.js";
import type { SandboxPolicy } from "../../system/sandbox/types.js";

/**
 * Many old source distributions need a setuptools that still has `pkg_resources`, `convert_path` and the `test`
 * command.
 */
export const LEGACY_SETUPTOOLS_CONSTRAINT = "setuptools<70";
/** Even older source distributions need `use_2to3`. */
const SETUPTOOLS_2TO3_CONSTRAINT = "setuptools<58";

export const resolutionSchema = z.object({
  versions: z.record(z.string(), z.string()),
  /** The URL of each package that does not come from an index. */
  urls: z.record(z.string(), z.string()),
  /** The names of the packages that require each package. */
  parents: z.record(z.string(), z.array(z.string())),
});
export type Resolution = z.infer<typeof resolutionSchema>;

export interface UvPipRequest {
  requirements: readonly Requirement[];
  constraints?: readonly Requirement[];
  overrides?: readonly Requirement[];
  /** Packages to exclude, along with the dependencies that only they require. */
  excludes?: readonly string[];
  preferences?: Record<string, string>;
  buildConstraint?: string;
  /** The hashes that the files of `requirements` must match. Only an installation verifies them. */
  hashPins?: readonly HashPin[];
  flags?: readonly string[];
}

export interface UvPipFailure {
  ok: false;
  detail: string;
  stderr: string;
}

export type UvPipResult<T> = ({ ok: true; stderr: string } & T) | UvPipFailure;

/** The package sources that a retry adds to the configured indexes. */
interface Fallbacks {
  links: readonly string[];
  /** Index name by package name. Each of these packages becomes a direct requirement. */
  bindings: ReadonlyMap<string, string>;
}

/** Runs `uv pip` with a project's index settings, in a temporary directory so that no project file affects it. */
export class UvPip {
  /** The build constraint of the last resolution without a build failure. The next resolution tries it first. */
  private buildConstraint: string | undefined;
  private hashPins: Promise<HashPin[]> | undefined;

  private constructor(
    private readonly project: Project,
    readonly interpreter: Interpreter,
    readonly indexes: IndexSettings,
    readonly signal: AbortSignal | undefined,
    private buildPolicy: SandboxPolicy | Promise<SandboxPolicy> | undefined,
    private readonly resolutionCache: ResolutionCache,
  ) {}

  /** `originalProject` is the checkout that `project` is a copy of. Its virtual environment may have a pip.conf. */
  static async open(
    project: Project,
    interpreter: Interpreter,
    signal?: AbortSignal,
    originalProject = project,
    buildPolicy?: SandboxPolicy,
    resolutionCache = new ResolutionCache(),
  ): Promise<UvPip> {
    const venv = await findProjectEnvironment(originalProject, interpreter);
    return new UvPip(
      project,
      interpreter,
      await readIndexSettings(project, venv && path.dirname(venv.scriptsDirectory)),
      signal,
      buildPolicy,
      resolutionCache,
    );
  }

  getHashPins(): Promise<HashPin[]> {
    return (this.hashPins ??= readHashPins(this.project));
  }

  async resolve(request: UvPipRequest): Promise<UvPipResult<Resolution>> {
    const flags = [...(request.flags ?? []), "--annotation-style=line"];
    const mayBuild = !flags.includes("--no-build") && !flags.includes("--no-deps");
    if (mayBuild) await this.verifySourcesOnce();
    let firstFailure: UvPipFailure | undefined;
    for (const buildConstraint of new Set([
      this.buildConstraint,
      undefined,
      LEGACY_SETUPTOOLS_CONSTRAINT,
      SETUPTOOLS_2TO3_CONSTRAINT,
    ])) {
      const result = await this.compile({ ...request, flags, buildConstraint });
      if (result.ok || !findFailedBuildPackage(result.detail)) {
        this.buildConstraint = buildConstraint;
        return result.ok ? { ok: true, stderr: result.stderr, ...parseResolution(result.stdout) } : result;
      }
      firstFailure ??= result;
    }
    return firstFailure as UvPipFailure;
  }

  compile(request: UvPipRequest): Promise<UvPipResult<{ stdout: string }>> {
    const outputFlags = request.preferences ? ["--output-file=preferences.txt"] : [];
    return this.runWithBindings(["compile", "--python", this.interpreter.path, "--no-header", ...outputFlags], request);
  }

  /** Installs the requirements in `request` without their dependencies. */
  install(python: string, request: UvPipRequest): Promise<UvPipResult<{ stdout: string }>> {
    return this.runWithBindings(["install", "--python", python, "--no-deps"], request);
  }

  /** Resolves an installation, with the pinned hashes verified, and installs nothing. */
  async dryRunInstall(request: UvPipRequest): Promise<UvPipResult<{ stdout: string }>> {
    const command = ["install", "--python", this.interpreter.path, "--dry-run", "--target=target"];
    return this.runWithBindings(command, { ...request, hashPins: await this.getHashPins() });
  }

  /** The SHA-256 of every file of each release, as `sha256:…`. */
  async fetchHashes(requirements: readonly Requirement[]): Promise<Record<string, string[]>> {
    if (requirements.length === 0) return {};
    const result = await this.compile({ requirements, flags: ["--no-deps", "--generate-hashes", "--no-annotate"] });
    if (!result.ok) throw createUvError("generate hashes", result.detail);
    const entries = result.stdout.split(/\n(?=\S)/);
    return Object.fromEntries(
      entries.map((entry) => [entry.split("==")[0] ?? "", entry.match(/(?<=--hash=)\S+/g) ?? []]),
    );
  }

  /** The attempts of a trial share `resolutionCache`, and all start from the same pins. */
  private async verifySourcesOnce(): Promise<void> {
    const { interpreter, indexes } = this;
    await this.resolutionCache.getOrCompute(
      ["source-hashes", interpreter.path, indexes.key, indexes.noBinary, await this.getHashPins()],
      () => verifySourceHashes(this),
    );
  }

  private runWithBindings(command: string[], request: UvPipRequest): Promise<UvPipResult<{ stdout: string }>> {
    const bindings = request.requirements.flatMap(({ name, url }) => {
      const index = url ? undefined : this.findBoundIndex(name);
      return index ? [[name, index] as const] : [];
    });
    return this.runWithFallbacks(command, request, { links: [], bindings: new Map(bindings) });
  }

  /** Without a working copy, no project setting applies. */
  private async getBuildPolicy(): Promise<SandboxPolicy> {
    return (this.buildPolicy ??= openSandbox(this.project).then((sandbox) => ({ sandbox, writablePaths: [] })));
  }

  private findBoundIndex(name: string): string | undefined {
    const { project, interpreter, indexes } = this;
    const source = project.sources.find(
      (packageSource) => packageSource.name === name && isMarkerTrue(packageSource.marker, interpreter.version),
    );
    return indexes.findBoundIndex(name, source?.index) ?? indexes.lockedIndexes.get(name);
  }

  /** Repeats the command while a supplemental index or a wheelhouse may have a package that it lacked. */
  private async runWithFallbacks(
    command: string[],
    request: UvPipRequest,
    fallbacks: Fallbacks,
  ): Promise<UvPipResult<{ stdout: string }>> {
    const { links, bindings } = fallbacks;
    const { lockedIndexes, supplemental, findWheelhouses } = this.indexes;
    const retryWith = (addedBindings: (readonly [string, string])[]): Promise<UvPipResult<{ stdout: string }>> =>
      this.runWithFallbacks(command, request, { links, bindings: new Map([...bindings, ...addedBindings]) });

    // uv binds only direct requirements, so a transitive one is bound once it appears. Until then a package of the
    // same name on another index must not be built.
    const unbound = [...lockedIndexes].filter(
      ([name]) => !bindings.has(name) && !request.requirements.some((requirement) => requirement.name === name),
    );
    const flags = [...(request.flags ?? []), ...unbound.map(([name]) => `--only-binary=${name}`)];
    const result = await this.runCommand(
      command,
      request.flags?.includes("--no-build") ? request : { ...request, flags },
      fallbacks,
    );
    const unboundNames = unbound.map(([name]) => name);
    const appearedNames = result.ok
      ? Object.keys(parseResolution(result.stdout).versions)
      : listMentionedPackages(result.detail, unboundNames);
    const transitive = unbound.filter(([name]) => appearedNames.includes(name));
    if (transitive.length > 0) return retryWith(transitive);
    if (result.ok) return result;

    const unavailableNames = listUnavailablePackages(result.detail);
    for (const name of unavailableNames.filter((packageName) => !bindings.has(packageName))) {
      for (const index of supplemental) {
        const retried = await retryWith([[name, index]]);
        if (retried.ok || !listUnavailablePackages(retried.detail).includes(name)) return retried;
      }
    }
    // A wheelhouse may contain a public package of the same name as a private one.
    const publicNames = unavailableNames.filter(
      (name) =>
        !bindings.has(name) &&
        (isUnknownPackage(result.detail, name) || !this.indexes.isPrivate(findOwningIndex(result.detail, name))),
    );
    const extendedLinks = new Set([...links, ...publicNames.flatMap(findWheelhouses)]);
    return extendedLinks.size > links.length
      ? this.runWithFallbacks(command, request, { links: [...extendedLinks], bindings })
      : result;
  }

  private async runCommand(
    command: string[],
    request: UvPipRequest,
    { links, bindings }: Fallbacks,
  ): Promise<UvPipResult<{ stdout: string }>> {
    const { requirements, flags = [], hashPins = [] } = request;
    await using directory = await createTemporaryDirectory("uptrial-");
    const requirementsFlag = command[0] === "install" ? ["--requirements"] : [];
    const args = [
      "pip",
      ...command,
      ...(await this.writeInputs(directory.path, request, requirementsFlag, bindings)),
      ...flags,
      ...getNoBinaryFlags(this.indexes.noBinary, flags),
      ...(hashPins.length > 0 ? ["--verify-hashes"] : []),
      ...links.map((link) => `--find-links=${link}`),
    ];
    const input = joinLines(
      requirements.map((requirement) =>
        [
          formatValidatedRequirement(requirement),
          ...findHashes(hashPins, requirement).map((hash) => `--hash=${hash}`),
        ].join(" "),
      ),
    );
    const { exitCode, stdout, stderr } = await runUv(args, {
      cwd: directory.path,
      buildPolicy: flags.includes("--no-build") ? undefined : await this.getBuildPolicy(),
      env: { ...this.indexes.env, UV_NO_VERIFY_HASHES: undefined },
      input,
      signal: this.signal,
    });
    // uv only warns about an invalid setting, and then ignores every setting in the file.
    if (/^warning: Failed to parse .*settings discovery/m.test(stderr))
      throw createUvError("read its settings", stderr);
    if (exitCode === 0) return { ok: true, stdout, stderr };
    throwIfHashMismatch(stderr);
    const detail = extractUvErrorDetail(stderr);
    throwIfOutage(detail);
    return { ok: false, detail, stderr };
  }

  /** Writes the inputs that uv only accepts as files, and returns the arguments that reference them. */
  private async writeInputs(
    directory: string,
    request: UvPipRequest,
    requirementsFlag: string[],
    bindings: Fallbacks["bindings"],
  ): Promise<string[]> {
    const { constraints = [], overrides = [], excludes = [], preferences = {}, buildConstraint } = request;
    const sourceEntries = [...bindings].map(([name, index]) => [name, { index }] as const);
    const project = { name: "uptrial-request", version: "0", dependencies: sourceEntries.map(([name]) => name) };
    const settings = {
      ...this.indexes.table,
      "override-dependencies": formatScopedOverrides(overrides),
      sources: Object.fromEntries(sourceEntries),
      workspace: { members: [] },
    };
    const inputLists = Object.entries({
      constraints: constraints.map(formatValidatedRequirement),
      // An override whose marker is false removes the package.
      overrides: overrides.filter(({ scope }) => !scope).map(formatOverride),
      excludes,
      "build-constraints": buildConstraint ? [buildConstraint] : [],
    }).filter(([, entries]) => entries.length > 0);
    await Promise.all([
      writeFile(path.join(directory, "pyproject.toml"), stringify({ project, tool: { uv: settings } })),
      writeFile(
        path.join(directory, "preferences.txt"),
        joinLines(
          Object.entries(preferences).map(([name, version]) =>
            formatValidatedRequirement(createRequirement(name, `==${version}`)),
          ),
        ),
      ),
      ...inputLists.map(([name, entries]) => writeFile(path.join(directory, `${name}.txt`), joinLines(entries))),
    ]);
    const sources = sourceEntries.length > 0 ? ["-", "pyproject.toml"] : ["-"];
    return [
      ...sources.flatMap((source) => [...requirementsFlag, source]),
      ...inputLists.map(([name]) => `--${name}=${name}.txt`),
    ];
  }
}

/**
 * Names and versions come from project files, so this throws if uv could parse one as an option, a path or a second
 * line.
 */
function formatValidatedRequirement(requirement: Requirement): string {
  const line = formatRequirement(requirement);
  const validPattern = /^(?:[a-z\d][a-z\d-]*(?:\[[a-z\d,-]*\])?(?:[<>=!~][\w.*+<>=!~,-]*)?)?$/;
  if (validPattern.test(formatRequirement({ ...requirement, url: undefined })) && !/^-|[\r\n]/.test(line)) return line;
  throw new UptrialError(
    "unreadable",
    `${JSON.stringify(line)} is not a requirement.`,
    "Fix it in the project's manifest or lockfile.",
  );
}

function formatOverride(override: Requirement): string {
  return formatValidatedRequirement(override) + (override.marker ? ` ; ${override.marker}` : "");
}

/** An overrides file has no syntax for a scope, so these go in [tool.uv]. */
function formatScopedOverrides(overrides: readonly Requirement[]): object[] {
  const scoped = overrides.filter(({ scope }) => scope);
  return [...Map.groupBy(scoped, ({ scope }) => JSON.stringify(scope)).values()].map((entries) => ({
    package: entries[0]?.scope,
    dependencies: entries.map(formatOverride),
  }));
}

function joinLines(entries: readonly string[]): string {
  return entries.map((entry) => `${entry}\n`).join("");
}

function parseResolution(output: string): Resolution {
  const resolution: Resolution = { versions: {}, urls: {}, parents: {} };
  for (const [, rawName = "", version, url, via = ""] of output.matchAll(
    /^(\w[\w.-]*)(?:==(\S+)| @ (\S+))[^#\n]*(?:# via (.*))?/gm,
  )) {
    const name = normalizeName(rawName);
    if (version) resolution.versions[name] = version;
    if (url) resolution.urls[name] = url;
    resolution.parents[name] = via
      .trim()
      .split(", ")
      .filter((parent) => /^\w[\w.-]*$/.test(parent));
  }
  return resolution;
}
