import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import path from "node:path";
import { findInterpreter } from "../../engine/environments/interpreters/selection.js";
import { readProject } from "../../engine/project/project.js";
import { isProcessAlive } from "../../engine/system/launcher.js";
import {
  createIpcConnection,
  EXIT_NOTIFICATION,
  HOST_REQUEST,
  RUN_REQUEST,
  withCancellationToken,
} from "../../extension/worker/protocol.js";
import { Repository, createTempDirectory } from "../support/repository.js";
import { startSampleIndex } from "../support/sample-library.js";
import { waitUntil } from "./support/workbench.js";

const WORKER_PATH = path.join(import.meta.dirname, "../../dist/worker.js");

function startJob(job, input: object, env = {}, signal?: AbortSignal) {
  const worker = fork(WORKER_PATH, { env: { ...process.env, ...env }, execArgv: [] });
  const connection = createIpcConnection(worker);
  connection.listen();
  const outcome = withCancellationToken(signal, async (token) => {
    const response = await connection.sendRequest(RUN_REQUEST, { job, input }, token);
    await connection.sendNotification(EXIT_NOTIFICATION);
    await once(worker, "close");
    return response;
  });
  return { worker, connection, outcome };
}

async function runJob(...args: Parameters<typeof startJob>) {
  const outcome = await startJob(...args).outcome;
  assert.equal(outcome.type, "done", JSON.stringify(outcome));
  return outcome.result;
}

function createLockJobInput() {
  return { directory: new Repository({ "requirements.txt": "", "test_a.py": "def test_a(): pass" }).root };
}

describe("worker process", () => {
  it("lists the dependencies that packs cover when PATH is empty", async () => {
    const { root } = new Repository({ "requirements.txt": "numpy==1.26.4\nunknown-to-packs==1.0\n" });
    const { covered } = await runJob("describe", { root, folder: "" }, { PATH: "" });
    assert.deepEqual(
      covered.map(({ name, from }) => [name, from]),
      [["numpy", "1.26.4"]],
    );
  });

  it("includes a locked transitive dependency that a pack covers", async () => {
    const lockedPackages = { fastapi: { version: "==0.95.2" }, pydantic: { version: "==1.10.8" } };
    const { root } = new Repository({
      Pipfile: '[packages]\nfastapi = "*"\n',
      "Pipfile.lock": JSON.stringify({ _meta: {}, default: lockedPackages, develop: {} }),
    });
    const { covered } = await runJob("describe", { root, folder: "" });
    assert.deepEqual(
      covered.map(({ name, indirect }) => [name, indirect]),
      [
        ["fastapi", false],
        ["pydantic", true],
      ],
    );
  });

  it("uses the Python extension's interpreter unless the project configures one", async () => {
    const repository = new Repository({ "requirements.txt": "" });
    const { path: selected, version } = await findInterpreter(await readProject({ root: repository.root, folder: "" }));
    const input = { directory: repository.root, selected, request: { targets: [{ name: "tally" }] } };
    assert.equal((await runJob("plan", input)).request.python, selected);
    repository.commit({ "uptrial.toml": `python = "${version}"\n` });
    assert.equal((await runJob("plan", input)).request.python, undefined);
  });

  it("cancels the job when the host rejects a consent request", async () => {
    const { connection, outcome } = startJob("lock", createLockJobInput());
    connection.onRequest(HOST_REQUEST, () => Promise.reject(new Error("dismissed")));
    assert.deepEqual(await outcome, { type: "cancelled" });
  });

  it("cancels a pending host request with the job, without waiting for its response", async () => {
    const controller = new AbortController();
    const { connection, outcome } = startJob("lock", createLockJobInput(), {}, controller.signal);
    let requestToken;
    connection.onRequest(HOST_REQUEST, (_, token) => {
      requestToken = token;
      controller.abort();
      return new Promise(() => undefined);
    });
    assert.deepEqual(await outcome, { type: "cancelled" });
    assert.equal(requestToken.isCancellationRequested, true);
  });

  it("exits and kills the running tests when its parent disconnects", async () => {
    const { index, env, project } = await startSampleIndex();
    const pidFile = path.join(createTempDirectory(), "pid");
    const repository = project({
      "test_hang.py": `
        import os, pathlib, time

        def test_hang():
            pathlib.Path(${JSON.stringify(pidFile)}).write_text(f"{os.getpid()} ")
            time.sleep(600)
      `,
    });
    const { worker } = startJob(
      "trial",
      { directory: repository.root, request: { targets: [{ name: "tally" }] } },
      env,
    );
    const pid = await waitUntil(() => Number(/(\d+) /.exec(readFileSync(pidFile, "utf8"))![1]));
    worker.disconnect();
    await once(worker, "exit");
    await waitUntil(() => assert.equal(isProcessAlive(pid), false));
    assert.equal(repository.git("status", "--porcelain"), "");
    index.stop();
  });
});
