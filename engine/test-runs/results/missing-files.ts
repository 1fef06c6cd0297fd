import { existsSync } from "node:fs";
import path from "node:path";
import { getRelativePath } from "../../system/files.js";
import type { WorkingCopy } from "../../workspace/working-copy.js";
import type { TestResult } from "../types.js";

/** A quoted value, or a word with a separator or an extension. */
const PATH_CANDIDATE = /'([^'\n]{1,300})'|"([^"\n]{1,300})"|(?<![\w./\\-])([\w./\\-]{0,300}[./\\][\w/\\-]+)/g;

/** Sets `missingPath` on each test whose error or skip reason names a path that only the user's checkout has. */
export function markMissingPaths(
  tests: readonly TestResult[],
  copy: WorkingCopy,
  workingDirectory: string,
): TestResult[] {
  const pathsByError = new Map<string, string | undefined>();
  return tests.map((test) => {
    const { error, outcome } = test;
    if (!error || outcome === "xfailed") return test;
    if (!pathsByError.has(error)) pathsByError.set(error, findMissingPath(error, copy, workingDirectory));
    const missingPath = pathsByError.get(error);
    return missingPath ? { ...test, missingPath } : test;
  });
}

/** The outermost missing directory or file, relative to the project, as the `copy` setting takes it. */
function findMissingPath(error: string, copy: WorkingCopy, workingDirectory: string): string | undefined {
  const candidates = [...error.matchAll(PATH_CANDIDATE)].flatMap((match) => match[1] ?? match[2] ?? match[3] ?? []);
  for (const candidate of candidates) {
    // The copy's root has been stripped from the absolute paths in `error`.
    for (const base of [workingDirectory, copy.root]) {
      let candidatePath = path.resolve(base, candidate);
      const relativePath = getRelativePath(copy.root, candidatePath);
      if (!relativePath || existsSync(candidatePath) || !existsSync(path.join(copy.source.root, relativePath)))
        continue;
      while (!existsSync(path.dirname(candidatePath))) candidatePath = path.dirname(candidatePath);
      return path.relative(copy.directory, candidatePath).replaceAll(path.sep, "/");
    }
  }
  return undefined;
}
