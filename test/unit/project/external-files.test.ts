import assert from "node:assert/strict";
import { parseExportArguments } from "../../../engine/environments/lockfiles/uv-export.js";
import { canUpdateImageTag } from "../../../engine/project/external/dockerfile.js";
import { getExternalFileKind, readExternalFiles } from "../../../engine/project/external/external-files.js";
import { ProjectDirectory } from "../../../engine/project/manifest.js";
import { readProject } from "../../../engine/project/project.js";
import { createTempDirectory, writeFiles } from "../../support/repository.js";

function createFiles(files: Record<string, string>): string {
  const root = createTempDirectory();
  writeFiles(root, files);
  return root;
}

/** Asserts what is read from `text`, with any line ending, a BOM or U+00A0. Editable text follows in brackets. */
async function assertDeclarations(name: string, text: string, expected: string[]): Promise<void> {
  for (const variant of [
    text,
    `\uFEFF${text.replaceAll("\n", "\r\n")}`,
    text.replaceAll("\n", "\r"),
    text.replaceAll(" ", "\u00A0"),
  ]) {
    const [file] = await readExternalFiles(new ProjectDirectory(createFiles({ [name]: variant }), ""), [name]);
    const actual = file?.declarations.map(({ line, name: packageName, specifier, specifierText: range }) => {
      return `${line} ${packageName}${specifier}${range ? ` [${file.text.slice(range.start, range.end)}]` : ""}`;
    });
    assert.deepEqual(actual, expected);
  }
}

describe("declarations outside the manifests", () => {
  it("recognizes a file name in another letter case", () => {
    const paths = [".github/workflows/ci.YML", ".pre-commit-config.YAML", "environment.YML", "tool.PY", "dockerfile"];
    assert.deepEqual(paths.map(getExternalFileKind), ["workflow", "preCommit", "conda", "script", "dockerfile"]);
  });

  it("reads a Dockerfile's image and continued pip commands", () =>
    assertDeclarations(
      "worker/Dockerfile",
      'FROM python:3.11-slim\n# pip install a==1\nRUN pip install -U \\\n  # pinned\n  Six==1.16.0 "idna<4" b==$V && echo c==1\n',
      ["1 python==3.11.* [3.11]", "5 six==1.16.0 [==1.16.0]", "5 idna<4 [<4]"],
    ));

  it("reads a workflow's interpreter and commands", () =>
    assertDeclarations(
      ".github/workflows/ci.yml",
      "steps:\n  - with: { python-version: 3.10 }\n  - run: |\n      pip install six==1.16.0\n      echo a==1\n  - run: 'pip install idna==3.4'\n",
      ["2 python==3.10.* [3.10]", "4 six==1.16.0 [==1.16.0]", "6 idna==3.4 [==3.4]"],
    ));

  it("reads pre-commit hooks", () =>
    assertDeclarations(
      ".pre-commit-config.yaml",
      "repos:\n  - repo: https://example.test/mirrors-mypy\n    rev: v1.8.0\n    hooks:\n      - additional_dependencies: [attrs==23.1.0]\n",
      ["3 mypy==1.8.0", "5 attrs==23.1.0 [==23.1.0]"],
    ));

  it("reads a conda environment", () =>
    assertDeclarations(
      "environment.yml",
      "dependencies:\n  - python=3.12\n  - pip\n  - h5py\n  - numpy=1.26\n  - conda-forge::scipy=1.11.4=py312_0\n  - pip:\n      - six==1.16.0\n",
      ["2 python==3.12.* [3.12]", "5 numpy==1.26.*", "6 scipy==1.11.4", "8 six==1.16.0 [==1.16.0]"],
    ));

  it("reads a script's metadata", () =>
    assertDeclarations(
      "area.py",
      '# /// script\n# requires-python = ">=3.9"\n# dependencies = [\n#   "numpy<2",\n# ]\n# ///\n',
      ["4 numpy<2", "2 python>=3.9"],
    ));

  it("names the line of a malformed file", async () => {
    const files = {
      "environment.yml": "name: a\nb: c: d\n",
      "a.py": "#!python\n# /// script\n# dependencies = nope\n# ///\n",
    };
    const results = await readExternalFiles(new ProjectDirectory(createFiles(files), ""), Object.keys(files));
    assert.deepEqual(
      results.map(({ error }) => error?.split(": ")[0]),
      ["environment.yml:2", "a.py:3"],
    );
  });

  it("takes the interpreter from a workflow only if it names one and no other file does", async () => {
    const listSpecifiers = async (versions: string, files = {}): Promise<string[]> => {
      const root = createFiles({ ".github/workflows/ci.yml": `python-version: ${versions}\n`, ...files });
      return (await readProject({ root, folder: "" })).pythonConstraints.map(({ specifier }) => specifier);
    };
    assert.deepEqual(await listSpecifiers("'3.10'"), ["==3.10.*"]);
    assert.deepEqual(await listSpecifiers("[3.10, 3.11]"), []);
    assert.deepEqual(await listSpecifiers("3.10", { ".python-version": "3.12\n" }), ["==3.12.*"]);
  });

  it("reads the files in the requirements setting, and rejects a missing one", async () => {
    const settings = { "uptrial.toml": 'requirements = ["deploy/pins.txt"]\n' };
    const project = await readProject({
      root: createFiles({ ...settings, "deploy/pins.txt": "six==1.16.0\n" }),
      folder: "",
    });
    assert.deepEqual(
      project.packages[0]?.groups.map(({ kind, name }) => [kind, name]),
      [["main", "deploy/pins.txt"]],
    );
    await assert.rejects(readProject({ root: createFiles(settings), folder: "" }), /names deploy\/pins\.txt/);
  });

  it("updates an image tag only to one that exists", () => {
    assert.ok(canUpdateImageTag("3.11.4", "-slim", "3.13.1"));
    assert.ok(canUpdateImageTag("3.11", "-slim-bookworm", "3.15.1"));
    assert.ok(canUpdateImageTag("3.11", "-alpine3.19", "3.13.1"));
    for (const suffix of ["-alpine3.9", "-buster", "-slim@sha256:0a"])
      assert.ok(!canUpdateImageTag("3.8", suffix, "3.12.1"));
  });

  it("passes on only the selection arguments of a recorded export command", () => {
    assert.deepEqual(parseExportArguments("--frozen --no-dev --extra cli -o ../out.txt -p ./python"), [
      "--no-dev",
      "--extra=cli",
    ]);
    for (const text of ["--directory ..", "--extra --script", "; echo"])
      assert.equal(parseExportArguments(text), undefined);
  });
});
