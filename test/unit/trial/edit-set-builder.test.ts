import assert from "node:assert/strict";
import { openScanner } from "../../../engine/scan/scanner.js";
import { EditSetBuilder } from "../../../engine/trial/edits/edit-set-builder.js";
import { EMPTY_EDIT_SET } from "../../../engine/trial/edits/edit-set.js";
import { createTempDirectory, writeFiles } from "../../support/repository.js";

const FILES = { "a.py": "a = 1\n", "b.py": "# coding: latin-1\nb = 1\n" };

describe("EditSetBuilder", () => {
  const paths = Object.keys(FILES);
  let builder: EditSetBuilder;
  beforeEach(async () => {
    const root = createTempDirectory();
    writeFiles(root, FILES);
    const scanner = await openScanner({
      root,
      projectDirectory: "",
      files: paths,
      upgrades: [],
      pythonVersion: "3.12",
      packFiles: [],
    });
    builder = new EditSetBuilder(scanner, async (path) => Buffer.from(FILES[path]));
  });
  const getScannedTexts = () => paths.map((path) => builder.scanner.getText(path));

  async function appendToEachFile(text: string) {
    const files = await Promise.all(paths.map((path) => builder.readEditableFile(path)));
    const fileEdits = files.map((file) => ({
      file,
      edits: [{ start: file.text.length, end: file.text.length, text }],
      fixedFindings: [],
      requirements: ["tally"],
    }));
    return builder.applyFileEdits(EMPTY_EDIT_SET, fileEdits, "agent");
  }

  it("returns edits to several files as one set, which the base set reverts", async () => {
    const editSet = await appendToEachFile("c = 2\n");
    assert.deepEqual([[...editSet.files.keys()], editSet.requirements], [paths, ["tally"]]);
    assert.deepEqual(
      getScannedTexts(),
      Object.values(FILES).map((text) => `${text}c = 2\n`),
    );
    builder.synchronizeScanner(EMPTY_EDIT_SET);
    assert.deepEqual(getScannedTexts(), Object.values(FILES));
  });

  it("edits no file if one file cannot encode its new text", async () => {
    assert.equal(await appendToEachFile("c = '→'\n"), undefined);
    assert.deepEqual(getScannedTexts(), Object.values(FILES));
  });
});
