import assert from "node:assert/strict";
import { readProject } from "../../../engine/project/project.js";
import { getEnvironmentUpdateCommand } from "../../../engine/project/update-command.js";
import { formatEnvironmentUpdate } from "../../../engine/trial/continuation/environment-update.js";
import type { TrialRecord } from "../../../engine/trial/storage/trial-schema.js";
import { Repository, type Files } from "../../support/repository.js";

const PYPROJECT = '[project]\nname = "app"\nversion = "1"\ndependencies = ["tally>=1"]\n';

describe("the command that updates the user's environment", () => {
  const testCases: [Files, string][] = [
    [{ "requirements.txt": "other==1\n", "requirements-dev.txt": "tally==1\n" }, "pip install -r requirements-dev.txt"],
    [{ "pyproject.toml": PYPROJECT }, "pip install -e ."],
    [{ "pyproject.toml": PYPROJECT, "uv.lock": "version = 1\n" }, "uv sync"],
  ];
  for (const [files, expected] of testCases) {
    it(`is ${expected}`, async () => {
      const project = await readProject({ root: new Repository(files).root, folder: "" });
      assert.equal(getEnvironmentUpdateCommand(project, ["tally"], "pip")?.join(" "), expected);
    });
  }

  it("requests the tested version where an open requirement allows the old one", async () => {
    const trial = { python: "3.15.0", moves: [{ name: "tally", from: "1.0", to: "2.0", why: "asked" }] } as TrialRecord;
    const fileSets: Files[] = [
      { "requirements.txt": "tally>=1\n" },
      { "requirements.txt": "tally==2.0\n" },
      { "pyproject.toml": '[tool.poetry]\nname = "app"\n[tool.poetry.dependencies]\ntally = ">=1"\n' },
    ];
    assert.deepEqual(
      await Promise.all(fileSets.map((files) => formatEnvironmentUpdate(new Repository(files).root, trial))),
      [
        "pip install -r requirements.txt tally==2.0",
        "pip install -r requirements.txt",
        "poetry run pip install tally==2.0",
      ],
    );
  });

  it("includes a version that a lockless Poetry manifest states when another one is not stated", async () => {
    const moves = ["tally", "ledger"].map((name) => ({ name, from: "1.0", to: "2.0", why: "asked" }));
    const { root } = new Repository({
      "pyproject.toml": '[tool.poetry]\nname = "app"\n[tool.poetry.dependencies]\ntally = "2.0"\nledger = ">=1"\n',
    });
    assert.equal(
      await formatEnvironmentUpdate(root, { python: "3.15.0", moves } as TrialRecord),
      "poetry run pip install tally==2.0 ledger==2.0",
    );
  });
});
