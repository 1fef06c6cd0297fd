import {
  listDependents,
  findOwningDistribution,
  findDistributionMetadata,
} from "../../environments/venv/distribution-metadata.js";
import type { Environment, UpgradeTarget } from "../../environments/types.js";
import { findLatestProjectVersion } from "../../environments/outdated.js";
import { isBlockingFinding } from "../../scan/scan-project.js";
import { getCompatibleRange } from "../../project/requirements/versions.js";
import { memoize } from "../../python/syntax/memoize.js";
import type { TestChange } from "../../test-runs/types.js";
import { toErrorInfo } from "../../system/errors.js";
import type { EditSet } from "../edits/edit-set.js";
import type { UpgradeAttempt, TestedEditSet } from "../upgrade-attempt.js";
import { createRewriteFilter, declareRemovedDependencies, replaceRemovedExtras } from "./dependency-fixes.js";
import {
  findFailedImporters,
  getLibraryFrames,
  findIncompleteModules,
  findOutdatedOptionalDependencies,
  getErrorSignature,
  hasResolvedImportErrors,
} from "./failure-progress.js";
import type { FixSearch, FixStrategy } from "./fix-strategy.js";

/** Dependent upgrades can chain: upgrading Jinja2 fixes its own import, but breaks the old Flask. */
const MAX_CHAIN_LENGTH = 6;
const MAX_ATTEMPT_COUNT = 15;
/** The search stops after this many consecutive test runs that leave the errors unchanged. */
const MAX_INEFFECTIVE_RUN_COUNT = 6;

/**
 * Upgrades a distribution that fails with the upgraded package, and keeps that upgrade if fewer tests regress. Failing
 * that, it keeps the first upgrades that resolve every import error, so that the other strategies and the report get
 * the errors that the imports masked.
 */
export function createDependentUpgradeStrategy(attempt: UpgradeAttempt): FixStrategy {
  const triedKeys = new Set<string>();
  const testedChangeKeys = new Set<string>();
  let ineffectiveRunCount = 0;
  let importableEditSet: EditSet | undefined;
  // With --all, bisection handles the errors that the requested upgrades cause.
  const isBisected = attempt.context.request.all;

  async function* searchUpgradeChain(
    initial: TestedEditSet,
    previous: TestedEditSet,
    chain: readonly string[],
  ): FixSearch {
    const failures = findUnexplainedFailures(attempt, previous);
    const candidateNames = await findCandidateDistributions(previous, isBisected ? failures.map(trimFrames) : failures);
    for (const name of candidateNames.filter((candidateName) => !chain.includes(candidateName))) {
      for await (const dependentUpgrade of generateCandidateVersions(attempt, previous, name)) {
        if (ineffectiveRunCount >= MAX_INEFFECTIVE_RUN_COUNT) return undefined;
        const dependentUpgrades = [
          ...previous.editSet.dependentUpgrades.filter((upgrade) => upgrade.name !== name),
          dependentUpgrade,
        ];
        const key = JSON.stringify(dependentUpgrades);
        if (triedKeys.has(key) || triedKeys.size >= MAX_ATTEMPT_COUNT) continue;
        triedKeys.add(key);
        const editSet = await buildUpgradeEditSet(attempt, previous, dependentUpgrades, testedChangeKeys);
        const testedEditSet = editSet && (yield { editSet, previous });
        if (testedEditSet && testedEditSet.broken.length < initial.broken.length) return testedEditSet;
        // If the errors are identical, this version had no effect, so extending the chain from it is pointless.
        const hasEffect =
          testedEditSet && getErrorSignature(testedEditSet.broken) !== getErrorSignature(previous.broken);
        if (isBisected && hasEffect && testedEditSet.broken.length === initial.broken.length) return testedEditSet;
        if (testedEditSet) ineffectiveRunCount = hasEffect ? 0 : ineffectiveRunCount + 1;
        if (testedEditSet && hasResolvedImportErrors(initial.broken, testedEditSet.broken))
          importableEditSet ??= editSet;
        const chainResult =
          hasEffect &&
          chain.length + 1 < MAX_CHAIN_LENGTH &&
          (yield* searchUpgradeChain(initial, testedEditSet, [...chain, name]));
        if (chainResult) return chainResult;
      }
    }
    return undefined;
  }

  return async function* (current) {
    ineffectiveRunCount = 0;
    importableEditSet = undefined;
    const improvedResult = yield* searchUpgradeChain(current, current, []);
    if (improvedResult || !importableEditSet) return improvedResult;
    // Later proposals replaced this edit set in the workspace, so it is installed and tested again.
    const testedEditSet = yield { editSet: importableEditSet, previous: current };
    return testedEditSet && hasResolvedImportErrors(current.broken, testedEditSet.broken) ? testedEditSet : undefined;
  };
}

/** Keeps only the innermost frame outside the standard library, so that no other distribution in the traceback becomes a candidate. */
function trimFrames(test: TestChange): TestChange {
  return { ...test, frames: test.frames?.filter(({ origin }) => origin !== "other").slice(-1) };
}

/** Returns undefined if `dependentUpgrades` do not install, or resolve to versions that were already tested. */
async function buildUpgradeEditSet(
  attempt: UpgradeAttempt,
  previous: TestedEditSet,
  dependentUpgrades: UpgradeTarget[],
  testedChangeKeys: Set<string>,
): Promise<EditSet | undefined> {
  const { name, version = "its newest allowed version" } = dependentUpgrades.at(-1) ?? {};
  attempt.context.reporter.reportStatus(`The failure is inside ${name}: trying to upgrade it too, to ${version}.`);
  const editSet = { ...previous.editSet, dependentUpgrades };
  const after = await attempt.install(editSet).catch(ignoreUnknownRelease);
  const changeKey = JSON.stringify(after?.moves);
  const isDuplicate = changeKey === JSON.stringify(previous.after.moves) || testedChangeKeys.has(changeKey);
  testedChangeKeys.add(changeKey);
  if (!after?.ok || isDuplicate) return undefined;
  const base = await replaceRemovedExtras(attempt, editSet, after);
  return declareRemovedDependencies(
    attempt,
    await attempt.builder.applyRules(base, createRewriteFilter(attempt)),
    after,
  );
}

/** Returns the regressed tests that do not fail at a blocking finding. No dependent upgrade could fix the others. */
function findUnexplainedFailures({ builder: { scanner } }: UpgradeAttempt, { broken }: TestedEditSet): TestChange[] {
  const getBlockingFindings = memoize((path: string) =>
    scanner.scanFile(path).filter((finding) => finding.source === "release" && isBlockingFinding(finding)),
  );
  return broken.filter(({ frames = [] }) => {
    const frame = frames.findLast(({ origin }) => origin === "project");
    return (
      !frame ||
      !getBlockingFindings(frame.path).some(({ line, endLine }) => line <= frame.line && frame.line <= endLine)
    );
  });
}

/**
 * Returns the owners of missing submodules and names, then the distributions in the tracebacks after the last project frame,
 * innermost first: the dependents of an upgraded package, the distribution that raised the error if it declares no
 * requirements, and those that fail to import a name that an upgraded package removed.
 */
async function findCandidateDistributions(
  { after: { environment, moves: versionChanges } }: TestedEditSet,
  broken: readonly TestChange[],
): Promise<string[]> {
  const files = new Set(
    broken.flatMap((test) =>
      getLibraryFrames(test)
        .map((frame) => frame.path)
        .reverse(),
    ),
  );
  const dependents = (
    await Promise.all(versionChanges.map((versionChange) => listDependents(environment, versionChange.name)))
  ).flat();
  const requestedNames = versionChanges
    .filter((versionChange) => versionChange.why === "asked")
    .map((versionChange) => versionChange.name);
  const tracebackNames = await findOwners(environment, files);
  const [raisingName] = tracebackNames;
  const raisingMetadata = raisingName
    ? await findDistributionMetadata(environment.sitePackages, raisingName)
    : undefined;
  const hasNoRequirements = raisingMetadata?.requires.length === 0;
  const tracebackCandidates = tracebackNames.filter(
    (name) =>
      requestedNames.includes("python") || dependents.includes(name) || (hasNoRequirements && name === raisingName),
  );
  // A test client or a CLI runner may catch the error, so the distribution appears only in the message.
  const errorTokens = new Set(
    broken.flatMap(({ error = "" }) => error.match(/[A-Z]?[a-z\d]+/g) ?? []).map((token) => token.toLowerCase()),
  );
  const mentionedDependents = dependents.filter(
    (name) => name !== "pytest" && name.split("-").every((token) => errorTokens.has(token)),
  );
  // A distribution that just changed version removed the submodule or name on purpose.
  const hasChangedVersion = (name: string): boolean =>
    versionChanges.some((versionChange) => versionChange.name === name);
  const missingModules = await findMissingModuleOwners(environment, broken);
  const moduleOwners = missingModules.map(({ owner }) => owner).filter((name) => !hasChangedVersion(name));
  const changedModules = missingModules.filter(({ owner }) => hasChangedVersion(owner)).map(({ module }) => module);
  const importers = await findOwners(environment, findFailedImporters(broken, changedModules));
  // The new version of the raising distribution may need a newer version of a package that it only integrates with.
  const optionalDependencies =
    raisingName && hasChangedVersion(raisingName)
      ? findOutdatedOptionalDependencies(raisingMetadata?.requires ?? [], environment.freeze)
      : [];
  const names = [
    ...moduleOwners,
    ...tracebackCandidates,
    ...importers,
    ...optionalDependencies,
    ...mentionedDependents,
  ];
  return [...new Set(names)].filter((name) => !requestedNames.includes(name));
}

/** Returns the installed distributions that lack a submodule or a name. Such a distribution has no traceback frame. */
async function findMissingModuleOwners(
  environment: Environment,
  broken: readonly TestChange[],
): Promise<{ module: string; owner: string }[]> {
  const moduleOwners = await Promise.all(
    findIncompleteModules(broken).map(async (module) =>
      (await findOwners(environment, [`${module}.py`, `${module}/__init__.py`])).map((owner) => ({ module, owner })),
    ),
  );
  return moduleOwners.flat();
}

async function findOwners(environment: Environment, files: Iterable<string>): Promise<string[]> {
  const owners = await Promise.all([...new Set(files)].map((file) => findOwningDistribution(environment, file)));
  return owners.filter((name) => name !== undefined);
}

/**
 * Yields the smallest upgrade first. A range resolves to the newest version compatible with the other packages; an
 * exact version also upgrades its requirements.
 */
async function* generateCandidateVersions(
  { context }: UpgradeAttempt,
  { after }: TestedEditSet,
  name: string,
): AsyncGenerator<UpgradeTarget> {
  const { freeze, pythonVersion } = after.environment;
  const interpreter = { ...context.plan.interpreter, version: pythonVersion };
  const installedVersion = freeze[name] ?? "0";
  const findNewestVersion = (range?: string): Promise<string | undefined> =>
    findLatestProjectVersion(context.plan.project, interpreter, name, range).catch(ignoreUnknownRelease);
  const newestCompatibleVersion = await findNewestVersion(`==${getCompatibleRange(installedVersion)}`);
  // A range without a newer release cannot change a version, but would count toward MAX_ATTEMPT_COUNT.
  if (newestCompatibleVersion !== installedVersion) yield { name, version: getCompatibleRange(installedVersion) };
  yield { name };
  if (newestCompatibleVersion && newestCompatibleVersion !== installedVersion)
    yield { name, version: newestCompatibleVersion };
  const newestVersion = await findNewestVersion();
  if (!newestVersion || newestVersion === newestCompatibleVersion) return;
  // The newest version may require a later version of the upgraded package than the requested one.
  yield { name, version: getCompatibleRange(newestVersion) };
  yield { name, version: newestVersion };
}

/** A dependent package with no version to upgrade to must not fail the trial. */
function ignoreUnknownRelease(error: unknown): undefined {
  if (toErrorInfo(error)?.kind !== "unknown_release") throw error;
}
