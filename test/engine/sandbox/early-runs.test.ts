import assert from "node:assert/strict";
import { execa } from "execa";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import path from "node:path";
import type { ScanFinding } from "../../../engine/scan/types.js";
import { runTests } from "../../../engine/test-runs/run.js";
import { selectEarlyTests } from "../../../engine/trial/early-runs/first-regression.js";
import { EMPTY_EDIT_SET } from "../../../engine/trial/edits/edit-set.js";
import { CLI_PATH } from "../../support/cli.js";
import { skipTest } from "../../support/prerequisites.js";
import { createTempDirectory, Repository, type Files } from "../../support/repository.js";
import { FIXABLE_PROJECT_FILES, startSampleIndex } from "../../support/sample-library.js";
import { closeCopies, createRunRequest } from "../test-runs/support.js";

describe("the parallel run of the upgraded tests", () => {
  let tally: Awaited<ReturnType<typeof startSampleIndex>>;
  before(async function () {
    if (process.platform !== "linux") skipTest(this, "bubblewrap");
    tally = await startSampleIndex();
  });
  after(() => tally?.index.stop());

  /** The baseline does not proceed until the parallel run has started. */
  async function runTrial(files: Files) {
    const startedPath = path.join(createTempDirectory(), "started");
    const { root } = tally.project({
      // The loop is one line, so that both sides have the same coverage whether or not they wait.
      "test_a.py": `
        import os, time, tally

        def test_wait():
            while not os.path.exists(${JSON.stringify(startedPath)}): time.sleep(0.05)
            assert tally.double(2) == 4
      `,
      ...files,
    });
    const subprocess = execa(process.execPath, [CLI_PATH, "try", "tally", "--yes", "--json", "--timeout", "200"], {
      cwd: root,
      env: { ...tally.env, VIRTUAL_ENV: undefined },
      reject: false,
    });
    subprocess.stderr.on("data", (chunk) => String(chunk).includes("in isolation") && writeFileSync(startedPath, ""));
    const { stdout, stderr } = await subprocess;
    const trial = JSON.parse(stdout);
    return { trial, stderr, brokenIds: trial.tests.broken.map(({ id }: { id: string }) => id) };
  }

  it("is the final run if it passes on the same edits", async () => {
    const { trial, stderr } = await runTrial(FIXABLE_PROJECT_FILES);
    assert.deepEqual([trial.verdict, trial.tests.held.length], ["pass", 2], stderr);
    assert.match(stderr, /2 of 2 tests passed, in parallel/);
  });

  it("is discarded if a test passes only because it cannot reach a service", async () => {
    const server = createServer((connection) => connection.destroy()).listen(0, "127.0.0.1");
    await once(server, "listening");
    const { brokenIds, stderr } = await runTrial({
      "test_service.py": `
        import socket, tally

        def test_service():
            assert socket.socket().connect_ex(("127.0.0.1", ${(server.address() as AddressInfo).port})) or tally.half(3) == 1
      `,
    }).finally(() => server.close());
    assert.deepEqual(brokenIds, ["test_service::test_service"], stderr);
    assert.match(stderr, /because the tests use the network[^]*First regression: test_service::test_service/);
  });

  it("is discarded if a test passes only because it cannot write a shared file", async () => {
    const { brokenIds, stderr } = await runTrial({
      "test_file.py": `
        import contextlib, tally

        def test_file():
            with contextlib.suppress(OSError), open(${JSON.stringify(path.join(createTempDirectory(), "shared"))}, "w"):
                assert tally.half(3) == 1
      `,
    });
    assert.deepEqual(brokenIds, ["test_file::test_file"], stderr);
    assert.match(stderr, /because the tests ran other lines/);
  });

  it("does not hide a regression in a test that failed beside it in the baseline", async () => {
    const { brokenIds, stderr } = await runTrial({
      "test_timing.py": `
        import pathlib, tally

        def test_timing():
            assert tally.half(3) == 1
            marker = pathlib.Path(${JSON.stringify(path.join(createTempDirectory(), "marker"))})
            assert marker.exists() or marker.touch()
      `,
    });
    assert.deepEqual(brokenIds, ["test_timing::test_timing"], stderr);
  });
});

describe("the tests that run before a full run", () => {
  after(closeCopies);

  it("are those that ran a flagged line, in a slow suite only", async () => {
    const repository = new Repository({
      "sums.py": "def first():\n    return 1\n\ndef second():\n    return 2\n",
      "test_sums.py": `
        import sums, unittest

        class Suite(unittest.TestCase):
            def test_first(self):
                sums.first()
            def test_second(self):
                sums.second()
      `,
    });
    const baseline = await runTests(await createRunRequest(repository, "python -m unittest"));
    const findings = [{ path: "sums.py", line: 5, endLine: 5, severity: "breaking" } as ScanFinding];
    assert.deepEqual(
      [1, 60].map((seconds) => selectEarlyTests({ ...baseline, seconds }, EMPTY_EDIT_SET, findings, [])),
      [[], ["test_sums.Suite::test_second"]],
    );
  });
});
