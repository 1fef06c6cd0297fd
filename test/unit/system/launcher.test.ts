import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import path from "node:path";
import { tryLockDirectory } from "../../../engine/system/directory-lock.js";
import { runProcess } from "../../../engine/system/launcher.js";
import { createTempDirectory } from "../../support/repository.js";

const createNodeArgv = (code: string) => [process.execPath, "-e", code];

describe("runProcess", () => {
  it("reports the termination reason, exit code and output", async () => {
    const result = await runProcess(createNodeArgv("process.stdin.pipe(process.stdout); process.exitCode = 3"), {
      input: "$(a) b",
    });
    assert.deepEqual([result.termination, result.exitCode, result.stdout], ["exited", 3, "$(a) b"]);
    assert.equal(
      (await runProcess(createNodeArgv("setInterval(() => {}, 1000)"), { timeoutSeconds: 0.1 })).termination,
      "timed_out",
    );
    assert.equal((await runProcess(["no-program-has-this-name"])).termination, "not_started");
    assert.equal((await runProcess(createNodeArgv(""), { cwd: process.execPath })).termination, "not_started");
  });

  it("reports an invalid argument or a missing executable path as not started", async () => {
    assert.equal((await runProcess(createNodeArgv("\0"))).termination, "not_started");
    const result = await runProcess([path.join(createTempDirectory(), "missing.exe")]);
    assert.notEqual(result.exitCode, 0);
    if (process.platform !== "win32")
      assert.deepEqual([result.termination, /ENOENT/.test(result.stderr)], ["not_started", true]);
  });

  it("passes only `env`, closes stdin and preserves output bytes", async () => {
    const script =
      "process.stdin.resume().on('end', () => process.stdout.write(`${process.env.HOME}\\xff\\n`, 'latin1'))";
    const { stdoutBytes } = await runProcess(createNodeArgv(script), { env: {} });
    assert.equal(stdoutBytes.toString("latin1"), "undefined\xff\n");
  });

  it("returns the exit code of a process that does not read `input`", async () => {
    assert.equal((await runProcess(createNodeArgv(""), { input: Buffer.alloc(4_000_000) })).exitCode, 0);
  });

  it("returns when a daemon keeps the output pipes open", async () => {
    const script = `const daemon = require('child_process').spawn(process.execPath, ['-e', 'setTimeout(() => {}, 60000)'], { stdio: 'inherit', detached: true }); daemon.unref(); console.log(String(daemon.pid))`;
    let output = "";
    const result = await runProcess(createNodeArgv(script), { onOutput: (chunk) => (output += chunk) });
    assert.ok(Number(output) > 0 && process.kill(Number(output)));
    assert.deepEqual([result.termination, result.exitCode], ["exited", 0]);
  });

  it("kills descendant processes on abort", async () => {
    const serverScript =
      "const s = require('net').createServer().listen(0, '127.0.0.1', () => console.log(String(s.address().port)))";
    const parentScript = `require('child_process').spawn(process.execPath, ['-e', ${JSON.stringify(serverScript)}], { stdio: 'inherit' })`;
    const controller = new AbortController();
    let socketClosed;
    const onOutput = (chunk) => {
      const socket = connect(Number(chunk), "127.0.0.1", () => controller.abort());
      socketClosed = new Promise((resolve) =>
        socket
          .on("close", resolve)
          .on("error", () => {})
          .resume(),
      );
    };
    await assert.rejects(runProcess(createNodeArgv(parentScript), { signal: controller.signal, onOutput }), {
      name: "AbortError",
    });
    await socketClosed;
  });
});

describe("tryLockDirectory", () => {
  it("fails until the current holder releases the lock", async () => {
    const directory = createTempDirectory();
    const releaseLock = await tryLockDirectory(directory);
    assert.equal(await tryLockDirectory(directory), undefined);
    await releaseLock!();
    assert.ok(await tryLockDirectory(directory));
  });

  it("acquires a lock whose process is dead", async () => {
    const directory = createTempDirectory();
    const { stdout: pid } = await runProcess(createNodeArgv("process.stdout.write(String(process.pid))"));
    mkdirSync(path.join(directory, ".lease"));
    writeFileSync(path.join(directory, ".lease", `${pid}-killed`), "");
    assert.ok(await tryLockDirectory(directory));
  });
});
