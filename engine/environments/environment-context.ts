import path from "node:path";
import type * as z from "zod";
import type { Project } from "../project/types.js";
import type { ResolutionCache, ResolutionCacheEntry } from "./resolution/resolution-cache.js";
import type { Interpreter } from "./types.js";
import type { Sandbox, SandboxPolicy } from "../system/sandbox/types.js";

/** The inputs for creating the baseline or the upgraded environment of a trial. */
export interface EnvironmentContext {
  /** Read from the working copy, which is writable. */
  project: Project;
  /** The user's checkout, used to find its virtual environment. Read-only. */
  originalProject: Project;
  interpreter: Interpreter;
  /**
   * A locked directory that outlives the trial. It contains one environment, so only the most recently created is valid.
   */
  cacheDirectory: string;
  /** Identifies the working copy's original content. */
  treeId: string;
  resolutionCache: ResolutionCache;
  sandbox: Sandbox;
  signal: AbortSignal;
}

/** The policy for build backends and lock tools. Uptrial runs git in the copy after them, outside the sandbox. */
export function getBuildPolicy({ sandbox, project }: EnvironmentContext): SandboxPolicy {
  return { sandbox, writablePaths: [project.root], readOnlyPaths: [path.join(project.root, ".git")] };
}

/** The entry for a result that depends on the copy's location and content, the interpreter and `inputs`. */
export function getResolutionCacheEntry<T>(
  { resolutionCache, cacheDirectory, treeId, interpreter }: EnvironmentContext,
  schema: z.ZodType<T>,
  ...inputs: unknown[]
): ResolutionCacheEntry<T> {
  return resolutionCache.getEntry(schema, cacheDirectory, treeId, interpreter, inputs);
}
