import { realpath } from "node:fs/promises";
import { canUpdateImageTag } from "../../project/external/dockerfile.js";
import { readExternalFiles, type ExternalFile } from "../../project/external/external-files.js";
import { ProjectDirectory } from "../../project/manifest.js";
import { findNestedProjects } from "../../project/nested-projects.js";
import { updatePin, writePins, type PinEdit } from "../../project/pins.js";
import { isMarkerTrue } from "../../project/requirements/markers.js";
import { satisfiesSpecifier, truncateVersion } from "../../project/requirements/versions.js";
import type { Declaration } from "../../project/types.js";
import { listFiles } from "../../system/git/git.js";
import { formatList } from "../../system/text-format.js";
import type { EnvironmentContext } from "../environment-context.js";
import { getNewVersions, type ResolvedUpgrade } from "./resolved-upgrade.js";

export interface ExternalUpdates {
  edited: string[];
  unwritten: Declaration[];
  /** The scripts whose own metadata excludes a new version, so that their code must not be edited for it. */
  isolatedScripts: string[];
  notes: string[];
}

/** Updates the declarations of the old versions in the files that are not manifests, such as a Dockerfile. */
export async function updateExternalFiles(
  upgrade: ResolvedUpgrade,
  oldPythonVersion: string,
): Promise<ExternalUpdates> {
  const { context, newPythonVersion, versionChanges } = upgrade;
  const { project, interpreter } = context;
  const newVersions = new Map(Object.entries(getNewVersions(upgrade)));
  if (newPythonVersion) newVersions.set("python", newPythonVersion);
  function isBaselineDeclaration({ name, specifier, path, line }: Declaration): boolean {
    if (name !== "python") {
      const from = versionChanges.find((versionChange) => versionChange.name === name)?.from;
      return !!from && satisfiesSpecifier(specifier, from);
    }
    return (
      satisfiesSpecifier(specifier, oldPythonVersion) ||
      specifier.startsWith(`==${truncateVersion(oldPythonVersion, 2)}.`) ||
      project.pythonConstraints.some((constraint) => constraint.path === path && constraint.line === line)
    );
  }

  const files = await context.resolutionCache.getOrCompute(["external files", project.root, context.treeId], () =>
    readProjectExternalFiles(context),
  );
  const edits: PinEdit[] = [];
  const unwritten: Declaration[] = [];
  const isolatedScripts = new Set<string>();
  for (const file of files) {
    for (const declaration of file.declarations) {
      const { name, specifier, marker, conditional } = declaration;
      const to = newVersions.get(name);
      if (!to || satisfiesSpecifier(specifier, to) || !isMarkerTrue(marker, interpreter.version)) continue;
      if (file.kind === "script") isolatedScripts.add(file.path);
      const isTestedByMatrix =
        conditional &&
        file.declarations.some((entry) => entry.name === name && satisfiesSpecifier(entry.specifier, to));
      if (!isBaselineDeclaration(declaration) || isTestedByMatrix) continue;
      // A file above the project, such as a workflow of a monorepo, may describe another project.
      const isEditable = isInDirectory(file.path, project.folder) && !conditional && canEditText(file, declaration, to);
      if (isEditable) edits.push(...updatePin(declaration, { to, raiseLowerBound: false }));
      else unwritten.push(declaration);
    }
  }
  const written = await writePins(project, edits);
  const edited = [...written.originalTexts.keys()];
  return {
    edited,
    unwritten: [...unwritten, ...written.unwritten],
    isolatedScripts: [...isolatedScripts],
    notes: [
      ...files.flatMap(({ error }) => (error ? `${error} The versions in that file were not read.` : [])),
      ...(edited.length > 0 ? [`Also updated to the tested versions, but not run: ${formatList(edited, 20)}.`] : []),
    ],
  };
}

function canEditText({ text }: ExternalFile, { specifierText }: Declaration, to: string): boolean {
  if (!specifierText) return false;
  const { start, end, dialect } = specifierText;
  if (dialect !== "bare") return true;
  const [prefix, suffix] = [text.slice(0, start), /^[^\s"']*/.exec(text.slice(end))?.[0] ?? ""];
  return !prefix.endsWith("python:") || canUpdateImageTag(specifierText.text, suffix, to);
}

async function readProjectExternalFiles({ project, originalProject }: EnvironmentContext): Promise<ExternalFile[]> {
  const paths = await listFiles(originalProject.root);
  const nestedDirectories = findNestedProjects(project, paths);
  const projectPaths = paths.filter(
    (path) =>
      (isInDirectory(path, project.folder) || /^\.(?:github\/|gitlab-ci|pre-commit)/.test(path)) &&
      !nestedDirectories.some((directory) => isInDirectory(path, directory)),
  );
  return readExternalFiles(new ProjectDirectory(await realpath(project.root), ""), projectPaths);
}

function isInDirectory(path: string, directory: string): boolean {
  return directory === "" || path.startsWith(`${directory}/`);
}
