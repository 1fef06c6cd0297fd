import { UptrialError } from "../../system/errors.js";
import { Manifest, type ProjectDirectory } from "../manifest.js";
import { getExactVersion } from "../requirements/versions.js";
import type { Declaration, Project } from "../types.js";
import { readDockerfile } from "./dockerfile.js";
import { readScriptMetadata } from "./script-metadata.js";

const PATH_PATTERN_BY_KIND = {
  script: /\.py$/i,
  workflow: /^\.github\/workflows\/[^/]+\.ya?ml$|^\.gitlab-ci\.yml$/i,
  preCommit: /(?:^|\/)\.pre-commit-config\.ya?ml$/i,
  conda: /(?:^|\/)environment(?:[-_.][\w.-]+)?\.ya?ml$/i,
  dockerfile: /(?:^|[/.])(?:Docker|Container)file(?:[-_.](?!md$|rst$|dockerignore$)[\w-]+)?$|(?:^|[/.])dockerfile$/,
};
export type ExternalFileKind = keyof typeof PATH_PATTERN_BY_KIND;

/** A file that declares versions, but is not a manifest that the test environment is installed from. */
export interface ExternalFile {
  kind: ExternalFileKind;
  path: string;
  text: string;
  /** One that has no `specifierText` can only be updated manually. */
  declarations: Declaration[];
  /** The syntax error, starting with `path:line`. */
  error?: string;
}

export function getExternalFileKind(path: string): ExternalFileKind | undefined {
  return (Object.keys(PATH_PATTERN_BY_KIND) as ExternalFileKind[]).find((kind) =>
    PATH_PATTERN_BY_KIND[kind].test(path),
  );
}

/** Reads those of `paths`, relative to `directory`, that declare a version or are malformed. */
export async function readExternalFiles(
  directory: ProjectDirectory,
  paths: readonly string[],
): Promise<ExternalFile[]> {
  const filesByPath = new Map<string, ExternalFile>();
  for (const path of paths) {
    const kind = getExternalFileKind(path);
    if (!kind) continue;
    try {
      const file = await directory.read(path);
      const declarations = file ? await readDeclarations(kind, file) : [];
      if (file && declarations.length > 0)
        filesByPath.set(file.path, { kind, path: file.path, text: file.text, declarations });
    } catch (error) {
      if (!(error instanceof UptrialError)) throw error;
      filesByPath.set(path, { kind, path, text: "", declarations: [], error: error.errorInfo.message });
    }
  }
  return [...filesByPath.values()];
}

/**
 * Reads what the project's conda environment and workflows contribute to the baseline: the exact versions of packages,
 * and the interpreter if `shouldFindPython` and they name only one.
 */
export async function readBaselineHints(
  directory: ProjectDirectory,
  shouldFindPython: boolean,
): Promise<Pick<Project, "condaVersions" | "pythonConstraints">> {
  const listDeclarations = async (paths: string[]): Promise<Declaration[]> =>
    (await readExternalFiles(directory, paths)).flatMap(({ declarations }) => declarations);
  const condaDeclarations = await listDeclarations(["environment.yml", "environment.yaml"]);
  const condaPins = condaDeclarations.flatMap(({ name, specifier, marker }) => {
    const version = getExactVersion(specifier);
    return version && !marker && name !== "python" ? [[name, version] as const] : [];
  });
  const condaVersions = Object.fromEntries(condaPins);
  if (!shouldFindPython) return { condaVersions, pythonConstraints: [] };
  const isPythonPin = ({ specifierText }: Declaration): boolean => specifierText?.dialect === "bare";
  const workflowPaths = (await directory.list(".github/workflows")).map((name) => `.github/workflows/${name}`);
  const pythonPins = (
    condaDeclarations.some(isPythonPin)
      ? condaDeclarations
      : await listDeclarations([...workflowPaths, ".gitlab-ci.yml"])
  ).filter(isPythonPin);
  const hasOneVersion = new Set(pythonPins.map(({ specifier }) => specifier)).size === 1;
  return { condaVersions, pythonConstraints: hasOneVersion ? pythonPins : [] };
}

async function readDeclarations(kind: ExternalFileKind, { path, directory, text }: Manifest): Promise<Declaration[]> {
  // A lone CR or a Unicode space, such as U+00A0, would hide a declaration. The replacements preserve offsets.
  const file = new Manifest(path, directory, text.replace(/\r(?!\n)/g, "\n").replace(/\p{Zs}/gu, " "));
  if (kind === "script") return readScriptMetadata(file);
  if (kind === "dockerfile") return readDockerfile(file);
  // Loaded on demand, to keep the YAML parser out of the startup time.
  const { readWorkflow, readPreCommitConfig, readCondaEnvironment } = await import("./yaml-files.js");
  return { workflow: readWorkflow, preCommit: readPreCommitConfig, conda: readCondaEnvironment }[kind](file);
}
