import type { ProjectDirectory } from "../manifest.js";
import type { Declaration } from "../types.js";
import { parseRequirement } from "./requirement.js";

/** Reads the files that setuptools takes dependencies from. The build reports a missing file or an invalid line. */
export async function readRequirementLists(
  directory: ProjectDirectory,
  fileNames: readonly string[],
): Promise<Declaration[]> {
  const files = await Promise.all(fileNames.map((name) => directory.read(name)));
  return files.flatMap((file) => {
    if (!file) return [];
    const maskedText = file.text.replace(/(?<=^|\s)#.*/g, (comment) => " ".repeat(comment.length));
    return [...maskedText.matchAll(/\S(?:.*\S)?/g)].flatMap(({ 0: line, index }) =>
      parseRequirement(line)
        ? file.parseDeclaration(line, { start: index, end: index + line.length, form: "line" })
        : [],
    );
  });
}
