import type { TrialRecord } from "../../../engine/trial/storage/trial-schema.js";

/** Creates a passing trial record, with `overrides` applied. */
export function createTrialRecord(overrides: Partial<TrialRecord> = {}): TrialRecord {
  return {
    format: 1,
    id: "20250101-120000-000000",
    startedAt: new Date().toISOString(),
    seconds: 4,
    request: { targets: [{ name: "greet", version: "2.0" }] },
    folder: "",
    tree: "0".repeat(40),
    commit: "1".repeat(40),
    python: "3.12.1",
    testCommand: "pytest",
    verdict: "pass",
    reason: null,
    summary: "With greet 1.0 → 2.0, 1 passing test still passes.",
    next: "Review the edits and commit them on a branch.",
    detail: null,
    notes: [],
    moves: [{ name: "greet", from: "1.0", to: "2.0", why: "asked" }],
    heldBack: [],
    tests: { passedBefore: 1, held: ["tests.test_a::test_a"], broken: [], flaky: [], fixed: [], unblamed: [] },
    places: [],
    edits: [{ path: "requirements.txt", by: "pin", why: "Moves the pin.", linesRun: [], linesNotRun: [] }],
    files: [{ path: "requirements.txt", before: "0", after: "1" }],
    unwritten: [],
    behaviorChanges: [],
    weakening: [],
    agent: null,
    branch: null,
    ...overrides,
  };
}

/** Creates a failing trial of `testCount` tests, of which `brokenCount` regressed, with up to 200 distinct causes. */
export function createLargeTrial(testCount: number, brokenCount: number): TrialRecord {
  const ids = Array.from(
    { length: testCount },
    (_, index) => `tests.area_${index % 500}.test_orders::test_checkout_case_${index}`,
  );
  const brokenTests = ids.slice(0, brokenCount).map((id, index) => ({
    id,
    before: "passed" as const,
    after: "failed" as const,
    error: `AttributeError: module 'greet' has no attribute 'name_${index % 200}'`,
    frames: [{ path: `shop/module_${index % 200}.py`, line: 7, function: "total", origin: "project" as const }],
    output: `Traceback of case ${index}\n${"    a line of the traceback, about as long as a real one is\n".repeat(30)}`,
  }));
  const tests = {
    passedBefore: testCount,
    held: ids.slice(brokenCount),
    broken: brokenTests,
    flaky: [],
    fixed: [],
    unblamed: [],
  };
  return createTrialRecord({ verdict: "fail", summary: `${brokenCount} tests regressed.`, tests });
}
