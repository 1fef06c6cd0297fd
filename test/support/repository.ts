import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { computeHashKey } from "../../engine/system/files.js";
import { getCachePath } from "../../engine/system/paths.js";

const temporaryRoot = realpathSync(mkdtempSync(path.join(tmpdir(), "uptrial-test-")));
process.on("exit", () => rmSync(temporaryRoot, { recursive: true, force: true, maxRetries: 3 }));
process.env.UPTRIAL_CACHE_DIR = path.join(temporaryRoot, "cache");
process.env.UPTRIAL_HOME = path.join(temporaryRoot, "home");

/** Creates an empty directory that is removed when the test process exits. */
export function createTempDirectory() {
  return mkdtempSync(path.join(temporaryRoot, "case-"));
}

/** Removes the common indentation and the leading newline of a template literal. */
export function dedent(text: string) {
  if (!text.startsWith("\n")) return text;
  const indent = Math.min(...(text.match(/^ *(?=\S)/gm) ?? [""]).map((spaces) => spaces.length));
  return text
    .slice(1)
    .replace(new RegExp(`^ {0,${indent}}`, "gm"), "")
    .replace(/ +$/, "");
}

/** File contents by path. Strings are dedented, bytes are written unchanged, and null deletes the file. */
export type Files = Record<string, string | Uint8Array | null>;

export function writeFiles(root: string, files: Files) {
  for (const [name, content] of Object.entries(files)) {
    const file = path.join(root, name);
    mkdirSync(path.dirname(file), { recursive: true });
    if (content === null) rmSync(file, { force: true });
    else writeFileSync(file, typeof content === "string" ? dedent(content) : content);
  }
}

/** Each project has its own bytecode cache, so every test would otherwise spend most of its time compiling pytest. */
function shareBytecodeCache(root: string) {
  const sharedDirectory = path.join(temporaryRoot, "bytecode");
  for (const directory of [sharedDirectory, getCachePath("bytecode")]) mkdirSync(directory, { recursive: true });
  symlinkSync(sharedDirectory, getCachePath("bytecode", computeHashKey(root, "")), "junction");
}

/** A real git repository of `files`, committed on `date`. */
export class Repository {
  readonly root = path.join(createTempDirectory(), "shop");

  constructor(
    files: Files,
    readonly date = "2024-06-01",
  ) {
    mkdirSync(this.root);
    shareBytecodeCache(this.root);
    this.git("init", "-q", "-b", "main");
    this.git("config", "user.name", "Test");
    this.git("config", "user.email", "test@example.invalid");
    this.git("config", "core.autocrlf", "false");
    this.commit(files);
  }

  git(...args: string[]) {
    const timestamp = `${this.date}T12:00:00Z`;
    const env = { ...process.env, GIT_AUTHOR_DATE: timestamp, GIT_COMMITTER_DATE: timestamp };
    return execFileSync("git", args, { cwd: this.root, env, encoding: "utf8", stdio: "pipe" }).trimEnd();
  }

  write(files: Files) {
    writeFiles(this.root, files);
  }

  commit(files: Files = {}) {
    this.write(files);
    this.git("add", "-A");
    this.git("commit", "-q", "--allow-empty", "-m", "Change");
  }

  read(name: string) {
    return readFileSync(path.join(this.root, name), "utf8");
  }
}
