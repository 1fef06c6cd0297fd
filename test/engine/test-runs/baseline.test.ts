import assert from "node:assert/strict";
import { readdirSync, statSync, writeFileSync } from "node:fs";
import path from "node:path";
import { runBaseline } from "../../../engine/test-runs/baseline.js";
import { getProbeVariables } from "../../../engine/environments/venv/probe-paths.js";
import { findCompileError, lookUpNames } from "../../../engine/test-runs/runtime-symbol-lookup.js";
import { runTests, type RunRequest } from "../../../engine/test-runs/run.js";
import { removePath } from "../../../engine/system/files.js";
import { getCachePath } from "../../../engine/system/paths.js";
import { runProcess } from "../../../engine/system/launcher.js";
import { Repository, createTempDirectory, writeFiles } from "../../support/repository.js";
import { closeCopies, getTestEnvironment, getOutcomesByName, createRunRequest } from "./support.js";
import { openSandbox } from "../../../engine/system/sandbox/sandbox.js";

const createSuite = (...bodies: string[]) =>
  `import os, unittest\nclass A(unittest.TestCase):\n${bodies.map((body, index) => `    def test_${index}(self): ${body}\n`).join("")}`;

describe("runBaseline", () => {
  afterEach(closeCopies);
  const isReused = async (request: RunRequest) => (await runBaseline(request)).reused;

  it("reuses the cached run until the files, package versions, command or variables change", async () => {
    const request = await createRunRequest({ "test_a.py": createSuite("pass") }, "python -m unittest");
    const { copy, command } = request;
    const firstResult = await runBaseline(request);
    assert.deepEqual(await runBaseline(request), { run: firstResult.run, reused: true });

    assert.equal(
      await isReused({ ...request, environment: { ...getTestEnvironment(), freeze: { tally: "1.1" } } }),
      false,
    );
    assert.equal(await isReused({ ...request, command: { ...command, argv: [...command.argv, "-v"] } }), false);
    process.env.TERM_SESSION_ID = "another";
    assert.equal(await isReused(request), true);
    process.env.SHOP_DATABASE = "another";
    assert.equal(await isReused(request), false);
    delete process.env.SHOP_DATABASE;
    await copy.write("data.txt", "");
    assert.equal(await isReused(request), false);

    for (const name of readdirSync(getCachePath("baselines"))) writeFileSync(getCachePath("baselines", name), "{");
    assert.deepEqual([await isReused(request), await isReused(request)], [false, true]);
  });

  it("does not cache a run with a connection error", async () => {
    const request = await createRunRequest(
      { "test_a.py": createSuite("pass", "raise ConnectionRefusedError") },
      "python -m unittest",
    );
    assert.deepEqual([await isReused(request), await isReused(request)], [false, false]);
  });
});

describe("test process environment", () => {
  afterEach(closeCopies);

  it("imports from the copy when the checkout is installed or on PYTHONPATH, and omits Uptrial's API keys", async () => {
    const repository = new Repository({
      "src/installed.py": "EDITED = False",
      "lib/on_path.py": "EDITED = False",
      "test_a.py": createSuite(
        "import installed; assert installed.EDITED",
        "import on_path; assert on_path.EDITED",
        "assert 'UPTRIAL_AGENT_KEY' not in os.environ",
      ),
    });
    const request = await createRunRequest(repository, "python -m unittest");
    for (const file of ["src/installed.py", "lib/on_path.py"]) await request.copy.write(file, "EDITED = True");
    const pthFile = path.join(getTestEnvironment().sitePackages, "shop.pth");
    writeFileSync(pthFile, path.join(repository.root, "src"));
    Object.assign(request.command.variables, { PYTHONPATH: path.join(repository.root, "lib"), UPTRIAL_AGENT_KEY: "a" });
    const run = await runTests(request).finally(() => removePath(pthFile));
    assert.deepEqual(getOutcomesByName(run), { test_0: "passed", test_1: "passed", test_2: "passed" }, run.output);
  });
});

describe("runtime lookup and compilation", () => {
  const openEmptySandbox = () => openSandbox({ root: createTempDirectory(), folder: "" });

  it("resolves each name, continues after a crash and caches the results", async () => {
    const expected = {
      "tally.double": { state: "present" },
      "tally.crash.anything": { state: "unknown" },
      "tally.charts.WIDTH": { state: "present" },
      "tally.UNIT": { state: "present", message: "UNIT is deprecated" },
      "tally.gone.deeper": { state: "missing", message: "gone was removed" },
      "tally.Sheet.rows": { state: "present" },
      "tally.Sheet.columns": { state: "missing", message: "type object 'Sheet' has no attribute 'columns'" },
      "tally.Sheet.title": {
        state: "unknown",
        message: "AttributeError: type object 'Sheet' has no attribute 'title'",
      },
      "tally.needy": { state: "unknown", message: "ModuleNotFoundError: No module named 'absent_package'" },
      absent_package: { state: "missing", message: "No module named 'absent_package'" },
    };
    const options = { copy: { temporaryDirectory: createTempDirectory() }, sandbox: await openEmptySandbox() };
    assert.deepEqual(await lookUpNames(getTestEnvironment(), Object.keys(expected), options), expected);
    const environmentWithoutPython = { ...getTestEnvironment(), python: "absent" };
    assert.deepEqual(await lookUpNames(environmentWithoutPython, ["tally.UNIT"], options), {
      "tally.UNIT": expected["tally.UNIT"],
    });
  });

  it("shares library bytecode between environments and recompiles a corrupted entry", async () => {
    const source = "import sys\nFILENAME = sys._getframe().f_code.co_filename\nPATTERN = '\\d'\n";
    const listCacheEntries = () =>
      readdirSync(getCachePath("bytecode"), { recursive: true, encoding: "utf8" }).filter((name) => name.length > 50);
    const sandbox = await openEmptySandbox();
    const importModule = async () => {
      const directory = path.join(createTempDirectory(), "site-packages");
      writeFiles(directory, { "sample.py": source });
      const argv = [getTestEnvironment().python, "-W", "error", "-c", "import sample; print(sample.FILENAME)"];
      const { stdout, stderr } = await runProcess(argv, {
        env: { ...process.env, ...getProbeVariables(sandbox, directory) },
      });
      assert.equal(stdout.trim(), path.join(directory, "sample.py"), stderr);
    };
    const getCtimes = () => listCacheEntries().map((name) => statSync(getCachePath("bytecode", name)).ctimeMs);
    await removePath(getCachePath("bytecode"));
    await importModule();
    const initialCtimes = getCtimes();
    await importModule();
    assert.deepEqual([getCtimes(), initialCtimes.length > 0], [initialCtimes, true]);
    for (const name of listCacheEntries()) writeFileSync(getCachePath("bytecode", name), "damaged");
    await importModule();
  });

  it("reports a compile error without executing the code", async () => {
    assert.equal(await findCompileError(getTestEnvironment(), "a.py", "raise SystemExit('é')\n"), undefined);
    assert.equal(
      await findCompileError(getTestEnvironment(), "a.py", "x = 1\nbreak\n"),
      "line 2: 'break' outside loop",
    );
  });
});
