import assert from "node:assert/strict";
import {
  findFailedImporters,
  findIncompleteModules,
  findOutdatedOptionalDependencies,
  getErrorSignature,
  hasResolvedImportErrors,
} from "../../../engine/trial/fixes/failure-progress.js";
import type { TestChange } from "../../../engine/test-runs/types.js";

const IMPORT_ERROR = "ImportError: cannot import name 'area' from 'shapes.util' (shapes/util.py)";

function createRegression(error: string, path = "plugin/core.py", functionName = "load"): TestChange {
  const frames: TestChange["frames"] = [{ path, line: 1, function: functionName, origin: "library" }];
  return { id: "test_area", before: "passed", after: "failed", error, frames };
}

describe("the progress of a dependent upgrade", () => {
  it("distinguishes the same error in two libraries, and not in two files of one", () => {
    const getSignature = (path: string): string => getErrorSignature([createRegression(IMPORT_ERROR, path)]);
    assert.notEqual(getSignature("login/util.py"), getSignature("forms/util.py"));
    assert.equal(getSignature("login/util.py"), getSignature("login/core.py"));
  });

  it("counts import errors as resolved only if none remains and no more tests regress", () => {
    const importFailure = createRegression(IMPORT_ERROR);
    const runtimeFailure = createRegression("RuntimeError: no context");
    assert.equal(hasResolvedImportErrors([importFailure], [runtimeFailure]), true);
    assert.equal(hasResolvedImportErrors([importFailure], [createRegression("ModuleNotFoundError: a")]), false);
    assert.equal(hasResolvedImportErrors([importFailure], [runtimeFailure, runtimeFailure]), false);
    assert.equal(hasResolvedImportErrors([runtimeFailure], [createRegression("TypeError: a")]), false);
  });

  it("counts any exception at a library's module level as an import error, except in a runner's __main__", () => {
    const importFailure = createRegression(IMPORT_ERROR);
    const createModuleFailure = (path: string): TestChange => createRegression("TypeError: a", path, "<module>");
    assert.equal(hasResolvedImportErrors([importFailure], [createModuleFailure("plugin/core.py")]), false);
    assert.equal(hasResolvedImportErrors([importFailure], [createModuleFailure("runner/__main__.py")]), true);
  });

  it("finds the library file that fails to import a name from one of the given modules", () => {
    const wrappedFailure = createRegression(`LoaderError: ${IMPORT_ERROR}`, "plugin/storage.py", "<module>");
    assert.deepEqual(findFailedImporters([wrappedFailure], ["shapes"]), ["plugin/storage.py"]);
    assert.deepEqual(findFailedImporters([wrappedFailure], ["client"]), []);
  });

  it("finds the installed packages below the lower bound of a runtime extra", () => {
    const requirements = Object.entries({ orm: "sql", cache: "fast", absent: "sql", runner: "tests" }).map(
      ([name, extra]) => ({ name, extras: [], specifier: ">=3.0", marker: `extra == "${extra}"` }),
    );
    assert.deepEqual(findOutdatedOptionalDependencies(requirements, { orm: "2.5", cache: "3.0", runner: "1" }), [
      "orm",
    ]);
  });

  it("finds the modules that lack a submodule or a name, and not a module that is absent", () => {
    const errors = [
      IMPORT_ERROR,
      "AttributeError: module 'client._api' has no attribute 'DEFAULT'",
      "ModuleNotFoundError: No module named 'compat.moves'",
      "ModuleNotFoundError: No module named 'absent'",
    ];
    assert.deepEqual(findIncompleteModules(errors.map((error) => createRegression(error))), [
      "shapes",
      "client",
      "compat",
    ]);
  });
});
