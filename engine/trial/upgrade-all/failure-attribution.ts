import { findOwningDistribution, findDistributionMetadata } from "../../environments/venv/distribution-metadata.js";
import type { Environment, VersionChange } from "../../environments/types.js";
import { listUpperBoundedPackages, listMentionedPackages } from "../../environments/uv/uv-errors.js";
import { isMarkerTrue } from "../../project/requirements/markers.js";
import type { Requirement } from "../../project/types.js";
import { normalizeName } from "../../project/requirements/package-name.js";
import { satisfiesSpecifier, getLowerBound, getCompatibleRange } from "../../project/requirements/versions.js";
import { groupFailures, type FailureGroup } from "./failure-groups.js";
import type { AttemptResult } from "../run-attempt.js";

/** Matches Python's error messages for a missing module or module attribute. */
const MISSING_NAME_PATTERN = /(?:cannot import name '\w+' from|No module named|^AttributeError: module) '(\w+)/;

export interface CandidateCause {
  library: string;
  /**
   * The requested upgrades to hold back so that `library` is not upgraded: itself, and those that upgrade it
   * transitively.
   */
  responsibleNames: string[];
  /** The cause is certain, so no run is needed to confirm it. */
  isProven: boolean;
}

export interface FailureAttribution {
  failureGroup: FailureGroup;
  /** Sorted by descending likelihood. */
  candidateCauses: CandidateCause[];
  /** The distribution that raised the error, if its version did not change. */
  raisingDistribution: string | undefined;
}

/**
 * Finds the candidate causes of each failure group. `attemptResult` must be the latest attempt, because the next one
 * modifies its environment.
 */
export async function attributeFailures(
  attemptResult: AttemptResult,
  before: Environment,
): Promise<FailureAttribution[]> {
  const { outcome, environment } = attemptResult;
  const dependencyGraph = environment && (await DependencyGraph.read(outcome.moves, before, environment));
  return Promise.all(
    groupFailures(attemptResult).map(async (failureGroup) =>
      dependencyGraph && failureGroup.broken.length + failureGroup.findings.length > 0
        ? attributeTestFailure(failureGroup, attemptResult, dependencyGraph)
        : {
            failureGroup,
            candidateCauses: failureGroup.behaviorChange
              ? (dependencyGraph?.findCandidateCauses(failureGroup.behaviorChange.package ?? "", false) ?? [])
              : findCausesInVerdict(attemptResult),
            raisingDistribution: undefined,
          },
    ),
  );
}

async function attributeTestFailure(
  failureGroup: FailureGroup,
  { outcome }: AttemptResult,
  dependencyGraph: DependencyGraph,
): Promise<FailureAttribution> {
  const { before, after } = dependencyGraph;
  const [test] = failureGroup.broken;
  const { error = "", frames = [] } = test ?? {};
  const innerFrames = frames.slice(frames.findLastIndex(({ origin }) => origin === "project") + 1);
  const files = new Set(innerFrames.filter(({ origin }) => origin === "library").map(({ path }) => path));
  const tracebackDistributions = (
    await Promise.all([...files].map((file) => findOwningDistribution(after, file)))
  ).flatMap((name) => name ?? []);
  const raisingDistribution = tracebackDistributions.slice(-1).find((name) => !dependencyGraph.findVersionChange(name));

  const module = MISSING_NAME_PATTERN.exec(error)?.[1];
  const provenLibrary = failureGroup.findings[0]?.library ?? (module && (await findModuleDistribution(module, before)));
  const errorTokens = error.match(/[A-Za-z][\w-]*/g) ?? [];
  // The library that the project called comes first: holding it back affects the fewest other upgrades.
  const likelyLibraries = [
    ...tracebackDistributions,
    ...errorTokens.map(normalizeName),
    ...outcome.places
      .filter((finding) => finding.source !== "run" && test && finding.tests.includes(test.id))
      .map(({ library }) => library),
    ...(raisingDistribution ? await dependencyGraph.listRequirementNames(raisingDistribution) : []),
  ];
  const candidateCauses = [...new Set([...(provenLibrary ? [provenLibrary] : []), ...likelyLibraries])].flatMap(
    (library) => dependencyGraph.findCandidateCauses(library, library === provenLibrary),
  );
  return { failureGroup, candidateCauses, raisingDistribution };
}

/** Of two conflicting packages, the one on which the other sets an upper bound is held back first. */
function findCausesInVerdict({ outcome: { moves: versionChanges, summary, detail } }: AttemptResult): CandidateCause[] {
  const requestedNames = versionChanges.filter(({ why }) => why === "asked").map(({ name }) => name);
  const mentionedNames = listMentionedPackages(detail ?? summary, requestedNames);
  const upperBoundedNames = mentionedNames
    .flatMap((name) => listUpperBoundedPackages(detail ?? "", name))
    .filter((name) => mentionedNames.includes(name));
  return [...new Set([...upperBoundedNames, ...mentionedNames])].map((library) => ({
    library,
    responsibleNames: [library],
    isProven: false,
  }));
}

async function findModuleDistribution(module: string, environment: Environment): Promise<string | undefined> {
  return (
    (await findOwningDistribution(environment, `${module}/__init__.py`)) ??
    findOwningDistribution(environment, `${module}.py`)
  );
}

/** The requirements between the changed packages, before and after the upgrade. */
class DependencyGraph {
  private constructor(
    private readonly versionChanges: readonly VersionChange[],
    readonly before: Environment,
    readonly after: Environment,
    private readonly requirementsByName: ReadonlyMap<string, { before: Requirement[]; after: Requirement[] }>,
  ) {}

  static async read(
    versionChanges: readonly VersionChange[],
    before: Environment,
    after: Environment,
  ): Promise<DependencyGraph> {
    const requirementsByName = new Map<string, { before: Requirement[]; after: Requirement[] }>();
    for (const { name } of versionChanges) {
      requirementsByName.set(name, {
        before: await readActiveRequirements(name, before),
        after: await readActiveRequirements(name, after),
      });
    }
    return new DependencyGraph(versionChanges, before, after, requirementsByName);
  }

  findVersionChange(name: string): VersionChange | undefined {
    return this.versionChanges.find((versionChange) => versionChange.name === name);
  }

  /** Includes the requirements of extras: a framework's test client may need a library that the rest of it does not. */
  async listRequirementNames(name: string): Promise<string[]> {
    const { requires = [] } = (await findDistributionMetadata(this.after.sitePackages, name)) ?? {};
    return requires.map((requirement) => requirement.name);
  }

  findCandidateCauses(library: string, isProven: boolean): CandidateCause[] {
    const versionChange = this.findVersionChange(library);
    if (!versionChange) return [];
    const definiteNames = this.findResponsibleUpgrades(versionChange, true);
    if (definiteNames.length > 0) return [{ library, responsibleNames: definiteNames, isProven }];
    const possibleNames = this.findResponsibleUpgrades(versionChange, false);
    return possibleNames.map((name) => ({
      library,
      responsibleNames: [name],
      isProven: isProven && possibleNames.length === 1,
    }));
  }

  /**
   * Returns the requested upgrades that cause `versionChange`. With `definiteOnly`, returns only those that alone force
   * its new compatible version range.
   */
  private findResponsibleUpgrades(versionChange: VersionChange, definiteOnly: boolean): string[] {
    const reachedChanges = new Set([versionChange]);
    for (const reachedChange of reachedChanges) {
      for (const otherChange of this.versionChanges)
        if (this.causesVersionChange(otherChange, reachedChange, definiteOnly)) reachedChanges.add(otherChange);
    }
    return [...reachedChanges].filter(({ why }) => why === "asked").map(({ name }) => name);
  }

  private causesVersionChange(
    sourceChange: VersionChange,
    { name, from, to }: VersionChange,
    definiteOnly: boolean,
  ): boolean {
    const filterByName = (requirements: Requirement[] = [], target: string): Requirement[] =>
      requirements.filter((requirement) => requirement.name === target);
    const newRequirements = filterByName(this.requirementsByName.get(sourceChange.name)?.after, name);
    if (to === null)
      return !definiteOnly && filterByName(this.requirementsByName.get(sourceChange.name)?.before, name).length > 0;
    if (from === null) return !definiteOnly && newRequirements.length > 0;
    const unsatisfiedRequirements = newRequirements.filter(({ specifier }) => !satisfiesSpecifier(specifier, from));
    if (definiteOnly)
      return unsatisfiedRequirements.some(
        ({ specifier }) => getCompatibleRange(getLowerBound(specifier) ?? from) === getCompatibleRange(to),
      );
    const reverseRequirements = filterByName(this.requirementsByName.get(name)?.before, sourceChange.name);
    return (
      unsatisfiedRequirements.length > 0 ||
      reverseRequirements.some(
        ({ specifier }) => sourceChange.to !== null && !satisfiesSpecifier(specifier, sourceChange.to),
      )
    );
  }
}

async function readActiveRequirements(
  name: string,
  { sitePackages, pythonVersion }: Environment,
): Promise<Requirement[]> {
  const { requires = [] } = (await findDistributionMetadata(sitePackages, name)) ?? {};
  return requires.filter(({ marker }) => !/\bextra\b/.test(marker ?? "") && isMarkerTrue(marker, pythonVersion));
}
