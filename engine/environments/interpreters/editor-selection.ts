import { findInterpreter } from "./selection.js";
import type { Interpreter } from "../types.js";
import { locateProject, readProject, type Project } from "../../project/project.js";
import { satisfiesSpecifier } from "../../project/requirements/versions.js";
import { toErrorInfo } from "../../system/errors.js";

export interface EditorProject {
  directory: string;
  /** The path of the interpreter selected in the Python extension. */
  selected: string | undefined;
}

export async function loadProjectAndInterpreter(
  editorProject: EditorProject,
): Promise<{ project: Project; interpreter: Interpreter }> {
  const project = await readProject(await locateProject(editorProject.directory));
  return {
    project,
    interpreter: await findInterpreter(project, await validateSelectedInterpreter(project, editorProject.selected)),
  };
}

export async function resolveEffectiveInterpreter({ directory, selected }: EditorProject): Promise<string | undefined> {
  return selected && validateSelectedInterpreter(await readProject(await locateProject(directory)), selected);
}

/**
 * Returns `selected`, unless the project configures an interpreter or does not support its version. The Python
 * extension selects an interpreter even if the user never chose one.
 */
async function validateSelectedInterpreter(
  project: Project,
  selected: string | undefined,
): Promise<string | undefined> {
  if (selected === undefined || project.settings.python) return undefined;
  const interpreter = await findInterpreter(project, selected).catch((error: unknown) => {
    if (toErrorInfo(error)?.kind !== "missing_python") throw error;
  });
  const versionRanges = project.pythonConstraints.filter(({ specifierText }) => specifierText?.dialect !== "bare");
  return interpreter && versionRanges.every(({ specifier }) => satisfiesSpecifier(specifier, interpreter.version))
    ? selected
    : undefined;
}
