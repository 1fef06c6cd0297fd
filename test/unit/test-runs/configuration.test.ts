import * as fc from "fast-check";
import assert from "node:assert/strict";
import { mkdirSync, realpathSync, symlinkSync } from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { redirectCheckoutPaths } from "../../../engine/workspace/checkout-paths.js";
import { parseEditorEnvFile } from "../../../engine/workspace/configuration/env-syntax.js";
import { createTempDirectory } from "../../support/repository.js";

describe("redirectCheckoutPaths", () => {
  const parent = realpathSync(createTempDirectory());
  const [checkout, copy, link] = ["my shop", "copy", "link"].map((name) => path.join(parent, name));
  const expectedRoot = copy.replaceAll("\\", "/");
  const redirectPaths = (text: string) => redirectCheckoutPaths(text, checkout, copy, { PARENT: parent });

  before(() => {
    for (const directory of [checkout, `${checkout} backup`]) mkdirSync(directory);
    symlinkSync(checkout, link, "junction");
  });

  it("redirects every form of the checkout's path in any context", () => {
    const property = fc.property(
      fc.constantFrom("", "A=", 'A="', "sqlite:///", "file://", "--db=", "-c", `lib${path.delimiter}`, "a\n"),
      fc.constantFrom(checkout, link, "${PARENT}/link", `${checkout} backup/../link`),
      fc.constantFrom("", "/absent/a.db", '"', `${path.delimiter}lib`, "?mode=ro", "\r\n", " # comment"),
      (prefix, root, suffix) => redirectPaths(prefix + root + suffix) === prefix + expectedRoot + suffix,
    );
    fc.assert(property, { seed: 1, numRuns: 300 });
    assert.equal(redirectPaths(`${pathToFileURL(checkout).href}/a`), `${pathToFileURL(copy).href}/a`);
  });

  it("does not change other paths or server URLs", () => {
    for (const text of [
      `${checkout} backup/a`,
      `${checkout}2`,
      `${checkout}/../a`,
      `https://host${link}`,
      `postgres://${link}`,
    ]) {
      assert.equal(redirectPaths(text), text);
    }
  });
});

describe("parseEditorEnvFile", () => {
  it("follows the Python extension where dotenv differs", () => {
    const lines = [
      "A = a#b # c",
      "export B=1",
      "C='${A}/${OUTER}${ABSENT}'",
      "D=\\${A}",
      "E=${A}${B:-x}",
      "F='1\\n2'",
      'G="x\ny"',
      "# H=1",
      "I=",
    ];
    const expected = { A: "a#b # c", C: "a#b # c/o", D: "${A}", E: "${A}${B:-x}", F: "1\n2", G: "x\ny", I: "" };
    for (const newline of ["\n", "\r\n"])
      assert.deepEqual(parseEditorEnvFile(lines.join(newline), { OUTER: "o" }), expected);
  });
});
