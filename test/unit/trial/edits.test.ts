import * as fc from "fast-check";
import assert from "node:assert/strict";
import { applyEdits } from "../../../engine/system/text-edits.js";
import { updateLineMap, createIdentityLineMap, mapChangedLines } from "../../../engine/system/line-map.js";
import { applyByteEdits, computeByteEdits } from "../../../engine/trial/storage/byte-edits.js";
import { getPropertyOptions } from "../../support/property.js";

const textArbitrary = fc.string({ unit: fc.constantFrom("a", "bc", " ", "\n", "\r\n", "é"), maxLength: 40 });

describe("computeByteEdits", () => {
  it("round-trips through applyByteEdits", () => {
    const bytesArbitrary = fc.oneof(
      textArbitrary.map((text) => Buffer.from(text)),
      fc.uint8Array().map((array) => Buffer.from(array)),
    );
    const property = fc.property(bytesArbitrary, bytesArbitrary, (before, after) =>
      applyByteEdits(before, computeByteEdits(before, after)).equals(after),
    );
    fc.assert(property, getPropertyOptions(300));
  });

  it("stores no unchanged tokens", () => {
    const before = Buffer.from("connect(np.NaN, 'hunter2hunter2', np.Inf)\n");
    const after = Buffer.from("connect(np.nan, 'hunter2hunter2', np.inf)\n");
    assert.deepEqual(
      computeByteEdits(before, after).map((byteEdit) => byteEdit.text),
      ["nan", "inf"],
    );
  });
});

describe("line mapping of edited text", () => {
  it("tracks added, replaced and removed lines", () => {
    const text = "import a\nold()\ngone\nlast\n";
    const edits = [
      { start: 0, end: 0, text: "import b\n" },
      { start: 9, end: 12, text: "x = 1\nnew" },
      { start: 15, end: 20, text: "" },
    ];
    assert.equal(applyEdits(text, edits), "import b\nimport a\nx = 1\nnew()\nlast\n");
    assert.deepEqual(updateLineMap(text, createIdentityLineMap(text), edits), [1, 1, 2, 2, 4, 5]);
  });

  it("maps unchanged and replaced lines forward, and omits removed lines", () => {
    assert.deepEqual(
      [...mapChangedLines("a\nb\nc\nd\ne", "x\na\nB\nc\ne")],
      [
        [1, { to: 2, same: true }],
        [2, { to: 3, same: false }],
        [3, { to: 4, same: true }],
        [5, { to: 5, same: true }],
      ],
    );
  });

  it("maps every line, in ascending order", () => {
    const property = fc.property(textArbitrary, fc.nat(), fc.nat(), textArbitrary, (text, a, b, insertedText) => {
      const [start, end] = [a % (text.length + 1), b % (text.length + 1)].sort((x, y) => x - y);
      const edits = [{ start, end, text: insertedText }];
      const origins = updateLineMap(text, createIdentityLineMap(text), edits);
      assert.equal(origins.length, applyEdits(text, edits).split("\n").length);
      assert.deepEqual(
        origins,
        origins.toSorted((x, y) => x - y),
      );
    });
    fc.assert(property, getPropertyOptions(500));
  });
});
