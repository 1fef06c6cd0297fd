import { readdir, readFile, realpath, stat } from "node:fs/promises";
import path from "node:path";
import { getDeclaredPythonVersion } from "../../environments/interpreters/selection.js";
import type { Project } from "../../project/project.js";
import type { Obligation } from "../../project/settings.js";
import { isTestModule } from "../../python/weakening/find-weakening.js";
import { runBaseline } from "../../test-runs/baseline.js";
import type { WorkingCopy } from "../../workspace/working-copy.js";
import { computeBlobId } from "../../workspace/git-object-store.js";
import { runTests } from "../../test-runs/run.js";
import type { TestRun } from "../../test-runs/types.js";
import { ignoreMissingFile, getRelativePath } from "../../system/files.js";
import { UptrialError } from "../../system/errors.js";
import { createBaseline } from "./baseline.js";
import { readOriginalBytes, computeFileIds } from "../evaluation/file-changes.js";
import type { ContractWorkspace } from "../contract-workspace.js";
import { getTestFilePath, TestFileIndex } from "../evaluation/test-file-index.js";
import { containsPath, ProtectedFiles, EXTERNAL_FILES_DIRECTORY } from "./protected-files.js";
import type { LockedObligation, Revision } from "../schema.js";
import { collectSpecifiers } from "../evaluation/requirements.js";
import { ObligationRunner } from "../evaluation/obligation-runner.js";
import type { PendingRevision } from "../store/store.js";
import type { ContractDefinition } from "./contract-definition.js";

const MAX_EXTERNAL_FILE_COUNT = 10_000;

/**
 * Runs each regression suite for its baseline and collects the files to store. `definition` must come from `project`.
 */
export async function createRevision(
  workspace: ContractWorkspace,
  project: Project,
  definition: ContractDefinition,
  onBaseline?: (obligationId: string, run: TestRun) => void,
): Promise<PendingRevision> {
  const { copy } = workspace;
  const externalFiles = new Map<string, Buffer>();
  const obligations: LockedObligation[] = [];
  for (const obligation of definition.obligations) {
    obligations.push({
      ...obligation,
      protected: await resolveProtectedFiles(obligation, project, copy, externalFiles),
    });
  }
  for (const [file, bytes] of externalFiles) await copy.write(file, bytes);

  const testFileIndex = new TestFileIndex(copy.files);
  const acceptancePaths = obligations.flatMap((obligation) =>
    obligation.kind === "acceptance" ? (obligation.protected ?? []) : [],
  );
  const isAcceptanceTest = (id: string): boolean =>
    acceptancePaths.some((acceptancePath) =>
      containsPath(acceptancePath, getTestFilePath(testFileIndex.findTestKey(id) ?? "")),
    );
  const runner = new ObligationRunner(workspace, { suite: definition.suite, settings: getRevisionSettings(project) });
  for (const obligation of obligations.filter(({ kind }) => kind === "regression")) {
    const request = runner.createRunRequest(obligation, "Running the baseline tests");
    // The stored baseline must be current. A gate may reuse a cached run of the same commit only if every test passed
    // in it: otherwise that test may pass by now, and its failure after the change would not count as a regression.
    const cached = copy.source.fromCommit ? await runBaseline(request) : undefined;
    const isCurrent = cached && (!cached.reused || cached.run.tests.every(({ outcome }) => outcome === "passed"));
    const run = isCurrent ? cached.run : await runTests(request);
    obligation.baseline = createBaseline(run, isAcceptanceTest);
    onBaseline?.(obligation.id, run);
  }
  return collectRevisionFiles(workspace, project, { ...definition, obligations }, externalFiles);
}

/** Creates the revision for `definition`, whose regression obligations already have their baselines. */
export async function collectRevisionFiles(
  { copy, environment }: ContractWorkspace,
  project: Project,
  definition: Omit<ContractDefinition, "obligations"> & Pick<Revision, "obligations">,
  externalFiles: ReadonlyMap<string, Buffer> = new Map(),
): Promise<PendingRevision> {
  const { obligations } = definition;
  const testFileIndex = new TestFileIndex(copy.files);
  const testIds = obligations.flatMap(({ baseline }) => baseline?.tests.map(({ id }) => id) ?? []);
  const testKeys = testIds
    .filter((id) => /::test\w*(\[|$)/.test(id))
    .flatMap((id) => testFileIndex.findTestKey(id) ?? []);
  // The test of a doctest text file is named after the file.
  const testNames = new Set(testIds.map((id) => id.slice(id.indexOf("::") + 2)));
  const doctestFiles = copy.files.filter(
    (file) => /\.(rst|txt|md)$/.test(file) && testNames.has(path.posix.basename(file)),
  );
  const testFiles = [...new Set([...testKeys.map(getTestFilePath), ...doctestFiles])].filter(
    (file) => !isTestModule(file),
  );
  const protectedFiles = new ProtectedFiles(copy.source.folder, { testFiles, obligations }, copy.files);
  const revision: Revision = {
    ...definition,
    settings: getRevisionSettings(project),
    baselinePython: { version: environment.pythonVersion, statedVersion: getDeclaredPythonVersion(project) },
    tree: copy.source.tree,
    installed: environment.freeze,
    required: collectSpecifiers(project),
    testFiles,
    files: {
      ...(await computeFileIds(copy, protectedFiles.isStored)),
      ...Object.fromEntries([...externalFiles].map(([file, bytes]) => [file, computeBlobId(bytes)])),
    },
  };
  return { revision, read: async (file) => externalFiles.get(file) ?? readOriginalBytes(copy, file) };
}

export function getRevisionSettings({
  settings: { python, timeout, copy, packs, setupCommand, sandbox, writable, passEnv },
}: Project): Revision["settings"] {
  return { python, timeout, copy, packs, setupCommand, sandbox, writable, passEnv };
}

/** Returns the obligation's `protected` path within `copy`. Files that `copy` lacks are read into `externalFiles`. */
async function resolveProtectedFiles(
  obligation: Obligation,
  project: Project,
  copy: WorkingCopy,
  externalFiles: Map<string, Buffer>,
): Promise<string | undefined> {
  const { id, protected: target } = obligation;
  if (target === undefined) return undefined;
  const createUsageError = (reason: string): UptrialError =>
    new UptrialError(
      "usage",
      `The obligation "${id}" protects ${target}, which ${reason}.`,
      "Correct its `protected` path.",
    );
  const relativePath = getRelativePath(project.root, await realpath(target).catch(ignoreMissingFile(target)));
  if (relativePath !== undefined && containsPath(relativePath, project.folder))
    throw createUsageError("is the project directory");
  if (relativePath !== undefined && copy.files.some((file) => containsPath(relativePath, file))) return relativePath;

  const stats = copy.source.fromCommit ? undefined : await stat(target).catch(ignoreMissingFile(undefined));
  if (!stats) throw createUsageError(copy.source.fromCommit ? "does not exist in the base commit" : "does not exist");
  const destination = path.posix.join(
    project.folder,
    EXTERNAL_FILES_DIRECTORY,
    id.replace(/\W/g, "_"),
    path.basename(target),
  );
  const entries = stats.isDirectory() ? await readdir(target, { recursive: true, withFileTypes: true }) : undefined;
  const files = entries
    ?.filter((entry) => entry.isFile() && !entry.name.endsWith(".pyc"))
    .map((entry) => path.join(entry.parentPath, entry.name));
  if (files && files.length > MAX_EXTERNAL_FILE_COUNT)
    throw createUsageError(`contains more than ${MAX_EXTERNAL_FILE_COUNT} files`);
  for (const file of files ?? [target])
    externalFiles.set(path.posix.join(destination, getRelativePath(target, file) ?? ""), await readFile(file));
  return destination;
}
