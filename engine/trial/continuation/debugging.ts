import path from "node:path";
import { setTimeout } from "node:timers/promises";
import { readFileIfExists } from "../../system/files.js";
import type { TestRun } from "../../test-runs/types.js";
import type { WorkingCopy } from "../../workspace/working-copy.js";
import type { TrialSideSession } from "./exec.js";
import { runSelectedTests } from "./rerun.js";

/** A test process that waits for the editor's debugger. Paths are relative to the roots, with `/` separators. */
export interface DebugTarget {
  /** On 127.0.0.1. */
  port: number;
  copyRoot: string;
  /** The Python files whose content in the copy is not the user's, so that their line numbers may differ. */
  differingPaths: string[];
  /** The files and directories that contain every other Python file. A directory ends with `/`; the root is empty. */
  identicalPaths: string[];
}

const POLL_INTERVAL_MILLISECONDS = 100;

/** Runs `testIds` under the debugpy package at `packagePath`, and calls `attachDebugger` for each test process. */
export async function debugTests(
  session: TrialSideSession,
  testIds: string[],
  packagePath: string,
  attachDebugger: (target: DebugTarget) => Promise<void>,
): Promise<TestRun> {
  const { copy } = session.workspace;
  await copy.saveCheckpoint();
  const paths = await compareWithCheckout(copy);
  const portFile = path.join(copy.root, ".uptrial-debugger-ports");
  const run = session.workspace.addBackgroundTask(
    runSelectedTests(session, testIds, { name: "debugpy", packagePath, portFile }),
  );
  for (let attachedCount = 0; ;) {
    const finishedRun = await Promise.race([run, setTimeout(POLL_INTERVAL_MILLISECONDS)]);
    if (finishedRun) return finishedRun;
    const port = (await readFileIfExists(portFile))?.toString().match(/^\d+(?=\r?\n)/gm)?.[attachedCount];
    if (port === undefined) continue;
    attachedCount++;
    await attachDebugger({ port: Number(port), copyRoot: copy.root, ...paths });
  }
}

async function compareWithCheckout({
  root,
  source,
  files,
}: WorkingCopy): Promise<Pick<DebugTarget, "differingPaths" | "identicalPaths">> {
  // A checkout may convert line endings, which does not change a line number.
  const readText = async (directory: string, file: string): Promise<string | undefined> =>
    (await readFileIfExists(path.join(directory, file)))?.toString("latin1").replaceAll("\r\n", "\n");
  const pythonFiles = files.filter((file) => file.endsWith(".py"));
  const differingPaths: string[] = [];
  for (const file of pythonFiles)
    if ((await readText(root, file)) !== (await readText(source.root, file))) differingPaths.push(file);
  const differingPrefixes = new Set(differingPaths.flatMap(listPathPrefixes));
  const identicalPaths = pythonFiles.flatMap(
    (file) => listPathPrefixes(file).find((prefix) => !differingPrefixes.has(prefix)) ?? [],
  );
  return { differingPaths, identicalPaths: [...new Set(identicalPaths)] };
}

/** Example: "a/b.py" gives "", "a/" and "a/b.py". */
function listPathPrefixes(file: string): string[] {
  return ["", ...file.matchAll(/\//g).map(({ index }) => file.slice(0, index + 1)), file];
}
