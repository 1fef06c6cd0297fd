import * as fc from "fast-check";
import assert from "node:assert/strict";
import { parseFixResponse } from "../../../engine/agent/response-parser.js";
import { getPropertyOptions } from "../../support/property.js";

const EDIT = { startLine: 2, endLine: 3, replacement: '    return {"a": "}"}\n', imports: [] };
const JSON_EDIT = JSON.stringify(EDIT);

describe("parseFixResponse", () => {
  for (const [description, text] of Object.entries({
    bare: JSON_EDIT,
    "in a fence, among prose with braces and a stray quote": `Use {x} or {"5 inch.\n\`\`\`json\n${JSON_EDIT}\n\`\`\`\nDone}`,
    "after a draft": `<think>{"unchanged": "Perhaps."}</think>${JSON_EDIT}`,
    "wrapped in another object": `{"answer": ${JSON_EDIT}}`,
    "with a real line end in its string": JSON_EDIT.replace("\\n", "\n"),
    "with null for its imports": JSON_EDIT.replace("[]", "null"),
  })) {
    it(`parses a response ${description}`, () => assert.deepEqual(parseFixResponse(text), EDIT));
  }

  for (const text of ["", "I cannot.", JSON_EDIT.slice(0, -1), '{"unchanged": " "}', '{"startLine": 1.5}']) {
    it(`returns undefined for ${JSON.stringify(text)}`, () => assert.equal(parseFixResponse(text), undefined));
  }

  it("parses a list of edits only if all of it is complete and valid", () => {
    const edits = [
      { ...EDIT, path: "a.py" },
      { ...EDIT, path: "b.py" },
    ];
    const text = JSON.stringify({ edits });
    assert.deepEqual(parseFixResponse(text), { edits });
    const truncatedTexts = [...text].map((_, length) => text.slice(0, length));
    const malformedTexts = [{ edits: [edits[0], EDIT] }, { edits: [EDIT] }, edits, { ...EDIT, edits: [1] }].map(
      (value) => JSON.stringify(value),
    );
    for (const invalidText of [...truncatedTexts, ...malformedTexts])
      assert.equal(parseFixResponse(invalidText), undefined, invalidText);
  });

  it("round-trips any replacement surrounded by arbitrary prose", () => {
    const prose = fc.string({ unit: fc.constantFrom(...'{}"\\`\n a:,') });
    const checkRoundTrip = (before, replacement, after) => {
      const response = { ...EDIT, replacement };
      assert.deepEqual(parseFixResponse(before + JSON.stringify(response) + after), response);
    };
    fc.assert(
      fc.property(prose, fc.oneof(prose, fc.string({ unit: "binary" })), prose, checkRoundTrip),
      getPropertyOptions(500),
    );
  });
});
