import assert from "node:assert/strict";
import { chmodSync } from "node:fs";
import path from "node:path";
import { setTimeout } from "node:timers/promises";
import * as fc from "fast-check";
import { runWithProgress } from "../../../engine/cli/mcp-progress.js";
import { toSarif } from "../../../engine/scan/sarif.js";
import { neutralizeDirectives } from "../../../engine/system/directives.js";
import { retryOnSharingViolation } from "../../../engine/system/files.js";
import { locateRepository } from "../../../engine/system/git/git.js";
import { runProcess } from "../../../engine/system/launcher.js";
import { escapeMarkdown } from "../../../engine/system/text-format.js";
import { getPropertyOptions } from "../../support/property.js";
import { Repository, createTempDirectory, writeFiles } from "../../support/repository.js";

describe("escaping of untrusted text for a code host", () => {
  it("neutralizes directives in a commit message", () => {
    assert.equal(
      neutralizeDirectives("a[skip ci] b[fixes #12] c[@octocat] d[1-2] test_skip[skipped]"),
      "a(skip ci) b[fixes # 12] c[@ octocat] d[1-2] test_skip[skipped]",
    );
    const token = fc.constantFrom("[", "]", "skip ci", "CI SKIP", "no ci", "#", "@", "GH-", "/issues/", "12", "a", " ");
    fc.assert(
      fc.property(fc.array(token, { maxLength: 12 }), (tokens) => {
        const directive = /\[(?:skip ci|ci skip|no ci)\]|[#@]\w|\bGH-\d|\/issues\/\d/i;
        assert.doesNotMatch(neutralizeDirectives(tokens.join("")), directive);
      }),
      getPropertyOptions(500),
    );
  });

  it("neutralizes mentions and issue references in Markdown", () => {
    assert.equal(escapeMarkdown("a[fixes #12] @org/team GH-3"), "a\\[fixes `#12`\\] `@org/team` `GH-3`");
  });

  it("escapes placeholders and links in SARIF", () => {
    const sarif = toSarif({ places: [], skipped: [{ path: "a.py", why: "{0} [a](1)" }] } as never);
    assert.ok(JSON.stringify(sarif).includes(JSON.stringify("{{0}} \\[a\\](1)")));
  });
});

describe("executable lookup", () => {
  it("searches only the absolute entries of PATH", async () => {
    const cwd = createTempDirectory();
    writeFiles(cwd, { tool: "#!/bin/sh\n", "tool.cmd": "@exit 0\r\n" });
    chmodSync(path.join(cwd, "tool"), 0o755);
    const getTermination = async (...entries: string[]) =>
      (await runProcess(["tool"], { cwd, env: { PATH: entries.join(path.delimiter) } })).termination;
    assert.equal(await getTermination("", ".", createTempDirectory()), "not_started");
    assert.equal(await getTermination(cwd), "exited");
  });
});

describe("locateRepository", () => {
  it("suggests git's safe.directory command for a repository that another user owns", async () => {
    const originalEnv = process.env;
    const { root } = new Repository({});
    // A machine's own configuration may trust every directory.
    const GIT_CONFIG_GLOBAL = path.join(createTempDirectory(), "config");
    process.env = { ...originalEnv, GIT_CONFIG_GLOBAL, GIT_CONFIG_NOSYSTEM: "1", GIT_TEST_ASSUME_DIFFERENT_OWNER: "1" };
    try {
      await assert.rejects(locateRepository(root), /run `git config --global --add safe\.directory .*shop/);
    } finally {
      process.env = originalEnv;
    }
  });
});

describe("retryOnSharingViolation", () => {
  it("retries EPERM on Windows only", async () => {
    let attemptCount = 0;
    const renameFile = () =>
      ++attemptCount < 4
        ? Promise.reject(Object.assign(new Error("busy"), { code: "EPERM" }))
        : Promise.resolve("done");
    await assert.rejects(retryOnSharingViolation(renameFile, "linux"), /busy/);
    assert.equal(await retryOnSharingViolation(renameFile, "win32"), "done");
  });
});

describe("runWithProgress", () => {
  it("increases MCP progress during a long step and stops after the response", async () => {
    const values: number[] = [];
    const notify = async ({ params }) => void values.push(params.progress);
    const waitForHeartbeats = async () => {
      while (values.length < 3) await setTimeout(5);
    };
    await runWithProgress({ _meta: { progressToken: 0 }, notify }, "Scan", waitForHeartbeats, 5);
    const expected = values.map((_, index) => index + 1);
    await setTimeout(30);
    assert.deepEqual(values, expected);
  });
});
