import { getExternalFileKind } from "../../project/external/external-files.js";
import { selectConflictItems } from "../../project/groups/conflicts.js";
import { isMarkerTrue } from "../../project/requirements/markers.js";
import type { Declaration, Requirement } from "../../project/types.js";
import { addPin, updatePin, removeExtras, removePin, renamePin, replaceHashes, writePins } from "../../project/pins.js";
import type { PinEdit, WrittenPins } from "../../project/pins.js";
import { readProject } from "../../project/project.js";
import { getGroupCategory, GROUP_CATEGORIES } from "../../project/groups/group-category.js";
import { createRequirement } from "../../project/requirements/requirement.js";
import { updateSpecifier } from "../../project/requirements/specifier-edits.js";
import { satisfiesSpecifier, getExactVersion, truncateVersion } from "../../project/requirements/versions.js";
import { getNewVersions, listRemovedPackages, listAddedPackages, type ResolvedUpgrade } from "./resolved-upgrade.js";
import { listPoetryExportPaths } from "./poetry-export.js";
import { toPinnedRequirements } from "../resolution/baseline-resolution.js";
import { listPackageGroups } from "../resolution/resolver-input.js";

/** Writes `upgrade` to the working copy's manifests. Lockfiles are updated separately, by `updateLockfile`. */
export async function writeManifests(upgrade: ResolvedUpgrade): Promise<WrittenPins> {
  const { project } = upgrade.context;
  const declarations = listActiveDeclarations(upgrade);
  const compiledFiles = groupByCompiledFile(declarations, listPoetryExportPaths(project));
  const hashedFiles = compiledFiles.filter((fileDeclarations) =>
    fileDeclarations.some(({ hashOptionsRange }) => hashOptionsRange),
  );
  const hashedNames = new Set(
    hashedFiles.flatMap((fileDeclarations) => [
      ...listNames(fileDeclarations),
      ...listAddedPackages(upgrade, listNames(fileDeclarations)),
    ]),
  );
  const namesToHash = [...hashedNames].filter(
    (name) =>
      name in getNewVersions(upgrade) ||
      !declarations.some((declaration) => declaration.name === name && declaration.hashOptionsRange),
  );
  const versions = { ...upgrade.resolution.versions, ...getNewVersions(upgrade) };
  const hashes = await upgrade.pip.fetchHashes(
    toPinnedRequirements(versions).filter(({ name }) => namesToHash.includes(name)),
  );

  const compiledDeclarations = new Set(compiledFiles.flat());
  const { newPythonVersion } = upgrade;
  const written = await writePins(project, [
    ...declarations.flatMap((declaration) =>
      createPinEdits(upgrade, declaration, hashes, compiledDeclarations.has(declaration)),
    ),
    ...compiledFiles.flatMap((fileDeclarations) => syncCompiledFile(upgrade, fileDeclarations, hashes)),
    ...addRequirements(
      upgrade,
      declarations.filter((declaration) => !compiledDeclarations.has(declaration)),
    ),
    ...(newPythonVersion
      ? project.pythonConstraints.filter(isInManifest).flatMap((pythonDeclaration) =>
          updatePin(pythonDeclaration, {
            to: getPythonTargetVersion(pythonDeclaration, newPythonVersion),
            raiseLowerBound: false,
          }),
        )
      : []),
  ]);
  const urlDeclarations = declarations.filter(({ name, url }) => url && name in getNewVersions(upgrade));
  return {
    ...written,
    unwritten: [...written.unwritten, ...urlDeclarations, ...(await findMismatchedDeclarations(upgrade, declarations))],
  };
}

/** The declarations that, after the edits, still exclude the tested version or require a replaced package. */
async function findMismatchedDeclarations(
  upgrade: ResolvedUpgrade,
  declarations: readonly Declaration[],
): Promise<Declaration[]> {
  const newVersions = getNewVersions(upgrade);
  const context = { ...upgrade.context, project: await readProject(upgrade.context.project) };
  const mismatched = listActiveDeclarations({ ...upgrade, context }).filter(
    ({ name, specifier, specifierText, role }) => {
      const version = newVersions[name];
      return name in upgrade.replacements
        ? role === "requirement"
        : specifierText && version && !satisfiesSpecifier(specifier, version);
    },
  );
  return declarations.filter(({ path, name }) =>
    mismatched.some((declaration) => declaration.path === path && declaration.name === name),
  );
}

/**
 * The declarations that apply to this environment. A conditional or uninstalled one that excludes the old version is
 * assumed to target another environment.
 */
export function listActiveDeclarations({
  context: { project, interpreter },
  versionChanges,
  failedGroupIds,
}: ResolvedUpgrade): Declaration[] {
  const packageGroups = listPackageGroups(project);
  const installableKeys = new Set(
    packageGroups
      .filter(({ id }) => !failedGroupIds.includes(id))
      .flatMap(({ group }) => group.declarations.map(getDeclarationKey)),
  );
  const memberKeys = new Set(packageGroups.flatMap(({ group }) => group.declarations.map(getDeclarationKey)));
  const { excludedGroups } = selectConflictItems(project);
  const listLocations = (isExcluded: boolean): Set<string> =>
    new Set(
      packageGroups
        .filter(({ group }) => excludedGroups.has(group) === isExcluded)
        .flatMap(({ group }) => group.declarations.map(formatLocation)),
    );
  const [excluded, included] = [listLocations(true), listLocations(false)];
  return project.declarations.filter((declaration) => {
    if (excluded.has(formatLocation(declaration)) && !included.has(formatLocation(declaration))) return false;
    const { name, marker, specifier, conditional } = declaration;
    const isUncertain =
      conditional ||
      (memberKeys.has(getDeclarationKey(declaration)) && !installableKeys.has(getDeclarationKey(declaration)));
    const from = versionChanges.find((versionChange) => versionChange.name === name)?.from;
    return isMarkerTrue(marker, interpreter.version) && !(isUncertain && from && !satisfiesSpecifier(specifier, from));
  });
}

function createPinEdits(
  upgrade: ResolvedUpgrade,
  declaration: Declaration,
  hashes: Record<string, string[]>,
  isCompiled: boolean,
): PinEdit[] {
  const { name, role } = declaration;
  const replacement = upgrade.replacements[name];
  const to = upgrade.versionChanges.find((versionChange) => versionChange.name === name)?.to;

  if (replacement)
    return isCompiled ? [] : renamePin(declaration, replacement, upgrade.resolution.versions[replacement] ?? "");
  const extras = upgrade.extrasToRemove.filter((removedExtra) => removedExtra.name === name).map(({ extra }) => extra);
  if (!to) return removeExtras(declaration, extras);
  const shouldRaiseLowerBound = upgrade.lowerBoundsToRaise.includes(name) && role === "requirement";
  const versionEdits = updatePin(declaration, { to, raiseLowerBound: shouldRaiseLowerBound });
  return [
    ...removeExtras(declaration, extras),
    ...versionEdits,
    ...(versionEdits.length > 0 ? replaceHashes(declaration, hashes[name] ?? []) : []),
  ];
}

/** The declarations of each compiled requirements file, which must list every transitive dependency. */
function groupByCompiledFile(declarations: readonly Declaration[], poetryExportPaths: string[]): Declaration[][] {
  const isPoetryExport = ({ path }: Declaration): boolean => poetryExportPaths.includes(path);
  const paths = new Set(
    declarations
      .filter(
        (declaration) =>
          declaration.entry && (declaration.indirect || declaration.hashOptionsRange || isPoetryExport(declaration)),
      )
      .map(({ path }) => path),
  );
  return [...paths].map((path) => declarations.filter((declaration) => declaration.path === path && declaration.entry));
}

function syncCompiledFile(
  upgrade: ResolvedUpgrade,
  fileDeclarations: Declaration[],
  hashes: Record<string, string[]>,
): PinEdit[] {
  const { versions, parents } = upgrade.resolution;
  const removedNames = listRemovedPackages(upgrade, listNames(fileDeclarations));
  const removedDeclarations = fileDeclarations.filter(
    ({ name, indirect }) => removedNames.includes(name) && (indirect || name in upgrade.replacements),
  );
  const remainingDeclarations = fileDeclarations.filter((declaration) => !removedDeclarations.includes(declaration));
  const addedNames = listAddedPackages(upgrade, listNames(fileDeclarations));
  const additions = addedNames.flatMap((name) => {
    const anchor =
      remainingDeclarations.findLast((declaration) => declaration.name < name) ?? remainingDeclarations.at(-1);
    const via = parents[name]?.filter((parent) => [...listNames(fileDeclarations), ...addedNames].includes(parent));
    return anchor ? addPin(anchor, createRequirement(name, `==${versions[name]}`), { hashes: hashes[name], via }) : [];
  });
  return [...additions, ...removedDeclarations.flatMap(removePin)];
}

/**
 * Inserts each new requirement next to the upgraded one, once per file, or else after the project's last requirement.
 */
function addRequirements(upgrade: ResolvedUpgrade, declarations: readonly Declaration[]): PinEdit[] {
  const anchorKeys = new Set(
    declarations.filter(({ role, entry }) => role === "requirement" && entry).map(getDeclarationKey),
  );
  const requestedNames = upgrade.versionChanges.filter(({ why }) => why === "asked").map(({ name }) => name);
  const groups = listPackageGroups(upgrade.context.project)
    .map(({ group }) => group)
    .sort((a, b) => GROUP_CATEGORIES.indexOf(getGroupCategory(a)) - GROUP_CATEGORIES.indexOf(getGroupCategory(b)))
    .map((group) => group.declarations.filter((declaration) => anchorKeys.has(getDeclarationKey(declaration))));
  const requestedAnchors = groups.flatMap((group) =>
    group.filter(({ name }) => requestedNames.includes(name)).map((anchor) => ({ beside: anchor, group })),
  );
  const [mainGroup = []] = groups.filter((group) => group.length > 0);
  const insertionPoints =
    requestedAnchors.length > 0
      ? requestedAnchors
      : mainGroup.slice(-1).map((anchor) => ({ beside: anchor, group: mainGroup }));

  // Edited code requires the new version, even if the package was only a transitive dependency until now.
  const undeclared = toPinnedRequirements(getNewVersions(upgrade))
    .filter(
      ({ name }) =>
        upgrade.lowerBoundsToRaise.includes(name) &&
        !upgrade.context.project.declarations.some((declaration) => declaration.name === name),
    )
    .filter(({ name }) => !Object.values(upgrade.replacements).includes(name))
    .map((pin) => ({ ...pin, specifier: pin.specifier.replace("==", ">=") }));
  return insertionPoints
    .filter(
      ({ beside: anchor }, index) =>
        insertionPoints.findIndex((insertionPoint) => insertionPoint.beside.path === anchor.path) === index,
    )
    .flatMap(({ beside: anchor, group }) =>
      [...upgrade.addedRequirements, ...undeclared]
        .filter(({ name }) => !listNames(group).includes(name))
        .flatMap((requirement) => addPin(anchor, matchPinStyle(anchor, requirement, upgrade))),
    );
}

function matchPinStyle(anchor: Declaration, requirement: Requirement, { resolution }: ResolvedUpgrade): Requirement {
  const version = resolution.versions[requirement.name];
  if (!version || requirement.url) return requirement;
  if (getExactVersion(anchor.specifier)) return { ...requirement, specifier: `==${version}` };
  // No older version was tested with the upgrade.
  const options = { to: version, raiseLowerBound: true, published: true };
  return { ...requirement, specifier: updateSpecifier({ text: requirement.specifier, dialect: "pep440" }, options) };
}

/** An upper bound such as `<3.13` is raised to allow the entire minor version. */
function getPythonTargetVersion({ specifierText, specifier }: Declaration, version: string): string {
  return specifierText?.dialect === "bare" || satisfiesSpecifier(specifier, version) || specifier.includes("<=")
    ? version
    : truncateVersion(version, 2);
}

/** `updateExternalFiles` edits the others. setup.py is a manifest, although its name matches a script's. */
function isInManifest({ path }: Declaration): boolean {
  return (getExternalFileKind(path) ?? "script") === "script";
}

function listNames(declarations: readonly Declaration[]): string[] {
  return declarations.map(({ name }) => name);
}

/** Includes the offset, because inline TOML tables put several groups on one line. */
function formatLocation(declaration: Declaration): string {
  return `${getDeclarationKey(declaration)}:${declaration.entry?.start}`;
}

function getDeclarationKey({ path, line, name }: Declaration): string {
  return `${path}:${line}:${name}`;
}
