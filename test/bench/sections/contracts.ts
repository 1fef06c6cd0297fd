import { existsSync, mkdirSync } from "node:fs";
import path from "node:path";
import { WEAKENING_CASES } from "../../engine/contracts/weakening-cases.js";
import { ALLOWED_CASES } from "../../engine/contracts/allowed-cases.js";
import { applyProjectEdits, LOANS_FILES } from "../../engine/contracts/sample-project.js";
import { writeFiles, type Files } from "../../support/repository.js";
import {
  withTempDirectory,
  measureMedians,
  runOrThrow,
  findPython,
  getScriptPath,
  formatSeconds,
  formatShare,
  createTablePrinter,
  runTimed,
  runUptrialTimed,
  WORK_DIRECTORY,
  type Section,
} from "../utilities.js";

const OPENHARNX_REQUIREMENT = "openharnx==0.1.1";
const ROUND_COUNT = 3;

/** Sleeps for ten seconds in total, so that the suite's duration does not depend on the machine. */
const SLOW_TESTS = `
  import time

  import pytest

  from loans.fees import share


  @pytest.mark.parametrize("readers", range(1, 201))
  def test_slow(readers):
      time.sleep(0.05)
      assert share(readers, readers) == 1
`;

async function createEnvironment(prefix: string, requirement: string) {
  await runOrThrow(["uv", "venv", "-q", "--clear", "--no-project", "-p", await findPython("3.12"), prefix]);
  // OpenHarnX treats a change in a file's hard links as a modified environment.
  const options = ["-q", "--compile-bytecode", "--link-mode=copy"];
  await runOrThrow(["uv", "pip", "install", ...options, "-p", getScriptPath(prefix, "python"), requirement]);
  return prefix;
}

/**
 * Creates a repository with its own environment, and locks its test suite with both tools. OpenHarnX is used as a black
 * box.
 */
async function createLockedProject(directory: string, files: Files) {
  const [cwd, openHarnxPrefix] = [path.join(directory, "loans"), path.join(WORK_DIRECTORY, "openharnx")];
  if (!existsSync(getScriptPath(openHarnxPrefix, "ohx")))
    await createEnvironment(openHarnxPrefix, OPENHARNX_REQUIREMENT);
  mkdirSync(cwd);
  writeFiles(cwd, files);
  const runGit = (...args: string[]) => runOrThrow(["git", ...args], { cwd });
  await runGit("init", "-q");
  await runGit("config", "user.name", "Bench");
  await runGit("config", "user.email", "bench@example.invalid");
  await runGit("add", "-A");
  await runGit("commit", "-q", "-m", "Start");
  const projectInterpreter = getScriptPath(await createEnvironment(path.join(cwd, ".venv"), "pytest"), "python");
  const homeDirectory = path.join(directory, "peer");
  mkdirSync(homeDirectory);
  const env = {
    OHX_SIGNING_KEY: "none",
    UV_LINK_MODE: "copy",
    UV_CACHE_DIR: await runOrThrow(["uv", "cache", "dir"]),
    HOME: homeDirectory,
    XDG_DATA_HOME: homeDirectory,
    XDG_STATE_HOME: homeDirectory,
  };
  await runOrThrow([getScriptPath(openHarnxPrefix, "ohx"), "init", "--lock-tests", "--sandbox", "none"], { cwd, env });
  await runGit("add", "-A");
  await runGit("commit", "-q", "--allow-empty", "-m", "Lock");
  await runUptrialTimed(cwd, directory, ["contract", "lock", "--yes"]);
  return {
    bare: () => runTimed([projectInterpreter, "-m", "pytest", "-q", "-p", "no:cacheprovider"], { cwd }),
    ours: () => runUptrialTimed(cwd, directory, ["verify", "--yes"]),
    peer: () => runTimed([getScriptPath(openHarnxPrefix, "ohx"), "verify", "--sandbox", "none"], { cwd, env }),
    async resetFiles(changedFiles: Files) {
      await runGit("checkout", "-q", ".");
      await runGit("clean", "-fdq");
      writeFiles(cwd, changedFiles);
    },
  };
}

async function measureSpeed(directory: string) {
  const project = await createLockedProject(directory, { ...LOANS_FILES, "tests/test_slow.py": SLOW_TESTS });
  await project.resetFiles(applyProjectEdits(ALLOWED_CASES["the source gains a value class"]));
  const createMeasurement = (runner: "bare" | "ours" | "peer") => async () => {
    const result = await project[runner]();
    if (result.exitCode !== 0) throw new Error(`${runner} did not pass: ${result.stdout.slice(-500)}`);
    return result.seconds;
  };
  const { bare, ours, peer } = await measureMedians(ROUND_COUNT, {
    bare: createMeasurement("bare"),
    ours: createMeasurement("ours"),
    peer: createMeasurement("peer"),
  });
  console.log(
    `With the source changed and the tests not: pytest ${formatSeconds(bare)}, Uptrial ${formatSeconds(ours)}, OpenHarnX ${formatSeconds(peer)}.`,
  );
  console.log(
    `Uptrial adds ${formatSeconds(ours - bare)} to a bare run, and takes ${(ours / peer).toFixed(2)} of OpenHarnX's time.\n`,
  );
}

async function measureDetection(directory: string, matchesFilter: (name: string) => boolean) {
  const project = await createLockedProject(directory, LOANS_FILES);
  const printRow = createTablePrinter({ edit: 60, Uptrial: 10, OpenHarnX: 0 });
  for (const [kind, edits] of Object.entries({ weakening: WEAKENING_CASES, "allowed edit": ALLOWED_CASES })) {
    const blockedResults: boolean[][] = [];
    for (const [name, edit] of Object.entries(edits).filter(([name]) => matchesFilter(`${kind}: ${name}`))) {
      await project.resetFiles(applyProjectEdits(edit));
      blockedResults.push([(await project.ours()).exitCode !== 0, (await project.peer()).exitCode !== 0]);
      printRow(`${kind}: ${name}`, ...blockedResults.at(-1)!.map((isBlocked) => (isBlocked ? "stopped" : "passed")));
    }
    const [ours, peer] = [0, 1].map((tool) =>
      formatShare(blockedResults.filter((pair) => pair[tool]).length, blockedResults.length),
    );
    console.log(`Of the ${kind}s, Uptrial stopped ${ours} and OpenHarnX ${peer}.\n`);
  }
}

export default {
  title: "verifying a change against a locked suite, beside OpenHarnX (Uptrial's tests use these same edits)",
  async run(matchesFilter) {
    if (matchesFilter("speed")) await withTempDirectory(measureSpeed);
    const names = [
      ...Object.keys(WEAKENING_CASES).map((name) => `weakening: ${name}`),
      ...Object.keys(ALLOWED_CASES).map((name) => `allowed edit: ${name}`),
    ];
    if (names.some(matchesFilter)) await withTempDirectory((directory) => measureDetection(directory, matchesFilter));
  },
} satisfies Section;
