import { realpath } from "node:fs/promises";
import path from "node:path";
import { getErrorCode, UptrialError } from "../errors.js";
import { runProcess, type ProcessResult, type ProcessOptions } from "../launcher.js";

export interface GitOptions extends Pick<ProcessOptions, "input" | "signal" | "interactive"> {
  /** Added to the environment. */
  env?: NodeJS.ProcessEnv;
}

/** Git sets these for a hook. If inherited, they would redirect every command to the hook's repository. */
const REPOSITORY_VARIABLES = /^GIT_(DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|COMMON_DIR|PREFIX)$/;

export function withoutRepositoryVariables(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !REPOSITORY_VARIABLES.test(name)));
}

/** Runs git and returns the result for any exit code. */
export async function tryRunGit(
  cwd: string,
  args: readonly string[],
  options: GitOptions = {},
): Promise<ProcessResult> {
  // Without optional locks, `git status` does not rewrite the user's index.
  const env = { ...withoutRepositoryVariables(process.env), GIT_OPTIONAL_LOCKS: "0", ...options.env };
  const result = await runProcess(["git", "-C", cwd, "-c", "core.longpaths=true", ...args], { ...options, env });
  if (result.termination === "not_started") {
    throw new UptrialError("missing_git", "git was not found.", "Install git, add it to PATH, then try again.");
  }
  return result;
}

/** Runs git and returns its stdout without the final newline. Throws on a nonzero exit code. */
export async function runGit(cwd: string, args: readonly string[], options: GitOptions = {}): Promise<string> {
  const { exitCode, stdout, stderr } = await tryRunGit(cwd, args, options);
  if (exitCode === 0) return stdout.replace(/\r?\n$/, "");
  const command = args.find((argument) => /^[a-z][a-z-]+$/.test(argument)) ?? "";
  throw new UptrialError(
    "unreadable",
    `git ${command} failed: ${stderr.trim()}`,
    "Fix the error that git reports, then try again.",
  );
}

/** Runs git and splits its stdout at NUL characters. `args` must include `-z`. */
export async function runGitForList(cwd: string, args: readonly string[], options: GitOptions = {}): Promise<string[]> {
  return (await runGit(cwd, args, options)).split("\0").filter(Boolean);
}

export interface ProjectLocation {
  /** The repository's root. */
  root: string;
  /** The project directory, relative to `root`, with `/` separators; empty for `root` itself. */
  folder: string;
}

export async function locateRepository(directory: string): Promise<ProjectLocation> {
  const realPath = await realpath(directory).catch((error: unknown) => {
    if (getErrorCode(error) !== "ENOENT") throw error;
    throw new UptrialError("usage", `The directory ${directory} does not exist.`, { code: "specifyProjectDirectory" });
  });
  const { exitCode, stdout, stderr } = await tryRunGit(realPath, ["rev-parse", "--show-toplevel", "--show-prefix"]);
  // git translates its messages, but not the name of the setting.
  if (exitCode !== 0 && stderr.includes("safe.directory")) {
    const command =
      /git config .*safe\.directory.*/.exec(stderr)?.[0] ?? "git config --global --add safe.directory PATH";
    throw new UptrialError(
      "usage",
      `git does not trust the repository at ${directory}, because another user owns it.`,
      `If you trust that user, run \`${command.trim()}\`.`,
    );
  }
  if (exitCode !== 0) {
    throw new UptrialError("usage", `git cannot read ${directory} as a repository (${stderr.trim().split("\n")[0]}).`, {
      code: "initializeRepository",
    });
  }
  const [root = "", prefix = ""] = stdout.split(/\r?\n/);
  return { root: path.resolve(root), folder: prefix.replace(/\/$/, "") };
}

/** The tracked files, and the untracked ones that are not ignored, relative to `root`. A deleted file is still listed. */
export async function listFiles(root: string, directory = ""): Promise<string[]> {
  const args = [
    "--literal-pathspecs",
    "ls-files",
    "-z",
    "--cached",
    "--others",
    "--exclude-standard",
    "--",
    directory || ".",
  ];
  return [...new Set(await runGitForList(root, args))];
}
