import assert from "node:assert/strict";
import { once } from "node:events";
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import path from "node:path";
import { runUv } from "../../../engine/environments/uv/uv.js";
import { openSandbox, type SandboxSettings } from "../../../engine/system/sandbox/sandbox.js";
import { findBaselineIssue } from "../../../engine/test-runs/baseline-validation.js";
import { findBuildDenials } from "../../../engine/test-runs/sandbox/denials.js";
import { getBuildDenialNotes, getDenialNotes } from "../../../engine/test-runs/sandbox/denial-format.js";
import { runTests, type RunRequest } from "../../../engine/test-runs/run.js";
import { Repository, createTempDirectory, writeFiles, type Files } from "../../support/repository.js";
import { closeCopies, createRunRequest, getOutcomesByName, getTestEnvironment } from "../test-runs/support.js";

const SECRET_VALUE = "fake-secret-value";
const TEST_HEADER = `import multiprocessing, os, pathlib, socket, subprocess, sys, tempfile, unittest
home, checkout = pathlib.Path(os.environ.get("REAL_HOME", "")), pathlib.Path(os.environ.get("CHECKOUT", "").lstrip("@"))
class Suite(unittest.TestCase):
    def assert_denied(self, operation, *arguments):
        with self.assertRaises(OSError):
            operation(*arguments)
`;

/** One test method for each entry of `bodies`. */
function createSuite(bodies: Record<string, string>) {
  const methods = Object.entries(bodies).map(
    ([name, body]) => `    def test_${name}(self):\n${body.replace(/^/gm, "        ")}\n`,
  );
  return TEST_HEADER + methods.join("");
}

/** A backend that makes a wheel of nothing, after it has run `checks`. */
function createBuildFiles(checks: string): Files {
  return {
    "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
    "backend.py": `import os, sys, zipfile
def is_denied(path, mode):
    try:
        open(path, mode).close()
    except OSError:
        return True
def build_wheel(directory, *_):
${checks.replace(/^/gm, "    ")}
    open("generated.txt", "w").close()
    with zipfile.ZipFile(os.path.join(directory, "built-1-py3-none-any.whl"), "w") as wheel:
        wheel.writestr("built-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: built\\nVersion: 1\\n")
        wheel.writestr("built-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr("built-1.dist-info/RECORD", "")
    return "built-1-py3-none-any.whl"
`,
  };
}

const BACKEND_NAMES = { linux: ["bubblewrap", "landlock"], darwin: ["seatbelt"] }[process.platform as string] ?? [];

for (const backendName of BACKEND_NAMES) {
  describe(`the ${backendName} sandbox`, () => {
    const originalVariables = { ...process.env };
    let home: string;

    before(() => void getTestEnvironment());
    beforeEach(() => {
      home = createTempDirectory();
      writeFiles(home, {
        ".bashrc": "original",
        ".ssh/id_ed25519": SECRET_VALUE,
        ".netrc": SECRET_VALUE,
        ".gitconfig": "[user]\nname = Example\n",
        ".cache/tool/entry": "cached",
        "data/input.txt": "input",
      });
      Object.assign(process.env, { HOME: home, REAL_HOME: home, SHOP_TOKEN: SECRET_VALUE });
      for (const name of ["XDG_CACHE_HOME", "UV_CACHE_DIR"]) delete process.env[name];
      if (backendName !== "landlock") return;
      // A bubblewrap that fails as it does where user namespaces are restricted.
      const directory = createTempDirectory();
      writeFiles(directory, { bwrap: "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\nexit 1\n" });
      chmodSync(path.join(directory, "bwrap"), 0o755);
      process.env.PATH = `${directory}${path.delimiter}${process.env.PATH}`;
    });
    afterEach(async () => {
      await closeCopies();
      for (const name of Object.keys(process.env)) if (!(name in originalVariables)) delete process.env[name];
      Object.assign(process.env, originalVariables);
    });

    async function createRequest(bodies: Record<string, string>, settings: SandboxSettings = {}): Promise<RunRequest> {
      const repository = new Repository({ "test_a.py": createSuite(bodies) });
      // Without the prefix, the path would be redirected to the copy.
      process.env.CHECKOUT = repository.root.replace("/", "@//./");
      const request = await createRunRequest(repository, "python -m unittest");
      const sandbox = await openSandbox(request.copy.source, settings);
      assert.equal(sandbox.backend?.name, backendName, sandbox.unavailableReason);
      return { ...request, sandbox };
    }

    async function assertAllPass(request: RunRequest) {
      const run = await runTests(request);
      assert.deepEqual([...new Set(Object.values(getOutcomesByName(run)))], ["passed"], run.output);
    }

    it("protects the home directory, the checkout, the store, the cache and secrets", async () => {
      const toLiteral = (variable: string) => JSON.stringify(process.env[variable]);
      const request = await createRequest(
        {
          home: "self.assert_denied(open, home / '.bashrc', 'a')\nself.assert_denied(open, home / 'new', 'w')",
          home_link: "self.assert_denied(open, pathlib.Path.home() / '.bashrc', 'a')",
          checkout: "assert '/copies/' not in str(checkout)\nself.assert_denied(open, checkout / 'test_a.py', 'a')",
          ancestor: "self.assert_denied(os.rename, checkout.parent, str(checkout.parent) + '-moved')",
          store: `self.assert_denied(open, ${toLiteral("UPTRIAL_HOME")} + '/config.toml', 'w')`,
          cache: `self.assert_denied(open, ${toLiteral("UPTRIAL_CACHE_DIR")} + '/cache-1/entry', 'w')`,
          credentials: "for name in ('.ssh/id_ed25519', '.netrc'): self.assert_denied(open, home / name)",
          variables: "assert 'SHOP_TOKEN' not in os.environ",
          parent_variables: `self.assert_denied(pathlib.Path('/proc/${process.pid}/environ').read_bytes)`,
        },
        { writable: [".", process.env.UPTRIAL_HOME!, path.dirname(process.env.UPTRIAL_HOME!)] },
      );
      await assertAllPass(request);
    });

    it("allows what ordinary suites do, and the settings' paths and variables", async () => {
      const request = await createRequest(
        {
          multiprocessing:
            "with multiprocessing.Manager() as manager, multiprocessing.Pool(1) as pool:\n    assert pool.map(abs, manager.list([-1])) == [1]",
          loopback:
            "with socket.create_server(('127.0.0.1', 0)) as server: socket.create_connection(server.getsockname())",
          terminal: "os.openpty()",
          git: "assert subprocess.check_output(['git', 'config', 'user.name']) == b'Example\\n'\nsubprocess.check_call(['git', 'tag', 'a'])",
          home_cache:
            "for name in ('.cache/tool', '.tool'):\n    (pathlib.Path.home() / name).mkdir(exist_ok=True)\n    (pathlib.Path.home() / name / 'entry').write_text('changed')",
          home_data: "assert (pathlib.Path.home() / 'data/input.txt').read_text() == 'input'",
          sibling: "os.makedirs('../media', exist_ok=True)",
          writable: "(pathlib.Path.home() / 'output/result').write_text('written')",
          variable: "assert os.environ['SHOP_TOKEN']",
        },
        { writable: ["~/output"], passEnv: ["SHOP_*"] },
      );
      await assertAllPass(request);
      assert.deepEqual(
        [".cache/tool/entry", "output/result"].map((name) => readFileSync(path.join(home, name), "utf8")),
        ["cached", "written"],
      );
      assert.equal(existsSync(path.join(home, ".tool")), false);
    });

    it("names the denied paths and variables, which make the baseline weak", async () => {
      const writeBodies = [1, 2, 3, 4].map((index) => [`write${index}`, `(home / 'data/${index}').touch()`]);
      const run = await runTests(
        await createRequest({
          ...Object.fromEntries(writeBodies),
          read: "open(os.path.expanduser('~/.netrc'))",
          skip: "if 'SHOP_TOKEN' not in os.environ: self.skipTest('no login')",
          other: "pass",
        }),
      );
      const settings = /`writable = \["~\/.netrc", "~\/data"\]` and `pass-env = \["SHOP_TOKEN"\]`/;
      assert.match(findBaselineIssue(run)!.nextStep as string, settings);
      assert.match(getDenialNotes(run).join(), settings);
    });

    it("confines a build backend, and withholds the index credentials from it", async () => {
      const [source, target] = [createTempDirectory(), createTempDirectory()];
      const checks = [
        "home = os.environ['REAL_HOME']",
        "assert is_denied(home + '/.bashrc', 'a') and is_denied(home + '/.netrc', 'r')",
        "assert is_denied(sys.prefix + '/pyvenv.cfg', 'a')",
        "assert not {'SHOP_TOKEN', 'UV_INDEX_SHOP_PASSWORD', 'PYTHONWARNINGS'} & set(os.environ)",
      ];
      writeFiles(source, createBuildFiles(checks.join("\n")));
      const sandbox = await openSandbox({ root: createTempDirectory(), folder: "" });
      const { exitCode, stderr } = await runUv(
        ["pip", "install", "--offline", "--python", getTestEnvironment().python, "--target", target, source],
        { buildPolicy: { sandbox, writablePaths: [] }, env: { UV_INDEX_SHOP_PASSWORD: SECRET_VALUE } },
      );
      assert.equal(exitCode, 0, stderr);
    });

    it("names the path and the variable that it denied to a build", async () => {
      const [source, target] = [createTempDirectory(), createTempDirectory()];
      writeFiles(source, createBuildFiles("open(os.path.expanduser('~/.bashrc'), 'a')"));
      const sandbox = await openSandbox({ root: createTempDirectory(), folder: "" });
      const { stderr } = await runUv(
        ["pip", "install", "--offline", "--python", getTestEnvironment().python, "--target", target, source],
        { buildPolicy: { sandbox, writablePaths: [] } },
      );
      const copy = { root: path.join(createTempDirectory(), "project") };
      assert.deepEqual(findBuildDenials(stderr, { sandbox, copy }), [{ kind: "path", name: "~/.bashrc" }]);
      const context = { sandbox: { ...sandbox, withheldVariables: ["TOKEN", "SHOP_TOKEN"] }, copy };
      const [note] = getBuildDenialNotes(findBuildDenials("KeyError: 'SHOP_TOKEN'", context));
      assert.match(note, /^The installation may have failed because .*`pass-env = \["SHOP_TOKEN"\]`/);
    });

    if (backendName !== "bubblewrap") {
      it("refuses the strict mode", async () => {
        const location = { root: createTempDirectory(), folder: "" };
        await assert.rejects(openSandbox(location, { sandbox: "strict" }), /The strict sandbox is unavailable/);
      });
      return;
    }

    it("blocks outside servers in the strict mode, and outside sockets and files in an isolated run", async () => {
      const socketPath = path.join(createTempDirectory(), "socket");
      const servers = [createServer().listen(0, "127.0.0.1"), createServer().listen(socketPath)];
      await Promise.all(servers.map((server) => once(server, "listening")));
      const request = await createRequest({
        port: `socket.create_connection(('127.0.0.1', ${(servers[0].address() as AddressInfo).port}))`,
        socket: `socket.socket(socket.AF_UNIX).connect(${JSON.stringify(socketPath)})`,
        shared_file: `open(${JSON.stringify(`${socketPath}.txt`)}, 'w').close()`,
        own: "tempfile.TemporaryFile()\nwith socket.create_server(('127.0.0.1', 0)) as server: socket.create_connection(server.getsockname())",
      });
      const listPassing = async (overrides: Partial<RunRequest>) =>
        Object.entries(getOutcomesByName(await runTests({ ...request, ...overrides })))
          .flatMap(([name, outcome]) => (outcome === "passed" ? name.replace("test_", "") : []))
          .sort();
      try {
        assert.deepEqual(await listPassing({}), ["own", "port", "shared_file", "socket"]);
        const sandbox = await openSandbox(request.copy.source, { sandbox: "strict" });
        assert.deepEqual(await listPassing({ sandbox }), ["own", "shared_file", "socket"]);
        for (const [name, expectedExitCode] of Object.entries({ own: 0, shared_file: 1, port: 125, socket: 125 })) {
          const only = [`test_a.Suite::test_${name}`];
          assert.equal((await runTests({ ...request, isIsolated: true, only })).exitCode, expectedExitCode, name);
        }
      } finally {
        for (const server of servers) server.close();
      }
    });
  });
}
