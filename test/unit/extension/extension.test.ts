import assert from "node:assert/strict";
import * as fc from "fast-check";
import { TextDocument } from "vscode-languageserver-textdocument";
import { trialSchema } from "../../../engine/trial/storage/trial-schema.js";
import { mapLineToOriginal, computeLineEdits } from "../../../engine/api/editor/line-edits.js";
import { findProjectDirectories } from "../../../engine/project/discovery.js";
import { createTrialHeader } from "../../../extension/trials/view-model.js";
import { toNextStepFields } from "../../../engine/system/next-actions.js";
import { formatNextStep, escapeLinks } from "../../../extension/message-format.js";
import { getToolDeclarations } from "../../../engine/api/editor/tool-jobs.js";
import manifest from "../../../package.json";
import { createTrialRecord } from "../../editor/support/trials.js";
import { getPropertyOptions } from "../../support/property.js";

describe("createTrialHeader", () => {
  const pageState = { project: "shop", rejected: [] };
  const createBlocker = (kind) => ({
    kind,
    message: "It cannot be committed.",
    ...toNextStepFields({ code: "commitChanges" }),
  });

  it("returns a next step and an action for every verdict and reason, without CLI options", () => {
    const reasons = trialSchema.shape.reason.unwrap().options.map((reason) => ({ verdict: "inconclusive", reason }));
    for (const outcome of [...reasons, { verdict: "fail" }, { verdict: "conflict" }]) {
      const header = createTrialHeader(createTrialRecord({ ...outcome, next: "Name it with --python." }), pageState);
      const actions = header.actions.filter((action) => !header.disabledActions?.includes(action));
      assert.ok(
        actions.length > 0 && !actions.includes("accept") && !actions.includes("branch"),
        JSON.stringify(outcome),
      );
      assert.match(header.next, /^[A-Z](?!.*--)/, JSON.stringify(outcome));
    }
  });

  it("offers the combined upgrade on a Python conflict, and a bisection of one package only", () => {
    const getActions = (trialOverrides) => createTrialHeader(createTrialRecord(trialOverrides), pageState).actions;
    const nextStep = toNextStepFields({ code: "upgradePythonFirst", packageName: "a", targets: ["python==3.12"] });
    assert.equal(getActions({ verdict: "conflict", ...nextStep })[0], "newerPython");
    assert.ok(!getActions({ verdict: "conflict" }).includes("newerPython"));
    const canBisect = (...names: string[]) =>
      getActions({ verdict: "fail", request: { targets: names.map((name) => ({ name })) } }).includes("bisect");
    assert.deepEqual([canBisect("a"), canBisect("a", "b"), canBisect("python")], [true, false, false]);
  });

  it("offers to commit only a passing trial whose tested edits can be applied unchanged", () => {
    const getActions = (trialOverrides, stateOverrides = {}) =>
      createTrialHeader(createTrialRecord(trialOverrides), { ...pageState, ...stateOverrides }).actions;
    assert.deepEqual(getActions({}), ["accept", "branch"]);
    assert.deepEqual(getActions({}, { rejected: ["a.py"] }), ["againWithoutRejected"]);
    assert.deepEqual(getActions({}, { blocker: createBlocker("refused") }), ["again"]);
    assert.deepEqual(getActions({}, { blocker: createBlocker("dirty_tree") }), ["lastCommit", "again"]);
    assert.deepEqual(getActions({ request: { targets: [], rev: "HEAD" } }, { blocker: createBlocker("refused") }), [
      "branch",
    ]);
    assert.deepEqual(getActions({ branch: "uptrial/greet-2.0" }), []);
  });
});

describe("message formatting", () => {
  it("words a next action for the editor, and uses the fallback only for a record without one", () => {
    assert.equal(formatNextStep(toNextStepFields({ code: "commitToBranch" }), "Fallback."), "Commit it to a branch.");
    assert.equal(formatNextStep(toNextStepFields("Add a test."), "Fallback."), "Add a test.");
    assert.equal(formatNextStep({ next: "Run `uptrial verify` again." }, "Fallback."), "Fallback.");
  });

  it("escapes link syntax in notification text", () => {
    assert.doesNotMatch(escapeLinks("test[a](command:workbench.action.quit)"), /\]\(/);
  });
});

describe("project discovery in a workspace folder", () => {
  const testCases = {
    "a project with nested requirements files": [["setup.py", "requirements/dev.txt", "deploy/requirements.txt"], [""]],
    "a monorepo": [
      ["api/pyproject.toml", "jobs/requirements/base.txt"],
      ["api", "jobs"],
    ],
    "a package inside another": [
      ["pyproject.toml", "plugin/setup.cfg"],
      ["", "plugin"],
    ],
    "fixtures and docs": [["Pipfile", "tests/fixtures/a/setup.py", "docs/requirements.txt"], [""]],
    "a directory with only an example": [["examples/a/pyproject.toml"], ["examples/a"]],
  };
  for (const [name, [manifests, expectedDirectories]] of Object.entries(testCases)) {
    it(`finds the project directories of ${name}`, () =>
      assert.deepEqual(findProjectDirectories(manifests), expectedDirectories));
  }
});

describe("line edits", () => {
  it("transforms any text into any other text", () => {
    const text = fc.array(fc.constantFrom("a", "b", "\n", "\n", "\r\n")).map((parts) => parts.join(""));
    const property = fc.property(text, text, (before, after) => {
      const edits = computeLineEdits(before, after).map(({ start, end, text }) => ({
        range: { start: { line: start, character: 0 }, end: { line: end, character: 0 } },
        newText: text,
      }));
      assert.equal(TextDocument.applyEdits(TextDocument.create("", "", 0, before), edits), after);
    });
    fc.assert(property, getPropertyOptions(500));
  });

  it("maps a line of the edited file to its original line", () => {
    const [before, after] = ["a\nb\nc\nd\ne\n", "import x\na\nB\nB2\nc\ne\n"];
    assert.deepEqual(
      [1, 2, 3, 4, 5, 6].map((line) => mapLineToOriginal(before, after, line)),
      [1, 1, 2, 2, 3, 5],
    );
  });
});

describe("extension manifest", () => {
  it("matches the engine's tool definitions (regenerate with `npm run tools`)", () => {
    assert.deepEqual(manifest.contributes.languageModelTools, JSON.parse(JSON.stringify(getToolDeclarations())));
  });

  it("prevents a workspace from overriding agent or executable path settings", () => {
    const settings = Object.entries(manifest.contributes.configuration.properties);
    for (const [name, { scope }] of settings.filter(([name]) => /agent|Path/.test(name))) {
      assert.match(scope, /^(application|machine)$/, name);
    }
  });
});
