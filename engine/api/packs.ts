import path from "node:path";
import { findInterpreter } from "../environments/interpreters/selection.js";
import { unpackRelease } from "../environments/outdated.js";
import { readProject } from "../project/project.js";
import type { Project } from "../project/types.js";
import { synthesizePack } from "../rules/authoring/synthesize-pack.js";

export { createPackJsonSchema } from "../packs/schema.js";
export { checkPack } from "../rules/authoring/check-pack.js";

/** Only the index settings and the interpreter are used, so `directory` need not be in a repository. */
export function readProjectDirectory(directory: string): Promise<Project> {
  return readProject({ root: path.resolve(directory), folder: "" });
}

/** Downloads the versions `from` and `to` of a package, and returns a draft rule pack for their API changes. */
export async function synthesizeUpgradePack(
  directory: string,
  { name, from, to, python }: { name: string; from: string; to: string; python?: string },
): Promise<string> {
  const project = await readProjectDirectory(directory);
  const interpreter = await findInterpreter(project, python);
  const unpackVersion = (version: string): Promise<string> => unpackRelease(project, interpreter, name, version);
  const [oldDirectory, newDirectory] = await Promise.all([unpackVersion(from), unpackVersion(to)]);
  return synthesizePack({ name, from, to, directories: { from: oldDirectory, to: newDirectory } }, interpreter.version);
}
