import {
  findInterpreter,
  findProjectEnvironment,
  getDeclaredPythonVersion,
} from "../../environments/interpreters/selection.js";
import type { Interpreter } from "../../environments/types.js";
import { compareWithBase, findUnverifiedUpgrade, type BaseComparison } from "../../contracts/base-comparison.js";
import type { Project } from "../../project/project.js";
import { normalizeName } from "../../project/requirements/package-name.js";
import { truncateVersion } from "../../project/requirements/versions.js";
import { findMergeBase, isAncestor, listDefaultBranchRefs } from "../../system/git/base-commit.js";
import type { ProjectLocation } from "../../system/git/git.js";
import { listUnverifiedUpgrades, type UnverifiedUpgrade } from "../../system/git/upgrade-commits.js";
import { readSourceProject } from "../../workspace/base-project.js";
import { readSourceTree, type SourceTree } from "../../workspace/source-tree.js";
import type { TrialRequest } from "../storage/trial-schema.js";

/** The commit that a trial takes its baseline from, if that is not the tested tree itself. */
export interface TrialBase extends Pick<BaseComparison, "changedNames" | "baseVersionOverrides"> {
  commit: string;
  source: SourceTree;
  /** The manifests and settings of `commit`. Its `root` must not be read. */
  project: Project;
  interpreter: Interpreter;
  candidateInterpreter: Interpreter;
  /** The versions that the continued trial ran on each side. Empty if the branch has no unverified commit. */
  recordedVersions: Pick<UnverifiedUpgrade, "baseVersions" | "versions">;
}

/** Returns the base that `request` specifies or continues against, or undefined if there is none. */
export async function resolveTrialBase(
  project: Project,
  request: TrialRequest,
  source: SourceTree,
  projectInterpreter: Interpreter,
): Promise<TrialBase | undefined> {
  const selection = await selectBaseCommit(project, request);
  if (!selection) return undefined;
  const { commit, upgrade } = selection;
  const recordedVersions: TrialBase["recordedVersions"] = upgrade ?? { baseVersions: {}, versions: {} };
  const baseSource = await readSourceTree(project, {
    rev: commit,
    copy: project.settings.copy,
    envFile: request.envFile,
  });
  const [baseProject, candidateProject] = await Promise.all([
    readSourceProject(baseSource, "old"),
    source.fromCommit ? readSourceProject(source, "new") : project,
  ]);
  const { changedNames, isPythonRedeclared, baseVersionOverrides } = await compareWithBase({
    baseProject,
    candidateProject,
    userEnvironment: request.asOf === undefined ? await findProjectEnvironment(project, projectInterpreter) : undefined,
    committedVersions: baseSource.upgradedVersions,
    recordedVersions: recordedVersions.baseVersions,
  });
  const selectInterpreter = (
    { pythonConstraints, settings }: Project,
    recordedVersion: string | undefined,
    rev: string | undefined,
  ): Promise<Interpreter> =>
    findInterpreter(
      { ...project, pythonConstraints, settings },
      recordedVersion ? truncateVersion(recordedVersion, 2) : (request.python ?? settings.python),
      { rev, ignoresProjectEnvironment: isPythonRedeclared },
    );
  const declaredVersion = getDeclaredPythonVersion(candidateProject);
  const interpreter = await selectInterpreter(baseProject, recordedVersions.baseVersions.python, commit);
  const candidateVersion = recordedVersions.versions.python ?? (isPythonRedeclared ? declaredVersion : undefined);
  return {
    commit,
    source: baseSource,
    project: baseProject,
    interpreter,
    candidateInterpreter: candidateVersion
      ? await selectInterpreter(candidateProject, candidateVersion, request.rev)
      : interpreter,
    changedNames,
    baseVersionOverrides,
    recordedVersions,
  };
}

async function selectBaseCommit(
  { root, folder }: ProjectLocation,
  { base, rev = "HEAD", all, targets }: TrialRequest,
): Promise<{ commit: string; upgrade: UnverifiedUpgrade | undefined } | undefined> {
  if (all) return undefined;
  if (base !== undefined) {
    const commit = await findMergeBase(root, base, rev);
    return { commit, upgrade: await findUnverifiedUpgrade({ root, folder }, rev, commit) };
  }
  const defaultRefs = await listDefaultBranchRefs(root);
  const upgrade = (await listUnverifiedUpgrades({ root, folder }, rev, defaultRefs)).find(
    ({ versions }) => targets.length === 0 || targets.some(({ name }) => normalizeName(name) in versions),
  );
  if (!upgrade) return undefined;
  let commit = await findMergeBase(root, upgrade.base, rev);
  // After a rebase or a merge, the default branch's later commits are not part of the upgrade.
  for (const ref of defaultRefs) {
    const mergeBase = await findMergeBase(root, ref, rev);
    if (await isAncestor(root, commit, mergeBase)) commit = mergeBase;
  }
  return { commit, upgrade };
}
