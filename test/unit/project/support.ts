import { readProject } from "../../../engine/project/project.js";
import { createTempDirectory, writeFiles, type Files } from "../../support/repository.js";

export function createTestProject(files: Files, directory = "") {
  const root = createTempDirectory();
  writeFiles(root, files);
  return readProject({ root, folder: directory });
}

/** Returns each declaration as `path:line name[extras]specifier`. */
export async function readFormattedDeclarations(files: Files, directory = "") {
  const { declarations } = await createTestProject(files, directory);
  return declarations.map(
    ({ path, line, name, extras, specifier }) =>
      `${path}:${line} ${name}${extras.length ? `[${extras}]` : ""}${specifier}`,
  );
}
