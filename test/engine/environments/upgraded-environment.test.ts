import { strToU8, zipSync } from "fflate";
import assert from "node:assert/strict";
import path from "node:path";
import { listDependents, findOwningDistribution } from "../../../engine/environments/venv/distribution-metadata.js";
import { runUv } from "../../../engine/environments/uv/uv.js";
import { computeSha256 } from "../../../engine/system/files.js";
import { EnvironmentFixture, runPython, useMockIndex } from "./support.js";

const AFTER_BASELINE_DATE = "2024-09-01";
const formatPyproject = (requirements: string, minPythonVersion = "3.8") =>
  `[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=${minPythonVersion}"\ndependencies = [${requirements}]\n[tool.uv]\npackage = false\n`;

describe("prepareUpgradedEnvironment", () => {
  const index = useMockIndex();
  beforeEach(() => {
    index.publish({ "tally 1.0": [], "bystander 1.0": [] });
    index.publish({ "tally 1.1": [], "tally 2.0": [], "bystander 2.0": [] }, AFTER_BASELINE_DATE);
  });

  it("upgrades only the requested package, without stale bytecode or a stale latest version", async () => {
    const fixture = new EnvironmentFixture({ "requirements.txt": "tally==1.0  # sums\nbystander\n" });
    for (const version of ["1.1", "2.0"]) {
      const upgraded = await fixture.prepareUpgradeOrThrow(`tally==${version}`);
      assert.deepEqual([upgraded.moves, upgraded.edited], [[`tally 1.0 ${version} asked`], ["requirements.txt"]]);
      assert.equal(runPython(upgraded.environment, "import tally; print(tally.VERSION)"), version);
    }
    index.publish({ "tally 3.0": [] }, AFTER_BASELINE_DATE);
    await fixture.prepareUpgradeOrThrow("tally");
    assert.equal(fixture.readUpgradedFile("requirements.txt"), "tally==3.0  # sums\nbystander\n");
  });

  it("upgrades another dependency to the latest version in the closest compatible range, within its upper bound", async () => {
    index.publish({ "charts 1.0": ["tally<2"], "core 1.0": [] });
    index.publish({ "charts 2.0": [], "charts 2.5": [], "charts 3.0": ["bystander>=2"] }, AFTER_BASELINE_DATE);
    index.publish({ "tally 3.0": ["core>=1.1"], "core 1.1": [], "core 1.2": [], "core 1.9": [] }, AFTER_BASELINE_DATE);
    const fixture = new EnvironmentFixture({ "requirements.txt": "tally==1.0\ncharts==1.0\ncore<1.5\nbystander\n" });
    const upgraded = await fixture.prepareUpgradeOrThrow("tally==3.0");
    assert.deepEqual(upgraded.moves, ["tally 1.0 3.0 asked", "charts 1.0 2.5 required", "core 1.0 1.2 required"]);
    assert.equal(fixture.readUpgradedFile("requirements.txt"), "tally==3.0\ncharts==2.5\ncore<1.5\nbystander\n");
    assert.equal(await findOwningDistribution(upgraded.environment, "core.py"), "core");
    assert.deepEqual(await listDependents(upgraded.environment, "core"), ["tally"]);
  });

  it("reuses the required changes of an earlier resolution, unless a changed package is now requested", async () => {
    index.publish({ "core 1.0": [], "wire 1.0": [] });
    index.publish({ "tally 3.0": ["core>=2"], "core 2.0": ["wire>=2"], "wire 2.0": [] }, AFTER_BASELINE_DATE);
    const fixture = new EnvironmentFixture({
      "requirements.txt": "tally==1.0\ncore==1.0\nwire==1.0\nbystander==1.0\n",
    });
    fixture.sharedBaseline = await fixture.prepareBaselineOrThrow();
    const requiredChanges = ["core 1.0 2.0 required", "wire 1.0 2.0 required"];
    assert.deepEqual((await fixture.prepareUpgradeOrThrow("tally==3.0")).moves, [
      "tally 1.0 3.0 asked",
      ...requiredChanges,
    ]);
    index.publish({ "wire 2.1": [], "core 3.0": [] }, AFTER_BASELINE_DATE);
    assert.deepEqual(
      (await fixture.prepareUpgradeOrThrow("tally==3.0 bystander==2.0")).moves.slice(2),
      requiredChanges,
    );
    assert.deepEqual((await fixture.prepareUpgradeOrThrow("tally==3.0 core==3.0")).moves, [
      "core 1.0 3.0 asked",
      "tally 1.0 3.0 asked",
    ]);
  });

  it("resolves with a source distribution that requires an old setuptools @slow", async () => {
    const script = 'from setuptools import convert_path, setup\nsetup(name="driver", version="1", py_modules=[])\n';
    const fixture = new EnvironmentFixture({
      "requirements.txt": "tally==1.0\n./driver-1.zip\n",
      "driver-1.zip": zipSync({ "driver-1/setup.py": strToU8(script) }),
    });
    assert.deepEqual((await fixture.prepareUpgradeOrThrow("tally==2.0")).moves, ["tally 1.0 2.0 asked"]);
  });

  it("reports the blocking package instead of downgrading it to a version without an upper bound", async () => {
    index.publish({ "charts 0.1": [], "charts 1.0": ["tally<2"] });
    const upgraded = await new EnvironmentFixture({ "requirements.txt": "tally==1.0\ncharts\n" }).prepareUpgrade(
      "tally==2.0",
    );
    assert.ok(!upgraded.ok && upgraded.reason === "conflict");
    assert.match(upgraded.message, /charts 1\.0 requires tally<2/);
  });

  it("downgrades another dependency when the new version sets an upper bound on it", async () => {
    index.publish({ "tally 3.0": ["bystander<2"] }, AFTER_BASELINE_DATE);
    const upgraded = await new EnvironmentFixture({
      "requirements.txt": "tally==1.0\nbystander==2.0\n",
    }).prepareUpgradeOrThrow("tally==3.0");
    assert.deepEqual(upgraded.moves, ["tally 1.0 3.0 asked", "bystander 2.0 1.0 required"]);
  });

  it("distinguishes the current version, an unsupported Python, an unknown version and an unused package", async () => {
    index.release("tally", "4.0", { "tally.py": "" }, { python: ">=3.99" });
    const fixture = new EnvironmentFixture({ "requirements.txt": "tally==1.0\n" });
    const [sameVersionResult, newerPythonResult] = [
      await fixture.prepareUpgrade("tally==1"),
      await fixture.prepareUpgrade("tally==4.0"),
    ];
    assert.equal(!sameVersionResult.ok && sameVersionResult.reason, "same_release");
    assert.match(newerPythonResult.ok ? "" : newerPythonResult.message, /tally 4\.0 needs Python >=3\.99/);
    assert.deepEqual(!newerPythonResult.ok && newerPythonResult.next, {
      code: "upgradePythonFirst",
      packageName: "tally",
      targets: ["tally==4.0", "python==3.99"],
    });
    await assert.rejects(
      fixture.prepareUpgrade("tally==9"),
      /No index has tally 9\. The latest version for this Python is 2\.0/,
    );
    await assert.rejects(fixture.prepareUpgrade("bystander"), /does not use bystander/);
  });

  it("upgrades a dependent package, adds a requirement, raises a lower bound and reports a removed extra", async () => {
    index.publish({ "kettle 1.0": ["bystander; extra == 'fast'"] });
    index.publish({ "kettle 2.0": [], "coil 2.2": [] }, AFTER_BASELINE_DATE);
    const fixture = new EnvironmentFixture({ "requirements.txt": "tally==1.0\nkettle[fast]>=1\n" });
    const upgradeOptions = {
      dependentUpgrades: [{ name: "tally", version: "1.*" }],
      add: ["coil>=2"],
      raiseLowerBounds: ["kettle"],
    };
    const upgraded = await fixture.prepareUpgradeOrThrow("kettle==2.0", upgradeOptions);
    assert.deepEqual(upgraded.moves, [
      "kettle 1.0 2.0 asked",
      "tally 1.0 1.1 companion",
      "bystander 1.0 null required",
      "coil null 2.2 required",
    ]);
    assert.equal(fixture.readUpgradedFile("requirements.txt"), "tally==1.1\nkettle[fast]>=2.0\ncoil>=2.2\n");
    assert.deepEqual(upgraded.removedExtras, [{ path: "requirements.txt", line: 2, name: "kettle", extra: "fast" }]);
  });

  it("rewrites the declaration of a replaced package to its replacement", async () => {
    const fixture = new EnvironmentFixture({ "requirements.txt": "Tally==1.0  # sums\n" });
    const upgraded = await fixture.prepareUpgradeOrThrow("bystander", {
      targets: [{ name: "bystander", replaces: "tally" }],
    });
    assert.deepEqual(upgraded.moves, ["bystander null 2.0 asked", "tally 1.0 null required"]);
    assert.equal(fixture.readUpgradedFile("requirements.txt"), "bystander==2.0  # sums\n");
  });

  it("reports a declaration that still requires the replaced package", async () => {
    const pyproject = '[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies.tally]\nversion = "1.0"\n';
    const fixture = new EnvironmentFixture({ "pyproject.toml": pyproject });
    const upgraded = await fixture.prepareUpgradeOrThrow("bystander", {
      targets: [{ name: "bystander", replaces: "tally" }],
    });
    assert.equal(fixture.readUpgradedFile("pyproject.toml"), pyproject);
    assert.deepEqual(
      upgraded.unwritten.map(({ path }) => path),
      ["pyproject.toml"],
    );
  });

  describe("when the new version has a new dependency", () => {
    beforeEach(() => {
      index.publish({ "kettle 1.0": ["fuse"], "fuse 1.0": [] });
      index.publish({ "kettle 2.0": ["coil"], "coil 1.0": [] }, AFTER_BASELINE_DATE);
    });

    for (const [lockfileName, options] of [
      ["requirements.txt", ["--generate-hashes"]],
      ["pylock.toml", []],
    ] as const) {
      it(`writes the same ${lockfileName} as uv pip compile`, async () => {
        const fixture = new EnvironmentFixture({ "requirements.in": "bystander==1.0\nkettle==1.0\n" });
        const compileArgs = ["pip", "compile", "--no-header", "requirements.in", "-o", lockfileName, ...options];
        await fixture.runUv(compileArgs);
        fixture.repository.commit();
        await fixture.prepareUpgradeOrThrow("kettle==2.0");
        fixture.repository.write({ "requirements.in": fixture.readUpgradedFile("requirements.in") });
        await fixture.runUv(compileArgs);
        assert.match(fixture.readUpgradedFile(lockfileName), /coil/);
        assert.equal(fixture.readUpgradedFile(lockfileName), fixture.repository.read(lockfileName));
      });
    }

    it("uninstalls a package removed from the lockfile, even if an exported requirements file lists it", async () => {
      const fixture = new EnvironmentFixture({
        "pyproject.toml": formatPyproject('"kettle==1.0"'),
        "requirements.txt": "fuse==1.0\nkettle==1.0\n",
      });
      await fixture.runUv(["lock"]);
      fixture.repository.commit();
      assert.deepEqual((await fixture.prepareUpgradeOrThrow("kettle==2.0")).environment.freeze, {
        coil: "1.0",
        kettle: "2.0",
      });
    });

    it("updates the transitive entries and the hash of Pipfile.lock", async () => {
      const createEntry = (version: string) => ({ hashes: [], version: `==${version}` });
      const computeDigest = (version: string) =>
        computeSha256(`{"_meta":{"requires":{},"sources":[]},"default":{"kettle":"==${version}"},"develop":{}}`);
      const meta = { hash: { sha256: computeDigest("1.0") }, sources: [] };
      const fixture = new EnvironmentFixture({
        Pipfile: '[packages]\nkettle = "==1.0"\n',
        "Pipfile.lock": JSON.stringify({
          _meta: meta,
          default: { fuse: createEntry("1.0"), kettle: createEntry("1.0") },
          develop: {},
        }),
      });
      await fixture.prepareUpgradeOrThrow("kettle==2.0");
      const lock = JSON.parse(fixture.readUpgradedFile("Pipfile.lock"));
      assert.deepEqual([Object.keys(lock.default), lock.default.kettle.version], [["coil", "kettle"], "==2.0"]);
      assert.match(lock.default.coil.hashes[0], /^sha256:/);

      assert.equal(lock._meta.hash.sha256, computeDigest("2.0"));
    });
  });

  for (const [requirement, minPythonVersion] of [
    ["tally>=1,<2", "3.7"],
    ["tally==1.0", "3.8"],
  ]) {
    it(`regenerates uv.lock for ${requirement}, with a Python lower bound of ${minPythonVersion}`, async () => {
      index.release("tally", "3.0", { "tally.py": "" }, { python: ">=3.8", date: AFTER_BASELINE_DATE });
      const fixture = new EnvironmentFixture({
        "pyproject.toml": formatPyproject(`"${requirement}", "bystander==1.0"`, "3.7"),
      });
      await fixture.runUv(["lock", "--upgrade-package", "tally==1.0"]);
      fixture.repository.write({ "pyproject.toml": formatPyproject(`"${requirement}", "bystander"`, "3.7") });
      await fixture.runUv(["lock"]);
      fixture.repository.commit();
      const upgraded = await fixture.prepareUpgradeOrThrow("tally==3.0");
      assert.deepEqual([upgraded.moves, upgraded.edited], [["tally 1.0 3.0 asked"], ["pyproject.toml", "uv.lock"]]);
      assert.match(upgraded.notes.join(), /tally 3\.0 needs Python 3\.8/);
      assert.ok(fixture.readUpgradedFile("pyproject.toml").includes(`requires-python = ">=${minPythonVersion}"`));
      assert.match(fixture.readUpgradedFile("uv.lock"), /name = "bystander"\nversion = "1\.0"/);
      await fixture.runUv(["lock", "--check"], path.join(fixture.directories.new, "tree"));
    });
  }

  it("preserves the revision of an older uv.lock", async () => {
    const fixture = new EnvironmentFixture({ "pyproject.toml": formatPyproject('"tally==1.0"') });
    await fixture.runUv(["lock"]);
    fixture.repository.commit({
      "uv.lock": fixture.repository.read("uv.lock").replace(/^revision = \d+/m, "revision = 3"),
    });
    await fixture.prepareUpgradeOrThrow("tally==2.0");
    assert.match(fixture.readUpgradedFile("uv.lock"), /^revision = 3$[^]*name = "tally"\nversion = "2\.0"/m);
  });

  it("locks the requested version with Poetry, even if its range allows a later one @slow", async () => {
    const formatManifest = (six: string, idna: string) =>
      `[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = "^3.8"\nsix = "${six}"\nidna = "${idna}"\n`;
    const fixture = new EnvironmentFixture({ "pyproject.toml": formatManifest("1.14.0", "3.4") });
    const runPoetryLock = async () => {
      const { exitCode, stderr } = await runUv(["tool", "run", "poetry", "lock"], {
        cwd: fixture.repository.root,
        env: { POETRY_VIRTUALENVS_CREATE: "false" },
      });
      assert.equal(exitCode, 0, stderr);
    };
    await runPoetryLock();
    fixture.repository.commit({ "pyproject.toml": formatManifest("^1.14", "^3") });
    const upgraded = await fixture.prepareUpgradeOrThrow("six==1.15.0");
    assert.deepEqual([upgraded.moves, upgraded.edited], [["six 1.14.0 1.15.0 asked"], ["poetry.lock"]]);
    assert.deepEqual(fixture.readUpgradedFile("poetry.lock").match(/(?<=^version = ").*(?=")/gm), ["3.4", "1.15.0"]);
  });
});
