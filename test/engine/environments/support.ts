import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import path from "node:path";
import {
  prepareUpgradedEnvironment,
  type UpgradedEnvironmentOptions,
} from "../../../engine/environments/upgraded-environment.js";
import {
  prepareBaselineEnvironment,
  type BaselineEnvironment,
  type BaselineEnvironmentOptions,
} from "../../../engine/environments/baseline-environment.js";
import { findInterpreter } from "../../../engine/environments/interpreters/selection.js";
import type { Environment } from "../../../engine/environments/types.js";
import { ResolutionCache } from "../../../engine/environments/resolution/resolution-cache.js";
import { runUv } from "../../../engine/environments/uv/uv.js";
import { readProject } from "../../../engine/project/project.js";
import { removePath } from "../../../engine/system/files.js";
import { startPackageIndex } from "../../support/package-index.js";
import { Repository, createTempDirectory, type Files } from "../../support/repository.js";
import { openSandbox } from "../../../engine/system/sandbox/sandbox.js";

export type MockIndex = Awaited<ReturnType<typeof startPackageIndex>>;

/** Starts an empty index for each test of the suite, and sets `UV_INDEX` to its URL. */
export function useMockIndex() {
  const index = {} as MockIndex & { publish: (releases: Record<string, string[]>, date?: string | null) => void };
  beforeEach(async () => {
    Object.assign(index, await startPackageIndex());
    process.env.UV_INDEX = index.url;
  });
  afterEach(() => {
    index.stop();
    delete process.env.UV_INDEX;
  });
  /** `releases` maps "name version" to its requirements. Each package has one module that defines VERSION. */
  index.publish = (releases, date = "2024-01-01") => {
    for (const [release, requires] of Object.entries(releases)) {
      const [name, version] = release.split(" ");
      index.release(
        name,
        version,
        { [`${name.replaceAll("-", "_")}.py`]: `VERSION = "${version}"` },
        { requires, date },
      );
    }
  };
  return index;
}

/** Reads the project in `repository` and selects its interpreter. */
export async function openProject(repository: Repository) {
  const project = await readProject({ root: repository.root, folder: "" });
  return [project, await findInterpreter(project)] as const;
}

/** A repository with a baseline copy and an upgraded copy, as in a trial. */
export class EnvironmentFixture {
  readonly repository: Repository;
  readonly directories = { old: createTempDirectory(), new: createTempDirectory() };

  /** When set, consecutive upgrades share this baseline, as within one trial. */
  sharedBaseline?: BaselineEnvironment;

  private resolutionCache = new ResolutionCache();

  constructor(files: Files) {
    this.repository = new Repository(files, "2025-06-01");
  }

  async prepareBaseline(options: Partial<BaselineEnvironmentOptions> = {}) {
    this.resolutionCache = new ResolutionCache();
    return prepareBaselineEnvironment(await this.createContext("old"), {
      asOf: "2024-06-01T00:00:00Z",
      isAsOfExplicit: false,
      from: [],
      tools: [],
      ...options,
    });
  }

  async prepareBaselineOrThrow(options: Partial<BaselineEnvironmentOptions> = {}) {
    const baseline = await this.prepareBaseline(options);
    assert.ok(baseline.ok, JSON.stringify(baseline));
    return baseline;
  }

  async prepareUpgrade(targets: string, options: Partial<UpgradedEnvironmentOptions> = {}) {
    const baseline = this.sharedBaseline ?? (await this.prepareBaselineOrThrow());
    const upgradeTargets = targets
      .split(" ")
      .map((target) => ({ name: target.split("==")[0], version: target.split("==")[1] }));
    return prepareUpgradedEnvironment(await this.createContext("new"), baseline, {
      targets: upgradeTargets,
      dependentUpgrades: [],
      add: [],
      raiseLowerBounds: [],
      ...options,
    });
  }

  /** Formats each of the result's `moves` as "name from to why". */
  async prepareUpgradeOrThrow(targets: string, options: Partial<UpgradedEnvironmentOptions> = {}) {
    const upgraded = await this.prepareUpgrade(targets, options);
    assert.ok(upgraded.ok, JSON.stringify(upgraded));
    return {
      ...upgraded,
      moves: upgraded.moves.map((versionChange) => Object.values(versionChange).map(String).join(" ")),
    };
  }

  readUpgradedFile(name: string) {
    return readFileSync(path.join(this.directories.new, "tree", name), "utf8");
  }

  /** Runs uv with the project's interpreter, and asserts that it succeeds. */
  async runUv(args: string[], cwd = this.repository.root) {
    const [, interpreter] = await openProject(this.repository);
    const { exitCode, stderr } = await runUv([...args, "--python", interpreter.path], { cwd });
    assert.equal(exitCode, 0, stderr);
  }

  private async createContext(side: "old" | "new") {
    const root = path.join(this.directories[side], "tree");
    const runGit = (...args: string[]) =>
      execFileSync("git", ["-C", this.directories[side], ...args], { stdio: "pipe" });
    await removePath(root);
    runGit("clone", "-q", "-c", "core.autocrlf=false", this.repository.root, "tree");
    const [original, interpreter] = await openProject(this.repository);
    const project = await readProject({ root, folder: "" });
    const treeId = this.repository.git("rev-parse", "HEAD");
    return {
      project,
      originalProject: original,
      interpreter,
      cacheDirectory: this.directories[side],
      treeId,
      resolutionCache: this.resolutionCache,
      sandbox: await openSandbox(original),
      signal: new AbortController().signal,
    };
  }
}

export function runPython({ python: runPython, importPaths }: Environment, code: string) {
  const env = { ...process.env, PYTHONPATH: importPaths.join(path.delimiter), PYTHONDONTWRITEBYTECODE: "" };
  return execFileSync(runPython, ["-c", code], { encoding: "utf8", cwd: createTempDirectory(), env }).trim();
}
