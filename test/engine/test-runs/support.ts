import { execaSync } from "execa";
import path from "node:path";
import type { Environment } from "../../../engine/environments/types.js";
import { chooseTestCommand } from "../../../engine/test-runs/command/test-command.js";
import { openWorkingCopy, type WorkingCopy } from "../../../engine/workspace/working-copy.js";
import type { TestRun } from "../../../engine/test-runs/types.js";
import { runTests, type RunRequest } from "../../../engine/test-runs/run.js";
import { readSourceTree, type SourceOptions } from "../../../engine/workspace/source-tree.js";
import { createRedactor } from "../../../engine/system/redaction/redactor.js";
import { Repository, createTempDirectory, writeFiles, type Files } from "../../support/repository.js";
import { openProjectSandbox } from "../../../engine/workspace/project-sandbox.js";

const HTTP_LIBRARIES = ["django", "werkzeug", "starlette", "httpx", "requests"];
const LIBRARY_FILES = {
  "tally-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: tally\nVersion: 1.0\n",
  "tally/__init__.py": `
    import warnings

    def double(n):
        return n * 2

    def twice(n):
        warnings.warn("twice() is deprecated", DeprecationWarning, stacklevel=2)
        return double(n)

    def refuse():
        try:
            {}["key"]
        except KeyError as error:
            raise RuntimeError("refused") from error

    class Sheet:
        rows = 3

        def __init__(self):
            self.title = ""

    def __getattr__(name):
        if name == "UNIT":
            warnings.warn("UNIT is deprecated", DeprecationWarning, stacklevel=2)
            return 1
        raise AttributeError(f"{name} was removed")
  `,
  "tally/charts.py": "WIDTH = 80\n",
  "tally/crash.py": "import os\nos._exit(3)\n",
  "tally/needy.py": "import absent_package\n",
};

let cachedEnvironment: Environment | undefined;

/**
 * The environment that these tests share, with pytest, some plugins, HTTP libraries and a fake library. UV_PYTHON
 * selects its Python.
 */
export function getTestEnvironment() {
  if (cachedEnvironment) return cachedEnvironment;
  const prefix = path.join(createTempDirectory(), "env");
  const scripts = path.join(prefix, process.platform === "win32" ? "Scripts" : "bin");
  const python = path.join(scripts, process.platform === "win32" ? "python.exe" : "python");
  const packages = ["pytest", "pytest-xdist", "pytest-cov", "pytest-rerunfailures", ...HTTP_LIBRARIES];
  execaSync("uv", ["venv", "-q", "--no-project", prefix]);
  execaSync("uv", ["pip", "install", "-q", "--no-config", "-p", python, ...packages]);
  const metadataScript =
    "import platform, sysconfig; print(platform.python_version(), sysconfig.get_path('purelib'), sep='|')";
  const [pythonVersion, sitePackages] = execaSync(python, ["-c", metadataScript]).stdout.split("|");
  writeFiles(sitePackages, LIBRARY_FILES);
  return (cachedEnvironment = {
    python,
    pythonVersion,
    scriptsDirectory: scripts,
    sitePackages,
    freeze: { tally: "1.0" },
    importPaths: [],
  });
}

const openCopies: WorkingCopy[] = [];

export async function openTestCopy(repository: Repository, options: SourceOptions = {}, projectDirectory = "") {
  const copy = await openWorkingCopy(
    await readSourceTree({ root: repository.root, folder: projectDirectory }, options),
    "old",
  );
  openCopies.push(copy);
  return copy;
}

export async function closeCopies() {
  for (const copy of openCopies.splice(0)) await copy.close();
}

export async function createRunRequest(files: Files | Repository, commandLine?: string): Promise<RunRequest> {
  const copy = await openTestCopy(files instanceof Repository ? files : new Repository(files));
  const command = await chooseTestCommand(copy.directory, { commandLine });
  // Loads only the plugins that a test specifies, which halves pytest's startup time.
  command.variables.PYTEST_DISABLE_PLUGIN_AUTOLOAD = "1";
  return {
    copy,
    environment: getTestEnvironment(),
    command,
    timeoutSeconds: 120,
    sandbox: await openProjectSandbox(copy.source, {}),
    redact: createRedactor(copy.source.secrets),
  };
}

export async function runProjectTests(files: Files, commandLine?: string) {
  return runTests(await createRunRequest(files, commandLine));
}

/** Outcomes by test name, without the module. */
export function getOutcomesByName(run: TestRun) {
  return Object.fromEntries(run.tests.map((test) => [test.id.split("::")[1], test.outcome]));
}

export function getTestResult(run: TestRun, name: string) {
  return run.tests.find((test) => test.id.endsWith(`::${name}`))!;
}
