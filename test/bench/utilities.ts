import { execa, type Options } from "execa";
import { mkdirSync, mkdtempSync } from "node:fs";
import path from "node:path";
import envPaths from "env-paths";
import { removePath } from "../../engine/system/files.js";
import { CLI_PATH } from "../support/cli.js";

export interface Section {
  title: string;
  /** `matchesFilter` returns whether the command-line filters select the case `name`. */
  run(matchesFilter: (name: string) => boolean): Promise<void>;
}

/** For `node --import`: prints the process's peak memory in kilobytes as the last line of stderr. */
export const MEMORY_REPORTER_URL =
  'data:text/javascript,process.on("exit",()=>console.error(process.resourceUsage().maxRSS))';

const OBELIZE_REQUIREMENT = "obelize==0.8.0";
const TIMEOUT_MILLISECONDS = 15 * 60 * 1000;

/**
 * Outside the checkout, whose configuration must not affect the projects. Downloaded archives persist here between
 * runs.
 */
export const WORK_DIRECTORY = path.resolve(
  process.env.UPTRIAL_BENCH_DIR || envPaths("uptrial-bench", { suffix: "" }).cache,
);

/** Runs `operation` in a temporary directory, and removes it afterwards. */
export async function withTempDirectory<T>(operation: (directory: string) => Promise<T>) {
  mkdirSync(WORK_DIRECTORY, { recursive: true });
  const directory = mkdtempSync(path.join(WORK_DIRECTORY, "case-"));
  try {
    return await operation(directory);
  } finally {
    await removePath(directory);
  }
}

type ProcessOptions = Pick<Options, "cwd" | "env" | "input">;

/** Runs an executable and measures its duration. Does not throw on a nonzero exit code. */
export async function runTimed([executable, ...args]: string[], processOptions: ProcessOptions = {}) {
  const env = {
    VIRTUAL_ENV: undefined,
    PYTHONPATH: undefined,
    PYTHONDONTWRITEBYTECODE: undefined,
    ...processOptions.env,
  };
  const options = { input: "", ...processOptions, env, reject: false, timeout: TIMEOUT_MILLISECONDS } as const;
  const { exitCode, stdout, stderr, durationMs } = await execa(executable, args, options);
  return { exitCode, stdout: String(stdout), stderr: String(stderr), seconds: durationMs / 1000 };
}

/** Runs `argv` and returns its stdout. Throws on a nonzero exit code. */
export async function runOrThrow(argv: string[], processOptions: ProcessOptions = {}) {
  const { exitCode, stdout, stderr } = await runTimed(argv, processOptions);
  if (exitCode !== 0) throw new Error(`${argv.slice(0, 3).join(" ")} failed: ${stderr.slice(-500)}`);
  return stdout;
}

/** Runs the built CLI with `--json`, with its cache and store in `stateDirectory`. */
export async function runUptrialTimed(repository: string, stateDirectory: string, args: string[]) {
  const env = {
    UPTRIAL_CACHE_DIR: path.join(stateDirectory, "cache"),
    UPTRIAL_HOME: path.join(stateDirectory, "home"),
  };
  const result = await runTimed([process.execPath, CLI_PATH, ...args, "--json"], { cwd: repository, env });
  if (!result.stdout.startsWith("{")) throw new Error(`uptrial gave no JSON: ${result.stderr.slice(-500)}`);
  return { ...result, json: JSON.parse(result.stdout) };
}

/** Runs `uptrial scan` with `args`, and measures its duration and peak memory. */
export async function measureScan(cwd: string, cacheDirectory: string, args: string[]) {
  const argv = [process.execPath, "--import", MEMORY_REPORTER_URL, CLI_PATH, "scan", ...args, "--json"];
  const { stdout, stderr, seconds } = await runTimed(argv, { cwd, env: { UPTRIAL_CACHE_DIR: cacheDirectory } });
  const findingCount: number | undefined = JSON.parse(stdout).places?.length;
  if (findingCount === undefined) throw new Error(`uptrial scan failed: ${stdout}`);
  return { findingCount, seconds, megabytes: Math.round(Number(stderr.trim().split("\n").at(-1)) / 1024) };
}

let obelizeExecutable: Promise<string> | undefined;

/** Runs obelize as a black box, with its cache in `stateDirectory`. Its installation is not timed. */
export async function runObelize(repository: string, stateDirectory: string, args: string[]) {
  obelizeExecutable ??= (async () => {
    const prefix = path.join(WORK_DIRECTORY, "obelize");
    await runOrThrow(["uv", "venv", "-q", "--clear", "--no-project", "-p", await findPython("3.12"), prefix]);
    await runOrThrow([
      "uv",
      "pip",
      "install",
      "-q",
      "--compile-bytecode",
      "-p",
      getScriptPath(prefix, "python"),
      OBELIZE_REQUIREMENT,
    ]);
    return getScriptPath(prefix, "obelize");
  })();
  // Both tools share uv's cache, so both reuse its downloads.
  const env = {
    UV_CACHE_DIR: await runOrThrow(["uv", "cache", "dir"]),
    XDG_CACHE_HOME: path.join(stateDirectory, "peer"),
    NO_COLOR: "1",
  };
  return runTimed([await obelizeExecutable, ...args], { cwd: repository, env });
}

/** Returns the path of the installed interpreter for `version`, such as "3.11". */
export async function findPython(version: string) {
  const pyenvResult = await runTimed(["pyenv", "prefix", version]);
  if (pyenvResult.exitCode === 0) return path.join(pyenvResult.stdout, "bin", "python");
  return runOrThrow(["uv", "python", "find", "--system", "--no-project", version]);
}

export function getScriptPath(prefix: string, name: string) {
  return process.platform === "win32" ? path.join(prefix, "Scripts", `${name}.exe`) : path.join(prefix, "bin", name);
}

export function computeMedian(values: number[]) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** Interleaves `measurements` for `roundCount` rounds, so that changes in machine load affect all of them equally. */
export async function measureMedians<Name extends string>(
  roundCount: number,
  measurements: Record<Name, () => Promise<number>>,
) {
  const samples = Object.entries<() => Promise<number>>(measurements).map(([name, measure]) => ({
    name,
    way: measure,
    all: [] as number[],
  }));
  for (let round = 0; round < roundCount; round++)
    for (const { way: measure, all: durations } of samples) durations.push(await measure());
  return Object.fromEntries(samples.map(({ name, all: durations }) => [name, computeMedian(durations)])) as Record<
    Name,
    number
  >;
}

/** Prints the table header, and returns a function that prints one row. */
export function createTablePrinter(widths: Record<string, number>) {
  const printRow = (...cells: (string | number)[]) =>
    console.log(
      cells
        .map((cell, column) => String(cell).padEnd(Object.values(widths)[column] ?? 0))
        .join("  ")
        .trimEnd(),
    );
  printRow(...Object.keys(widths));
  return printRow;
}

export const formatSeconds = (seconds: number) => `${seconds.toFixed(2)} s`;

export const formatShare = (count: number, total: number) =>
  `${count} of ${total} (${Math.round((100 * count) / (total || 1))}%)`;
