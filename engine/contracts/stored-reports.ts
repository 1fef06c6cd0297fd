import { userInfo } from "node:os";
import { locateProject } from "../project/project.js";
import { readWorkingTree } from "../workspace/source-tree.js";
import { tryRunGit } from "../system/git/git.js";
import { UptrialError } from "../system/errors.js";
import type { WeakeningFinding, ContractReport } from "./schema.js";
import type { HistoryEntry } from "./store/history.js";
import { findStore, forkStore } from "./store/lookup.js";
import { StoreIntegrityError } from "./store/objects.js";
import { createInvalidReport } from "./evaluation/verdict.js";
import { toNextStepFields } from "../system/next-actions.js";

export const NO_CONTRACT = ["This project has no accepted contract.", { code: "lockTests" }] as const;

/** Returns the last report, marked STALE if the tree or the contract has since changed, or undefined. Runs no tests. */
export async function readLastContractReport(directory: string): Promise<ContractReport | undefined> {
  const location = await locateProject(directory);
  try {
    const store = await findStore(location);
    const [activeRevision, storedReport] = await Promise.all([store.readActiveRevision(), store.readLastReport()]);
    if (!activeRevision || !storedReport) return undefined;
    const { state } = storedReport;
    // The checkout may have been renamed since the report.
    const report = { ...storedReport.report, root: location.root };
    const isApproved = ({ id }: WeakeningFinding): boolean =>
      report.revision === activeRevision.id && activeRevision.approved.includes(id);
    const staleCause =
      state !== activeRevision.state
        ? "contract"
        : (await readWorkingTree(location)).tree !== report.tree
          ? "tree"
          : undefined;
    if (!staleCause) {
      activeRevision.verifyStoredFiles();
      return report;
    }
    return {
      ...report,
      verdict: "STALE",
      summary: `The ${staleCause} has changed since this report, whose verdict was ${report.verdict}.`,
      ...toNextStepFields({ code: "verifyAgain" }),
      // A finding compares the tree with one revision, so a new revision voids it.
      weakening:
        report.revision === activeRevision.id ? report.weakening.filter((finding) => !isApproved(finding)) : [],
      approved: [...report.approved, ...report.weakening.filter(isApproved)],
    };
  } catch (error) {
    if (error instanceof StoreIntegrityError) return createInvalidReport(location.root, error.message);
    throw error;
  }
}

/** Records the user's approval of the finding `id` of the last report. */
export async function approveFinding(directory: string, id: string): Promise<WeakeningFinding> {
  const location = await locateProject(directory);
  return translateIntegrityError(async () => {
    const store = await findStore(location);
    const { report } = (await store.readLastReport()) ?? {};
    const finding = report && [...report.weakening, ...report.approved].find((candidate) => candidate.id === id);
    if (!finding) throw new UptrialError("usage", `The last report has no finding ${id}.`, { code: "listFindings" });
    const checkoutStore = store.inheritedBy === undefined ? store : await forkStore(store, location);
    await checkoutStore.approve(report.revision, finding, await getGitAuthor(location.root));
    return finding;
  });
}

/** Returns every entry, oldest first, after verifying the hash chain. */
export async function readContractHistory(directory: string): Promise<HistoryEntry[]> {
  const location = await locateProject(directory);
  return translateIntegrityError(async () => (await findStore(location)).history.readEntries());
}

/** Returns the author that git would record for a commit in `root`. */
export async function getGitAuthor(root: string): Promise<string> {
  const { stdout } = await tryRunGit(root, ["var", "GIT_AUTHOR_IDENT"]);
  return /^.*>/.exec(stdout)?.[0] ?? userInfo().username;
}

/** Converts a `StoreIntegrityError` to an `UptrialError`, for commands that cannot report an INVALID verdict. */
export async function translateIntegrityError<T>(action: () => Promise<T>): Promise<T> {
  try {
    return await action();
  } catch (error) {
    if (!(error instanceof StoreIntegrityError)) throw error;
    throw new UptrialError(
      "unscannable",
      `The contract is INVALID. ${error.message}`,
      createInvalidReport("", "").next,
    );
  }
}
