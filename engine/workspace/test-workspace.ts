import type {
  BaselineEnvironment,
  BaselineEnvironmentOptions,
  InstallFailure,
} from "../environments/baseline-environment.js";
import type { EnvironmentContext } from "../environments/environment-context.js";
import type { Environment, Interpreter } from "../environments/types.js";
import { ResolutionCache } from "../environments/resolution/resolution-cache.js";
import { pruneCache } from "../system/disk-cache.js";
import { readProject, type Project } from "../project/project.js";
import { computeHashKey } from "../system/files.js";
import type { Redactor } from "../system/redaction/redactor.js";
import type { SourceTree } from "./source-tree.js";
import { openWorkingCopy, type WorkingCopy } from "./working-copy.js";
import type { Sandbox } from "../system/sandbox/types.js";

const DEFAULT_TIMEOUT_SECONDS = 1800;

export interface TestWorkspaceOptions {
  /** The project in the user's checkout. */
  project: Project;
  timeoutSeconds: number | undefined;
  redact: Redactor;
  sandbox: Sandbox;
  signal: AbortSignal | undefined;
}

/** A workspace with an installed environment: every field of a run request except the commands. */
export interface PreparedWorkspace extends Pick<
  TestWorkspace,
  "copy" | "timeoutSeconds" | "redact" | "sandbox" | "signal"
> {
  environment: Environment;
}

/** A working copy of a source tree, and the environment that its tests run in. */
export class TestWorkspace implements AsyncDisposable {
  readonly timeoutSeconds: number;
  readonly redact: Redactor;
  readonly sandbox: Sandbox;
  /** Aborted by the caller's signal, and on disposal. */
  readonly signal: AbortSignal;
  private readonly project: Project;
  private readonly resolutionCache = new ResolutionCache();
  private readonly disposalController = new AbortController();
  private readonly backgroundTasks: Promise<unknown>[] = [];

  private constructor(
    readonly copy: WorkingCopy,
    { project, timeoutSeconds = DEFAULT_TIMEOUT_SECONDS, redact, sandbox, signal }: TestWorkspaceOptions,
  ) {
    this.project = project;
    this.timeoutSeconds = timeoutSeconds;
    this.redact = redact;
    this.sandbox = sandbox;
    this.signal = AbortSignal.any([this.disposalController.signal, ...(signal ? [signal] : [])]);
  }

  /** `label` selects the cache slot, and with it the environment that a later workspace reuses. */
  static async open(source: SourceTree, label: string, options: TestWorkspaceOptions): Promise<TestWorkspace> {
    return new TestWorkspace(await openWorkingCopy(source, label), options);
  }

  /** `buildEdits` identifies the edits, other than to manifests, that change how the copy builds. */
  async createEnvironmentContext(interpreter: Interpreter, buildEdits: unknown = []): Promise<EnvironmentContext> {
    const { root, source, persistentDirectory, treeId } = this.copy;
    return {
      project: await readProject({ root, folder: source.folder }),
      originalProject: this.project,
      interpreter,
      cacheDirectory: persistentDirectory,
      treeId: computeHashKey(treeId, buildEdits),
      resolutionCache: this.resolutionCache,
      sandbox: this.sandbox,
      signal: this.signal,
    };
  }

  /** Installs the versions that the copy currently requires. */
  async installBaseline(
    interpreter: Interpreter,
    options: BaselineEnvironmentOptions,
  ): Promise<BaselineEnvironment | InstallFailure> {
    // Loaded on demand, because a contract usually runs in the project's own environment.
    const { prepareBaselineEnvironment } = await import("../environments/baseline-environment.js");
    return prepareBaselineEnvironment(await this.createEnvironmentContext(interpreter), options);
  }

  /** The environment is a parameter and not state, because a trial installs several in turn. */
  withEnvironment(environment: Environment): PreparedWorkspace {
    const { copy, timeoutSeconds, redact, sandbox, signal } = this;
    return { copy, environment, timeoutSeconds, redact, sandbox, signal };
  }

  /** Makes disposal wait for `task`, which uses the copy and may never be awaited by the caller. */
  addBackgroundTask<T>(task: Promise<T>): Promise<T> {
    this.backgroundTasks.push(task.catch(() => undefined));
    return task;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.disposalController.abort();
    await Promise.all(this.backgroundTasks);
    // The copy is still locked, so pruning cannot evict it.
    await pruneCache().finally(() => this.copy.close());
  }
}
