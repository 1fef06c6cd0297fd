import { TestFileIndex, getTestFilePath } from "../../contracts/evaluation/test-file-index.js";
import type { Environment } from "../../environments/types.js";
import { listDependents } from "../../environments/venv/distribution-metadata.js";
import type { AttemptResult, TrialOutcome } from "../run-attempt.js";
import { createTrialScanner, toScanUpgrades } from "../scanner-setup.js";
import type { TrialContext } from "../trial-context.js";
import { attributeFailures } from "../upgrade-all/failure-attribution.js";

/**
 * Sets `package` on each regression that has exactly one candidate cause: by its traceback and findings, or else by the
 * changed packages that its test file imports. `attemptResult` must be the latest attempt.
 */
export async function addRegressionCauses(
  context: TrialContext,
  attemptResult: AttemptResult,
  before: Environment,
): Promise<TrialOutcome> {
  const { outcome, environment } = attemptResult;
  if (!environment || outcome.tests.broken.length === 0) return outcome;
  const causesById = new Map<string, string | undefined>();
  for (const { failureGroup, candidateCauses } of await attributeFailures(attemptResult, before)) {
    const cause =
      candidateCauses.find(({ isProven }) => isProven)?.library ??
      getOnlyItem(candidateCauses.map(({ library }) => library));
    for (const { id } of failureGroup.broken) causesById.set(id, cause);
  }
  const needsImports = outcome.tests.broken.some(({ id }) => causesById.get(id) === undefined);
  const listImportedChanges = needsImports
    ? await indexImportedChanges(context, outcome, before, environment)
    : () => [];
  const broken = outcome.tests.broken.map((test) => ({
    ...test,
    package: causesById.get(test.id) ?? getOnlyItem(listImportedChanges(test.id)),
  }));
  return { ...outcome, tests: { ...outcome.tests, broken } };
}

/** Returns a lookup of the changed packages that a test imports, through project files or other changed packages. */
async function indexImportedChanges(
  context: TrialContext,
  { moves: versionChanges }: TrialOutcome,
  before: Environment,
  after: Environment,
): Promise<(testId: string) => string[]> {
  const names = versionChanges.map(({ name }) => name);
  if (names.length === 1) return () => names;
  // A change of the interpreter can affect any test.
  if (names.includes("python")) return () => [];
  const scanner = await createTrialScanner(context, toScanUpgrades(versionChanges, before, after), after.pythonVersion);
  const pathsByName = new Map<string, string[]>();
  try {
    for (const name of names) {
      const dependentNames = new Set([name]);
      for (const dependentName of dependentNames)
        for (const dependent of await listDependents(after, dependentName)) dependentNames.add(dependent);
      pathsByName.set(
        name,
        [...dependentNames].flatMap((library) => scanner.listDependentPaths(library)),
      );
    }
  } finally {
    scanner.dispose();
  }
  const testFileIndex = new TestFileIndex(context.newCopy.files);
  return (testId) => {
    const testPath = getTestFilePath(testFileIndex.findTestKey(testId) ?? "");
    const isLoadedByTest = (path: string): boolean =>
      path === testPath || (/(^|\/)conftest\.py$/.test(path) && testPath.startsWith(path.replace(/conftest\.py$/, "")));
    return names.filter((name) => pathsByName.get(name)?.some(isLoadedByTest));
  };
}

function getOnlyItem(items: readonly string[]): string | undefined {
  return new Set(items).size === 1 ? items[0] : undefined;
}
