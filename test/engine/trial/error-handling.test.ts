import { execa } from "execa";
import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync, writeFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import path from "node:path";
import { STAGES } from "../../../engine/trial/events.js";
import { CLI_PATH, runUptrial } from "../../support/cli.js";
import { createTempDirectory } from "../../support/repository.js";
import { PASSING_TEST_FILES, FIXABLE_PROJECT_FILES, startSampleIndex } from "../../support/sample-library.js";

describe("trial error handling", () => {
  let tally;
  before(async () => (tally = await startSampleIndex()));
  after(() => tally.index.stop());

  /** Starts a trial whose test, on the new version, blocks on a socket until it receives data or is killed. */
  async function startBlockedTrial(...args: string[]) {
    const server = createServer().listen(0, "127.0.0.1");
    await once(server, "listening");
    const testSource = `
      import socket, tally

      def test_waits():
          if tally.half(3) != 1:
              with socket.socket() as gate:
                  if gate.connect_ex(("127.0.0.1", ${(server.address() as AddressInfo).port})) == 0:
                      gate.recv(1)
    `;
    const project = tally.project({ ...PASSING_TEST_FILES, "test_waits.py": testSource });
    const options = { cwd: project.root, env: tally.env, reject: false };
    const trial = execa(process.execPath, [CLI_PATH, "try", "tally", "--yes", "--json", ...args], options);
    const [socket] = await once(server, "connection");
    server.close();
    const socketClosed = new Promise((resolve) =>
      socket
        .on("close", resolve)
        .on("error", () => {})
        .resume(),
    );
    return { project, trial, socket, ended: socketClosed };
  }

  // Windows has no signal that a process can catch.
  for (const signal of process.platform === "win32" ? ["SIGKILL"] : ["SIGINT", "SIGKILL"]) {
    it(`leaves no process running and allows a new trial after ${signal}`, async () => {
      const { project, trial, ended: socketClosed } = await startBlockedTrial("--apply");
      trial.kill(signal);
      const { exitCode, stdout } = await trial;
      await socketClosed;
      if (signal === "SIGINT") assert.deepEqual([exitCode, JSON.parse(stdout).reason], [6, "cancelled"]);
      assert.equal(project.git("status", "--porcelain"), "");
      assert.equal((await project.trial("tally")).json.verdict, "pass");
    });
  }

  it("passes after earlier trials were killed at the start of each stage", async () => {
    const project = tally.project(FIXABLE_PROJECT_FILES);
    const env = { ...tally.env, UPTRIAL_CACHE_DIR: createTempDirectory() };
    const args = ["try", "tally", "--yes", "--json", "--branch", "upgrade"];
    for (const stage of ["copy", "environmentBefore", "baseline", "environmentAfter", "scan", "tests"]) {
      const trial = execa(process.execPath, [CLI_PATH, ...args], { cwd: project.root, env, reject: false });
      trial.stderr.on("data", (chunk) => String(chunk).includes(`… ${STAGES[stage]}`) && trial.kill("SIGKILL"));
      assert.ok((await trial).failed, stage);
      assert.equal(project.git("status", "--porcelain") + project.git("branch", "--list", "upgrade"), "");
    }
    assert.equal((await runUptrial(project.root, args, env)).json.verdict, "pass");
    assert.match(project.git("show", "upgrade:sums.py"), /tally\.double/);
  });

  it("reports index_unreachable when a download is interrupted", async () => {
    tally.index.release("tally", "1.5", { "tally.py": "def double(n): return n + n" }, { date: "2024-08-01" });
    const project = tally.project(PASSING_TEST_FILES);
    await project.trial("tally==2.0");
    tally.index.breakOff(true);
    const args = ["try", "tally==1.5", "--yes", "--json"];
    const interruptedRun = await runUptrial(project.root, args, { ...tally.env, UV_HTTP_RETRIES: "0" });
    tally.index.breakOff(false);
    assert.equal(interruptedRun.json.error?.kind, "index_unreachable", interruptedRun.text);
    assert.equal((await project.run(...args)).json.verdict, "pass");
  });

  it("does not create the branch if a commit was made during the trial", async () => {
    const { project, trial, socket } = await startBlockedTrial("--branch", "upgrade");
    project.commit({ "later.py": "import tally\n\ntally.audit()\n" });
    socket.end(".");
    assert.equal((await trial).exitCode, 5);
    assert.equal(project.git("branch", "--list", "upgrade"), "");
  });

  it("returns the same result with a corrupted cache, and clean removes only its own files", async () => {
    const project = tally.project(FIXABLE_PROJECT_FILES);
    const env = { ...tally.env, UPTRIAL_CACHE_DIR: createTempDirectory() };
    const getTrialResult = async () => {
      const { json } = await runUptrial(project.root, ["try", "tally", "--yes", "--json"], env);
      return [json.verdict, json.files];
    };
    const firstResult = await getTrialResult();
    assert.equal(firstResult[0], "pass");
    for (const entry of readdirSync(env.UPTRIAL_CACHE_DIR, { recursive: true, withFileTypes: true })) {
      const file = path.join(entry.parentPath, entry.name);
      if (entry.isFile() && !file.includes(`${path.sep}.git${path.sep}`)) writeFileSync(file, "{damaged");
    }
    assert.deepEqual(await getTrialResult(), firstResult);

    writeFileSync(path.join(env.UPTRIAL_CACHE_DIR, "theirs.txt"), "");
    const { json } = await runUptrial(project.root, ["clean", "--json"], env);
    assert.deepEqual(readdirSync(json.folder), []);
    assert.ok(readdirSync(env.UPTRIAL_CACHE_DIR).includes("theirs.txt"));
  });

  it("sends no environment variable to the repository's index URL without consent", async () => {
    const project = tally.project({
      "requirements.txt": "--index-url https://a:${SHOP_TOKEN}@index.invalid/\ntally==1.0\n",
    });
    for (const args of [["outdated"], ["scan", "tally"]]) {
      const run = await runUptrial(project.root, args, { SHOP_TOKEN: "hunter2hunter2", UV_OFFLINE: "1" });
      assert.deepEqual([run.exit, /SHOP_TOKEN to index\.invalid/.test(run.stderr)], [2, true]);
    }
  });

  it("reports a corrupted trial record, a missing uv and an unreachable index without a stack trace", async () => {
    const project = tally.project({ ...PASSING_TEST_FILES });
    project.write({ ".uptrial/trials/20270101-000000-000000/trial.json": "{damaged" });
    const unreachableIndexEnv = { UV_INDEX: "", UV_DEFAULT_INDEX: "http://127.0.0.1:1/simple", UV_HTTP_RETRIES: "0" };
    const errorCases = [
      [["show"], {}, /is corrupted\.\nRun the trial again/],
      [["try", "tally", "--yes"], { UPTRIAL_UV: path.join(createTempDirectory(), "uv") }, /uv/],
      [["try", "tally", "--yes"], unreachableIndexEnv, /index/],
    ];
    for (const [args, env, message] of errorCases) {
      const run = await runUptrial(project.root, args, env);
      assert.equal(run.exit, 2, run.text);
      assert.match(run.stderr, message);
      assert.doesNotMatch(run.stderr, /^\s+at /m);
    }
  });
});
