import path from "node:path";
import { readProject, type Project } from "../project/project.js";
import { truncateVersion } from "../project/requirements/versions.js";
import { openWorkingCopy } from "../workspace/working-copy.js";
import { readSourceTree } from "../workspace/source-tree.js";
import { getRelativePath } from "../system/files.js";
import { findMergeBase } from "../system/git/base-commit.js";
import { UptrialError } from "../system/errors.js";
import { getLastCommitDate, readTrailingUpgrades } from "../system/git/upgrade-commits.js";
import type { TestRun } from "../test-runs/types.js";
import { compareWithBase, findUnverifiedUpgrade } from "./base-comparison.js";
import { createRevision, getRevisionSettings } from "./definition/create-revision.js";
import { openContractWorkspace, loadProject, type ContractWorkspaceOptions } from "./contract-workspace.js";
import { choosePython, type InterpreterSelection } from "./interpreter.js";
import { findBehaviorChanges } from "./evaluation/behavior-changes.js";
import { evaluateContract } from "./evaluation/evaluate-contract.js";
import type { ContractOptions, ContractReport } from "./schema.js";
import { collectSpecifiers } from "./evaluation/requirements.js";
import {
  parseContractDefinition,
  createSuiteDefinition,
  type ContractDefinition,
} from "./definition/contract-definition.js";
import { createContractReport } from "./evaluation/verdict.js";
import { getDenialNotes } from "../test-runs/sandbox/denial-format.js";

export interface GateRequest {
  base: string;
  /** The path of a contract file, relative to the project directory. It is read from the base commit. */
  contract?: string;
  /** The ids of the findings that the user approved. */
  approved?: string[];
}

/** Evaluates the working tree against the tests, contract and settings of its merge base. Stores nothing. */
export async function runGate(
  directory: string,
  request: GateRequest,
  options: ContractOptions = {},
): Promise<ContractReport> {
  const project = await loadProject(directory);
  const rev = await findMergeBase(project.root, request.base);
  const { base, definition } = await readBase(project, rev, request.contract, options.python);
  const settings = getRevisionSettings(base);
  const choices = { contract: definition.python, requested: options.python, configured: settings.python };
  const python = await choosePython(project, choices, { rev });
  const upgrade = await findUnverifiedUpgrade(project, "HEAD", rev);
  const { changedNames, isPythonRedeclared, baseVersionOverrides } = await compareWithBase({
    baseProject: base,
    candidateProject: project,
    userEnvironment: python.projectEnvironment,
    committedVersions: (await readTrailingUpgrades(project.root, [], rev)).versions,
    recordedVersions: upgrade?.baseVersions ?? {},
  });
  const selectInterpreter = async (
    { pythonConstraints }: Project,
    recordedVersion: string | undefined,
  ): Promise<InterpreterSelection["getBaseInterpreter"]> => {
    const requested = recordedVersion ? truncateVersion(recordedVersion, 2) : choices.requested;
    const hint = { rev, ignoresProjectEnvironment: isPythonRedeclared };
    return (await choosePython({ ...project, pythonConstraints }, { ...choices, requested }, hint)).getBaseInterpreter;
  };
  // In a shared environment, a test that a new version breaks would fail on the base too, and not count as a
  // regression. A requirement that only one side has needs no separate environments, unless it is installed.
  const [baseSpecifiers, currentSpecifiers] = [collectSpecifiers(base), collectSpecifiers(project)];
  const affectsEnvironment = (name: string): boolean =>
    (name in baseSpecifiers && name in currentSpecifiers) ||
    !python.projectEnvironment ||
    name in python.projectEnvironment.freeze;
  const fromManifests = isPythonRedeclared || upgrade !== undefined || changedNames.some(affectsEnvironment);
  const workspaceOptions: ContractWorkspaceOptions = fromManifests
    ? {
        project,
        python: {
          projectEnvironment: undefined,
          getBaseInterpreter: await selectInterpreter(project, upgrade?.versions.python),
        },
        versionOverrides: upgrade?.versions,
        definition: { ...definition, settings },
        fromManifests,
      }
    : {
        project,
        python,
        definition: { ...definition, settings },
        asOf: await getLastCommitDate(project.root),
        upgradedVersions: await getSharedVersions(project, rev),
      };

  await using baseWorkspace = await openContractWorkspace(
    {
      ...workspaceOptions,
      python: {
        ...workspaceOptions.python,
        getBaseInterpreter: fromManifests
          ? await selectInterpreter(base, upgrade?.baseVersions.python)
          : python.getBaseInterpreter,
      },
      versionOverrides: fromManifests ? baseVersionOverrides : undefined,
      rev,
    },
    options,
  );
  // The setting is the base's, so that a change cannot turn the comparison off for itself.
  const recordValues = base.settings.compareValues ?? true;
  const baselineRuns = new Map<string, TestRun>();
  const activeRevision = {
    ...(await createRevision({ ...baseWorkspace, recordValues }, base, definition, (id, run) =>
      baselineRuns.set(id, run),
    )),
    id: rev.slice(0, 12),
    approved: request.approved ?? [],
  };
  await using workspace = await openContractWorkspace(
    { ...workspaceOptions, sandbox: baseWorkspace.sandbox },
    { ...options, consent: undefined },
  );
  const evaluation = await evaluateContract({ ...workspace, recordValues }, activeRevision, {
    baselineEnvironment: baseWorkspace.environment,
  });
  const { revision } = activeRevision;
  const { findings, notes } = await findBehaviorChanges({
    baseWorkspace,
    workspace,
    revision,
    baselineRuns,
    evaluation,
  });
  return createContractReport(
    { ...evaluation, findings: [...evaluation.findings, ...findings] },
    [...workspace.notes, ...notes, ...[...baselineRuns.values()].flatMap(getDenialNotes)],
    workspace.redact,
  );
}

/**
 * With unchanged requirements both trees resolve to the same versions, unless the change includes an upgrade by
 * Uptrial.
 */
async function getSharedVersions({ root }: Project, rev: string): Promise<Record<string, string> | undefined> {
  const [base, head] = await Promise.all([readTrailingUpgrades(root, [], rev), readTrailingUpgrades(root)]);
  return Object.keys(head.versions).length === 0 ? base.versions : undefined;
}

async function readBase(
  project: Project,
  rev: string,
  contract: string | undefined,
  requestedPython: string | undefined,
): Promise<{ base: Project; definition: ContractDefinition }> {
  await using copy = await openWorkingCopy(
    await readSourceTree(project, { rev, excludeRunnerConfiguration: true }),
    "base",
  );
  const base = await readProject({ root: copy.root, folder: project.folder });
  const selection = { requested: requestedPython, checkout: project.root, rev };
  if (contract === undefined) return { base, definition: await createSuiteDefinition(base, "gate", selection) };
  const contractPath = getRelativePath(project.root, path.resolve(project.root, project.folder, contract));
  const bytes = contractPath === undefined ? undefined : await copy.readOriginal(contractPath);
  if (!contractPath || !bytes) {
    throw new UptrialError(
      "usage",
      `The contract ${contract} does not exist in the base commit ${rev.slice(0, 12)}.`,
      "Merge the contract into the base branch first: a change cannot supply its own contract.",
    );
  }
  return {
    base,
    definition: await parseContractDefinition(base, path.join(copy.root, contractPath), bytes, selection),
  };
}
