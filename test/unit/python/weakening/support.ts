import assert from "node:assert/strict";
import { loadParser } from "../../../../engine/python/syntax/parser.js";
import { findWeakening, findWeakeningInEdit } from "../../../../engine/python/weakening/find-weakening.js";
import { dedent } from "../../../support/repository.js";

export const parse = await loadParser();

type SourceFiles = string | Record<string, string>;

function toSourceTexts(sourceFiles: SourceFiles) {
  const files = typeof sourceFiles === "string" ? { "tests/test_shop.py": sourceFiles } : sourceFiles;
  return new Map(Object.entries(files).map(([path, text]) => [path, dedent(text)]));
}

/** A string argument is the content of a single test file. */
export function getWeakeningFindings(before: SourceFiles, after: SourceFiles, python?: string) {
  for (const text of [...toSourceTexts(before).values(), ...toSourceTexts(after).values()])
    assert(!parse(text).rootNode.hasError, text);
  return findWeakening(parse, toSourceTexts(before), toSourceTexts(after), { python }).findings;
}

export function getWeakeningKinds(before: SourceFiles, after: SourceFiles) {
  return getWeakeningFindings(before, after).map(({ kind }) => kind);
}

/** Returns a test file with one test, whose statements are `body`. */
export function wrapInTestFile(body: string) {
  const lines = body.split("\n").map((line) => `        ${line}\n`);
  return `import re, sys, pytest, numpy as np\nfrom shop import *\n\nclass TestShop:\n    def test_it(self, cart, m):\n${lines.join("")}`;
}

export function getEditWeakeningKinds(path: string, before: string, after: string, replaced?: string[]) {
  return findWeakeningInEdit(parse, { path, before, after, replaced }).map(({ kind }) => kind);
}
