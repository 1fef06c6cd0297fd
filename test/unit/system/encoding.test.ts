import * as fc from "fast-check";
import assert from "node:assert/strict";
import { decodeSource } from "../../../engine/python/syntax/source-file.js";
import { decodeFile } from "../../../engine/system/encoding.js";
import { applyEdits } from "../../../engine/system/text-edits.js";
import {
  formatCodeBlock,
  formatCodeSpan,
  escapeMarkdown,
  toPrintableText,
} from "../../../engine/system/text-format.js";
import { getPropertyOptions } from "../../support/property.js";

describe("decodeFile and applyEdits", () => {
  const encoders = {
    "UTF-8": (text: string) => Buffer.from(text),
    "UTF-8 with a mark": (text: string) => Buffer.from(`\ufeff${text}`),
    "UTF-16 LE": (text: string) => Buffer.from(`\ufeff${text}`, "utf16le"),
    "UTF-16 BE": (text: string) => Buffer.from(`\ufeff${text}`, "utf16le").swap16(),
  };
  for (const [name, encodeText] of Object.entries(encoders)) {
    it(`round-trips ${name}`, () => {
      const property = fc.property(
        fc.string({ unit: "grapheme" }),
        fc.string({ unit: "grapheme" }),
        (oldText, newText) => {
          const file = decodeFile(encodeText(`a${oldText}\r\n`));
          assert.equal(file.text, `a${oldText}\r\n`);
          assert.deepEqual(file.encode(`b${newText}`), encodeText(`b${newText}`));
        },
      );
      fc.assert(property, getPropertyOptions(50));
    });
  }

  it("returns undefined when encoding would corrupt the file", () => {
    assert.equal(decodeFile(Buffer.from("# d\xe9j\xe0\n", "latin1")).encode("x"), undefined);
    const latin1File = decodeSource(Buffer.from("#!/bin/python\n# coding: latin-1\nx = '\xe9'\n", "latin1"));
    assert.match(latin1File.text, /é/);
    assert.deepEqual(latin1File.encode("è"), Buffer.from([0xe8]));
    assert.equal(latin1File.encode("账"), undefined);
  });

  it("applies edits in any order and rejects overlapping edits", () => {
    const lastEdit = { start: 2, end: 3, text: "C" };
    assert.equal(applyEdits("abc", [lastEdit, { start: 0, end: 0, text: ">" }]), ">abC");
    assert.throws(() => applyEdits("abc", [lastEdit, { start: 0, end: 3, text: "" }]), /overlap/);
  });
});

describe("formatting of untrusted text", () => {
  it("replaces terminal control characters", () => {
    assert.equal(toPrintableText("a\u001b[2Jb\rc\u202ed\r\n\te"), "a�[2Jb�c�d\n\te");
  });

  it("prevents Markdown injection", () => {
    assert.equal(formatCodeSpan("a`b\n# c"), "`` a`b # c ``");
    assert.equal(formatCodeBlock("```\n# c"), "````text\n```\n# c\n````");
    assert.equal(escapeMarkdown("<img>|[a](b)\n@all"), "\\<img\\>\\|\\[a\\](b) `@all`");
  });
});
