import path from "node:path";
import { pathToFileURL } from "node:url";
import { findReachableVersions } from "../../project/groups/lock-graph.js";
import { isMarkerTrue } from "../../project/requirements/markers.js";
import type { Declaration, DependencyGroup, Package, Project, Requirement } from "../../project/types.js";
import { normalizeName } from "../../project/requirements/package-name.js";
import { isLocalDirectory } from "../../project/project.js";
import { isPackageMetadataGroup, getGroupCategory } from "../../project/groups/group-category.js";
import { satisfiesSpecifier } from "../../project/requirements/versions.js";
import type { BuildResult } from "../venv/editable-installs.js";

/** A group of one of the project's packages. */
export interface PackageGroup {
  /** Identical in the baseline and upgraded copies. */
  id: string;
  owner: Package;
  group: DependencyGroup;
}

/** Markers are already evaluated, and the project's local packages are excluded from the requirements. */
export interface ResolverInput {
  requirements: (Requirement & Pick<Declaration, "indirect">)[];
  constraints: Requirement[];
  overrides: Requirement[];
  /** The names of the project's local packages, which must never come from an index. */
  excludes: string[];
  /** The packages of the repository that are in use. */
  localPackages: Package[];
  /** Path dependencies that lie outside the repository. */
  externalPaths: string[];
}

/** Replaces the statically inferred names and dynamic dependencies of `project` with the metadata in `buildResults`. */
export function withBuildMetadata(project: Project, buildResults: readonly BuildResult[]): Project {
  const packages = project.packages.map((ownerPackage): Package => {
    const { name = ownerPackage.name, metadata } =
      buildResults.find(({ folder: directory }) => directory === ownerPackage.directory) ?? {};
    if (!metadata || !ownerPackage.dynamic) return { ...ownerPackage, name };
    const declarations = metadata.requires.map((requirement): Declaration => ({
      ...requirement,
      path: "",
      line: 0,
      role: "requirement",
    }));
    const listExtraDeclarations = (extra: string): Declaration[] =>
      declarations.filter(({ marker = "" }) =>
        marker
          .match(/(?<=extra *== *["'])[^"']+/g)
          ?.map(normalizeName)
          .includes(extra),
      );
    const groups: DependencyGroup[] = [
      {
        kind: "dependencies",
        name: "dependencies",
        declarations: declarations.filter(({ marker }) => !marker?.includes("extra")),
      },
      ...metadata.extras.map((extra): DependencyGroup => ({
        kind: "extra",
        name: extra,
        declarations: listExtraDeclarations(extra),
      })),
    ];
    return {
      ...ownerPackage,
      name,
      groups: [...groups, ...ownerPackage.groups.filter((group) => !isPackageMetadataGroup(group))],
    };
  });
  return { ...project, packages };
}

export function listPackageGroups(project: Project): PackageGroup[] {
  return project.packages
    .filter(({ isMember }) => isMember)
    .flatMap((ownerPackage) =>
      ownerPackage.groups.map((group) => ({
        id: `${ownerPackage.directory}:${group.kind}:${group.name}`,
        owner: ownerPackage,
        group,
      })),
    );
}

/** Merges `packageGroups`, following requirements on the repository's local packages. */
export function buildResolverInput(
  project: Project,
  packageGroups: readonly PackageGroup[],
  pythonVersion: string,
): ResolverInput {
  const localPackages = new Set(project.packages.filter(({ isMember }) => isMember));
  const excludes = project.packages.flatMap(({ name }) => name ?? []);
  const resolverInput: ResolverInput = {
    requirements: [],
    constraints: [],
    overrides: [],
    excludes,
    localPackages: [],
    externalPaths: [],
  };
  const lockedVersionByName = getLockedVersions(project, pythonVersion);
  const groups = new Set(packageGroups.map(({ group }) => group));

  function addDeclaration(declaration: Declaration, group: DependencyGroup): void {
    const { name, extras, role } = declaration;
    const source = project.sources.find(
      (packageSource) => packageSource.name === name && isMarkerTrue(packageSource.marker, pythonVersion),
    );
    const { url, local } = (source?.url ?? source?.local) === undefined ? declaration : (source ?? declaration);
    const localPackage = project.packages.find((candidate) =>
      local === undefined ? candidate.name === name : candidate.directory === local,
    );
    if (localPackage && role === "requirement") {
      localPackages.add(localPackage);
      const requestedGroups = localPackage.groups.filter(
        (localGroup) =>
          localGroup.kind === "dependencies" || (localGroup.kind === "extra" && extras.includes(localGroup.name)),
      );
      requestedGroups.forEach((localGroup) => groups.add(localGroup));
    } else if (local?.startsWith("..")) {
      resolverInput.externalPaths.push(local);
    } else if (!localPackage && (local === undefined || !isLocalDirectory(local))) {
      // When a lockfile exists, a requirements file is an export of it or a list of additional tools.
      const isSupersededByLock = name in lockedVersionByName && (group.kind === "file" || group.kind === "runner");
      const specifier = isSupersededByLock ? "" : declaration.specifier;
      // An export must not retain a package that is removed from the lockfile.
      const indirect =
        declaration.indirect ||
        (isSupersededByLock && (declaration.hashOptionsRange !== undefined || getGroupCategory(group) === "main"));
      const sourceUrl = local === undefined ? url : pathToFileURL(path.join(project.root, local)).href;
      const requirement = { name, extras, specifier, url: findLockedUrl(project, name) ?? sourceUrl };
      if (role === "requirement") resolverInput.requirements.push({ ...requirement, indirect });
      else if (name) resolverInput.constraints.push({ ...requirement, extras: [] });
    }
  }

  for (const group of groups) {
    for (const declaration of group.declarations) {
      const { name, extras, specifier, url, marker, role, scope } = declaration;
      if (role === "override") resolverInput.overrides.push({ name, extras, specifier, url, marker, scope });
      else if (isMarkerTrue(marker, pythonVersion, group.kind === "extra" ? group.name : ""))
        addDeclaration(declaration, group);
    }
  }
  return { ...resolverInput, localPackages: [...localPackages] };
}

/** Replaces the specifier, and removes the URL, of each requirement for which `getSpecifier` returns a string. */
export function replaceSpecifiers(
  resolverInput: ResolverInput,
  getSpecifier: (requirement: Requirement) => string | undefined,
): ResolverInput {
  function replaceSpecifier<T extends Requirement>(requirement: T): T {
    const specifier = getSpecifier(requirement);
    return specifier === undefined ? requirement : { ...requirement, specifier, url: undefined };
  }
  const { requirements, constraints, overrides } = resolverInput;
  return {
    ...resolverInput,
    requirements: requirements.map(replaceSpecifier),
    constraints: constraints.map(replaceSpecifier),
    overrides: overrides.map(replaceSpecifier),
  };
}

/** The entries of `versions` that satisfy `resolverInput`. */
export function filterAllowedVersions(
  resolverInput: ResolverInput,
  versions: Record<string, string>,
): Record<string, string> {
  const globalOverrides = resolverInput.overrides.filter(({ scope }) => !scope);
  const overriddenNames = new Set(globalOverrides.map(({ name }) => name));
  const effectiveRequirements = [
    ...[...resolverInput.requirements, ...resolverInput.constraints].filter(({ name }) => !overriddenNames.has(name)),
    ...globalOverrides,
  ];
  const disallowedNames = new Set(resolverInput.excludes);
  for (const { name, specifier, url } of effectiveRequirements) {
    const version = versions[name];
    if (version && (url || !satisfiesSpecifier(specifier, version))) disallowedNames.add(name);
  }
  return Object.fromEntries(Object.entries(versions).filter(([name]) => !disallowedNames.has(name)));
}

/**
 * The locked versions for `pythonVersion`. Of several versions of a package, prefers that of the enabled groups, then
 * the newest.
 */
export function getLockedVersions(project: Project, pythonVersion: string): Record<string, string> {
  const [lock] = project.locks;
  const entries = (lock?.entries ?? []).filter(({ marker, url }) => !url && isMarkerTrue(marker, pythonVersion));
  const reachableVersions = findReachableVersions(project, pythonVersion);
  const indexPackageNames = new Set(lock?.entries.filter(({ url }) => !url).map(({ name }) => name));
  return {
    ...Object.fromEntries(entries.flatMap(({ name, version }) => (version ? [[name, version]] : []))),
    ...Object.fromEntries(Object.entries(reachableVersions).filter(([name]) => indexPackageNames.has(name))),
  };
}

function findLockedUrl({ locks: [lock] }: Project, name: string): string | undefined {
  return lock?.entries.find((entry) => entry.name === name)?.url;
}
