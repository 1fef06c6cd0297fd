import { execa } from "execa";
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import path from "node:path";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { runTests } from "../../../engine/test-runs/run.js";
import { isProcessAlive } from "../../../engine/system/launcher.js";
import { createTempDirectory } from "../../support/repository.js";
import { closeCopies, getTestEnvironment, getOutcomesByName, createRunRequest } from "./support.js";

async function waitUntil(condition: () => boolean) {
  while (!condition()) await setTimeout(20);
}

/**
 * The source of a test that starts a child process (a daemon on Linux, where daemons can be tracked), writes its pid to
 * `pidFile` and then executes `finalStatement`.
 */
function createSpawningTest(pidFile: string, finalStatement: string) {
  return [
    "import os, pathlib, subprocess, sys, time, unittest",
    "class Service(unittest.TestCase):",
    "    def test_service(self):",
    "        sleep = [sys.executable, '-c', 'import time; time.sleep(600)']",
    "        child = subprocess.Popen(sleep, start_new_session=sys.platform == 'linux')",
    `        pathlib.Path(${JSON.stringify(`${pidFile}.new`)}).write_text(str(child.pid))`,
    `        os.rename(${JSON.stringify(`${pidFile}.new`)}, ${JSON.stringify(pidFile)})`,
    `        ${finalStatement}`,
  ].join("\n");
}

describe("runTests process cleanup", () => {
  afterEach(closeCopies);
  let pidFile: string;
  beforeEach(() => void (pidFile = path.join(createTempDirectory(), "pid")));
  const isChildAlive = () => isProcessAlive(Number(readFileSync(pidFile, "utf8")));

  it("kills child processes when the run ends", async () => {
    const run = await runTests(
      await createRunRequest({ "test_a.py": createSpawningTest(pidFile, "pass") }, "python -m unittest"),
    );
    assert.deepEqual([getOutcomesByName(run), isChildAlive()], [{ test_service: "passed" }, false]);
  });

  it("kills child processes on timeout and reports the running test as timed out", async () => {
    const request = await createRunRequest(
      { "test_a.py": createSpawningTest(pidFile, "time.sleep(600)") },
      "python -m unittest",
    );
    let run;
    for (let timeoutSeconds = 1; !existsSync(pidFile); timeoutSeconds *= 3)
      run = await runTests({ ...request, timeoutSeconds });
    assert.deepEqual(
      [run!.ending, getOutcomesByName(run!), isChildAlive()],
      ["timed_out", { test_service: "timed_out" }, false],
    );
  });

  it("kills child processes when the run is cancelled", async () => {
    const request = await createRunRequest(
      { "test_a.py": createSpawningTest(pidFile, "time.sleep(600)") },
      "python -m unittest",
    );
    const controller = new AbortController();
    const runPromise = runTests({ ...request, signal: controller.signal });
    await waitUntil(() => existsSync(pidFile));
    controller.abort();
    await assert.rejects(runPromise, { name: "AbortError" });
    assert.equal(isChildAlive(), false);
  });

  (process.platform === "win32" ? it.skip : it)(
    "kills child processes and deletes secret files when Uptrial is killed",
    async () => {
      const { copy, sandbox } = await createRunRequest({
        "test_a.py": createSpawningTest(pidFile, "time.sleep(600)"),
        ".env": "",
      });
      const secretFile = path.join(copy.root, ".env");
      const moduleUrl = pathToFileURL(path.join(import.meta.dirname, "../../../engine/system/launcher.ts")).href;
      const { python } = getTestEnvironment();
      const args = [
        [python, "-m", "unittest"],
        {
          policy: { sandbox, writablePaths: [], homeDirectory: createTempDirectory() },
          cwd: copy.root,
          supervisor: { python, privatePaths: [secretFile] },
        },
      ];
      const script = `const { runUntrustedCode } = await import("${moduleUrl}"); await runUntrustedCode(...${JSON.stringify(args)});`;
      const uptrialProcess = execa(process.execPath, ["--import", "tsx", "--input-type=module", "-e", script], {
        reject: false,
      });
      await waitUntil(() => existsSync(pidFile));
      uptrialProcess.kill("SIGKILL");
      await waitUntil(() => !existsSync(secretFile));
      assert.equal(isChildAlive(), false);
    },
  );
});
