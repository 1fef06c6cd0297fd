import { cpSync, existsSync, writeFileSync } from "node:fs";
import path from "node:path";
import { splitCommandLine } from "../../engine/test-runs/command/argv.js";
import { runOrThrow, findPython, getScriptPath, runTimed } from "./utilities.js";
import type { BenchmarkUpgrade } from "./upgrades.js";

type ManualUpgradeOptions = Pick<
  BenchmarkUpgrade,
  "python" | "library" | "from" | "extras" | "extraRequirements" | "pytestArgs"
>;

/** Old projects predate the setuptools versions that current Python versions need. */
const BUILD_TOOL_OPTIONS = ["setuptools", "wheel"].map((name) => `--exclude-newer-package=${name}=2025-06-01`);

/** Performs an upgrade with only uv and pytest, as the reference for Uptrial's timing and correctness. */
export class ManualUpgrade {
  private installCount = 0;

  constructor(
    private readonly options: ManualUpgradeOptions,
    private readonly directory: string,
  ) {}

  /** Installs a copy of `repository`, with versions resolved as of its last commit date. */
  async installBaseline(repository: string) {
    const commitDate = await runOrThrow(["git", "log", "-1", "--format=%cI"], { cwd: repository });
    const { library, from } = this.options;
    return this.install(repository, [`${library}==${from}`], ["--exclude-newer", commitDate, ...BUILD_TOOL_OPTIONS]);
  }

  /** Installs a copy with `pins` as overrides. Other packages keep their baseline versions where compatible. */
  installUpgrade(repository: string, pins: string[]) {
    return this.install(repository, pins, []);
  }

  private async install(repository: string, pins: string[], resolverArguments: string[]) {
    const { extras = [], extraRequirements = [], pytestArgs = "" } = this.options;
    const installDirectory = path.join(this.directory, `side-${this.installCount++}`);
    const [cwd, prefix, overridesFile] = ["tree", "env", "forced.txt"].map((name) => path.join(installDirectory, name));
    const resolvedFile = path.join(this.directory, "chosen.txt");
    const interpreter = getScriptPath(prefix, "python");
    const baseInterpreter = await findPython(this.options.python);
    cpSync(repository, cwd, { recursive: true, verbatimSymlinks: true });
    writeFileSync(overridesFile, pins.join("\n"));
    const isPackage = ["pyproject.toml", "setup.py"].some((name) => existsSync(path.join(cwd, name)));
    const input = [isPackage ? `-e .[${extras}]` : "-r requirements.txt", "pytest", ...extraRequirements, ...pins].join(
      "\n",
    );

    const startTime = performance.now();
    const commonArguments = ["-q", "-p", interpreter, "--overrides", overridesFile];
    await runOrThrow(["uv", "venv", "-q", "--no-project", "-p", baseInterpreter, prefix]);
    await runOrThrow(["uv", "pip", "compile", ...commonArguments, ...resolverArguments, "-o", resolvedFile, "-"], {
      cwd,
      input,
    });
    await runOrThrow(["uv", "pip", "install", ...commonArguments, "--no-deps", "-r", resolvedFile], { cwd });
    return {
      interpreter,
      seconds: (performance.now() - startTime) / 1000,
      async runTests() {
        const flags = ["-q", "-rp", "--maxfail=0", "--continue-on-collection-errors", "--tb=short"];
        const env = { PYTHONHASHSEED: "0", PATH: [path.dirname(interpreter), process.env.PATH].join(path.delimiter) };
        const { stdout, seconds } = await runTimed(
          [interpreter, "-m", "pytest", ...flags, ...splitCommandLine(pytestArgs)],
          {
            cwd,
            env,
          },
        );
        const passedIds = (stdout.match(/(?<=^PASSED ).+/gm) ?? []).map((id) =>
          id.replaceAll(installDirectory, "").replace(/0x\w+/g, ""),
        );
        return { passed: new Set(passedIds), seconds };
      },
    };
  }
}

/** Returns the new versions of `trial` as pinned requirements. */
export function getUpgradedRequirements(trial: { moves: { name: string; to: string | null }[] }) {
  return trial.moves.flatMap(({ name, to }) => (to ? `${name}==${to}` : []));
}
