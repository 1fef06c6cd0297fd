import { posix } from "node:path";
import { isTestPath } from "../../python/syntax/source-file.js";
import { isTestModule } from "../../python/weakening/find-weakening.js";
import { isConfigurationFile } from "../evaluation/compare-configuration.js";
import type { Revision } from "../schema.js";

const TEST_DIRECTORY_PATTERN = /^(?:\w+[_-])?(?:tests?|testing|testsuite|specs?|e2e)(?:[_-]\w+)?$/i;
const DATA_DIRECTORY_PATTERN = /(?:^|\/)(?:test[_-]?data|__snapshots__|cassettes)\//i;
/** The directory of the copy for protected files from outside the repository. pytest does not collect it by default. */
export const EXTERNAL_FILES_DIRECTORY = ".uptrial-protected";

/** Distinguishes a project's tests, test helpers and test data from the source under test. */
export class ProtectedFiles {
  private readonly testFiles: Set<string>;
  private readonly testDirectories = new Set<string>();
  private readonly obligationPaths: string[];

  /** `paths` lists every file, both before and after a change. */
  constructor(
    private readonly projectDirectory: string,
    { testFiles, obligations }: Pick<Revision, "testFiles" | "obligations">,
    paths: Iterable<string>,
  ) {
    this.testFiles = new Set(testFiles);
    this.obligationPaths = obligations.flatMap((obligation) => obligation.protected ?? []);
    for (const file of [...paths].filter(this.isCollected)) {
      for (const ancestor of listAncestorDirectories(file)) {
        if (ancestor.length > projectDirectory.length && TEST_DIRECTORY_PATTERN.test(posix.basename(ancestor)))
          this.testDirectories.add(ancestor);
      }
    }
  }

  /** Whether a test runner collects tests from `file`. */
  readonly isCollected = (file: string): boolean =>
    this.testFiles.has(file) || (containsPath(this.projectDirectory, file) && isTestModule(this.toProjectPath(file)));

  readonly isProtected = (file: string): boolean => {
    if (this.isCollected(file) || this.obligationPaths.some((obligationPath) => containsPath(obligationPath, file)))
      return true;
    if (posix.basename(file) === "conftest.py") return this.isInProjectScope(file);
    if (!containsPath(this.projectDirectory, file)) return false;
    const relativePath = this.toProjectPath(file);
    // A package named `test` is source unless it contains tests.
    const isInTopLevelTestDirectory =
      relativePath.includes("/") && isTestPath(relativePath.slice(0, relativePath.indexOf("/") + 1));
    return (
      isInTopLevelTestDirectory ||
      DATA_DIRECTORY_PATTERN.test(relativePath) ||
      listAncestorDirectories(file).some((ancestor) => this.testDirectories.has(ancestor))
    );
  };

  /** Whether a revision stores `file`: protected files, and the files that the weakening check compares. */
  readonly isStored = (file: string): boolean =>
    this.isProtected(file) ||
    (file.endsWith(".py") && containsPath(this.projectDirectory, file)) ||
    (isConfigurationFile(file) && this.isInProjectScope(file));

  private isInProjectScope(file: string): boolean {
    return containsPath(this.projectDirectory, file) || containsPath(getParentDirectory(file), this.projectDirectory);
  }

  private toProjectPath(file: string): string {
    return this.projectDirectory ? file.slice(this.projectDirectory.length + 1) : file;
  }
}

export function containsPath(directory: string, file: string): boolean {
  return directory === "" || file === directory || file.startsWith(`${directory}/`);
}

export function getParentDirectory(file: string): string {
  return file.slice(0, Math.max(0, file.lastIndexOf("/")));
}

function listAncestorDirectories(file: string): string[] {
  return [...file.matchAll(/\//g)].map(({ index }) => file.slice(0, index));
}
