import { tryRunGit, type ProjectLocation } from "./git.js";

/** The keys of the git trailers in a commit that Uptrial creates. */
export const TRAILERS = {
  trial: "Uptrial-Trial",
  python: "Uptrial-Python",
  versions: "Uptrial-Versions",
  base: "Uptrial-Base",
  baseVersions: "Uptrial-Base-Versions",
} as const;
/** The reflog subject of a branch that Uptrial creates. */
export const BRANCH_REFLOG_SUBJECT = "uptrial: land a trial";

const GREP_UPGRADE = ["--basic-regexp", `--grep=^${TRAILERS.trial}: `];

/** What the trailers of one or more of Uptrial's commits record. */
export interface UpgradeRecord {
  /** The version of the interpreter that ran the tests after the upgrade. */
  pythonVersion: string | undefined;
  /** The new version of each upgraded package, or of `python`. */
  versions: Record<string, string>;
}

/** What the trailers of an unverified commit record. */
export interface UnverifiedUpgrade extends Pick<UpgradeRecord, "versions"> {
  /** The commit that the baseline ran on. */
  base: string;
  /** The old version of each upgraded package, or of `python`. */
  baseVersions: Record<string, string>;
}

/**
 * The ISO date of the last commit from `rev` that touched any of `paths` (any commit, if empty), or the current time if
 * there is none. Uptrial's commits are skipped: they change only what they name, so they must not advance other versions.
 */
export async function getLastCommitDate(root: string, paths: readonly string[] = [], rev = "HEAD"): Promise<string> {
  const readSeconds = async (filter: string[]): Promise<number> =>
    Number(await readLog(root, ["-1", "--format=%ct", ...filter], rev, paths));
  // A shallow clone may contain only Uptrial's commits.
  const seconds = (await readSeconds(["--invert-grep", ...GREP_UPGRADE])) || (await readSeconds([]));
  return new Date(seconds ? seconds * 1000 : Date.now()).toISOString();
}

/** The combined record of Uptrial's commits from `rev` that no other commit to `paths` has followed. */
export async function readTrailingUpgrades(
  root: string,
  paths: readonly string[] = [],
  rev = "HEAD",
): Promise<UpgradeRecord> {
  const lastUserCommit = await readLog(root, ["-1", "--format=%H", "--invert-grep", ...GREP_UPGRADE], rev, paths);
  if (lastUserCommit === rev) return parseTrailers("");
  const range = lastUserCommit ? `${lastUserCommit}..${rev}` : rev;
  return parseTrailers(await readLog(root, ["--reverse", "--format=%B", ...GREP_UPGRADE], range, []));
}

/** The record of the commit at which Uptrial created the current branch. Empty on any other branch. */
export async function readBranchUpgrade(root: string): Promise<UpgradeRecord> {
  const branch = (await tryRunGit(root, ["symbolic-ref", "--quiet", "HEAD"])).stdout.trim();
  const options = ["--walk-reflogs", "-1", "--format=%B", `--grep-reflog=${BRANCH_REFLOG_SUBJECT}`];
  return parseTrailers(branch && (await readLog(root, options, branch, [])));
}

/** The project's unverified commits that are reachable from `rev` and from none of `excludedRevs`, newest first. */
export async function listUnverifiedUpgrades(
  { root, folder }: ProjectLocation,
  rev: string,
  excludedRevs: readonly string[],
): Promise<UnverifiedUpgrade[]> {
  const options = ["-z", "--format=%B", "--basic-regexp", `--grep=^${TRAILERS.base}: `];
  const revs = [rev, ...excludedRevs.map((excludedRev) => `^${excludedRev}`)];
  const readMessages = async (paths: string[]): Promise<string[]> =>
    (await readLog(root, options, revs, paths)).split("\0");
  let messages = await readMessages([]);
  if (folder && messages[0]) {
    // A path filter omits an empty commit, which is what a trial without edits creates.
    const [projectMessages, nonEmptyMessages] = await Promise.all([readMessages([folder]), readMessages(["."])]);
    messages = messages.filter((message) => projectMessages.includes(message) || !nonEmptyMessages.includes(message));
  }
  return messages.flatMap((message) => {
    const base = getTrailerValues(message, TRAILERS.base).findLast((value) => /^[0-9a-f]{40,64}$/.test(value));
    const baseVersions = parseVersionTrailers(message, TRAILERS.baseVersions);
    return base ? [{ base, baseVersions, versions: parseVersionTrailers(message, TRAILERS.versions) }] : [];
  });
}

async function readLog(
  root: string,
  options: string[],
  revs: string | string[],
  paths: readonly string[],
): Promise<string> {
  const args = ["--literal-pathspecs", "log", "--no-show-signature", ...options, "--end-of-options", revs].flat();
  return (await tryRunGit(root, [...args, "--", ...paths])).stdout.trim();
}

/** `messages` are in chronological order, so a later value replaces an earlier one. */
function parseTrailers(messages: string): UpgradeRecord {
  return {
    pythonVersion: getTrailerValues(messages, TRAILERS.python).findLast((value) => /^\d+(\.\d+)+$/.test(value)),
    versions: parseVersionTrailers(messages, TRAILERS.versions),
  };
}

function getTrailerValues(messages: string, key: string): string[] {
  return Array.from(messages.matchAll(new RegExp(`^${key}: (.+)$`, "gm")), ([, value = ""]) => value);
}

function parseVersionTrailers(messages: string, key: string): Record<string, string> {
  const pins = getTrailerValues(messages, key).flatMap((value) => [...value.matchAll(/([\w.-]+)==([\w.!+]+)/g)]);
  return Object.fromEntries(pins.map(([, name = "", version = ""]) => [name, version]));
}
