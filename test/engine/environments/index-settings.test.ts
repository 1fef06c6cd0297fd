import { strToU8, zipSync } from "fflate";
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import path from "node:path";
import { listOutdated } from "../../../engine/environments/outdated.js";
import { startPackageIndex } from "../../support/package-index.js";
import { Repository, createTempDirectory, writeFiles, type Files } from "../../support/repository.js";
import { EnvironmentFixture, openProject, runPython, useMockIndex, type MockIndex } from "./support.js";

const INCORRECT_HASH = `sha256:${"0".repeat(64)}`;
const PYPROJECT = '[project]\nname = "app"\nversion = "1"\ndependencies = ["tally==1.0"]\n[tool.uv]\npackage = false\n';

/** A source distribution of `native` 1.0. Its backend runs `prelude` on import, and needs no other package. */
function createSdist(prelude: string, hasStaticMetadata = false): Uint8Array {
  const metadata = "Metadata-Version: 2.2\nName: native\nVersion: 1.0\n";
  const backend = `${prelude}
import zipfile
def build_wheel(directory, *args, **kwargs):
    with zipfile.ZipFile(directory + "/native-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("native.py", "ORIGIN = 'source'")
        wheel.writestr("native-1.0.dist-info/METADATA", ${JSON.stringify(metadata)})
        wheel.writestr("native-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("native-1.0.dist-info/RECORD", "")
    return "native-1.0-py3-none-any.whl"
`;
  return zipSync({
    "native-1.0/pyproject.toml": strToU8('[build-system]\nrequires = []\nbuild-backend = "b"\nbackend-path = ["."]\n'),
    "native-1.0/b.py": strToU8(backend),
    ...(hasStaticMetadata && { "native-1.0/PKG-INFO": strToU8(metadata) }),
  });
}

async function downloadWheel(index: MockIndex, stem: string): Promise<Uint8Array> {
  return new Uint8Array(await (await fetch(new URL(`/files/${stem}-py3-none-any.whl`, index.url))).arrayBuffer());
}

function computeHash(bytes: Uint8Array): string {
  return `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
}

async function listUpgrades(files: Files): Promise<string[]> {
  return (await listOutdated(...(await openProject(new Repository(files))))).map(({ name, to }) => `${name} ${to}`);
}

describe("pinned hashes", () => {
  const index = useMockIndex();

  it("installs a matching wheel, and verifies a cached environment again when the hash changes", async () => {
    index.publish({ "tally 1.0": [] });
    const hash = computeHash(await downloadWheel(index, "tally-1.0"));
    const fixture = new EnvironmentFixture({ "requirements.txt": `tally==1.0 --hash=${hash}\n` });
    assert.equal((await fixture.prepareBaselineOrThrow()).environment.freeze.tally, "1.0");
    fixture.repository.commit({ "requirements.txt": `tally==1.0 \\\n  --hash=${INCORRECT_HASH}\n` });
    await assert.rejects(fixture.prepareBaseline(), /Hash mismatch for tally==1\.0.*regenerate the hashes/);
  });

  it("verifies a locked package that is bound to an index", async () => {
    index.publish({ "tally 1.0": [] });
    const source = `[tool.uv.sources]\ntally = { index = "own" }\n[[tool.uv.index]]\nname = "own"\nurl = "${index.url}"\nexplicit = true\n`;
    const fixture = new EnvironmentFixture({ "pyproject.toml": PYPROJECT + source });
    await fixture.runUv(["lock"]);
    fixture.repository.commit({});
    index.release("tally", "1.0", { "tally.py": "REPLACED = True" });
    await assert.rejects(fixture.prepareBaseline(), /Hash mismatch for tally==1\.0/);
  });

  it("runs the build backend of a source distribution only if it matches", async () => {
    const markerFile = path.join(createTempDirectory(), "executed");
    const sdist = createSdist(`open(${JSON.stringify(markerFile)}, "w").close()`);
    const createPinnedFiles = (hash: string): Files => ({
      "requirements.txt": `--no-index\n-f dist\nnative==1.0 --hash=${hash}\n`,
    });
    const fixture = new EnvironmentFixture({ ...createPinnedFiles(INCORRECT_HASH), "dist/native-1.0.zip": sdist });
    await assert.rejects(fixture.prepareBaseline(), /Hash mismatch for native==1\.0/);
    assert.equal(existsSync(markerFile), false);
    fixture.repository.commit(createPinnedFiles(computeHash(sdist)));
    assert.equal((await fixture.prepareBaselineOrThrow()).environment.freeze.native, "1.0");
  });
});

describe("index settings", () => {
  const index = useMockIndex();
  let privateIndex: MockIndex;
  beforeEach(async () => {
    index.publish({ "tally 1.0": [] });
    index.publish({ "tally 2.0": [], "tally 3.0rc1": [] }, "2024-09-01");
    privateIndex = await startPackageIndex();
  });
  afterEach(() => privateIndex.stop());

  it("reports an index that rejects the request or has none of the packages", async () => {
    const server = createServer((request, response) => response.writeHead(Number(request.url?.split("/")[1])).end());
    await once(server.listen(0, "127.0.0.1"), "listening");
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    try {
      for (const [status, expected] of Object.entries({
        401: /HTTP 401/,
        403: /HTTP 403/,
        404: /No index has a package/,
      })) {
        await assert.rejects(listUpgrades({ "requirements.txt": `-i ${url}/${status}\nkettle==1\n` }), expected);
      }
    } finally {
      server.close();
    }
  });

  it("reports uv's offline mode and an invalid uv setting", async () => {
    await assert.rejects(listUpgrades({ "pyproject.toml": `${PYPROJECT}offline = true\n` }), /uv is offline/);
    await assert.rejects(listUpgrades({ "pyproject.toml": `${PYPROJECT}prerelease = "tally"\n` }), /uv could not/);
  });

  it("applies the settings that affect version selection", async () => {
    const cases: [Files, string[]][] = [
      [{ "requirements.txt": "--no-require-hashes\ntally==1.0\n" }, ["tally 2.0"]],
      [{ "requirements.txt": "--pre\ntally==1.0\n" }, ["tally 3.0rc1"]],
      [{ "pyproject.toml": `${PYPROJECT}prerelease-package = { tally = "allow" }\n` }, ["tally 3.0rc1"]],
      [{ "pyproject.toml": `${PYPROJECT}[tool.uv.pip]\nexclude-newer = "2024-06-01T00:00:00Z"\n` }, []],
      [
        {
          "requirements.txt": "--no-index -f dist\ntally==1.0\n",
          "dist/tally-1.0-py3-none-any.whl": await downloadWheel(index, "tally-1.0"),
        },
        [],
      ],
    ];
    for (const [files, expected] of cases) assert.deepEqual(await listUpgrades(files), expected);
  });

  it("reads the pip.conf of the checkout's virtual environment", async () => {
    privateIndex.release("kettle", "1.0", { "kettle.py": "" });
    const fixture = new EnvironmentFixture({ "requirements.txt": "kettle==1.0\n", ".gitignore": ".venv\n" });
    await fixture.runUv(["venv"]);
    const configFile = `.venv/${process.platform === "win32" ? "pip.ini" : "pip.conf"}`;
    fixture.repository.write({ [configFile]: `[global]\nindex-url = ${privateIndex.url}\n` });
    assert.equal((await fixture.prepareBaselineOrThrow()).environment.freeze.kettle, "1.0");
  });

  it("builds a --no-binary package from source, but not to list releases", async () => {
    const markerFile = path.join(createTempDirectory(), "executed");
    privateIndex.release("native", "1.0", { "native.py": "ORIGIN = 'wheel'" });
    const fixture = new EnvironmentFixture({
      "requirements.txt": "--no-index -f dist\n--no-binary native\nnative\n",
      "dist/native-1.0.zip": createSdist(`open(${JSON.stringify(markerFile)}, "w").close()`),
      "dist/native-1.0-py3-none-any.whl": await downloadWheel(privateIndex, "native-1.0"),
    });
    await listOutdated(...(await openProject(fixture.repository)));
    assert.equal(existsSync(markerFile), false);
    assert.equal(
      runPython((await fixture.prepareBaselineOrThrow()).environment, "import native; print(native.ORIGIN)"),
      "source",
    );
  });

  it("builds a package without isolation after the others, and builds none with no-build", async () => {
    const pyproject = `${PYPROJECT.replace('"tally', '"native==1.0", "tally')}find-links = ["dist"]\n`;
    const fixture = new EnvironmentFixture({
      "pyproject.toml": `${pyproject}no-build-isolation-package = ["native"]\n`,
      "dist/native-1.0.zip": createSdist("import tally", true),
    });
    assert.equal((await fixture.prepareBaselineOrThrow()).environment.freeze.native, "1.0");
    fixture.repository.commit({ "pyproject.toml": `${pyproject}no-build = true\n` });
    const result = await fixture.prepareBaseline();
    assert.match(result.ok ? "" : result.detail, /no usable wheels/);
  });

  it("searches a supplemental Poetry source last, unless the lock records it", async () => {
    index.publish({ "ledger 1.0": ["tally"] });
    privateIndex.release("tally", "1.0", { "tally.py": "VERSION = 'private'" });
    privateIndex.release("kettle", "1.0", { "kettle.py": "" });
    const fixture = new EnvironmentFixture({
      "pyproject.toml":
        '[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\nledger = "1.0"\nkettle = "1.0"\n' +
        `[[tool.poetry.source]]\nname = "own"\nurl = "${privateIndex.url}"\npriority = "supplemental"\n`,
    });
    const getVersion = async (): Promise<string> =>
      runPython((await fixture.prepareBaselineOrThrow()).environment, "import kettle, tally; print(tally.VERSION)");
    assert.equal(await getVersion(), "1.0");
    fixture.repository.commit({
      "poetry.lock": `[[package]]\nname = "tally"\nversion = "1.0"\nsource = { type = "legacy", url = "${privateIndex.url}" }\n`,
    });
    assert.equal(await getVersion(), "private");
  });

  it("takes no version from the public index or a wheelhouse when a private index has the name", async () => {
    privateIndex.release("tally", "1.0", { "tally.py": "" });
    index.publish({ "ledger 1.0": [] });
    const wheelhouse = createTempDirectory();
    writeFiles(wheelhouse, { "tally-2.0-py3-none-any.whl": await downloadWheel(index, "tally-2.0") });
    const originalEnv = process.env;
    process.env = { ...originalEnv, UV_INDEX: undefined, UV_DEFAULT_INDEX: index.url, PIP_FIND_LINKS: wheelhouse };
    try {
      for (const options of [
        `--extra-index-url ${privateIndex.url}\nledger`,
        `--index-url ${privateIndex.url}`,
        `--index-url ${privateIndex.url}\n--extra-index-url ${index.url}\nledger`,
      ]) {
        const fixture = new EnvironmentFixture({ "requirements.txt": `${options}\ntally==1.0\n` });
        await assert.rejects(fixture.prepareUpgrade("tally==2.0"), /No index has tally 2\.0/);
      }
    } finally {
      process.env = originalEnv;
    }
  });
});
