import type { Environment, VersionChange } from "../environments/types.js";
import { NEWLY_ADDED_VERSION } from "../packs/load.js";
import type { Scanner, Upgrade } from "../scan/types.js";
import { createSameVersionUpgrade, openCopyScanner } from "../scan/scanner-setup.js";
import { getOldestPythonVersion, getPackFiles } from "../scan/prepare-upgrades.js";
import { lookUpNames } from "../test-runs/runtime-symbol-lookup.js";
import { isPythonTarget } from "./plan.js";
import type { TrialContext } from "./trial-context.js";

export function toScanUpgrades(
  versionChanges: readonly VersionChange[],
  before: Environment,
  after: Environment,
): Upgrade[] {
  return versionChanges.flatMap(({ name, from, to, why }): Upgrade[] => {
    if (from === null) return to !== null && why === "asked" ? [{ name, from: NEWLY_ADDED_VERSION, to }] : [];
    // A removed package is compared with itself: the lookup in the new environment then reports its names as missing.
    if (to === null) return [createSameVersionUpgrade(name, from, before.sitePackages)];
    return [
      {
        name,
        from,
        to,
        directories: isPythonTarget({ name }) ? undefined : { from: before.sitePackages, to: after.sitePackages },
      },
    ];
  });
}

/**
 * Scans the upgraded copy with `requirementFiles` in their original state, so that line numbers match the user's files.
 */
export async function createTrialScanner(
  context: TrialContext,
  upgrades: Upgrade[],
  pythonVersion: string,
  requirementFiles: readonly string[] = [],
): Promise<Scanner> {
  const { newCopy, plan } = context;
  const originalFiles = new Map<string, Buffer>();
  for (const file of requirementFiles.filter((file) => file.endsWith(".py"))) {
    const original = await newCopy.readOriginal(file);
    if (original) originalFiles.set(file, original);
  }
  const oldestPythonVersion = getOldestPythonVersion(plan.project, pythonVersion);
  return openCopyScanner(
    newCopy,
    { upgrades, pythonVersion, oldestPythonVersion, packFiles: getPackFiles(plan.project) },
    originalFiles,
  );
}

/** Looks up, in both environments, each library name that the project uses. */
export async function recordNameLookups(
  context: TrialContext,
  scanner: Scanner,
  before: Environment,
  after: Environment,
): Promise<void> {
  const names = scanner.listUsedNames();
  if (names.length === 0) return;
  const options = { copy: context.newCopy, sandbox: context.plan.sandbox, signal: context.signal };
  const [lookupsBefore, lookupsAfter] = await Promise.all([
    lookUpNames(before, names, options),
    lookUpNames(after, names, options),
  ]);
  await scanner.recordNameLookups(lookupsBefore, lookupsAfter);
}
