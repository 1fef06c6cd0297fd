import { compareVersions, getLowerBound } from "../../project/requirements/versions.js";
import type { Requirement } from "../../project/types.js";
import { getFirstLine } from "../../system/text-format.js";
import type { StackFrame, TestChange } from "../../test-runs/types.js";

const IMPORT_ERROR_PATTERN = /^(?:ImportError|ModuleNotFoundError)\b/;
const RUNTIME_EXTRA_PATTERN = /\bextra\s*==\s*["'](?!dev|doc|lint|test|typ)/;
const MISSING_NAME_PATTERN =
  /(?:No module named '(?=\w+\.)|\bmodule '(?=[\w.]+' has no attribute)|cannot import name '\w+' from ')(\w+)/;

/**
 * Identifies the distinct errors of `broken`. It includes the library that raised each one, because several libraries
 * can fail on the same removed name with the same message.
 */
export function getErrorSignature(broken: readonly TestChange[]): string {
  const signatures = broken.map(({ error = "", frames = [] }) => {
    const frame = frames.findLast(({ origin }) => origin !== "other");
    return `${frame?.origin === "library" ? frame.path.split("/")[0] : ""} ${getFirstLine(error)}`;
  });
  return [...new Set(signatures)].sort().join("\n");
}

/** Whether every test of `before` failed on an import, no test of `after` does, and `after` has no more tests. */
export function hasResolvedImportErrors(before: readonly TestChange[], after: readonly TestChange[]): boolean {
  return after.length <= before.length && before.every(isImportFailure) && !after.some(isImportFailure);
}

/** Whether `test` failed on an ImportError, or on any exception that a library's module raised while it was imported. */
function isImportFailure(test: TestChange): boolean {
  return (
    IMPORT_ERROR_PATTERN.test(test.error ?? "") ||
    getLibraryFrames(test).some((frame) => frame.function === "<module>" && !frame.path.endsWith("__main__.py"))
  );
}

/** Returns the library frames after the last project frame, outermost first. */
export function getLibraryFrames({ frames = [] }: TestChange): StackFrame[] {
  return frames
    .slice(frames.findLastIndex(({ origin }) => origin === "project") + 1)
    .filter(({ origin }) => origin === "library");
}

/**
 * Returns the library files whose import failed because one of `modules` lacks a submodule or a name. Such a library
 * uses that module, whether or not it declares the requirement.
 */
export function findFailedImporters(broken: readonly TestChange[], modules: readonly string[]): string[] {
  return broken
    .filter((test) => isImportFailure(test) && findIncompleteModules([test]).some((module) => modules.includes(module)))
    .flatMap((test) => getLibraryFrames(test).findLast((frame) => frame.function === "<module>")?.path ?? []);
}

/** Returns the top-level modules that, according to the errors of `broken`, lack a submodule or a name. */
export function findIncompleteModules(broken: readonly TestChange[]): string[] {
  return [...new Set(broken.flatMap(({ error = "" }) => MISSING_NAME_PATTERN.exec(error)?.[1] ?? []))];
}

/** Returns the installed packages below the lower bound of an extra in `requirements`. Only a requested extra is resolved. */
export function findOutdatedOptionalDependencies(
  requirements: readonly Requirement[],
  installedVersions: Readonly<Record<string, string>>,
): string[] {
  return requirements
    .filter(({ name, specifier, marker = "" }) => {
      const [installedVersion, lowerBound] = [installedVersions[name], getLowerBound(specifier)];
      return (
        RUNTIME_EXTRA_PATTERN.test(marker) &&
        installedVersion !== undefined &&
        lowerBound !== undefined &&
        compareVersions(installedVersion, lowerBound) < 0
      );
    })
    .map(({ name }) => name);
}
