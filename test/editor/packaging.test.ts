import assert from "node:assert/strict";
import { execa } from "execa";
import { unzipSync } from "fflate";
import { cpSync, existsSync, readFileSync } from "node:fs";
import path from "node:path";
import manifest from "../../package.json";
import { packageExtension } from "../../scripts/support/editors.js";
import { ROOT } from "../../scripts/support/project.js";
import { createTempDirectory, writeFiles } from "../support/repository.js";
import { FIXABLE_PROJECT_FILES, startSampleIndex } from "../support/sample-library.js";

describe("packaging", () => {
  it("builds a .vsix under 3 MB that contains every file referenced by its manifest", async () => {
    const bytes = readFileSync(await packageExtension(path.join(createTempDirectory(), "uptrial.vsix")));
    assert.ok(bytes.length < 3_000_000, `The .vsix has ${bytes.length} bytes.`);
    const files = Object.keys(unzipSync(bytes));
    const { main, icon, contributes } = manifest;
    const referencedFiles = JSON.stringify([main, icon, contributes]).match(/(?:dist|media)\/[\w./-]+/g)!;
    assert.deepEqual(
      referencedFiles.filter((file) => !files.includes(`extension/${file}`)),
      [],
    );
  });

  it("builds an npm package whose CLI runs a trial outside the checkout", async () => {
    // Packing the checkout would rebuild dist while other tests are using it.
    const [packageDirectory, installDirectory] = [createTempDirectory(), createTempDirectory()];
    for (const name of ["dist", "media", ".npmignore"])
      cpSync(path.join(ROOT, name), path.join(packageDirectory, name), { recursive: true });
    writeFiles(packageDirectory, { "package.json": JSON.stringify({ ...manifest, scripts: {} }) });
    const { stdout: archive } = await execa("npm", ["pack", "--silent"], { cwd: packageDirectory });
    await execa("npm", [
      "install",
      "--offline",
      "--no-audit",
      "--prefix",
      installDirectory,
      path.join(packageDirectory, archive),
    ]);
    assert.ok(existsSync(path.join(installDirectory, "node_modules/uptrial/media/example/pyproject.toml")));

    const { index, env, project } = await startSampleIndex();
    const command = path.join(installDirectory, "node_modules/.bin/uptrial");
    const { stdout } = await execa(command, ["try", "tally", "--yes", "--json"], {
      cwd: project(FIXABLE_PROJECT_FILES).root,
      env,
    }).finally(index.stop);
    assert.equal(JSON.parse(stdout).verdict, "pass");
  });
});
