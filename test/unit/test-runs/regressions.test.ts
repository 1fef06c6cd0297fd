import assert from "node:assert/strict";
import { toTestRun } from "../../../engine/contracts/definition/baseline.js";
import { compareRuns } from "../../../engine/test-runs/compare.js";
import type { TestOutcome, TestResult } from "../../../engine/test-runs/types.js";
import { parseSetupCommand } from "../../../engine/test-runs/command/setup-command.js";
import { findBaselineIssue } from "../../../engine/test-runs/baseline-validation.js";

function listRegressions(before: TestResult[], after: TestResult[]): string[] {
  return compareRuns(toTestRun(before), toTestRun(after)).broken.map(({ id }) => id);
}

function createTest(outcome: TestOutcome, subtests: Record<string, TestOutcome>): TestResult[] {
  return [{ id: "m::a", outcome, subtests: Object.entries(subtests).map(([label, outcome]) => ({ label, outcome })) }];
}

function createTests(testCount: number, outcome: TestOutcome, getError?: (index: number) => string): TestResult[] {
  return Array.from({ length: testCount }, (_, index) => ({
    id: `m::${outcome}${index}`,
    outcome,
    error: getError?.(index),
  }));
}

describe("regression detection", () => {
  it("reports a failure of a skipped or xfailed test, but not of an already failing test", () => {
    const before = (["skipped", "xfailed", "failed"] as const).map((outcome) => ({ id: `m::${outcome}`, outcome }));
    const after = before.map(({ id }): TestResult => ({ id, outcome: "failed" }));
    assert.deepEqual(listRegressions(before, after), ["m::skipped", "m::xfailed"]);
    assert.deepEqual(listRegressions(before, before), []);
  });

  it("reports a failure in a module that was skipped", () => {
    const before: TestResult[] = [{ id: "::m", outcome: "skipped", hides: 2 }];
    assert.deepEqual(listRegressions(before, [{ id: "m::a", outcome: "failed" }]), ["m::a"]);
    assert.deepEqual(listRegressions(before, [{ id: "::m", outcome: "errored", hides: 2 }]), ["::m"]);
    assert.deepEqual(listRegressions(before, before), []);
  });

  it("reports a regressed subtest when another subtest already failed", () => {
    const before = createTest("failed", { a: "failed", b: "passed", "": "passed" });
    for (const outcome of ["failed", "skipped"] as const) {
      assert.deepEqual(listRegressions(before, createTest("failed", { a: "failed", b: outcome, "": "passed" })), [
        "m::a",
      ]);
    }
    assert.deepEqual(listRegressions(before, createTest("failed", { a: "failed", b: "passed", "": "failed" })), [
      "m::a",
    ]);
    assert.deepEqual(listRegressions(before, [{ id: "m::a", outcome: "errored" }]), ["m::a"]);
    assert.deepEqual(listRegressions(before, createTest("failed", { b: "passed", a: "failed", "": "passed" })), []);
    assert.deepEqual(listRegressions(before, createTest("failed", { x: "failed", y: "passed", "": "passed" })), []);
  });
});

describe("findBaselineIssue", () => {
  const findIssue = (tests: TestResult[], passedCount = 10) =>
    findBaselineIssue(toTestRun([...createTests(passedCount, "passed"), ...tests]));

  it("groups errors that differ only in numbers and quoted values", () => {
    const getError = (index: number) => `ValueError: No entry ${index} for '${"x".repeat(index)}.css'`;
    const issue = findIssue(createTests(6, "failed", getError));
    assert.match(issue!.description, /^6 of 16 tests .*ValueError: No entry/);
    assert.deepEqual(issue!.nextStep, { code: "addSetupCommand" });
    assert.equal(findIssue(createTests(5, "failed", getError)), undefined);
    assert.equal(findIssue(createTests(6, "failed", getError), 24), undefined);
  });

  it("reports a module that is skipped for a missing import", () => {
    const error = "Skipped: could not import 'yaml': No module named 'yaml'";
    assert.match(findIssue([{ id: "::n", outcome: "skipped", hides: 6, error }])!.nextStep, /provides `yaml`/);
  });

  it("ignores assertions, platform skips, xfails and unrelated errors", () => {
    assert.equal(findIssue(createTests(9, "failed", () => "AssertionError: assert 1 == 2")), undefined);
    assert.equal(findIssue(createTests(9, "skipped", () => "Skipped: requires Windows")), undefined);
    assert.equal(findIssue(createTests(9, "xfailed", () => "ValueError")), undefined);
    assert.equal(findIssue(createTests(9, "failed", (index) => `ValueError: ${"x".repeat(index)}`)), undefined);
  });
});

describe("parseSetupCommand", () => {
  it("uses the trial's environment and displays the executed arguments", () => {
    assert.equal(parseSetupCommand(".venv/bin/python3 build.py 'a b'")?.display, 'python build.py "a b"');
    assert.deepEqual(parseSetupCommand("./manage.py collectstatic")?.argv, ["python", "./manage.py", "collectstatic"]);
    assert.deepEqual(parseSetupCommand(".venv/bin/pybabel compile")?.argv, ["pybabel", "compile"]);
  });

  it("rejects shell syntax", () => {
    for (const line of ["make a && make b", "MODE=test make"])
      assert.throws(() => parseSetupCommand(line), /not run by a shell/);
  });
});
