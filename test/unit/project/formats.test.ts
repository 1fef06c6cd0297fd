import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import path from "node:path";
import { isMarkerTrue, isValidMarker } from "../../../engine/project/requirements/markers.js";
import { convertPoetryRange } from "../../../engine/project/requirements/poetry-range.js";
import { findProject, readProject } from "../../../engine/project/project.js";
import { getGroupCategory } from "../../../engine/project/groups/group-category.js";
import { createTempDirectory, writeFiles } from "../../support/repository.js";
import { readFormattedDeclarations, createTestProject } from "./support.js";

describe("readProject", () => {
  it("follows includes and constraints, and handles comments and line continuations", async () => {
    const files = {
      "requirements.txt": "# shop\n-r deps/base.txt\nMy_Lib[Fast] >= 1.0 , <2  # why\n",
      "deps/base.txt": "-c ../limits.txt\n-r ../requirements.txt\nsix==1.15.0 \\\n    --hash=sha256:aa\nclick\n",
      "limits.txt": "click<8\n",
    };
    assert.deepEqual((await readFormattedDeclarations(files)).sort(), [
      "deps/base.txt:3 six==1.15.0",
      "deps/base.txt:5 click",
      "limits.txt:1 click<8",
      "requirements.txt:3 my-lib[fast]>=1.0,<2",
    ]);
  });

  it("reads UTF-8 and UTF-16 files with a byte order mark and CRLF line endings", async () => {
    const text = "# déjà\r\nsix==1.15.0\r\n";
    for (const bytes of [Buffer.from(`\ufeff${text}`), Buffer.from(`\ufeff${text}`, "utf16le")]) {
      assert.deepEqual(await readFormattedDeclarations({ "Requirements.txt": bytes }), [
        "Requirements.txt:2 six==1.15.0",
      ]);
    }
  });

  it("distinguishes paths, URLs and index options from package names", async () => {
    const project = await createTestProject(
      {
        "app/requirements.txt": `
          --extra-index-url https://private.invalid/simple
          -e ../lib[speed]
          git+https://git.invalid/kettle.git@v1#egg=Kettle
          coil @ https://files.invalid/coil-1.0.tar.gz ; os_name == "posix"
        `,
        "lib/pyproject.toml": '[project]\nname = "lib"\nversion = "1"\ndependencies = ["six"]\n',
      },
      "app",
    );
    assert.deepEqual(project.indexes, [{ use: "extra", url: "https://private.invalid/simple" }]);
    assert.deepEqual(
      project.declarations.map(({ name, url }) => [name, url]),
      [
        ["kettle", "git+https://git.invalid/kettle.git@v1"],
        ["coil", "https://files.invalid/coil-1.0.tar.gz"],
        ["six", undefined],
      ],
    );
    assert.deepEqual(
      project.packages.map(({ directory, installable }) => [directory, installable]),
      [
        ["app", false],
        ["lib", true],
      ],
    );
  });

  it("resolves symlinks and ignores files outside the repository", async () => {
    const [root, externalDirectory] = [createTempDirectory(), createTempDirectory()];
    writeFiles(root, { "deps/live.txt": "six\n" });
    writeFiles(externalDirectory, { "secret.txt": "not a requirement at all\n" });
    symlinkSync("deps/live.txt", path.join(root, "requirements.txt"));
    symlinkSync(path.join(externalDirectory, "secret.txt"), path.join(root, "requirements-dev.txt"));
    const { declarations } = await readProject({ root, folder: "" });
    assert.deepEqual(
      declarations.map((declaration) => declaration.path),
      ["deps/live.txt"],
    );
  });

  it("finds the pins of setup.py without running it", async () => {
    const script = `
      from setuptools import setup
      BASE = ["click==7.1.2"]
      BASE.append('six>=1.15')
      extras = {"test": ["pytest"]}
      extras["yaml"] = ["PyYAML<6"]
      setup(name="shop", install_requires=BASE + ["attrs==" + version()], extras_require=extras, packages=["shop"])
    `;
    assert.deepEqual((await readFormattedDeclarations({ "setup.py": script })).sort(), [
      "setup.py:2 click==7.1.2",
      "setup.py:3 six>=1.15",
      "setup.py:4 pytest",
      "setup.py:5 pyyaml<6",
      "setup.py:6 attrs",
    ]);
  });

  it("joins setup.cfg continuation lines separated by a comment", async () => {
    const text = "[options]\ninstall_requires =\n\tsix >= 1.15; \\\n\t# why\n\tos_name != 'none'\n\tclick\n";
    assert.deepEqual(await readFormattedDeclarations({ "setup.cfg": text }), [
      "setup.cfg:3 six>=1.15",
      "setup.cfg:6 click",
    ]);
  });

  it("reads Poetry, Pipenv and tox dependency syntax", async () => {
    const files = {
      "pyproject.toml": `
        [tool.poetry.dependencies]
        python = "^3.9"
        Click = "^7.1"
        numpy = [{ version = "~1.24", python = "<3.12" }, { version = "2.0.2", python = ">=3.12" }]
      `,
      Pipfile: '[packages]\nsix = { version = "==1.15.0", extras = ["x"] }\n',
      "tox.ini": "[testenv]\ndeps =\n    mock<5\n    py27: enum34\n",
    };
    assert.deepEqual(await readFormattedDeclarations(files), [
      "pyproject.toml:3 click>=7.1,<8",
      "pyproject.toml:4 numpy>=1.24,<1.25",
      "pyproject.toml:4 numpy==2.0.2",
      "Pipfile:2 six[x]==1.15.0",
      "tox.ini:3 mock<5",
    ]);
    const { declarations } = await createTestProject(files);
    assert.deepEqual(
      declarations.slice(1, 3).map(({ marker }) => isMarkerTrue(marker, "3.12.1")),
      [false, true],
    );
  });

  for (const [name, text, line] of [
    ["requirements.txt", "six\nclick=7.1\n", 2],
    ["requirements.txt", "six\n\n-r absent.txt\n", 3],
    ["requirements.txt", "six; python_version <\n", 1],
    ["requirements.txt", "six\n<<<<<<< HEAD\n", 2],
    ["pyproject.toml", '[project]\nname = "a"\ndependencies = [\n  "six",\n  3,\n]\n', 5],
    ["pyproject.toml", '[project]\nname = "a\n', 2],
    ["pyproject.toml", '[tool.uptrial]\ntimeout = 5\nagent = "claude"\n', 3],
    ["setup.cfg", "[options]\ninstall_requires =\n  six\n  two words\n", 4],
    ["setup.cfg", "[options]\npython_requires = recent\n", 2],
    ["uptrial.toml", 'timeout = "soon"\n', 1],
  ] as const) {
    it(`reports a syntax error at ${name}:${line} for ${JSON.stringify(text)}`, async () => {
      await assert.rejects(createTestProject({ [name]: text }), new RegExp(`: ${name}:${line}: `));
    });
  }

  it("skips a non-requirements file with a matching name and adds a note", async () => {
    const project = await createTestProject({
      "requirements/base.txt": "six\n",
      "requirements/README.txt": "Read this first.\n",
    });
    assert.equal(project.declarations.length, 1);
    assert.match(project.notes.join(), /README\.txt was skipped/);
  });

  it("reads the Python version from a file with one version and ignores a file with several", async () => {
    const Dockerfile = "FROM python:3.10 AS build\nFROM python:3.10-slim\n";
    const { pythonConstraints } = await createTestProject({ ".python-version": "3.8.0\n3.7.5\n", Dockerfile });
    assert.deepEqual(
      pythonConstraints.map(({ path, line, specifier }) => `${path}:${line} ${specifier}`),
      ["Dockerfile:1 ==3.10.*", "Dockerfile:2 ==3.10.*"],
    );
  });

  it("reads settings from uptrial.toml", async () => {
    const { settings } = await createTestProject({
      "uptrial.toml": 'test-command = "pytest -q"\ncopy = ["local.cfg"]\n',
    });
    assert.deepEqual(settings, {
      testCommand: "pytest -q",
      setupCommand: undefined,
      compareValues: undefined,
      copy: ["local.cfg"],
      packs: [],
      obligations: [],
    });
  });

  it("resolves a workspace member to the workspace root unless it is excluded", async () => {
    const root = createTempDirectory();
    writeFiles(root, {
      "py/pyproject.toml": '[tool.uv.workspace]\nmembers = ["packages/*"]\nexclude = ["packages/apart"]\n',
      "py/packages/pages/pyproject.toml": "",
      "py/packages/apart/pyproject.toml": "",
    });
    assert.equal((await findProject({ root, folder: "py/packages/pages" })).folder, "py");
    assert.equal((await findProject({ root, folder: "py/packages/apart" })).folder, "py/packages/apart");
  });

  it("infers a group's category from its name", () => {
    const names = [
      "requirements.txt",
      "requirements/base.in",
      "tests/requirements.txt",
      "dev-requirements.txt",
      "requirements/prod.txt",
      "docs/requirements.txt",
    ];
    const categories = names.map((name) => getGroupCategory({ kind: "file", name }));
    assert.deepEqual(categories, ["main", "main", "test", "development", "feature", "tooling"]);
  });

  it("evaluates environment markers", () => {
    assert.ok(isMarkerTrue("python_version >= '3.9' and (os_name == 'none' or '3.12' > python_version)", "3.10.4"));
    assert.ok(!isMarkerTrue('python_version in "2.7 3.8" or python_full_version == "3.9.*"', "3.10.4"));
    assert.ok(isMarkerTrue("extra == 'Fast_IO'", "3.10.4", "fast-io"));
    assert.ok(!isValidMarker("python_versoin > '3'"));
  });

  it("converts Poetry ranges to PEP 440 specifiers", () => {
    const ranges = ["^0.2.3", "~1", "1.2.*", "*", ">= 1.2 <2", "^1.4 || ^2.1"];
    assert.deepEqual(ranges.map(convertPoetryRange), [">=0.2.3,<0.3", ">=1,<2", "==1.2.*", "", ">=1.2,<2", ">=1.4,<3"]);
  });
});
