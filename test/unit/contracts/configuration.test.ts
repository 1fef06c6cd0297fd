import assert from "node:assert/strict";
import { compareConfiguration } from "../../../engine/contracts/evaluation/compare-configuration.js";
import { ProtectedFiles } from "../../../engine/contracts/definition/protected-files.js";

const createPytestIni = (lines: string) => ({ "pytest.ini": `[pytest]\n${lines}\n` });

function listFindings(before: Record<string, string>, after: Record<string, string>) {
  const [oldTexts, newTexts] = [before, after].map((files) => new Map(Object.entries(files)));
  return compareConfiguration(oldTexts, newTexts, "", ["tests"]).map(({ kind, path }) => `${kind} ${path}`);
}

describe("compareConfiguration", () => {
  for (const lines of [
    "addopts = -ra -k fast",
    "addopts = -ra -p no:warnings",
    "addopts = -ra\ntestpaths = tests/unit",
    "addopts = -ra\npython_functions = check",
  ]) {
    it(`reports a change to ${JSON.stringify(lines)}`, () => {
      assert.deepEqual(listFindings(createPytestIni("addopts = -ra"), createPytestIni(lines)), [
        "pytest_options pytest.ini",
      ]);
    });
  }

  it("reports a warning that is no longer an error, and disabled doctests", () => {
    assert.equal(
      listFindings(
        createPytestIni("filterwarnings = error"),
        createPytestIni("filterwarnings =\n  error\n  ignore::DeprecationWarning"),
      ).length,
      1,
    );
    assert.equal(listFindings(createPytestIni("addopts = --doctest-modules"), {}).length, 1);
  });

  it("reports the file that now takes precedence", () => {
    const before = { "tox.ini": "[pytest]\nxfail_strict = true\n" };
    assert.deepEqual(listFindings(before, { ...before, "pytest.ini": "" }), ["pytest_options pytest.ini"]);
    assert.deepEqual(listFindings(before, { ...before, "tests/pytest.ini": "" }), ["pytest_options tests/pytest.ini"]);
  });

  it("ignores settings that move to another file, become stricter or only affect output", () => {
    const toml =
      '[tool.pytest.ini_options]\naddopts = ["-m", "not slow", "--tb=short"]\ntestpaths = ["a", "b"]\nxfail_strict = true\n';
    assert.deepEqual(
      listFindings(createPytestIni('addopts = -q -m "not slow"\ntestpaths = a'), { "pyproject.toml": toml }),
      [],
    );
    assert.deepEqual(listFindings({}, createPytestIni("markers = slow\nfilterwarnings = error")), []);
  });

  it("reports a change to Uptrial's settings, and a new plugin", () => {
    assert.deepEqual(listFindings({}, { "uptrial.toml": "timeout = 5" }), ["uptrial_configuration uptrial.toml"]);
    assert.deepEqual(listFindings({}, { "pyproject.toml": '[project.entry-points.pytest11]\na = "a"' }), [
      "runner_hook pyproject.toml",
    ]);
  });
});

describe("ProtectedFiles", () => {
  it("protects tests, their helpers and their data, but not source files", () => {
    const protectedPaths = [
      "conftest.py",
      "app/tests/data/a.json",
      "app/shop/testing/test_a.py",
      "app/shop/testing/util.py",
      "app/shop/b_test.py",
    ];
    const unprotectedPaths = ["app/shop/b.py", "app/shop/test/client.py", "app/README.md", "other/tests/test_c.py"];
    const protectedFiles = new ProtectedFiles("app", { testFiles: [], obligations: [] }, [
      ...protectedPaths,
      ...unprotectedPaths,
    ]);
    assert.deepEqual([...protectedPaths, ...unprotectedPaths].filter(protectedFiles.isProtected), protectedPaths);
  });
});
