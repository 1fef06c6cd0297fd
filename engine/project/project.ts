import { realpath } from "node:fs/promises";
import path from "node:path";
import { locateRepository, type ProjectLocation } from "../system/git/git.js";
import { readBaselineHints } from "./external/external-files.js";
import { MANIFEST_FORMATS } from "./formats/index.js";
import { readWorkspaceMembers } from "./formats/uv.js";
import { ProjectDirectory } from "./manifest.js";
import type { Declaration, Package, Project, ManifestData } from "./types.js";
import { isPackageMetadataGroup } from "./groups/group-category.js";
import { readSettings } from "./settings.js";

export type { Project } from "./types.js";

export async function locateProject(directory: string): Promise<ProjectLocation> {
  return findProject(await locateRepository(directory));
}

/** Returns the root of the uv workspace that `location` is a member of, else `location`. */
export async function findProject(location: ProjectLocation): Promise<ProjectLocation> {
  const root = await realpath(location.root);
  for (let directory = location.folder; directory !== "";) {
    directory = path.posix.dirname(directory).replace(/^\.$/, "");
    const members = await readWorkspaceMembers(new ProjectDirectory(root, directory));
    if (members.includes(location.folder)) return { root: location.root, folder: directory };
  }
  return location;
}

/** Reads the manifests of the project, its workspace members and its path dependencies. Spawns no process. */
export async function readProject(location: ProjectLocation): Promise<Project> {
  const root = await realpath(location.root);
  const packages: Package[] = [];
  const manifestData: ManifestData[] = [];
  const projectDirectory = new ProjectDirectory(root, location.folder);
  const queue = new Map([[projectDirectory.path, { folder: projectDirectory, member: true }]]);
  for (const { folder: directory, member: isMember } of queue.values()) {
    const directoryData = await readManifests(directory, isMember);
    const localPaths = directoryData
      .flatMap(({ groups = [], sources = [] }) => [...groups.flatMap((group) => group.declarations), ...sources])
      .flatMap(({ local }) => (local !== undefined && isLocalDirectory(local) ? [local] : []));
    const members = directory === projectDirectory ? await findMembers(projectDirectory, directoryData) : [];
    for (const packagePath of [...members, ...localPaths]) {
      if (!queue.has(packagePath))
        queue.set(packagePath, {
          folder: new ProjectDirectory(root, packagePath),
          member: members.includes(packagePath),
        });
    }
    packages.push(createPackage(directory.path, isMember, directoryData));
    manifestData.push(
      ...(directory === projectDirectory
        ? directoryData
        : directoryData.map(({ sources, indexes, conflicts }) => ({ sources, indexes, conflicts }))),
    );
  }
  const pythonConstraints = manifestData.flatMap((data) => data.pythonConstraints ?? []);
  const hasPythonPin = pythonConstraints.some(({ specifierText }) => specifierText?.dialect === "bare");
  const hints = await readBaselineHints(projectDirectory, !hasPythonPin);
  return {
    ...location,
    settings: await readSettings(projectDirectory),
    declarations: collectDeclarations(packages),
    packages,
    pythonConstraints: [...pythonConstraints, ...hints.pythonConstraints],
    condaVersions: hints.condaVersions,
    indexes: manifestData.flatMap((data) => data.indexes ?? []),
    sources: manifestData.flatMap((data) => data.sources ?? []),
    uvSettings: manifestData.find((data) => data.uvSettings)?.uvSettings ?? {},
    locks: manifestData.flatMap((data) => [data.lock ?? [], data.secondaryLocks ?? []].flat()),
    conflicts: manifestData.flatMap((data) => data.conflicts ?? []),
    defaultGroups: manifestData.flatMap((data) => data.defaultGroups ?? []),
    pipOptions: manifestData.flatMap((data) => data.pipOptions ?? []),
    notes: manifestData.flatMap((data) => data.notes ?? []),
  };
}

/** Whether the path dependency `local` is a directory in the repository, not an archive or an external path. */
export function isLocalDirectory(local: string): boolean {
  return !/^\.\.(?:\/|$)|\.(?:whl|zip|tgz|tar(?:\.\w+)?)$/i.test(local);
}

async function readManifests(directory: ProjectDirectory, isMember: boolean): Promise<ManifestData[]> {
  const formats = MANIFEST_FORMATS.filter((format) => isMember || format.hasPackageMetadata);
  return Promise.all(formats.map((format) => format.read(directory)));
}

/** Returns the workspace members, plus `src` if it has a manifest and the project is not itself a package. */
async function findMembers(directory: ProjectDirectory, manifestData: ManifestData[]): Promise<string[]> {
  const members = manifestData.flatMap((data) => data.members ?? []);
  const hasSrcManifest = (await directory.list("src")).some((name) =>
    /^(?:setup\.py|pyproject\.toml|requirements\.txt)$/.test(name),
  );
  return hasSrcManifest && !manifestData.some(({ name }) => name)
    ? [...members, path.posix.join(directory.path, "src")]
    : members;
}

function createPackage(directory: string, isMember: boolean, manifestData: ManifestData[]): Package {
  const getFirstValue = <K extends keyof ManifestData>(key: K): ManifestData[K] =>
    manifestData.find((data) => data[key] !== undefined)?.[key];
  const groups = manifestData.flatMap((data) => data.groups ?? []);
  return {
    directory,
    name: getFirstValue("name"),
    version: getFirstValue("version"),
    installable: !isMember || (getFirstValue("installable") ?? false),
    dynamic: getFirstValue("dynamic") ?? false,
    isMember,
    groups: groups.filter((group) => group.declarations.length > 0 && (isMember || isPackageMetadataGroup(group))),
  };
}

/** Returns the declarations of external packages. A line included by several groups is returned once. */
function collectDeclarations(packages: Package[]): Declaration[] {
  const localPackageNames = new Set(packages.map(({ name }) => name));
  const declarationsByKey = new Map<string, Declaration>();
  for (const declaration of packages.flatMap(({ groups }) => groups.flatMap((group) => group.declarations))) {
    const { name, local, line, specifierText, role } = declaration;
    const key = `${declaration.path}:${line}:${specifierText?.start}:${name}`;
    if (
      name &&
      local === undefined &&
      !localPackageNames.has(name) &&
      (role === "requirement" || !declarationsByKey.has(key))
    ) {
      declarationsByKey.set(key, declaration);
    }
  }
  return [...declarationsByKey.values()];
}
