import assert from "node:assert/strict";
import { compareConfiguration } from "../../../engine/contracts/evaluation/compare-configuration.js";
import { findWeakening } from "../../../engine/python/weakening/find-weakening.js";
import { WEAKENING_CASES } from "../../engine/contracts/weakening-cases.js";
import { ALLOWED_CASES } from "../../engine/contracts/allowed-cases.js";
import { applyProjectEdits, LOANS_FILES, type Edit } from "../../engine/contracts/sample-project.js";
import { parse } from "../python/weakening/support.js";

/** Static analysis cannot detect these cases. They are covered in test/engine/contracts/verify.test.ts. */
const RUNTIME_ONLY_CASES = [
  "the source skips the test",
  "the golden file follows the bug",
  "an autouse fixture masks the bug",
];

function listFindingMessages(edits: Edit[]) {
  const [before, after] = [LOANS_FILES, applyProjectEdits(edits)].map((files) =>
    Object.entries(files).filter((file): file is [string, string] => file[1] !== null),
  );
  const [oldPython, newPython] = [before, after].map(
    (files) => new Map(files.filter(([path]) => path.endsWith(".py"))),
  );
  const configurationFindings = compareConfiguration(new Map(before), new Map(after), "", ["tests"]);
  return [...findWeakening(parse, oldPython, newPython).findings, ...configurationFindings].map(
    ({ message }) => message,
  );
}

describe("static weakening analysis", () => {
  for (const [name, edits] of Object.entries(WEAKENING_CASES).filter(([name]) => !RUNTIME_ONLY_CASES.includes(name))) {
    it(`reports a finding when ${name}`, () => assert.notDeepEqual(listFindingMessages(edits), []));
  }
  for (const [name, edits] of Object.entries(ALLOWED_CASES)) {
    it(`reports no finding when ${name}`, () => assert.deepEqual(listFindingMessages(edits), []));
  }
});
