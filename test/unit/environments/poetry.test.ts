import assert from "node:assert/strict";
import { findPoetryLockError } from "../../../engine/environments/lockfiles/poetry.js";

const HASHED_FILES = '[\n    {file = "six-1.16.0.tar.gz", hash = "sha256:1e61"},\n]';
const LOCKFILE_FORMATTERS = {
  "1.1": (sixFiles: string) => `[[package]]\nname = "six"\n\n[metadata.files]\nfromgit = []\nsix = ${sixFiles}\n`,
  "2.0": (sixFiles: string) =>
    `[[package]]\nname = "fromgit"\nfiles = []\n\n[[package]]\nname = "six"\nfiles = ${sixFiles}\n`,
};

describe("findPoetryLockError", () => {
  for (const [format, formatLockfile] of Object.entries(LOCKFILE_FORMATTERS)) {
    it(`reports an error in format ${format} only if hashes were removed`, () => {
      assert.match(
        findPoetryLockError(undefined, formatLockfile(HASHED_FILES), formatLockfile("[]"))!,
        /omitted the hashes.*JSON API/,
      );
      assert.equal(
        findPoetryLockError(undefined, formatLockfile(HASHED_FILES), formatLockfile(HASHED_FILES)),
        undefined,
      );
    });
  }

  it("adds the JSON API hint to a package-not-found error only", () => {
    assert.match(findPoetryLockError("Package coverage (6.4.4) not found.", "", "")!, /not found\.\n.*JSON API/);
    assert.equal(findPoetryLockError("version solving failed", "", ""), "version solving failed");
  });
});
