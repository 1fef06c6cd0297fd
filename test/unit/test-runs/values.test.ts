import assert from "node:assert/strict";
import { selectCandidates, type RerunRequest } from "../../../engine/test-runs/values/confirm-differences.js";
import { createRedactor } from "../../../engine/system/redaction/redactor.js";
import {
  findCallDifferences,
  foldDifferences,
  intersectDifferences,
  removeRandomFields,
} from "../../../engine/test-runs/values/call-differences.js";
import type { TestRun } from "../../../engine/test-runs/types.js";
import { compareValues } from "../../../engine/test-runs/values/compare-values.js";
import type { Recording } from "../../../engine/test-runs/values/recording-schema.js";
import { diffValues, type Value } from "../../../engine/test-runs/values/value-diff.js";
import { formatDetails, formatSummaries } from "../../../engine/test-runs/values/value-format.js";

const VERSIONS = [{ from: "1.0.0", to: "2.0.0" }];

function createRecording(...calls: [symbol: string, value: Value, callers?: string[], inputs?: string][]): Recording {
  const recordedCalls = calls.map(([symbol, value, callers = [], inputs = ""]) => ({
    inputs,
    function: `app.py::${symbol}`,
    line: 1,
    kind: "return" as const,
    json: JSON.stringify(value),
    callers: callers.map((name) => `app.py::${name}`),
  }));
  return { functions: [], skippedCount: 0, tests: [{ id: "test", digests: "", calls: recordedCalls }] };
}

describe("value comparison", () => {
  const cases: [title: string, before: Value, after: Value, expectedCount: number][] = [
    ["float rounding", 0.1 + 0.2, 0.3, 0],
    ["lost precision", 1700000001.5, 1700000000, 1],
    ["large integers", 1700000000000001, 1700000000000002, 1],
    ["an upgraded version", "lib/1.0.0 (1.0)", "lib/2.0.0 (2.0)", 0],
    ["another dotted number", "price 1.5", "price 2.5", 1],
    ["JSON whitespace", '{"a": 1}', '{"a":1}', 0],
    ["an unknown object and a string", "\0<object>", "text", 0],
    ["an unknown object and None", "\0<object>", null, 1],
    ["reordered lines", "a\nb", "b\na", 1],
    ["a removed key", { a: 1, constructor: 2 }, { a: 1 }, 1],
  ];
  for (const [title, before, after, expectedCount] of cases)
    it(`finds ${expectedCount} differences for ${title}`, () =>
      assert.equal(diffValues(before, after, VERSIONS).length, expectedCount));

  it("ignores the order and the number of calls", () => {
    const [before, after] = [createRecording(["f", 1], ["f", 2]), createRecording(["f", 2], ["f", 1], ["f", 1])];
    assert.deepEqual(findCallDifferences(before, after, []), []);
  });

  it("finds results that are swapped between two arguments", () => {
    const createSide = (isOn: boolean) => createRecording(["f", isOn, [], "on"], ["f", !isOn, [], "off"]);
    assert.equal(findCallDifferences(createSide(true), createSide(false), []).length, 2);
  });

  it("ignores a call with new arguments that moves the others past the limit on calls", () => {
    const createSide = (numbers: number[]) =>
      createRecording(
        ...numbers.map((number): Parameters<typeof createRecording>[0] => ["f", number, [], `${number}`]),
      );
    assert.deepEqual(findCallDifferences(createSide([1, 2, 3, 4, 5, 6]), createSide([0, 1, 2, 3, 4, 5]), []), []);
  });

  it("folds a later call with different arguments into the earlier change", () => {
    const createSide = (total: number) =>
      createRecording(["load_total", total], ["compute_tax", total / 4, [], `${total}`]);
    const causes = foldDifferences(findCallDifferences(createSide(12), createSide(16), []));
    assert.deepEqual(
      causes.map(({ call }) => call.function),
      ["app.py::load_total"],
    );
  });

  it("removes a field that takes both values on one side, but not a change beside it", () => {
    const createSide = (total: number, ...flags: boolean[]) =>
      createRecording(...flags.map((flag, id): Parameters<typeof createRecording>[0] => ["f", { id, flag, total }]));
    const after = createSide(13, true, true);
    const differences = removeRandomFields(
      findCallDifferences(createSide(12, false, true), after, []),
      findCallDifferences(after, createSide(13, true, false), []),
    );
    assert.deepEqual(
      differences.flatMap(({ fields }) => fields.map(({ field }) => field.join())),
      ["total", "total"],
    );
  });

  it("retains only the lines of a text that repeat", () => {
    const before = createRecording(["render", "token a\ntotal 12"]);
    const findDifferences = (token: string) =>
      findCallDifferences(before, createRecording(["render", `token ${token}\ntotal 13`]), []);
    const [difference] = intersectDifferences(findDifferences("b"), findDifferences("c"));
    assert.deepEqual(difference?.fields, [{ field: [], before: "total 12", after: "total 13" }]);
  });

  it("folds callers and consumers into the cause, but not an independent change", () => {
    const createSide = (total: number, name: string) =>
      createRecording(
        ["compute_total", total, ["add_tax"]],
        ["Cart.add_tax", total * 3],
        ["format_total", `${total} EUR`],
        ["get_name", name],
      );
    const causes = foldDifferences(findCallDifferences(createSide(12, "a"), createSide(13, "b"), []));
    assert.deepEqual(
      causes.map(({ call }) => call.function),
      ["app.py::compute_total", "app.py::get_name"],
    );
  });

  it("reports a route that several test files request as one change", async () => {
    const testIds = ["test_a", "test_b"];
    const functions = testIds.map((id) => `${id}.py::GET /login/`);
    const createRun = (status: number) => {
      const call = { line: 1, kind: "response", json: JSON.stringify({ status }), callers: [], inputs: "" };
      const tests = testIds.map((id, index) => ({
        id,
        digests: `${index}:${status}`,
        calls: [{ ...call, function: functions[index] }],
      }));
      const results = testIds.map((id) => ({ id, outcome: "passed" }));
      return { tests: results, seconds: 0, values: { functions, tests, skippedCount: 0 } } as unknown as TestRun;
    };
    const [before, after] = [createRun(200), createRun(302)];
    const { changes } = await compareValues({
      ...{ before, after, rerunBefore: async () => before, rerunAfter: async () => after },
      ...{ passingTestIds: testIds, regressedTestIds: [], versions: [], redact: String },
    });
    assert.deepEqual(
      changes.map(({ symbol, tests }) => [symbol, tests]),
      [["GET /login/", testIds]],
    );
  });

  it("confirms a change once in a trial, and a different change again", async () => {
    const createRun = (total: number) => {
      const calls = [{ function: "app.py::total", line: 1, kind: "return", json: `${total}`, callers: [], inputs: "" }];
      const values = { functions: ["app.py::total"], tests: [{ id: "test_a", digests: `0:${total}`, calls }] };
      return { tests: [{ id: "test_a", outcome: "passed" }], seconds: 0, values } as unknown as TestRun;
    };
    const confirmedFieldKeys = new Set<string>();
    const compareTotals = async (getTotal: () => number) => {
      let rerunCount = 0;
      const { changes } = await compareValues({
        ...{ before: createRun(1), after: createRun(getTotal()), confirmedFieldKeys },
        rerunBefore: async () => createRun(1),
        rerunAfter: async () => (rerunCount++, createRun(getTotal())),
        ...{ passingTestIds: ["test_a"], regressedTestIds: [], versions: [], redact: String },
      });
      return { rerunCount, results: changes.map(({ after }) => after) };
    };
    let counter = 1;
    assert.deepEqual(await compareTotals(() => ++counter), { rerunCount: 2, results: [] });
    assert.deepEqual(await compareTotals(() => 3), { rerunCount: 5, results: ["3"] });
    assert.deepEqual(await compareTotals(() => 3), { rerunCount: 1, results: ["3"] });
    assert.deepEqual(await compareTotals(() => 4), { rerunCount: 5, results: ["4"] });
  });

  it("reruns few passing tests if a regression has already decided the verdict", () => {
    const passingTestIds = Array.from({ length: 60 }, (_, index) => `test_${index}`);
    const [before, after] = ["0:a", "0:b"].map((digests) => ({
      functions: ["app.py::total"],
      tests: passingTestIds.map((id) => ({ id, digests })),
      skippedCount: 0,
    }));
    const countCandidates = (regressedTestIds: string[]) =>
      selectCandidates(before, after, { passingTestIds, regressedTestIds } as unknown as RerunRequest).size;
    assert.deepEqual([countCandidates([]), countCandidates(["test_other"])], [50, 3]);
  });

  it("pairs a changed line with its replacement, and not with an inserted blank line", () => {
    assert.deepEqual(diffValues("a\nold", "a\n\nnew", []), [
      { field: [], before: "old", after: "new" },
      { field: [], before: undefined, after: "" },
    ]);
  });

  it("redacts a secret before it truncates or escapes a value", () => {
    const secret = 'k3"J9xQ2mVb7Lp0Zr5Tn8Wc4Yd6Hs1Fg'.repeat(2);
    const createValue = (total: number) => ({ text: `${"x ".repeat(100)}${secret} ${total}` });
    const values = { before: createValue(12), after: createValue(13) };
    const redact = createRedactor([secret], {});
    const summaries = formatSummaries(values, diffValues(values.before, values.after, [])[0]!, redact);
    assert.match(summaries.after, /^text: ….*\[redacted\] 13"$/);
    assert.doesNotMatch(JSON.stringify([summaries, formatDetails(values, redact)]), /Hs1Fg/);
  });
});
