import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import path from "node:path";
import { runUv } from "../../../engine/environments/uv/uv.js";
import { runUptrial } from "../../support/cli.js";
import { startPackageIndex } from "../../support/package-index.js";
import { createTempDirectory, Repository, writeFiles } from "../../support/repository.js";

describe("a Poetry export", () => {
  let index: Awaited<ReturnType<typeof startPackageIndex>>;
  before(async () => (index = await startPackageIndex()));
  after(() => index.stop());

  it("is regenerated with its own groups, and gains a dependency of another platform @slow", async () => {
    const files = { "tally.py": "def double(n): return n * 2\n" };
    for (const name of ["linter", "console"]) index.release(name, "1.0", {});
    index.release("tally", "1.0", files);
    index.release("tally", "2.0", files, { requires: ["console ; sys_platform == 'cygwin'"] });
    const directory = createTempDirectory();
    writeFiles(directory, {
      "pyproject.toml": `
        [tool.poetry]
        package-mode = false
        dependencies = { python = "^3.10", tally = "1.0" }
        group.dev.dependencies = { linter = "1.0" }
        source = [{ name = "own", url = "${index.url}" }]
      `,
    });
    const env = { POETRY_VIRTUALENVS_CREATE: "false", POETRY_CACHE_DIR: createTempDirectory() };
    const { exitCode, stderr } = await runUv(["tool", "run", "poetry", "lock"], { cwd: directory, env });
    assert.equal(exitCode, 0, stderr);
    const readText = (root: string, name: string) => readFileSync(path.join(root, name), "utf8");
    const { root } = new Repository({
      ...Object.fromEntries(["pyproject.toml", "poetry.lock"].map((name) => [name, readText(directory, name)])),
      "requirements.txt": 'tally==1.0 ; python_version >= "3.10" and python_version < "4.0"\n',
      "test_double.py": "import tally\n\ndef test_double():\n    assert tally.double(2) == 4\n",
    });
    const { text } = await runUptrial(root, ["try", "tally==2.0", "--apply", "--yes"], { ...env, UV_INDEX: index.url });
    assert.match(readText(root, "requirements.txt"), /^console==1\.0 ; .*cygwin.*\ntally==2\.0 ; .*\n$/, text);
  });
});
