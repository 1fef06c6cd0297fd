import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { execa } from "execa";
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import path from "node:path";
import { CLI_PATH } from "../../support/cli.js";
import { createTempDirectory } from "../../support/repository.js";
import { PASSING_TEST_FILES, FIXABLE_PROJECT_FILES, startSampleIndex } from "../../support/sample-library.js";

describe("MCP server and GitHub Action", () => {
  let tally;
  before(async () => (tally = await startSampleIndex()));
  after(() => tally.index.stop());

  it("serves a scan over MCP, and runs a trial only with the user's consent", async () => {
    const project = tally.project(FIXABLE_PROJECT_FILES);
    const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {} } });
    const consentResponses = ["decline", "accept"];
    client.setRequestHandler("elicitation/create", ({ params }) => {
      assert.match(params.message, /pytest/);
      return { action: consentResponses.shift(), content: {} };
    });
    const env = { ...process.env, ...tally.env };
    await client.connect(
      new StdioClientTransport({ command: process.execPath, args: [CLI_PATH, "mcp", "--repo", project.root], env }),
    );
    const callTool = (name, toolArguments) => client.callTool({ name, arguments: toolArguments }, { timeout: 250_000 });
    const getToolResult = async (name, toolArguments) =>
      JSON.parse((await callTool(name, toolArguments)).content[0].text);
    try {
      const { tools } = await client.listTools();
      assert.deepEqual(
        tools.filter((tool) => !tool.annotations.readOnlyHint).map((tool) => tool.name),
        ["try_upgrade", "verify_contract"],
      );
      const { places: findings } = await getToolResult("scan_upgrade", { name: "tally" });
      assert.deepEqual(
        findings.map(({ path, line }) => [path, line]),
        [["sums.py", 4]],
      );

      const packages = [{ name: "tally" }];
      assert.equal((await callTool("try_upgrade", { packages, yes: true })).isError, true);
      assert.ok(!existsSync(path.join(project.root, ".uptrial")));
      const steps: unknown[] = [];
      const { content } = await client.callTool(
        { name: "try_upgrade", arguments: { packages } },
        {
          resetTimeoutOnProgress: true,
          onprogress: ({ message }) => steps.push(message),
        },
      );
      assert.equal(JSON.parse(content[0].text).verdict, "pass");
      assert.ok(steps.includes("Run the tests before"), steps.join());
    } finally {
      await client.close();
    }
  });

  it("runs as a GitHub Action without interpreting test output as workflow commands", async () => {
    const testSource =
      "import tally\n\ndef test_shout():\n    assert tally.half(3) == 1, '##[error]a\\n::error::b <img src=x>'\n";
    const project = tally.project({ ...PASSING_TEST_FILES, "test_shout.py": testSource });
    const [GITHUB_STEP_SUMMARY, GITHUB_OUTPUT] = ["summary", "output"].map((name) =>
      path.join(createTempDirectory(), name),
    );
    const runAction = (inputs) =>
      execa(process.execPath, [path.join(CLI_PATH, "../action.js")], {
        env: { ...tally.env, ...inputs, INPUT_PROJECT: project.root, GITHUB_STEP_SUMMARY, GITHUB_OUTPUT },
        reject: false,
        all: true,
      });
    const failedRun = await runAction({ INPUT_PACKAGES: "tally==2.0", INPUT_SANDBOX: "off" });
    assert.deepEqual([failedRun.exitCode, readFileSync(GITHUB_OUTPUT, "utf8")], [3, "verdict=fail\n"]);
    assert.match(readFileSync(GITHUB_STEP_SUMMARY, "utf8"), /^# tally 1\.0 → 2\.0: fail[^]*test_shout/);
    assert.match(readFileSync(GITHUB_STEP_SUMMARY, "utf8"), /without a sandbox\. It is turned off/);
    assert.doesNotMatch(failedRun.all + (await project.run("show")).stdout, /^\s*::|##\[/m);
    assert.equal((await runAction({ INPUT_PACKAGES: "tally --test-command=anything" })).exitCode, 2);

    const outdatedRun = await runAction({ INPUT_COMMAND: "outdated" });
    assert.equal(outdatedRun.exitCode, 0, outdatedRun.all);
    assert.match(readFileSync(GITHUB_OUTPUT, "utf8"), /^packages=\["tally==[\d.]+"\]$/m);
  });

  for (const command of ["try", "gate"]) {
    it(`passes the Action's input sandbox to ${command}, which rejects an unknown mode`, async () => {
      const { exitCode, all } = await execa(process.execPath, [path.join(CLI_PATH, "../action.js")], {
        env: { INPUT_COMMAND: command, INPUT_SANDBOX: "unknown", INPUT_PROJECT: createTempDirectory() },
        reject: false,
        all: true,
      });
      assert.equal(exitCode, 2);
      assert.match(all, /--sandbox.*'unknown'.*auto, strict, off/);
    });
  }
});
