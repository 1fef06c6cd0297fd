import assert from "node:assert/strict";
import { mergeUvSettings } from "../../../engine/environments/uv/settings-table.js";
import { findHashes, readHashPins } from "../../../engine/project/installer/pinned-hashes.js";
import { readProject, type Project } from "../../../engine/project/project.js";
import { createRequirement } from "../../../engine/project/requirements/requirement.js";
import { createTempDirectory, writeFiles, type Files } from "../../support/repository.js";

function createProject(files: Files): Promise<Project> {
  const root = createTempDirectory();
  writeFiles(root, files);
  return readProject({ root, folder: "" });
}

describe("pinned hashes", () => {
  const entry = 'name = "My_Lib"\nversion = "1.0"\n';
  const files = '[{ file = "a", hash = "sha256:aa" }, { file = "b", hash = "sha256:bb" }]';
  const cases: [string, string][] = [
    ["requirements.txt", "My_Lib==1.0 \\\r\n  --hash=sha256:aa \\\r\n  --hash sha256:bb  # --hash=sha256:cc\r\n"],
    [
      "uv.lock",
      `[[package]]\n${entry}source = { registry = "r" }\nsdist = { hash = "sha256:aa" }\nwheels = [{ hash = "sha256:bb" }]`,
    ],
    ["poetry.lock", `[[package]]\n${entry}files = ${files}`],
    ["poetry.lock", `[[package]]\n${entry}[metadata.files]\nmy-lib = ${files}`],
    ["pdm.lock", `[[package]]\n${entry}files = ${files}`],
    ["pdm.lock", `[[package]]\n${entry}[metadata.files]\n"my-lib 1.0" = ${files}`],
    ["Pipfile.lock", '{"_meta":{"a":6},"default":{"My_Lib":{"version":"==1.0","hashes":["sha256:aa","sha256:bb"]}}}'],
    [
      "pylock.toml",
      `[[packages]]\n${entry}sdist = { hashes = { sha256 = "aa", sha1 = "cc" } }\nwheels = [{ hashes = { sha256 = "bb" } }]`,
    ],
  ];
  for (const [name, text] of cases) {
    it(`reads hashes from ${name}, for the pinned version only`, async () => {
      const pins = await readHashPins(await createProject({ "pyproject.toml": "", Pipfile: "", [name]: text }));
      assert.deepEqual(findHashes(pins, createRequirement("my-lib", "==1.0.0")), ["sha256:aa", "sha256:bb"]);
      assert.deepEqual(findHashes(pins, createRequirement("my-lib", "==2.0")), []);
    });
  }
});

describe("installer options", () => {
  it("merges pip options and uv settings, omitting removed settings and those that redirect writes", async () => {
    const project = await createProject({
      "requirements.txt": "--no-binary=a,B_c --only-binary a\n--trusted-host example.test\n--pre\n",
      "requirements-dev.txt": "--no-index\n",
      "pyproject.toml":
        '[tool.uv]\nnative-tls = true\nsystem-certs = true\ntorch-backend = "cu126"\n' +
        '[tool.uv.pip]\ntorch-backend = "cpu"\ntarget = "elsewhere"\n',
    });
    assert.deepEqual(mergeUvSettings(project, project.pipOptions ?? []), {
      table: {
        prerelease: "allow",
        "system-certs": true,
        "torch-backend": "cpu",
        pip: { "only-binary": ["a"] },
        "allow-insecure-host": ["example.test"],
      },
      noBinary: ["b-c"],
      noBuildIsolation: [],
    });
  });

  it("skips a missing include in an optional file and rejects one in a required file", async () => {
    const project = await createProject({ "requirements-dev.txt": "-r missing.txt\npytest==8.0\n" });
    assert.equal(project.declarations[0]?.name, "pytest");
    assert.match(project.notes.join(), /requirements-dev\.txt:1 includes missing\.txt/);
    await assert.rejects(createProject({ "requirements.txt": "-r missing.txt\n" }), /requirements\.txt:1: missing/);
  });
});
