import assert from "node:assert/strict";
import * as fc from "fast-check";
import { groupFailures } from "../../../engine/trial/upgrade-all/failure-groups.js";
import { bisectUpgrades, type RunAttempt } from "../../../engine/trial/upgrade-all/bisection.js";
import { createTrialOutcome } from "../../../engine/trial/run-attempt.js";

const NAMES = [..."abcdefghijkl"];
const CANDIDATES = NAMES.map((name) => ({ name, from: "1", version: "2" }));

/**
 * The single test fails if all packages in `moved` are upgraded and `unless` is not. The first matching condition masks
 * later ones.
 */
interface FailureCondition {
  moved: string[];
  unless?: string;
  /** The packages that the traceback points to, correctly or not. */
  hints?: string[];
}

function findFailingConditionIndex(conditions: FailureCondition[], names: string[]) {
  return conditions.findIndex(
    ({ moved, unless = "" }) => moved.every((name) => names.includes(name)) && !names.includes(unless),
  );
}

async function runBisection(conditions: FailureCondition[]) {
  const attemptKeys = new Set<string>();
  const runAttempt: RunAttempt = async (targets, { scope } = {}) => {
    const names = targets.map(({ name }) => name);
    attemptKeys.add(`${names} ${scope}`);
    const conditionIndex = findFailingConditionIndex(conditions, names);
    const broken =
      conditionIndex < 0
        ? []
        : [{ id: "t", before: "passed", after: "failed", error: `Error ${NAMES[conditionIndex]}` }];
    const verdictDetails = {
      verdict: conditionIndex < 0 ? "pass" : "fail",
      reason: null,
      summary: "",
      next: "",
      detail: null,
    };
    const versionChanges = names.map((name) => ({ name, from: "1", to: "2", why: "asked" }));
    const outcome = createTrialOutcome(verdictDetails as never, { moves: versionChanges } as never);
    Object.assign(outcome.tests, { broken, held: conditionIndex < 0 ? ["t"] : [] });
    const attemptResult = { outcome, editRequiredFindings: [] };
    const hints = (conditions[conditionIndex]?.hints ?? []).filter((name) => names.includes(name));
    const candidateCauses = hints.map((library) => ({ library, responsibleNames: [library], isProven: false }));
    return {
      ...attemptResult,
      attributions: groupFailures(attemptResult).map((failureGroup) => ({
        failureGroup,
        candidateCauses,
        raisingDistribution: undefined,
      })),
    };
  };
  const bisection = await bisectUpgrades(CANDIDATES, runAttempt);
  if (!bisection.ok) return { taken: [], blamed: [], attempts: attemptKeys.size };
  const { passingAttempt, holdBackReasons } = bisection;
  const upgradedNames = passingAttempt?.outcome.moves.map(({ name }) => name) ?? [];
  return { taken: upgradedNames, blamed: [...holdBackReasons.keys()].sort(), attempts: attemptKeys.size };
}

describe("bisectUpgrades", () => {
  const name = fc.constantFrom(...NAMES);
  const hints = fc.uniqueArray(name, { maxLength: 3 });

  it("needs one extra attempt with a correct traceback hint, and at most six attempts without a hint", async () => {
    const [withHint, withoutHint] = [
      await runBisection([{ moved: ["h"], hints: ["h"] }]),
      await runBisection([{ moved: ["h"] }]),
    ];
    assert.deepEqual([withHint.blamed, withHint.attempts, withoutHint.blamed], [["h"], 2, ["h"]]);
    assert.ok(withoutHint.attempts <= 6);
  });

  it("bisects a changed result with only its tests, and compares their values", async () => {
    const change = { id: "1", path: "shop.py", symbol: "total", tests: ["t"] };
    const optionsByAttempt: unknown[] = [];
    const bisection = await bisectUpgrades(CANDIDATES, async (targets, options) => {
      optionsByAttempt.push(options);
      const isChanged = targets.some(({ name }) => name === "h") && (!options || options.comparesValues);
      const verdict = isChanged ? { verdict: "inconclusive", reason: "behavior_changed" } : { verdict: "pass" };
      const outcome = createTrialOutcome(verdict, { behaviorChanges: isChanged ? [change] : [] });
      const attemptResult = { outcome, editRequiredFindings: [] };
      const attributions = groupFailures(attemptResult).map((failureGroup) => ({ failureGroup, candidateCauses: [] }));
      return { ...attemptResult, attributions };
    });
    assert.deepEqual([...bisection.holdBackReasons.keys()], ["h"]);
    assert.equal(optionsByAttempt.filter((options) => !options).length, 2);
    assert.deepEqual(optionsByAttempt[1], { scope: ["t"], comparesValues: true });
  });

  it("keeps an upgrade that fails only when another upgrade is excluded", async () => {
    assert.deepEqual((await runBisection([{ moved: ["a"], unless: "l" }, { moved: ["h"] }])).blamed, ["h"]);
  });

  it("stops early and holds back nothing when every upgrade fails identically", async () => {
    const { blamed: heldBackNames, attempts: attemptCount } = await runBisection([{ moved: [] }]);
    assert.deepEqual(heldBackNames, []);
    assert.ok(attemptCount <= 7);
  });

  it("holds back exactly the upgrades that fail alone, regardless of traceback hints", async () => {
    const conditions = fc.uniqueArray(fc.record({ name, hints }), {
      maxLength: 4,
      selector: (condition) => condition.name,
    });
    await fc.assert(
      fc.asyncProperty(conditions, async (generatedConditions) => {
        const { blamed: heldBackNames } = await runBisection(
          generatedConditions.map((condition) => ({ moved: [condition.name], hints: condition.hints })),
        );
        assert.deepEqual(heldBackNames, generatedConditions.map((condition) => condition.name).sort());
      }),
      { numRuns: 500, seed: 1 },
    );
  });

  it("always returns a passing set and holds back all other upgrades", async () => {
    const moved = fc.uniqueArray(name, { minLength: 1, maxLength: 2 });
    const conditions = fc.array(fc.record({ moved, unless: name, hints }, { requiredKeys: ["moved"] }), {
      maxLength: 6,
    });
    await fc.assert(
      fc.asyncProperty(conditions, async (generatedConditions) => {
        const { taken: upgradedNames, blamed: heldBackNames } = await runBisection(generatedConditions);
        assert.equal(findFailingConditionIndex(generatedConditions, upgradedNames), -1);
        assert.deepEqual([...upgradedNames, ...heldBackNames].sort(), NAMES);
      }),
      { numRuns: 500, seed: 1 },
    );
  });
});
