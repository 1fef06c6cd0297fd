import assert from "node:assert/strict";
import { listChangesInEdit } from "../../../engine/trial/reports/requirement-edits.js";

const VERSION_CHANGES = [
  { name: "python", from: "3.12.1", to: "3.13.2", why: "asked" },
  { name: "big-client", from: "1.0", to: "2.0", why: "asked" },
  { name: "tally", from: "1.0", to: "2.0", why: "required" },
] as const;

describe("listChangesInEdit", () => {
  for (const [description, before, expectedNames] of [
    ["a pin, and not an unchanged line or a comment", "tally\nBig_Client==1.0  # uses tally\n", ["big-client"]],
    ["a TOML lockfile", 'name = "big-client"\nsource = "x"\n\nname = "tally"\nversion = "1.0"\n', ["tally"]],
    ["a JSON lockfile", '"tally": {\n  "index": "pypi",\n  "version": "==1.0"\n}\n', ["tally"]],
    ["a Python version", "3.12\n", ["python"]],
  ] as const) {
    it(`lists the change of ${description}`, () => {
      const changes = listChangesInEdit(VERSION_CHANGES, before, before.replace("1.0", "2.0").replace("3.12", "3.13"));
      assert.deepEqual(
        changes.map(({ name }) => name),
        expectedNames,
      );
    });
  }
});
