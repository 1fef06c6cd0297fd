import { realpath } from "node:fs/promises";
import path from "node:path";
import type { Project } from "../../project/project.js";
import { ignoreMissingFile, readFileIfExists, removePath, getRelativePath } from "../../system/files.js";
import { UptrialError } from "../../system/errors.js";
import { formatCount } from "../../system/text-format.js";
import { createRevision, getRevisionSettings } from "./create-revision.js";
import { openContractWorkspace, loadProject } from "../contract-workspace.js";
import { choosePython } from "../interpreter.js";
import type { ContractOptions, Revision } from "../schema.js";
import { getGitAuthor } from "../stored-reports.js";
import { writeCheckoutStore } from "../store/lookup.js";
import {
  parseContractDefinition,
  createSuiteDefinition,
  writeContract,
  type NewContractOptions,
  type ContractDefinition,
} from "./contract-definition.js";

export interface AcceptResult {
  revision: string;
  mode: Revision["mode"];
  title: string;
  /** The path of the contract file, relative to the repository root. */
  path: string | null;
  /** The number of baseline tests that passed, and that did not pass. */
  passed: number;
  notPassed: number;
  /** A one-sentence summary of the result. */
  summary: string;
  notes: string[];
}

/** Accepts the current test suite as the contract. */
export async function lockTestSuite(directory: string, options: ContractOptions = {}): Promise<AcceptResult> {
  const project = await loadProject(directory);
  return acceptDefinition(
    project,
    await createSuiteDefinition(project, "suite", { requested: options.python }),
    options,
  );
}

/** Accepts the contract in `file`, which is resolved against `directory`, then against the working directory. */
export async function acceptContract(
  directory: string,
  file: string,
  options: ContractOptions = {},
): Promise<AcceptResult> {
  const project = await loadProject(directory);
  const resolvedPath = await findFile(directory, file);
  const bytes = await readFileIfExists(resolvedPath);
  if (!bytes) throw new UptrialError("usage", `The contract ${file} does not exist.`, { code: "createContract" });
  return acceptDefinition(
    project,
    await parseContractDefinition(project, resolvedPath, bytes, { requested: options.python }),
    options,
  );
}

/** Writes a contract file, and accepts it if `options` is given. The file is deleted if accepting it fails. */
export async function createContract(
  directory: string,
  contractOptions: NewContractOptions,
  options?: ContractOptions,
): Promise<AcceptResult | { path: string }> {
  if (contractOptions.acceptance.length === 0) {
    throw new UptrialError("usage", "A contract needs an acceptance test.", { code: "specifyAcceptanceTests" });
  }
  const project = await loadProject(directory);
  const acceptance = await Promise.all(contractOptions.acceptance.map((file) => findFile(directory, file)));
  const file = await writeContract(project, { ...contractOptions, acceptance }, { requested: options?.python });
  if (!options) return { path: getRelativePath(project.root, file) ?? file };
  return acceptContract(directory, file, options).catch(async (error: unknown) => {
    await removePath(file);
    throw error;
  });
}

async function findFile(directory: string, file: string): Promise<string> {
  const resolveFrom = (baseDirectory: string): Promise<string | undefined> =>
    realpath(path.resolve(baseDirectory, file)).catch(ignoreMissingFile(undefined));
  return (await resolveFrom(directory)) ?? (await resolveFrom(".")) ?? path.resolve(directory, file);
}

async function acceptDefinition(
  project: Project,
  definition: ContractDefinition,
  options: ContractOptions,
): Promise<AcceptResult> {
  const settings = getRevisionSettings(project);
  const python = await choosePython(project, {
    contract: definition.python,
    requested: options.python,
    configured: settings.python,
  });
  await using workspace = await openContractWorkspace(
    { project, python, definition: { ...definition, settings } },
    options,
  );
  const [pendingRevision, author] = await Promise.all([
    createRevision(workspace, project, definition),
    getGitAuthor(project.root),
  ]);
  const { id, archiveDirectory } = await writeCheckoutStore(project, (store) => store.accept(pendingRevision, author));
  const baselines = pendingRevision.revision.obligations.flatMap(({ baseline }) => baseline ?? []);
  const results = baselines.flatMap(({ tests }) => tests);
  const passed = results.filter(({ outcome }) => outcome === "passed").length;
  const notPassed = results.length - passed;
  const baselineSummary =
    baselines.length > 0
      ? `: ${formatCount(passed, "test")} passed${notPassed > 0 ? `, and ${notPassed} did not` : ""}`
      : "";
  return {
    revision: id,
    mode: definition.mode,
    title: definition.title,
    path: definition.contract?.path ?? null,
    passed,
    notPassed,
    summary: `${definition.contract ? `Accepted ${definition.contract.path}` : "Locked the suite"} as revision ${id}${baselineSummary}.`,
    notes: [
      ...workspace.notes,
      ...(archiveDirectory
        ? [
            `The contract history was corrupted, so a new history was started. The previous one is archived in ${archiveDirectory}.`,
          ]
        : []),
      ...(baselines.length === 0
        ? ["This contract has no regression obligation, so the rest of the suite will not run."]
        : []),
      ...baselines.flatMap(({ doubt }) => (doubt ? `No change can pass on this baseline: ${doubt}` : [])),
      ...(definition.mode === "suite" && results.length > 0 && passed === 0
        ? ["No change can pass on this baseline, because none of its tests passed."]
        : []),
    ],
  };
}
