import assert from "node:assert/strict";
import * as fs from "node:fs";
import path from "node:path";
import { inflateSync } from "node:zlib";
import { openWorkingCopy, type WorkingCopy } from "../../../engine/workspace/working-copy.js";
import { readSourceTree, readWorkingTree } from "../../../engine/workspace/source-tree.js";
import { getCachePath } from "../../../engine/system/paths.js";
import { runGit } from "../../../engine/system/git/git.js";
import { Repository, createTempDirectory, writeFiles } from "../../support/repository.js";
import { closeCopies, openTestCopy } from "./support.js";

const IS_POSIX = process.platform !== "win32";

function readCopyFile(copy: WorkingCopy, name: string) {
  const file = path.join(copy.root, name);
  return fs.existsSync(file) ? fs.readFileSync(file, "utf8") : undefined;
}

function listFilesRecursively(directory: string) {
  const names = fs.readdirSync(directory, { recursive: true, encoding: "utf8" });
  return names.map((name) => path.join(directory, name)).filter((file) => fs.lstatSync(file).isFile());
}

function findCacheFilesContaining(secret: string) {
  return listFilesRecursively(getCachePath()).filter((file) => {
    const bytes = fs.readFileSync(file);
    return (bytes[0] === 0x78 && file.includes("objects") ? inflateSync(bytes) : bytes).includes(secret);
  });
}

describe("readWorkingTree and readSourceTree", () => {
  it("computes the tree id of all changes without writing to the repository", async () => {
    const repository = new Repository({ ".gitignore": "*.log\n", gone: "", kept: "a\n", staged: "", folder: "" });
    const location = { root: repository.root, folder: "" };
    repository.write({ ".uptrial/trials/a": "", "run.log": "" });
    const commit = repository.git("rev-parse", "HEAD");
    assert.deepEqual(await readWorkingTree(location), {
      tree: repository.git("rev-parse", "HEAD^{tree}"),
      commit,
      dirty: false,
    });

    repository.git("config", "core.autocrlf", "true");
    repository.git("rm", "-q", "--cached", "staged");
    repository.write({ gone: null, kept: "a\r\nb\r\n", "new/é": "c", folder: null });
    repository.write({ "folder/inner": "" });
    const before = listFilesRecursively(path.join(repository.root, ".git"));
    const { tree, dirty } = await readWorkingTree(location);
    assert.deepEqual(listFilesRecursively(path.join(repository.root, ".git")), before);
    repository.git("add", "-A", "--", ":!.uptrial");
    assert.deepEqual([tree, dirty], [repository.git("write-tree"), true]);
  });

  it("accepts a repository without commits and rejects a revision that is not a commit", async () => {
    const root = createTempDirectory();
    await runGit(root, ["init", "-q"]);
    writeFiles(root, { "a.py": "" });
    const source = await readSourceTree({ root, folder: "" });
    assert.deepEqual([source.commit, source.dirty], [null, true]);
    const copy = await openWorkingCopy(source, "old");
    assert.deepEqual(copy.files, ["a.py"]);
    await copy.close();
    await assert.rejects(readSourceTree(source, { rev: "--all" }), /--all is not a commit/);
  });
});

describe("WorkingCopy", () => {
  afterEach(closeCopies);

  it("contains the listed files, submodules and configured ignored files, as a clean repository with the tag", async () => {
    const repository = new Repository({
      ".gitignore": "*.cfg\ndata/\n",
      "app/a.py": "a\r\n",
      ".gitattributes": "* text=auto",
    });
    const submodule = new Repository({ "shares.py": "" });
    repository.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", submodule.root, "vendor");
    repository.commit();
    repository.git("tag", "v4.2.0");
    repository.write({ "app/new.py": "", "local.cfg": "", "app/data/rows": "1" });
    const copy = await openTestCopy(repository, { copy: ["data"] }, "app");
    assert.deepEqual(
      copy.files.filter((file) => !file.startsWith(".git")),
      ["app/a.py", "app/data/rows", "app/new.py", "vendor/shares.py"],
    );
    assert.deepEqual(copy.files.filter(copy.source.uncommittablePaths.has), ["app/data/rows", "vendor/shares.py"]);
    assert.equal(fs.readFileSync(path.join(copy.directory, "a.py"), "utf8"), "a\r\n");
    assert.equal(await runGit(copy.root, ["describe", "--dirty"]), "v4.2.0");

    const commitCopy = await openTestCopy(repository, { rev: "HEAD" });
    assert.deepEqual(
      commitCopy.files.filter((file) => !file.startsWith(".git")),
      ["app/a.py", "vendor/shares.py"],
    );
  });

  (IS_POSIX ? it : it.skip)("preserves file modes and internal links, and lists the excluded paths", async () => {
    const repository = new Repository({ "tool.sh": "", "samples/three": "3", "venv/pyvenv.cfg": "" });
    const createLink = (name: string, target: string) => fs.symlinkSync(target, path.join(repository.root, name));
    fs.chmodSync(path.join(repository.root, "tool.sh"), 0o755);
    fs.mkdirSync(path.join(repository.root, "venv/bin"));
    createLink("venv/bin/python", process.execPath);
    createLink("data", "samples");
    createLink("absolute", path.join(repository.root, "samples/three"));
    createLink("far", createTempDirectory());
    const copy = await openTestCopy(repository);
    assert.deepEqual(copy.excludedPaths, ["venv/", "far"]);
    assert.equal(fs.statSync(path.join(copy.root, "tool.sh")).mode & 0o777, 0o755);

    await copy.write("absolute", "4");
    assert.deepEqual([readCopyFile(copy, "data/three"), repository.read("samples/three")], ["4", "3"]);
    assert.equal(String(await copy.readOriginal("absolute")), "3");
    await assert.rejects(copy.write("../outside", ""), /outside the working copy/);
  });

  it("restores the checkpoint or resets to the original files", async () => {
    const copy = await openTestCopy(new Repository({ "a.py": "a = 1", "b.py": "b = 1", "c/d": "" }));
    const originalId = copy.getContentId();
    writeFiles(copy.root, { "built/version.py": "1" });
    await copy.saveCheckpoint();
    assert.equal(copy.getContentId(), originalId);
    const getMtime = () => fs.statSync(path.join(copy.root, "a.py")).mtime.getTime();
    const previousMtime = getMtime();
    await copy.write("a.py", "a = 2");
    assert.ok(
      Math.abs(getMtime() - previousMtime) >= 1000,
      "the mtime must change, or Python would reuse stale bytecode",
    );
    assert.notEqual(copy.getContentId(), originalId);

    fs.rmSync(path.join(copy.root, "c"), { recursive: true });
    const strayFiles = {
      "b.py": "b = 2",
      c: "",
      "built/version.py": null,
      "left/__pycache__/x.pyc": "",
      ".git/HEAD": "",
    };
    writeFiles(copy.root, { ...strayFiles, "__pycache__/a.pyc": "kept", "__pycache__/a.nbi": "" });
    await copy.restoreCheckpoint();
    const names = ["a.py", "b.py", "c/d", "built/version.py", "left", "__pycache__/a.pyc", "__pycache__/a.nbi"];
    const readContents = () => names.map((name) => readCopyFile(copy, name));
    assert.deepEqual(readContents(), ["a = 2", "b = 1", "", "1", undefined, "kept", undefined]);
    await copy.reset();
    assert.deepEqual(readContents(), ["a = 1", "b = 1", "", undefined, undefined, "kept", undefined]);
    assert.equal(await runGit(copy.root, ["log", "--format=%s"]), "Copy");
  });

  it("reuses a free cache slot, rewrites only changed files and skips a slot that is in use", async () => {
    const repository = new Repository({ "a.py": "1", "b.py": "1" });
    const firstCopy = await openTestCopy(repository);
    const initialCtime = fs.statSync(path.join(firstCopy.root, "b.py")).ctimeMs;
    assert.notEqual((await openTestCopy(repository)).root, firstCopy.root);
    await closeCopies();
    repository.write({ "a.py": "2" });
    const secondCopy = await openTestCopy(repository);
    assert.deepEqual([secondCopy.root, readCopyFile(secondCopy, "a.py")], [firstCopy.root, "2"]);
    assert.notEqual(secondCopy.treeId, firstCopy.treeId);
    assert.equal(fs.statSync(path.join(secondCopy.root, "b.py")).ctimeMs, initialCtime);
  });

  it("recovers from corruption of any cache file", async () => {
    const repository = new Repository({ "a.py": "1" });
    const slotDirectory = path.dirname((await openTestCopy(repository)).persistentDirectory);
    for (const subdirectory of ["objects", "tree", ""]) {
      await closeCopies();
      for (const file of listFilesRecursively(path.join(slotDirectory, subdirectory))) {
        fs.chmodSync(file, 0o644);
        fs.writeFileSync(file, "x");
      }
      const copy = await openTestCopy(repository);
      assert.deepEqual([readCopyFile(copy, "a.py"), String(await copy.readOriginal("a.py"))], ["1", "1"]);
      assert.equal(await runGit(copy.root, ["show", "HEAD:a.py"]), "1");
    }
  });

  it("deletes .env when it is closed or abandoned", async () => {
    const secret = "ledger-0123456789";
    const repository = new Repository({ ".env": `\uFEFFKEY="${secret}"\r\n`, "app/a.py": "" });
    const copy = await openTestCopy(repository, {}, "app");
    assert.deepEqual([copy.source.envFile, copy.source.secrets], [".env", [secret]]);
    assert.deepEqual(findCacheFilesContaining(secret), [path.join(copy.root, ".env")]);
    writeFiles(copy.root, { "built.txt": secret });
    await copy.saveCheckpoint();
    await copy.close();
    assert.deepEqual(findCacheFilesContaining(secret), []);

    const abandonedCopy = await openWorkingCopy(copy.source, "old");
    fs.rmSync(path.join(abandonedCopy.persistentDirectory, "../.lease"), { recursive: true });
    await (await openTestCopy(new Repository({}))).close();
    assert.deepEqual(findCacheFilesContaining(secret), []);
  });
});
