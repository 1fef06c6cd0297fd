import { zipSync, strToU8 } from "fflate";
import assert from "node:assert/strict";
import { chmodSync, existsSync, readFileSync, rmSync } from "node:fs";
import path from "node:path";
import { findInterpreter } from "../../../engine/environments/interpreters/selection.js";
import {
  listOutdated,
  listUpgradeCandidates,
  findLatestProjectVersion,
  findCurrentVersions,
  unpackRelease,
} from "../../../engine/environments/outdated.js";
import { findUv } from "../../../engine/environments/uv/uv.js";
import { runUptrial } from "../../support/cli.js";
import { startPackageIndex } from "../../support/package-index.js";
import { Repository, createTempDirectory } from "../../support/repository.js";
import { openProject, useMockIndex } from "./support.js";

describe("version queries", () => {
  const index = useMockIndex();
  const createProject = (files: Record<string, string | Uint8Array>) => openProject(new Repository(files));
  beforeEach(() => {
    index.publish({ "tally 1.0": ["core"], "core 1.0": [], "bystander 1.0": [] });
    index.publish(
      { "tally 1.1": [], "tally 1.10": [], "tally 2.0": [], "tally 2.1": [], "core 2.0": [] },
      "2024-09-01",
    );
    index.release("tally", "3.0", { "tally.py": "" }, { python: ">=3.99" });
  });

  it("returns the current versions, the latest version and the upgrade candidates", async () => {
    const projectAndInterpreter = await createProject({ "requirements.txt": "Tally\n" });
    assert.deepEqual(await findCurrentVersions(...projectAndInterpreter, ["Tally", "core", "bystander"]), {
      tally: "1.0",
      core: "1.0",
    });
    assert.deepEqual(
      [
        await findLatestProjectVersion(...projectAndInterpreter, "tally"),
        await findLatestProjectVersion(...projectAndInterpreter, "tally", "==1.*"),
      ],
      ["2.1", "1.10"],
    );
    assert.deepEqual(await listUpgradeCandidates(...projectAndInterpreter, "tally", "1.0"), ["2.1", "1.10", "1.1"]);
  });

  it("lists outdated dependencies, and skips versions newer than minAgeDays", async () => {
    index.publish({ "tally 2.2": [], "bystander 2.0": [] }, new Date().toISOString().slice(0, 10));
    const repository = new Repository({ "requirements.txt": "bystander==1.0\ntally==1.0\ncore==1.0  # via tally\n" });
    assert.deepEqual(await listOutdated(...(await openProject(repository)), { minAgeDays: 3 }), [
      {
        name: "tally",
        from: "1.0",
        to: "2.1",
        releasedAt: "2024-09-01T00:00:00.000Z",
        declarations: [{ path: "requirements.txt", line: 2 }],
      },
    ]);
    assert.match(
      (await runUptrial(repository.root, ["outdated"])).stdout,
      /^bystander +1\.0 +2\.0 +today +major +main\ntally +1\.0 +2\.2 /m,
    );
  });

  it("unpacks a wheel, and unpacks it again if the directory is corrupted", async () => {
    const projectAndInterpreter = await createProject({ "requirements.txt": "tally\n" });
    rmSync(path.join(await unpackRelease(...projectAndInterpreter, "tally", "2.0"), "tally.py"));
    assert.equal(
      readFileSync(path.join(await unpackRelease(...projectAndInterpreter, "tally", "2.0"), "tally.py"), "utf8"),
      'VERSION = "2.0"',
    );
    await assert.rejects(unpackRelease(...projectAndInterpreter, "tally", "9.0"), /No index has tally 9\.0/);
  });

  it("unpacks a wheel for another platform and Python if there is no other", async () => {
    index.release("native", "1.0", { "native.py": "SIZE = 1" }, { tag: "cp312-cp312-win_amd64" });
    const directory = await unpackRelease(
      ...(await createProject({ "requirements.txt": "native\n" })),
      "native",
      "1.0",
    );
    assert.equal(readFileSync(path.join(directory, "native.py"), "utf8"), "SIZE = 1");
  });

  it("never builds a source distribution or the project", async () => {
    const markerFile = path.join(createTempDirectory(), "ran");
    const script = `open(${JSON.stringify(markerFile)}, "w")\nimport setuptools\nsetuptools.setup()\n`;
    const createSdist = (version: string) => zipSync({ [`homemade-${version}/setup.py`]: strToU8(script) });
    const projectAndInterpreter = await createProject({
      "requirements.txt": "--no-index\n--find-links archives\n-e .\nhomemade<2\n./archives/homemade-1.0.zip\n",
      "setup.py": script,
      "archives/homemade-1.0.zip": createSdist("1.0"),
      "archives/homemade-2.0.zip": createSdist("2.0"),
    });
    assert.deepEqual(
      (await listOutdated(...projectAndInterpreter)).map(({ from, to }) => [from, to]),
      [["1.0", "2.0"]],
    );
    await assert.rejects(unpackRelease(...projectAndInterpreter, "homemade", "2.0"), /has no wheel/);
    assert.ok(!existsSync(markerFile));
  });

  it("reports an unreachable index without its password", async () => {
    const stoppedIndex = await startPackageIndex();
    stoppedIndex.stop();
    const repository = new Repository({
      "requirements.txt": `-i ${stoppedIndex.url.replace("//", "//me:hunter2@")}\nkettle==1\n`,
    });
    const { exit, text } = await runUptrial(repository.root, ["outdated"], { UV_HTTP_RETRIES: "0" });
    assert.match(text, /127\.0\.0\.1:\d+ could not be reached/);
    assert.deepEqual([exit === 0, text.includes("hunter2")], [false, false]);
  });
});

describe("executable discovery", () => {
  it("does not run an interpreter in the repository unless the user requests it", async function () {
    if (process.platform === "win32") this.skip();
    const markerFile = path.join(createTempDirectory(), "ran");
    const repository = new Repository({
      "bin/python3": `#!/bin/sh\ntouch '${markerFile}'\n`,
      ".venv/pyvenv.cfg": "home = ../bin\nversion = 3.1\n",
    });
    chmodSync(path.join(repository.root, "bin/python3"), 0o755);
    const [project] = await openProject(repository);
    await assert.rejects(
      findInterpreter({ ...project, settings: { ...project.settings, python: "bin/python3" } }),
      /was not found/,
    );
    assert.ok(!existsSync(markerFile));
    await assert.rejects(findInterpreter(project, path.join(repository.root, "bin/python3")), /was not found/);
    assert.ok(existsSync(markerFile));
  });

  it("suggests how to install uv when UPTRIAL_UV is not executable", async () => {
    const originalUvPath = process.env.UPTRIAL_UV;
    process.env.UPTRIAL_UV = path.join(createTempDirectory(), "uv");
    await assert.rejects(findUv(), /pip install/).finally(() => {
      if (originalUvPath) process.env.UPTRIAL_UV = originalUvPath;
      else delete process.env.UPTRIAL_UV;
    });
  });
});
