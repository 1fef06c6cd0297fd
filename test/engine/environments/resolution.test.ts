import assert from "node:assert/strict";
import path from "node:path";
import { getVenvLayout } from "../../../engine/environments/venv/distribution-metadata.js";
import { getLockedVersions } from "../../../engine/environments/resolution/resolver-input.js";
import { readProject } from "../../../engine/project/project.js";
import { EnvironmentFixture, openProject, useMockIndex } from "./support.js";

const formatProject = (dependencies: string) =>
  `[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.9"\ndependencies = [${dependencies}]\n`;

async function createUserEnvironment(fixture: EnvironmentFixture, requirements: string[]) {
  const [, interpreter] = await openProject(fixture.repository);
  await fixture.runUv(["venv", "--quiet"]);
  const { sitePackages } = getVenvLayout(path.join(fixture.repository.root, ".venv"), interpreter.version);
  await fixture.runUv(["pip", "install", "--no-deps", "--target", sitePackages, ...requirements]);
}

describe("dependency resolution", () => {
  const index = useMockIndex();
  beforeEach(() => index.publish({ "tally 1.0": [], "tally 2.0": [], "tally 3.0": [] }));

  it("installs undeclared test dependencies from the user's environment in both environments, without declaring them", async () => {
    index.publish({ "plotter 1.0": ["canvas"], "plotter 1.1": ["canvas"], "canvas 1.0": [], "canvas 1.1": [] });
    index.publish({ "unused 1.0": [], "strict 1.0": ["tally<1"], "strict 2.0": [] });
    index.publish({ "server 1.0": ["client; extra == 'full'", "unused; extra == 'docs'"], "client 1.0": [] });
    index.release("tally-fork", "1.0", { "tally.py": "" });
    index.release("yamlish-dist", "1.0", { "yamlish/__init__.py": "" });
    const fixture = new EnvironmentFixture({
      ".gitignore": ".venv\n",
      "requirements.txt": "server==1.0\ntally==1.0\n",
      "app.py": "import server, tally\ntry:\n    import strict, yamlish.loader\nexcept ImportError:\n    pass\n",
      "test_app.py": 'import pytest\nplotter = pytest.importorskip("plotter")\n',
    });
    const userRequirements = [
      "plotter==1.0",
      "canvas==1.0",
      "strict==1.0",
      "unused",
      "tally-fork",
      "yamlish-dist",
      "client",
    ];
    await createUserEnvironment(fixture, userRequirements);
    const expected = {
      canvas: "1.0",
      client: "1.0",
      server: "1.0",
      plotter: "1.0",
      strict: "2.0",
      "yamlish-dist": "1.0",
    };
    const baseline = await fixture.prepareBaselineOrThrow();
    const freeze = { ...baseline.environment.freeze };
    delete freeze.setuptools;
    assert.deepEqual(freeze, { ...expected, tally: "1.0" });
    assert.match(baseline.notes.join(), /Added client 1\.0, plotter 1\.0, strict 2\.0 and yamlish-dist 1\.0/);
    const upgraded = await fixture.prepareUpgradeOrThrow("tally==2.0", { raiseLowerBounds: ["plotter"] });
    assert.deepEqual(upgraded.environment.freeze, { ...baseline.environment.freeze, tally: "2.0" });
    assert.equal(fixture.readUpgradedFile("requirements.txt"), "server==1.0\ntally==2.0\n");
  });

  it("uses and upgrades the default group's version, and leaves conflicting groups unchanged", async () => {
    index.publish({ "ledger 1.0": ["tally>=2,<3"] });
    const groups = '[dependency-groups]\nlegacy = ["tally<2"]\nnext = ["tally>=3"]\ndev = ["ledger"]\n';
    const settings = '[tool.uv]\nconflicts = [[{ group = "legacy" }, { group = "dev" }, { group = "next" }]]\n';
    const pyproject = formatProject("") + groups + settings;
    const fixture = new EnvironmentFixture({ "pyproject.toml": pyproject });
    await fixture.runUv(["lock"]);
    fixture.repository.commit();
    index.publish({ "tally 2.1": [], "tally 2.2": [] });
    const upgraded = await fixture.prepareUpgradeOrThrow("tally==2.1");
    assert.deepEqual(upgraded.moves, ["tally 2.0 2.1 asked"]);
    assert.equal(fixture.readUpgradedFile("pyproject.toml"), pyproject);
    const root = path.join(fixture.directories.new, "tree");
    await fixture.runUv(["lock", "--check"], root);
    const project = await readProject({ root, folder: "" });
    assert.equal(getLockedVersions(project, upgraded.environment.pythonVersion).tally, "2.1");
    const versions = project.locks[0].entries.filter(({ name }) => name === "tally").map(({ version }) => version);
    assert.deepEqual(versions, ["1.0", "2.1", "3.0"]);
  });

  it("honors and updates a scoped override, and honors a scoped exclusion", async () => {
    index.publish({ "ledger 1.0": ["tally<1", "absent-dependency"] });
    const scope = 'package = { name = "ledger", version = "1.0" }';
    const pyproject = `${formatProject('"ledger"')}[tool.uv]\npackage = false
      override-dependencies = [{ ${scope}, dependencies = ["tally==1.0"] }]
      exclude-dependencies = [{ ${scope}, dependencies = ["absent-dependency"] }]\n`;
    const fixture = new EnvironmentFixture({ "pyproject.toml": pyproject });
    assert.deepEqual((await fixture.prepareUpgradeOrThrow("tally==2.0")).moves, ["tally 1.0 2.0 asked"]);
    assert.match(fixture.readUpgradedFile("pyproject.toml"), /dependencies = \["tally==2\.0"\]/);
  });

  it("installs and updates named pylock files with their default groups", async () => {
    index.publish({ "checker 1.0": [] });
    const formatEntry = (name: string, version: string, group?: string) =>
      `\n[[packages]]\nname = "${name}"\nversion = "${version}"\n` +
      (group ? `marker = "'${group}' in dependency_groups"\n` : "");
    const fixture = new EnvironmentFixture({
      "pylock.prod.toml":
        'lock-version = "1.0"\ndependency-groups = ["next"]\ndefault-groups = ["main"]\n' +
        formatEntry("tally", "1.0", "main") +
        formatEntry("tally", "3.0", "next"),
      "pylock.dev.toml": `lock-version = "1.0"\n${formatEntry("checker", "1.0")}${formatEntry("tally", "1.0")}`,
    });
    const upgraded = await fixture.prepareUpgradeOrThrow("tally==2.0");
    assert.deepEqual([upgraded.moves, upgraded.unwritten], [["tally 1.0 2.0 asked"], []]);
    assert.equal(upgraded.environment.freeze.checker, "1.0");
    const listVersions = (file: string) => fixture.readUpgradedFile(file).match(/(?<=^version = ").*(?=")/gm);
    assert.deepEqual(listVersions("pylock.prod.toml"), ["2.0", "3.0"]);
    assert.deepEqual(listVersions("pylock.dev.toml"), ["1.0", "2.0"]);
  });

  it("updates the files that setuptools reads dependencies from, and the lock @slow", async () => {
    const fixture = new EnvironmentFixture({
      ".gitignore": "*.egg-info\n",
      "pyproject.toml": `
        [build-system]
        requires = ["setuptools"]
        build-backend = "setuptools.build_meta"
        [project]
        name = "app"
        version = "1"
        dynamic = ["dependencies", "optional-dependencies"]
        [tool.setuptools.dynamic]
        dependencies = { file = ["runtime.list"] }
        optional-dependencies.test = { file = "checks.list" }
      `,
      "app.py": "",
      "runtime.list": "# Runtime\ntally==1.0  # pinned\n",
      "checks.list": "tally<2\n",
    });
    await fixture.runUv(["lock"]);
    fixture.repository.commit({});
    const upgraded = await fixture.prepareUpgradeOrThrow("tally==2.0");
    assert.deepEqual(
      [upgraded.edited.toSorted(), upgraded.unwritten],
      [["checks.list", "runtime.list", "uv.lock"], []],
    );
    assert.equal(fixture.readUpgradedFile("runtime.list"), "# Runtime\ntally==2.0  # pinned\n");
  });

  it("adds a plugin version whose Requires-Python matches the interpreter", async () => {
    index.release("pytest-tally", "1.0", { "plugin.py": "" }, { python: ">=3.6,<3.8" });
    index.release("pytest-tally", "2.0", { "plugin.py": "" }, { python: ">=3.8", date: "2026-12-20" });
    const baseline = await new EnvironmentFixture({ "requirements.txt": "tally==1.0\n" }).prepareBaselineOrThrow({
      tools: ["pytest-tally"],
    });
    assert.equal(baseline.environment.freeze["pytest-tally"], "2.0");
  });

  it("sets upper bounds on the dependencies that an old pytest is incompatible with", async () => {
    index.publish({ "pytest 4.2.1": ["attrs", "setuptools"], "attrs 19.1.0": [], "attrs 23.1.0": [] });
    index.publish({ "setuptools 70.0": [], "setuptools 75.0": [] });
    const baseline = await new EnvironmentFixture({ "requirements.txt": "pytest==4.2.1\n" }).prepareBaselineOrThrow({
      tools: ["pytest"],
    });
    const expected = { pytest: "4.2.1", attrs: "19.1.0", setuptools: "70.0" };
    assert.deepEqual(baseline.environment.freeze, expected);
  });
});
