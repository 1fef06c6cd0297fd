import { strToU8, zipSync } from "fflate";
import assert from "node:assert/strict";
import { appendFileSync, statSync } from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { startPackageIndex } from "../../support/package-index.js";
import { createTempDirectory, writeFiles } from "../../support/repository.js";
import { EnvironmentFixture, runPython, useMockIndex } from "./support.js";

describe("prepareBaselineEnvironment", () => {
  const index = useMockIndex();
  beforeEach(() => {
    index.publish({ "tally 0.9": [], "tally 1.0": [], "bystander 1.0": [] });
    index.publish({ "tally 2.0": [], "bystander 2.0": [] }, "2024-09-01");
  });

  it("resolves unpinned versions from asOf, an explicit version, or the project's virtual environment", async () => {
    const fixture = new EnvironmentFixture({ "requirements.txt": "tally\nbystander==2.0\n", ".gitignore": ".venv\n" });
    const getTallyVersion = async (options = {}) =>
      (await fixture.prepareBaselineOrThrow(options)).environment.freeze.tally;
    assert.equal(await getTallyVersion(), "1.0");
    assert.equal(await getTallyVersion({ from: [{ name: "Tally", version: "2.0" }] }), "2.0");
    await fixture.runUv(["venv"]);
    await fixture.runUv(["pip", "install", "--prefix", ".venv", "tally==0.9", "bystander==1.0"]);
    const { freeze } = (await fixture.prepareBaselineOrThrow()).environment;
    assert.deepEqual([freeze.tally, freeze.bystander], ["0.9", "2.0"]);
    assert.equal(await getTallyVersion({ isAsOfExplicit: true }), "1.0");
  });

  it("ignores asOf for an index without upload times, and does not cache the resolution", async () => {
    index.publish({ "kettle 1.0": ["tally"] }, null);
    const fixture = new EnvironmentFixture({ "requirements.txt": "kettle\n" });
    const { freeze } = (await fixture.prepareBaselineOrThrow()).environment;
    assert.deepEqual([freeze.kettle, freeze.tally], ["1.0", "1.0"]);
    index.publish({ "kettle 1.1": [] }, null);
    assert.equal((await fixture.prepareBaselineOrThrow()).environment.freeze.kettle, "1.1");
  });

  it("omits and reports an unresolvable requirement of an optional group", async () => {
    index.publish({ "driver 1.0": ["tally==0.1"] });
    const baseline = await new EnvironmentFixture({
      "requirements.txt": "tally==1.0\n",
      "requirements-dev.txt": "driver\nbystander\n",
    }).prepareBaselineOrThrow();
    assert.equal(baseline.environment.freeze.bystander, "1.0");
    assert.match(baseline.notes.join(), /Skipped driver of requirements-dev\.txt/);
  });

  it("fails when the project's required dependencies are unsatisfiable", async () => {
    const baseline = await new EnvironmentFixture({ "requirements.txt": "tally==0.1\n" }).prepareBaseline();
    assert.match(baseline.ok ? "" : baseline.message, /could not be installed.*tally==0\.1/);
  });

  it("names an older Python that has a wheel of a release that fails to build", async () => {
    const sourceFiles = { "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "absent"\n' };
    const privateIndex = await startPackageIndex();
    for (const version of ["1.0", "1.1"]) privateIndex.release("native", version, sourceFiles, { isSource: true });
    privateIndex.release("native", "1.0", { "native.py": "" }, { tag: "cp39-none-any" });
    const getMessage = async (version: string) => {
      const requirements = `--index-url ${privateIndex.url}\nnative==${version}\n`;
      const baseline = await new EnvironmentFixture({ "requirements.txt": requirements }).prepareBaseline();
      return baseline.ok ? "" : baseline.message;
    };
    assert.match(await getMessage("1.0"), /Failed to build .*\. native 1\.0 has a wheel for Python 3\.9, /);
    assert.match(await getMessage("1.1"), /^(?!.*has a wheel).*Failed to build `native==1\.1`/);
    privateIndex.stop();
  });

  it("reuses the environment unless one of its files was modified", async () => {
    const fixture = new EnvironmentFixture({ "requirements.txt": "tally==1.0\n" });
    const { environment } = await fixture.prepareBaselineOrThrow();
    const modulePath = path.join(environment.sitePackages, "tally.py");
    const initialCtime = statSync(modulePath).ctimeMs;
    runPython(environment, "import tally");
    await fixture.prepareBaselineOrThrow();
    assert.equal(statSync(modulePath).ctimeMs, initialCtime);
    appendFileSync(modulePath, "\nVERSION = 'tampered'");
    assert.equal(
      runPython((await fixture.prepareBaselineOrThrow()).environment, "import tally; print(tally.VERSION)"),
      "1.0",
    );
  });

  it("builds setup.py once to get its requirements, and restores the generated files from the cache", async () => {
    const buildLogFile = path.join(createTempDirectory(), "builds");
    const fixture = new EnvironmentFixture({
      "shop/__init__.py": "",
      "setup.py": `
        import setuptools
        open("shop/_made.py", "w").write("BY = 'build'")
        open(${JSON.stringify(buildLogFile)}, "a").write(".")
        setuptools.setup(name="shop", version="1", packages=["shop"], install_requires=["tal" + "ly==" + str(9 / 10)])
      `,
    });
    await fixture.prepareBaselineOrThrow();
    const { size } = statSync(buildLogFile);
    const { environment } = await fixture.prepareBaselineOrThrow();
    assert.equal(runPython(environment, "import shop._made, tally; print(shop._made.BY, tally.VERSION)"), "build 0.9");
    assert.equal(statSync(buildLogFile).size, size);
    assert.deepEqual((await fixture.prepareUpgradeOrThrow("tally==2.0")).unwritten, [{ path: "setup.py", line: 4 }]);
  });

  it("omits an optional package that fails to build, after retrying only that package with older build tools", async () => {
    const backend =
      '[build-system]\nrequires = []\nbuild-backend = "absent"\n[project]\nname = "driver"\nversion = "1"\n';
    const { environment, notes } = await new EnvironmentFixture({
      "requirements.txt": "tally==1.0\n",
      "requirements-dev.txt": "./driver-1.zip\nbystander\n",
      "driver-1.zip": zipSync({ "driver-1/pyproject.toml": strToU8(backend) }),
    }).prepareBaselineOrThrow();
    assert.deepEqual([environment.freeze.bystander, environment.freeze.driver], ["1.0", undefined]);
    assert.match(notes.join(), /Skipped driver\. Failed to build/);
  });

  it("adds a project that fails to build to the import path, with its version metadata", async () => {
    const { environment, notes } = await new EnvironmentFixture({
      "pyproject.toml":
        '[build-system]\nrequires = []\nbuild-backend = "absent"\n[project]\nname = "shop"\nversion = "3.1"\n',
      "src/shop/__init__.py": "from importlib.metadata import version\nVERSION = version('shop')\n",
    }).prepareBaselineOrThrow();
    assert.equal(runPython(environment, "import shop; print(shop.VERSION)"), "3.1");
    assert.match(notes.join(), /failed to build/);
  });

  it("adds src of a non-installable project to the import path, after site-packages", async () => {
    const { environment } = await new EnvironmentFixture({
      "requirements.txt": "tally==1.0\n",
      "src/shop.py": "",
      "src/tally.py": "",
    }).prepareBaselineOrThrow();
    assert.equal(runPython(environment, "import shop, tally; print(tally.VERSION)"), "1.0");
  });

  it("installs a package only from the private index that has its name", async () => {
    const privateIndex = await startPackageIndex();
    privateIndex.release("tally", "1.0", { "tally.py": "VERSION = 'ours'" });
    for (const files of [
      { "requirements.txt": `--extra-index-url ${privateIndex.url}\ntally==1.0\n` },
      {
        "pyproject.toml": `[tool.poetry.dependencies]\ntally = { version = "1.0", source = "house" }\n[[tool.poetry.source]]\nname = "house"\nurl = "${privateIndex.url}"\npriority = "explicit"\n`,
      },
    ]) {
      const fixture = new EnvironmentFixture(files);
      assert.equal(
        runPython((await fixture.prepareBaselineOrThrow()).environment, "import tally; print(tally.VERSION)"),
        "ours",
      );
      await assert.rejects(fixture.prepareUpgrade("tally==2.0"), /No index has tally 2\.0/);
    }
    privateIndex.stop();
  });

  it("uses a wheelhouse from pip's configuration only for versions that no index has", async () => {
    const [privateIndex, directory] = [await startPackageIndex(), createTempDirectory()];
    for (const name of ["tally", "homemade-kettle"]) {
      const wheel = `${name.replace("-", "_")}-0.5-py3-none-any.whl`;
      privateIndex.release(name, "0.5", { [`${name.replace("-", "_")}.py`]: "" });
      const response = await fetch(privateIndex.url.replace("simple", `files/${wheel}`));
      writeFiles(directory, { [`${name}/${wheel}`]: new Uint8Array(await response.arrayBuffer()) });
    }
    privateIndex.stop();
    index.release("homemade-kettle", "0.1", { "homemade_kettle.py": "" });
    process.env.PIP_EXTRA_INDEX_URL = pathToFileURL(directory).href;
    const installPromise = new EnvironmentFixture({
      "requirements.txt": "tally\nhomemade-kettle==0.5\n",
    }).prepareBaselineOrThrow();
    const { freeze } = (await installPromise.finally(() => delete process.env.PIP_EXTRA_INDEX_URL)).environment;
    assert.deepEqual([freeze.tally, freeze["homemade-kettle"]], ["1.0", "0.5"]);
  });
});
