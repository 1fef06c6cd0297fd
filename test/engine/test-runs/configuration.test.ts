import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import path from "node:path";
import { pruneCache } from "../../../engine/system/disk-cache.js";
import { chooseTestCommand } from "../../../engine/test-runs/command/test-command.js";
import { openWorkingCopy } from "../../../engine/workspace/working-copy.js";
import { runTests } from "../../../engine/test-runs/run.js";
import { readSourceTree } from "../../../engine/workspace/source-tree.js";
import { Repository, type Files } from "../../support/repository.js";
import { closeCopies, openTestCopy, getOutcomesByName, createRunRequest } from "./support.js";

describe("the test configuration of a copy", () => {
  afterEach(closeCopies);

  it("includes ignored env files and settings, but no other ignored file", async () => {
    const expectedFiles = [
      ".env.test",
      ".envs/test/.django",
      ".flaskenv",
      "api/ci.env",
      "api/local_settings.py",
      "api/overrides.py",
      "instance/config.py",
      "var/testing.vars",
    ];
    const otherFiles = ["api/generated.py", "data.json", "env/pyvenv.cfg", "env/lib/config.py", "node_modules/a/.env"];
    const repository = new Repository({
      ".gitignore": [".envs/", "instance/", "var/", "/env/", "node_modules/", ...expectedFiles, ...otherFiles].join(
        "\n",
      ),
      "api/settings.py": "from .overrides import *\n",
      "pytest.ini": "[pytest]\nenv_files =\n    var/testing.vars\n",
    });
    repository.write(Object.fromEntries([...expectedFiles, ...otherFiles].map((file) => [file, ""])));
    repository.write({
      "api/local_settings.py": 'DB = {"PASSWORD": "q7Zr4kLm9", "NAME": "shop"}',
      ".env.test": "A=b7Yt2",
    });
    const copy = await openTestCopy(repository);
    assert.deepEqual([...copy.source.privateFiles.keys()].sort(), expectedFiles);
    assert.deepEqual(copy.source.secrets.toSorted(), ["b7Yt2", "q7Zr4kLm9"]);
    assert.ok(expectedFiles.every((file) => existsSync(path.join(copy.root, file))));
  });

  it("includes a .env above the repository until the copy is closed", async () => {
    const outerRepository = new Repository({ ".env": "A=b7Yt2" });
    outerRepository.git("worktree", "add", "--detach", "--no-checkout", "inner");
    const copy = await openWorkingCopy(
      await readSourceTree({ root: path.join(outerRepository.root, "inner"), folder: "" }),
      "old",
    );
    const file = path.join(copy.root, "../.env");
    assert.deepEqual([readFileSync(file, "utf8"), copy.source.secrets], ["A=b7Yt2", ["b7Yt2"]]);
    await copy.close();
    assert.equal(existsSync(file), false);
  });

  it("omits an ignored conftest.py on request", async () => {
    const repository = new Repository({ ".gitignore": "conftest.py\n" });
    repository.write({ "conftest.py": "" });
    assert.ok((await openTestCopy(repository)).source.privateFiles.has("conftest.py"));
    assert.equal((await openTestCopy(repository, { excludeRunnerConfiguration: true })).source.privateFiles.size, 0);
  });

  it("redirects checkout paths in a tracked env file to the copy", async () => {
    const repository = new Repository({});
    repository.commit({ ".env.test": `URL=sqlite:///${repository.root}/a.db` });
    const { root } = await openTestCopy(repository);
    assert.equal(
      readFileSync(path.join(root, ".env.test"), "utf8"),
      `URL=sqlite:///${root.replaceAll("\\", "/")}/a.db`,
    );
  });

  it("includes the files that a sparse checkout omits", async () => {
    const repository = new Repository({ "a/test_a.py": "a", "b/test_b.py": "b" });
    const { treeId } = await openTestCopy(repository);
    repository.git("sparse-checkout", "set", "--sparse-index", "a");
    const copy = await openTestCopy(repository);
    assert.deepEqual([copy.treeId, copy.source.dirty], [treeId, false]);
    assert.equal(existsSync(path.join(repository.root, "b")), false);
  });

  it("counts toward the cache limit", async () => {
    const copy = await openTestCopy(new Repository({ "data.bin": new Uint8Array(2_000_000) }));
    await copy.close();
    process.env.UPTRIAL_CACHE_GB = "0.003";
    await pruneCache().finally(() => delete process.env.UPTRIAL_CACHE_GB);
    assert.equal(existsSync(copy.root), false);
  });

  it("runs every tox command with the variables of setenv", async () => {
    const repository = new Repository({
      ".gitignore": "private.vars\n",
      "tox.ini": `
        [testenv]
        setenv =
            HOME = {envtmpdir}
            file|{toxinidir}/private.vars
        commands =
            pytest test_a.py
            python -m unittest discover -s {env:SUITE}
      `,
      "test_a.py": `
        import os

        def test_home():
            assert os.path.samefile(os.environ["HOME"], ".tox/uptrial/tmp")

        def test_file():
            assert os.path.samefile(os.environ["DATA"], "suite")

        def test_failure():
            assert False
      `,
      "suite/test_b.py": "import unittest\nclass B(unittest.TestCase):\n    def test_b(self): pass\n",
    });
    repository.write({ "private.vars": `DATA=${repository.root}/suite\nSUITE=suite\n` });
    const expected = { test_home: "passed", test_file: "passed", test_failure: "failed", test_b: "passed" };
    assert.deepEqual(getOutcomesByName(await runTests(await createRunRequest(repository))), expected);
  });
});

describe("tox settings", () => {
  const chooseCommand = (files: Files) => chooseTestCommand(new Repository(files).root, { pythonVersion: "3.12.1" });

  it("expands the environment of the trial's Python version", async () => {
    const { variables, display } = await chooseCommand({
      "conftest.py": 'def pytest_addoption(parser):\n    parser.addoption("--database")\n',
      "tox.ini": `
        [tox]
        envlist = lint, py3{11,12}-{sqlite}
        [common]
        setenv =
            NAME = {envname}
        [testenv]
        setenv =
            {[common]setenv}
            py311: VERSION = old
            py312-!mysql: VERSION = new
            CACHE = {env:ABSENT_CACHE:{env:NAME}{/}cache}
            SEARCH = {env:PATH}
            JSON = {"a": 1}
            OTHER = 1; python_version < "3"
        commands = pytest --database memory
        [testenv:lint]
        commands = ruff check
      `,
    });
    const expected = {
      NAME: "py312-sqlite",
      VERSION: "new",
      CACHE: "py312-sqlite/cache",
      SEARCH: "{env:PATH}",
      JSON: '{"a": 1}',
    };
    assert.deepEqual(variables, expected);
    assert.match(display, / python -m pytest --database memory$/);
  });

  it("reads TOML configuration", async () => {
    const table = 'set_env = { HOME = "{env_tmp_dir}", A = { replace = "env", name = "ABSENT_A", default = "b" } }';
    const { variables } = await chooseCommand({ "pyproject.toml": `[tool.tox.env_run_base]\n${table}\n` });
    assert.deepEqual(variables, { HOME: "{project}/.tox/uptrial/tmp", A: "b" });
  });

  it("rejects a setenv entry that cannot be reproduced", async () => {
    for (const entry of ["HOME = {[absent]home}", "file|absent.env", "{[absent]setenv}"]) {
      await assert.rejects(chooseCommand({ "tox.ini": `[testenv]\nsetenv = ${entry}\n` }), /tox setenv entry/);
    }
  });
});

describe("pytest's env_files", () => {
  it("installs the plugin that reads it", async () => {
    const { tools } = await chooseTestCommand(
      new Repository({ "pytest.ini": "[pytest]\nenv_files = .env.test\n" }).root,
    );
    assert.deepEqual(tools, ["pytest", "pytest-dotenv"]);
  });
});
