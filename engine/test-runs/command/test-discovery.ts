import path from "node:path";
import type { ProjectDirectory } from "../../project/manifest.js";

/** The file names that pytest discovers by default. */
const STANDARD_TEST_FILE = /(?:^|\/)(?:test_[^/]*|[^/]*_test)\.py$/;
const NONSTANDARD_TEST_FILE = /(?:^|\/)(?:test[^/]*|[^/]*_tests)\.py$/;
const TEST_SETTINGS_FILE = /^(?:\w+\/)*(?:tests?\/(?:\w+\/)?settings|test_settings)\.py$/;
const SETTINGS_MODULE_ASSIGNMENT = /DJANGO_SETTINGS_MODULE["']\s*(?:,|\]\s*=)\s*["']([\w.]+)/;
const MAX_READ_FILE_COUNT = 100;

/** Infers how a project is tested from its file names and the contents of a few files. */
export class TestLayout {
  readonly standardTestFiles: string[];
  readonly conftestFiles: string[];
  private readonly nonstandardTestFiles: string[];

  /** `files` are relative to `directory`. */
  constructor(
    readonly directory: ProjectDirectory,
    readonly files: readonly string[],
  ) {
    this.standardTestFiles = this.findFilesByName(STANDARD_TEST_FILE);
    this.nonstandardTestFiles = this.findFilesByName(NONSTANDARD_TEST_FILE).filter(
      (file) => !STANDARD_TEST_FILE.test(file),
    );
    this.conftestFiles = this.findFilesByName(/(?:^|\/)conftest\.py$/);
  }

  hasPath(file: string): boolean {
    const name = path.posix.normalize(file.split("::", 1)[0] ?? "").replace(/\/$/, "");
    return name === "." || this.files.some((candidate) => candidate === name || candidate.startsWith(`${name}/`));
  }

  /** The project's manage.py, excluding that of a bundled example or of another framework. */
  async findManageScript(): Promise<string | undefined> {
    const testFiles = [...this.standardTestFiles, ...this.nonstandardTestFiles];
    const containsMostTests = (script: string): boolean =>
      testFiles.filter((testFile) => testFile.startsWith(script.slice(0, -"manage.py".length))).length * 2 >
      testFiles.length;
    const scripts = await this.filterFilesByContent(
      this.findFilesByName(/^(?:[^/]+\/){0,2}manage\.py$/),
      /django|execute_from_command_line/i,
    );
    return scripts.includes("manage.py") ? "manage.py" : scripts.find(containsMostTests);
  }

  /** The Django settings module that manage.py sets, or the one in a reusable app's tests. */
  async findDjangoSettings(): Promise<{ module: string; directory: string } | undefined> {
    const script = await this.findManageScript();
    const module = script && SETTINGS_MODULE_ASSIGNMENT.exec(await this.readText(script))?.[1];
    if (module) return { module, directory: path.posix.dirname(script) };
    const [file, ...otherFiles] = await this.filterFilesByContent(
      this.findFilesByName(TEST_SETTINGS_FILE),
      /^INSTALLED_APPS\b/m,
    );
    if (!file || otherFiles.length > 0) return undefined;
    const directory = file.startsWith("src/") ? "src" : ".";
    return { module: path.posix.relative(directory, file).slice(0, -".py".length).replaceAll("/", "."), directory };
  }

  findFilesByName(pattern: RegExp): string[] {
    return this.files.filter((file) => pattern.test(file));
  }

  /** The command-line options that the project's conftest.py files define. */
  async findPytestOptions(): Promise<Set<string>> {
    const texts = await Promise.all(
      this.conftestFiles.slice(0, MAX_READ_FILE_COUNT).map((file) => this.readText(file)),
    );
    return new Set(texts.join("\n").match(/(?<=addoption\(\s*(?:["']-\w["'],\s*)?["'])-[\w-]+/g));
  }

  /** Whether some test can only be run by pytest. */
  async needsPytest(): Promise<boolean> {
    const pattern = /^(?:import pytest|from pytest |(?:async )?def test_)/m;
    return (
      this.conftestFiles.length > 0 ||
      (await this.filterFilesByContent([...this.standardTestFiles, ...this.nonstandardTestFiles], pattern)).length > 0
    );
  }

  /** The names of test files that pytest does not discover by default, such as `tests.py`. */
  async findUndiscoveredFileNames(): Promise<string[]> {
    // If standard test files exist, a `tests.py` with only plain functions is probably application code.
    const pattern = this.standardTestFiles.length > 0 ? /^class \w+\(.*TestCase.*\):[^]*\bdef test/m : /\bdef test/;
    return [
      ...new Set(
        (await this.filterFilesByContent(this.nonstandardTestFiles, pattern)).map((file) => path.posix.basename(file)),
      ),
    ];
  }

  async filterFilesByContent(files: readonly string[], pattern: RegExp): Promise<string[]> {
    const texts = await Promise.all(files.slice(0, MAX_READ_FILE_COUNT).map((file) => this.readText(file)));
    return files.filter((_, index) => pattern.test(texts[index] ?? ""));
  }

  private async readText(file: string): Promise<string> {
    return (await this.directory.read(file))?.text ?? "";
  }
}
