import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import path from "node:path";
import * as fc from "fast-check";
import { getStatedVersions } from "../../../engine/environments/outdated.js";
import { loadPacks } from "../../../engine/packs/load.js";
import { ProjectDirectory } from "../../../engine/project/manifest.js";
import { updatePin, writePins } from "../../../engine/project/pins.js";
import { readProject } from "../../../engine/project/project.js";
import { readPytestSettings } from "../../../engine/test-runs/command/pytest-settings.js";
import { readToxCommands } from "../../../engine/test-runs/command/tox.js";
import { removePath } from "../../../engine/system/files.js";
import { toErrorInfo } from "../../../engine/system/errors.js";
import { getPropertyOptions } from "../../support/property.js";
import { createTempDirectory, writeFiles } from "../../support/repository.js";

const MARKER = "python_version >= '3.8' and (sys_platform != 'win32' or extra == 'a')";
const LOCK_ENTRY = '[[package]]\nname = "tally"\nversion = "1.0"\n';

const MANIFESTS = [
  ["requirements.txt", `-r base.txt\n-e .[a]\ntally[x]>=1.0,<2 ; ${MARKER} \\\n  --hash=sha256:00  # via a\n`],
  ["pyproject.toml", `[project]\nrequires-python = ">=3.8"\ndependencies = ["tally~=1.0; ${MARKER}"]\n`],
  ["pyproject.toml", '[dependency-groups]\na = ["tally==1.*", { include-group = "b" }]\n[tool.uv.sources]\nb = []\n'],
  [
    "pyproject.toml",
    '[tool.poetry.dependencies]\npython = "^3.8"\ntally = [{ version = "^1.0 || ~2", python = "<4" }]',
  ],
  ["pyproject.toml", "[tool.uptrial]\ntimeout = 5\n[tool.pytest.ini_options]\naddopts = \"-x -k 'a b'\"\n"],
  ["setup.cfg", "[options]\ninstall_requires =\n  tally>=1,<2\n[options.extras_require]\ntest = tally; b\n"],
  ["setup.py", 'A = ["tally<2"]\nsetup(install_requires=A + [f"b{1}"], extras_require={"t": A, **dict(a=A)})\n'],
  [
    "tox.ini",
    "[testenv]\ndeps =\n  {[a]deps}\n  py38: tally<2\nsetenv = A={env:B:c}\ncommands = pytest {posargs:-k a}",
  ],
  ["Pipfile", '[packages]\ntally = { version = "==1.0", extras = ["x"] }\n[requires]\npython_version = "3.9"\n'],
  ["Pipfile.lock", `{"_meta": {}, "default": {"tally": {"version": "==1.0", "markers": "${MARKER}"}}}`],
  ["uv.lock", `version = 1\n${LOCK_ENTRY}source = { registry = "a" }\ndependencies = [{ name = "b" }]\n`],
  ["poetry.lock", `${LOCK_ENTRY}python-versions = ">=2.7, !=3.0.*"\n[metadata]\nlock-version = "2.0"\n`],
  ["pylock.toml", `lock-version = "1.0"\n${LOCK_ENTRY.replace("package", "packages")}marker = "${MARKER}"\n`],
];

const MUTATION_TOKENS = [
  ..."\"'[]{}()=<>,;#\\\n\r\t.*^~|@-$",
  "",
  "0",
  "1",
  "true",
  "[]",
  "{}",
  " and ",
  " in ",
  "é",
  "\0",
];

/** Generates variants of `text` with one to four tokens deleted, inserted or replaced. */
function createMutationArbitrary(text: string) {
  const tokens = text.match(/"[\w.]*"|\w+|[^]/g)!;
  const mutation = fc.tuple(fc.nat(tokens.length - 1), fc.nat(2), fc.constantFrom(...MUTATION_TOKENS, ...tokens));
  return fc.array(mutation, { minLength: 1, maxLength: 4 }).map((mutations) => {
    const result = [...tokens];
    for (const [index, deleteCount, token] of mutations) result.splice(index, deleteCount, token);
    return result.join("");
  });
}

async function assertNoInternalError(name: string, text: string, read: (root: string) => Promise<unknown>) {
  const root = createTempDirectory();
  writeFiles(root, { [name]: Buffer.from(text) });
  await read(root).catch((error) => assert.ok(toErrorInfo(error), error));
  await removePath(root);
}

describe("readPytestSettings", () => {
  it("ignores values that are tables", async () => {
    const root = createTempDirectory();
    writeFiles(root, {
      "pyproject.toml": '[tool.pytest.ini_options]\naddopts = "-x"\nenv.A = 1\nmore = [{ b = 2 }]\n',
    });
    const settings = await readPytestSettings(new ProjectDirectory(root, ""));
    assert.deepEqual(Object.fromEntries(settings!), { addopts: ["-x"], env: [], more: [] });
  });
});

describe("corrupted input files", () => {
  it("reads a mutated manifest or rejects it with a user-facing error", async () => {
    const files = fc.oneof(
      ...MANIFESTS.map(([name, text]) => fc.tuple(fc.constant(name), createMutationArbitrary(text))),
    );
    const property = fc.asyncProperty(files, ([name, text]) =>
      assertNoInternalError(name, text, async (root) => {
        const project = await readProject({ root, folder: "" });
        getStatedVersions(project, "3.11.9");
        await Promise.all([readToxCommands, readPytestSettings].map((read) => read(new ProjectDirectory(root, ""))));
        const edits = project.declarations.flatMap((declaration) =>
          updatePin(declaration, { to: "3.1", raiseLowerBound: true }),
        );
        await writePins(project, edits);
      }),
    );
    await fc.assert(property, getPropertyOptions(300));
  });

  it("reads a mutated rule pack or rejects it with a user-facing error", async () => {
    const pack = readFileSync(path.join(import.meta.dirname, "../../../engine/packs/data/pyyaml.toml"), "utf8");
    const upgrades = [{ name: "pyyaml", from: "5.1", to: "6.0" }];
    const property = fc.asyncProperty(createMutationArbitrary(pack), (text) =>
      assertNoInternalError("own.toml", text, (root) => loadPacks(upgrades, [path.join(root, "own.toml")])),
    );
    await fc.assert(property, getPropertyOptions(100));
  });
});
