import { parse } from "dotenv";
import { decodeFile } from "../system/encoding.js";
import { openSandbox, type SandboxSettings } from "../system/sandbox/sandbox.js";
import type { Sandbox } from "../system/sandbox/types.js";
import { ENV_FILE } from "./configuration/local-configuration.js";
import type { SourceTree } from "./source-tree.js";
import { runGitForList } from "../system/git/git.js";

/** The sandbox that `settings` and the env files of `source` configure. With a base, both must be the base's. */
export async function openProjectSandbox(source: SourceTree, settings: SandboxSettings): Promise<Sandbox> {
  const names = [...source.privateFiles.keys()].filter((name) => ENV_FILE.test(name));
  // `source` takes an env file that its commit lacks from the working tree, where a change may have added it.
  const diffArgs = [
    "--literal-pathspecs",
    "diff-index",
    "-z",
    "--name-only",
    "--diff-filter=A",
    source.commit ?? "HEAD",
  ];
  const addedNames =
    source.fromCommit && names.length > 0 ? await runGitForList(source.root, [...diffArgs, "--", ...names]) : [];
  const envFiles = names.flatMap((name) => (addedNames.includes(name) ? [] : (source.privateFiles.get(name) ?? [])));
  const envFileVariables = [...envFiles, ...(source.outerEnvFile ? [source.outerEnvFile] : [])].flatMap((bytes) =>
    Object.keys(parse(decodeFile(bytes).text)),
  );
  return openSandbox(source, settings, [...envFileVariables, ...Object.keys(source.variables)]);
}
