import { execaSync } from "execa";
import assert from "node:assert/strict";
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import path from "node:path";
import { loadProject } from "../../../engine/contracts/contract-workspace.js";
import { createSuiteDefinition } from "../../../engine/contracts/definition/contract-definition.js";
import { compareRuns } from "../../../engine/test-runs/compare.js";
import { createTestRedactor } from "../../../engine/test-runs/redaction.js";
import { runTests } from "../../../engine/test-runs/run.js";
import { Repository, createTempDirectory } from "../../support/repository.js";
import { closeCopies, openTestCopy, getTestEnvironment, createRunRequest } from "./support.js";

describe("test configuration that a copy must preserve", () => {
  afterEach(closeCopies);

  it("compares a test that two tox commands share per command", async () => {
    const request = await createRunRequest({
      "tox.ini": "[testenv]\ncommands =\n    pytest -k shared\n    pytest -o xfail_strict=true\n",
      "value.py": "VALUE = 1\n",
      "test_a.py": `
        from value import VALUE

        def test_shared(request):
            assert not request.config.option.keyword and VALUE == 1

        def test_single():
            pass
      `,
    });
    const before = await runTests(request);
    await request.copy.write("value.py", "VALUE = 2\n");
    const { held, broken, unblamed } = compareRuns(before, await runTests(request));
    assert.deepEqual(
      [held, broken.map(({ id }) => id), unblamed.map(({ id }) => id)],
      [["test_a::test_single"], ["test_a::test_shared[command 2]"], ["test_a::test_shared[command 1]"]],
    );
  });

  it("runs each tox environment with only its own variables", async () => {
    const request = await createRunRequest({
      "tox.ini": `
        [tox]
        envlist = fast,plain
        [testenv]
        setenv =
            fast: CACHE_PATH = {envtmpdir}
        commands = pytest
      `,
      "test_a.py": `
        import os

        def test_cache():
            assert os.path.isdir(os.environ["CACHE_PATH"])
      `,
    });
    const { tests } = await runTests(request);
    assert.deepEqual(
      tests.map(({ id, outcome }) => `${id} ${outcome}`),
      ["test_a::test_cache[command 1] passed", "test_a::test_cache[command 2] failed"],
    );
  });

  it("rejects an env file that is a named pipe", async function () {
    if (process.platform === "win32") this.skip();
    const repository = new Repository({ "api/app.py": "" });
    execaSync("mkfifo", [path.join(repository.root, "api/.env.test")]);
    await assert.rejects(openTestCopy(repository), /\.env\.test is a named pipe/);
  });

  it("rejects an oversized env file", async () => {
    const repository = new Repository({ ".gitignore": ".env.test\n" });
    repository.write({ ".env.test": "A=1\n".repeat(300_000) });
    await assert.rejects(openTestCopy(repository), /larger than 1 MiB/);
  });

  it("copies the content of a tracked env file that links outside the repository", async () => {
    const repository = new Repository({ "app.py": "" });
    const target = path.join(createTempDirectory(), "variables");
    writeFileSync(target, "A=b7Yt2");
    symlinkSync(target, path.join(repository.root, ".env.test"));
    repository.git("add", ".");
    repository.git("commit", "-m", "Add a link");
    for (const options of [{}, { rev: "HEAD" }]) {
      const copy = await openTestCopy(repository, options);
      assert.equal(readFileSync(path.join(copy.root, ".env.test"), "utf8"), "A=b7Yt2");
    }
  });

  for (const [file, template] of [
    ["pytest.ini", "[pytest]\nenv =\n    A=1\n    DB=sqlite:///ROOT/db\n"],
    ["setup.cfg", "[tool:pytest]\nenv = DB=ROOT/db\n"],
    ["pyproject.toml", "[tool.pytest_env]\nDB = { value = 'ROOT/db' }\n"],
  ] as const) {
    it(`rejects a checkout path in the env setting of ${file}`, async () => {
      const repository = new Repository({ [file]: template.replace("ROOT", "data") });
      await openTestCopy(repository);
      repository.write({ [file]: template.replace("ROOT", repository.root) });
      await assert.rejects(openTestCopy(repository), /has an absolute path into/);
    });
  }

  it("redirects tracked env files and ignored settings, and excludes them from commits", async () => {
    const repository = new Repository({ ".gitignore": "local_settings.py\n", ".env.test": "" });
    const files = [".env.test", "local_settings.py"];
    repository.write(Object.fromEntries(files.map((file) => [file, `DB='${repository.root}/db'`])));
    const { root, source } = await openTestCopy(repository);
    for (const file of files) {
      assert.equal(readFileSync(path.join(root, file), "utf8"), `DB='${root.replaceAll(path.sep, "/")}/db'`);
      assert.ok(source.uncommittablePaths.has(file));
    }
  });

  it("copies an ignored env file of a submodule", async () => {
    const [repository, submodule] = [new Repository({ "app.py": "" }), new Repository({ ".gitignore": ".env*\n" })];
    repository.git("-c", "protocol.file.allow=always", "submodule", "add", submodule.root, "library");
    repository.write({ "library/.env.test": "A=b7Yt2" });
    const { root, source } = await openTestCopy(repository);
    assert.equal(readFileSync(path.join(root, "library/.env.test"), "utf8"), "A=b7Yt2");
    assert.deepEqual(source.secrets, ["b7Yt2"]);
  });

  it("selects a contract's tox environment by its interpreter", async () => {
    const { python, pythonVersion } = getTestEnvironment();
    const factor = `py${pythonVersion.split(".", 2).join("")}`;
    const { root } = new Repository({
      "requirements.txt": "pytest\n",
      "tox.ini": `[tox]\nenvlist = ${factor},py27\n[testenv]\ncommands =\n    ${factor}: pytest -k current\n    py27: pytest -k legacy\n`,
    });
    const { suite } = await createSuiteDefinition(await loadProject(root), "suite", { requested: python });
    assert.equal(suite.argv.at(-1), "current");
  });

  it("redacts a random value in the variables of an additional tox command", () => {
    const value = "q7Zr4kLm9Xw2Bv8Nc5Td1Hs6";
    const argv = ["{python}", "-m", "uptrial_commands", "pytest", ";", `SERVICE=${value}`, "pytest"];
    const redact = createTestRedactor({ secrets: [], variables: {}, privateFiles: new Map() }, [{ argv }]);
    assert.ok(!redact(`got ${value}`).includes(value));
  });
});
