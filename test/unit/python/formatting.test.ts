import assert from "node:assert/strict";
import { findEditedLines, mergeFormattedLines } from "../../../engine/python/editing/formatting.js";
import { findStyleTools } from "../../../engine/trial/formatting/style-tools.js";
import { createTempDirectory, writeFiles, type Files } from "../../support/repository.js";

describe("a formatter's output", () => {
  const mergeOutput = (original: string, formatted: string) => {
    const edited = original.replaceAll("old", "new");
    return mergeFormattedLines(edited, formatted, findEditedLines(original, edited));
  };

  it("replaces an edited statement and not its neighbors", () => {
    assert.equal(
      mergeOutput(
        "a=1; b=2\nif a :\n  old(a,b)  # c\n  d=3\n",
        "a = 1\nb = 2\nif a:\n    new(\n        a, b\n    )  # c\n    d = 3\n",
      ),
      "a=1; b=2\nif a :\n  new(\n      a, b\n  )  # c\n  d=3\n",
    );
  });

  it("is ignored for a statement in which it changes an unedited line", () => {
    assert.equal(mergeOutput("f(old,\n  b)\n", "f(new, b)\n"), "f(new,\n  b)\n");
  });

  it("is ignored if it has other identifiers", () => {
    assert.equal(mergeOutput("old( a )\n", "error(1)\n"), "new( a )\n");
  });
});

describe("the project's style tools", () => {
  const formatHooks = (hooks: string) => `repos:\n- repo: example\n  rev: v24.10\n  hooks: [${hooks}]\n`;
  const cases: [string, Files, string[]][] = [
    ["no configuration", { "pyproject.toml": "[tool.mypy]\n", "setup.cfg": "[flake8]\n" }, []],
    [
      "black and isort",
      { "pyproject.toml": "[tool.black]\nrequired-version = 24\n", "setup.cfg": "[isort]\n" },
      ["isort sorter", "black==24.* formatter"],
    ],
    [
      "ruff as a linter next to black",
      { "pyproject.toml": '[tool.black]\n[tool.ruff.lint]\nselect = ["E", "I"]\n' },
      ["ruff sorter", "black formatter"],
    ],
    [
      "ruff with its import rule ignored",
      { "ruff.toml": 'select = ["ALL"]\nignore = ["I001"]\n[format]\n' },
      ["ruff formatter"],
    ],
    ["another formatter", { "pyproject.toml": "[tool.ruff]\n[tool.yapf]\n" }, []],
    ["a hook", { ".pre-commit-config.yaml": formatHooks("{id: black}") }, ["black==24.10 formatter"]],
    [
      "a nested configuration",
      { "ruff.toml": "[format]\n", "src/pyproject.toml": "[tool.black]\n" },
      ["black formatter"],
    ],
  ];

  async function findTools(files: Files) {
    const root = createTempDirectory();
    writeFiles(root, files);
    return findStyleTools(root, "src/shop");
  }

  for (const [description, files, expected] of cases) {
    it(`are detected with ${description}`, async () => {
      const tools = await findTools(files);
      assert.deepEqual(
        tools.map(({ name, specifier = "", role }) => `${name}${specifier} ${role}`),
        expected,
      );
    });
  }

  it("get a hook's style arguments only", async () => {
    const [tool] = await findTools({
      ".pre-commit-config.yaml": formatHooks("{id: black, args: [--check, -l, 100, -S]}"),
    });
    assert.deepEqual(tool.args, ["--quiet", "-l", "100", "-S", "--stdin-filename"]);
  });
});
