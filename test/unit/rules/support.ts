import assert from "node:assert/strict";
import path from "node:path";
import type { Scanner } from "../../../engine/scan/types.js";
import { openScanner } from "../../../engine/scan/scanner.js";
import { applyRulesOnce } from "../../../engine/rules/apply-rules.js";
import { dedent, createTempDirectory, writeFiles, type Files } from "../../support/repository.js";

const PACK_HEADER = `library = "kiln"\nmodules = ["kiln"]\nsource = "The changelog"\n`;

export function writePackFile(text: string) {
  const directory = createTempDirectory();
  writeFiles(directory, { "kiln.pack.toml": text });
  return path.join(directory, "kiln.pack.toml");
}

/** Creates a scanner of `files`, with a pack for the fictional library `kiln` whose one change contains `rules`. */
export function createScannerWithRules(rules: string, files: Files = {}, topLevelKeys = "") {
  const root = createTempDirectory();
  writeFiles(root, files);
  const packPath = writePackFile(
    `${PACK_HEADER}${topLevelKeys}\n[[change]]\nremoved = "2.0"\nmessage = "Gone."\n${dedent(rules)}`,
  );
  const upgrades = [{ name: "kiln", from: "1.0", to: "2.0" }];
  return openScanner({
    root,
    projectDirectory: "",
    files: Object.keys(files),
    upgrades,
    pythonVersion: "3.11.9",
    packFiles: [packPath],
  });
}

/** Rewrites a file until nothing changes. */
export function migrateFile(scanner: Scanner, file = "app.py", text?: string) {
  if (text !== undefined) scanner.update(file, text);
  for (let pass = 0; pass < 10; pass++) {
    const result = applyRulesOnce(scanner, file, scanner.scanFile(file));
    if (!result) return scanner.getText(file)!;
    scanner.update(file, result.text);
  }
  assert.fail(`The rules do not converge:\n${scanner.getText(file)}`);
}

/** Without `after`, asserts that the code is unchanged. */
export function assertRewrite(scanner: Scanner, before: string, after = before, file = "app.py") {
  assert.equal(migrateFile(scanner, file, dedent(before)), dedent(after));
}
