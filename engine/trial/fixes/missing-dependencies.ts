import { findMissingDependencies } from "../../packs/load.js";
import { getPackFiles } from "../../scan/prepare-upgrades.js";
import { withRequirements } from "../edits/edit-set.js";
import type { UpgradeAttempt } from "../upgrade-attempt.js";
import type { FixStrategy } from "./fix-strategy.js";

/**
 * Declares the packages that an upgraded library needs and does not install, when a test's error matches a `dependency`
 * entry of its rule pack. The error may have masked another, so an equal failure count is accepted.
 */
export function createMissingDependencyStrategy({ context }: UpgradeAttempt): FixStrategy {
  const triedRequirements = new Set<string>();
  return async function* (current) {
    const errors = current.broken.flatMap(({ error }) => error ?? []);
    const packFiles = getPackFiles(context.plan.project);
    const missingRequirements = await Promise.all(
      current.after.moves.flatMap(({ name, from, to }) =>
        from && to ? findMissingDependencies({ name, from, to }, errors, packFiles) : [],
      ),
    );
    const requirements = missingRequirements.flat().filter((requirement) => !triedRequirements.has(requirement));
    if (requirements.length === 0) return undefined;
    for (const requirement of requirements) triedRequirements.add(requirement);
    const result = yield { editSet: withRequirements(current.editSet, requirements), previous: current };
    return result && result.broken.length <= current.broken.length ? result : undefined;
  };
}
