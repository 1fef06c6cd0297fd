import path from "node:path";
import { writeFileAtomically } from "../system/files.js";
import { runGit } from "../system/git/git.js";
import type { SourceTree } from "./source-tree.js";
import type { SnapshotEntry, Snapshot, DirectoryTree } from "./directory-tree.js";

/**
 * Creates a repository in `tree` with one commit of `files`, for builds and tests that run git. The commit gets the
 * source's nearest `tag`, from which build tools derive the package version.
 */
export async function initializeRepository(
  tree: DirectoryTree,
  files: Snapshot,
  { date, tag }: SourceTree,
): Promise<void> {
  const gitDirectory = path.join(tree.root, ".git");
  const identity = { NAME: "Uptrial", EMAIL: "uptrial@localhost", DATE: date };
  const env: NodeJS.ProcessEnv = { GIT_DEFAULT_HASH: "sha1" };
  for (const [field, value] of Object.entries(identity)) {
    env[`GIT_AUTHOR_${field}`] = env[`GIT_COMMITTER_${field}`] = value;
  }
  const settings = [
    `core.hooksPath=${path.join(gitDirectory, "hooks")}`,
    "core.fsmonitor=",
    "maintenance.auto=false",
    "gc.auto=0",
  ];
  const runGitInCopy = (args: string[], input?: string): Promise<string> =>
    runGit(tree.root, [...settings.flatMap((setting) => ["-c", setting]), ...args], { env, input });

  await runGitInCopy(["-c", "init.defaultBranch=main", "init", "-q", "--template="]);
  const alternatesPath = path
    .relative(path.join(gitDirectory, "objects"), tree.objects.directory)
    .replaceAll(path.sep, "/");
  await writeFileAtomically(path.join(gitDirectory, "objects", "info", "alternates"), `${alternatesPath}\n`);
  // The commit contains the exact bytes on disk, so filters are disabled: they would make files appear modified.
  await writeFileAtomically(
    path.join(gitDirectory, "info", "attributes"),
    "* -text -filter -ident -working-tree-encoding\n",
  );
  const indexEntries = [...files].flatMap(([name, entry]) =>
    entry.kind === "folder" ? [] : `${getGitMode(entry)} ${entry.id}\t${name}\0`,
  );
  await runGitInCopy(["update-index", "-z", "--index-info"], indexEntries.join(""));
  await runGitInCopy(["commit", "-q", "--allow-empty", "--no-gpg-sign", "--no-verify", "-m", "Copy"]);
  if (tag !== undefined) await runGitInCopy(["tag", "--annotate", "--no-sign", "-m", tag, "--", tag]);
}

function getGitMode({ kind, permissions }: SnapshotEntry): string {
  if (kind === "link") return "120000";
  return permissions & 0o100 ? "100755" : "100644";
}
