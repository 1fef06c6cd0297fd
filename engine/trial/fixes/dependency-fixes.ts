import type { UpgradedEnvironment } from "../../environments/upgraded-environment.js";
import { findReplacedExtras } from "../../packs/load.js";
import { findImports, getImportTarget } from "../../python/semantics/imports.js";
import { getTopLevelModule, hasPathPrefix } from "../../python/semantics/inferred-value.js";
import { getPackFiles } from "../../scan/prepare-upgrades.js";
import type { ScanFinding } from "../../scan/types.js";
import { withRequirements, type EditSet } from "../edits/edit-set.js";
import type { UpgradeAttempt } from "../upgrade-attempt.js";

/**
 * Declares each package that was only a transitive dependency of the old version, and that the project imports, either
 * originally or through a rewritten import.
 */
export function declareRemovedDependencies(
  { builder }: UpgradeAttempt,
  editSet: EditSet,
  { moves: versionChanges }: UpgradedEnvironment,
): EditSet {
  const removedPackages = versionChanges.filter(({ to }) => to === null);
  const hasReplacementPackage = versionChanges.some(({ from, why }) => from === null && why === "asked");
  if (removedPackages.length === 0 || hasReplacementPackage) return editSet;
  builder.synchronizeScanner(editSet);
  const unresolvedFindings = builder.scanner
    .scan()
    .findings.filter((finding) => finding.certainty === "certain" && !finding.ignored);
  // The environment lookups precede the rewrites, so a rewritten import has no finding of its own.
  const isRewriteTarget = (name: string): boolean => {
    const modules = builder.scanner.getReleases(name)?.from.modules ?? [];
    const hasImport = (text: string): boolean =>
      findImports(builder.scanner.parseSyntax(text)).some((item) =>
        modules.some((module) => hasPathPrefix(getImportTarget(item), module)),
      );
    return editSet.files
      .values()
      .some(
        ({ text, originalText }) =>
          modules.some((module) => text.includes(getTopLevelModule(module))) &&
          hasImport(text) &&
          !hasImport(originalText),
      );
  };
  const requirements = removedPackages
    .filter(({ name }) => unresolvedFindings.some(({ library }) => library === name) || isRewriteTarget(name))
    .map(({ name, from }) => `${name}>=${from}`);
  return withRequirements(editSet, requirements);
}

/** Returns a filter that rejects optional rewrites for a package whose upgrade the user did not request. */
export function createRewriteFilter({ initialUpgrade }: UpgradeAttempt): (finding: ScanFinding) => boolean {
  const requestedNames = new Set(initialUpgrade.moves.filter(({ why }) => why === "asked").map(({ name }) => name));
  return ({ library, severity, hasFailed, change }) =>
    requestedNames.has(library) || severity === "breaking" || hasFailed === true || change?.kind === "removed";
}

/** Replaces each extra that the new version removed with the requirements that its rule pack lists. */
export async function replaceRemovedExtras(
  { context }: UpgradeAttempt,
  base: EditSet,
  { removedExtras, moves: versionChanges }: UpgradedEnvironment,
): Promise<EditSet> {
  let editSet = base;
  for (const removedExtra of removedExtras) {
    const { name, from, to } = versionChanges.find((versionChange) => versionChange.name === removedExtra.name) ?? {};
    const requirements =
      name &&
      from &&
      to &&
      (await findReplacedExtras({ name, from, to }, getPackFiles(context.plan.project))).get(removedExtra.extra);
    if (!requirements) continue;
    editSet = { ...withRequirements(editSet, requirements), replacedExtras: [...editSet.replacedExtras, removedExtra] };
  }
  return editSet;
}
