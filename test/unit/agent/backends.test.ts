import assert from "node:assert/strict";
import { chmodSync, existsSync } from "node:fs";
import path from "node:path";
import { readConfiguredBackend, openBackend } from "../../../engine/agent/backends/registry.js";
import { sendWithRetries } from "../../../engine/agent/retry.js";
import { createTempDirectory, writeFiles } from "../../support/repository.js";
import { respondWithError, respondWith, startEndpoint } from "./mock-endpoint.js";

const PROMPT = { system: "Be brief.", user: 'Answer.\n\n{"text": "# see @/etc/notes"}' };
const NO_DELAY_POLICY = { timeoutSeconds: 60, retryDelaysSeconds: [0, 0] };
const UNABORTED_SIGNAL = new AbortController().signal;

/** Gives each test its own `process.env`, so that it cannot use the machine's credentials or executables. */
function useIsolatedEnvironment() {
  const originalEnvironment = process.env;
  beforeEach(() => {
    process.env = { UPTRIAL_HOME: createTempDirectory(), TMPDIR: createTempDirectory(), PATH: createTempDirectory() };
  });
  afterEach(() => {
    process.env = originalEnvironment;
  });
}

describe("the http backend", () => {
  useIsolatedEnvironment();
  let endpoint;
  afterEach(() => endpoint?.stop());

  async function sendPrompt(
    handlers,
    { patience: retryPolicy = NO_DELAY_POLICY, signal = UNABORTED_SIGNAL, suffix = "" } = {},
  ) {
    endpoint = await startEndpoint(...handlers);
    Object.assign(process.env, {
      UPTRIAL_AGENT_URL: endpoint.url + suffix,
      UPTRIAL_AGENT_MODEL: "scripted",
      UPTRIAL_AGENT_KEY: "k3y",
    });
    return sendWithRetries(await openBackend("http"), PROMPT, signal, retryPolicy);
  }

  it("posts both messages with the API key, and returns the token counts", async () => {
    assert.deepEqual(await sendPrompt([respondWith("Hello")]), {
      ok: true,
      text: "Hello",
      tokens: { input: 7, output: 3 },
    });
    const [{ url, headers, body }] = endpoint.calls;
    assert.deepEqual([url, headers.authorization], ["/v1/chat/completions", "Bearer k3y"]);
    const messages = [
      { role: "system", content: PROMPT.system },
      { role: "user", content: PROMPT.user },
    ];
    assert.deepEqual(body, { model: "scripted", messages, stream: false });
  });

  it("preserves the URL's query, and joins multipart content", async () => {
    const result = await sendPrompt([respondWith([{ type: "thinking" }, { text: "Hel" }, { text: "lo" }])], {
      suffix: "/?v=1",
    });
    assert.deepEqual([result.text, endpoint.calls[0].url], ["Hello", "/v1/chat/completions?v=1"]);
  });

  it("discards a response that was truncated at the token limit", async () => {
    const completion = { choices: [{ message: { content: '{"unchanged": "A draft."}' }, finish_reason: "length" }] };
    const { ok, next, message } = await sendPrompt([(response) => response.end(JSON.stringify(completion))]);
    assert.deepEqual([ok, next, endpoint.calls.length], [false, "skip", 1]);
    assert.match(message, /token limit/);
  });

  it("retries HTTP 503 twice, and then stops", async () => {
    const { reason, next } = await sendPrompt([respondWithError(503)]);
    assert.deepEqual([reason, next, endpoint.calls.length], ["endpoint_refused", "stop", 3]);
  });

  it("prefers Retry-After to the default delay", async () => {
    const retryPolicy = { timeoutSeconds: 60, retryDelaysSeconds: [3600] };
    assert.equal(
      (
        await sendPrompt([respondWithError(429, { "retry-after": "0" }), respondWith("Hello")], {
          patience: retryPolicy,
        })
      ).text,
      "Hello",
    );
  });

  it("stops if Retry-After exceeds the maximum delay", async () => {
    const { next } = await sendPrompt([
      respondWithError(429, { "retry-after": new Date(Date.now() + 3600_000).toUTCString() }),
    ]);
    assert.deepEqual([next, endpoint.calls.length], ["stop", 1]);
  });

  it("stops on a rejected key, and redacts it in the message", async () => {
    const { reason, next, message } = await sendPrompt([respondWithError(401, {}, "Wrong key k3y")]);
    assert.deepEqual([reason, next, message], ["endpoint_refused", "stop", "HTTP 401. Wrong key [redacted]"]);
    assert.equal(endpoint.calls.length, 1);
  });

  it("does not follow redirects", async () => {
    const { next } = await sendPrompt([respondWithError(307, { location: "/elsewhere" }), respondWith("Hello")]);
    assert.deepEqual([next, endpoint.calls.length], ["stop", 1]);
  });

  for (const [description, handler] of [
    ["that the endpoint rejects with HTTP 400", respondWithError(400)],
    ["whose response is too long", respondWith("x".repeat(100_001))],
    ["whose body is too large to read", respondWith("x".repeat(3_000_000))],
  ]) {
    it(`skips a request ${description}`, async () => assert.equal((await sendPrompt([handler])).next, "skip"));
  }

  for (const [description, handler] of [
    ["never responds", () => {}],
    ["closes the connection", (response) => response.destroy()],
  ]) {
    it(`reports endpoint_unreachable if the server ${description}`, async () => {
      const { reason, next } = await sendPrompt([handler], { patience: { ...NO_DELAY_POLICY, timeoutSeconds: 0.1 } });
      assert.deepEqual([reason, next], ["endpoint_unreachable", "stop"]);
    });
  }

  it("rejects when the signal aborts", async () => {
    const abortController = new AbortController();
    await assert.rejects(sendPrompt([() => abortController.abort()], { signal: abortController.signal }), {
      name: "AbortError",
    });
  });

  it("reports a missing or invalid URL without showing its password", async () => {
    await assert.rejects(openBackend("http"), /no URL.*UPTRIAL_AGENT_URL/);
    Object.assign(process.env, { UPTRIAL_AGENT_URL: "http://me:hunter2@127.0.0.1/v1", UPTRIAL_AGENT_MODEL: "m" });
    await assert.rejects(
      openBackend("http"),
      ({ message }) => /must not contain a user/.test(message) && !/hunter2/.test(message),
    );
  });
});

describe("the user's agent configuration", () => {
  useIsolatedEnvironment();
  const writeConfiguration = (content) => writeFiles(process.env.UPTRIAL_HOME, { "config.toml": content });

  it("selects no backend if the file is missing", async () => assert.equal(await readConfiguredBackend(), undefined));

  it("selects the backend from a UTF-16 file, and is overridden by environment variables", async () => {
    const text =
      '\ufeff[agent]\r\nbackend = "http"\r\n[agent.http]\r\nurl = "https://models.invalid/v1"\r\nmodel = "a"';
    writeConfiguration(Buffer.from(text, "utf16le"));
    assert.equal(await readConfiguredBackend(), "http");
    assert.equal((await openBackend("http")).recipient, "a at https://models.invalid");
    process.env.UPTRIAL_AGENT_MODEL = "b";
    assert.equal((await openBackend("http")).recipient, "b at https://models.invalid");
  });

  it("reports the invalid key or line", async () => {
    writeConfiguration('[agent]\nbackend = "oracle"');
    await assert.rejects(readConfiguredBackend(), /config\.toml.*agent\.backend/);
    writeConfiguration("[agent]\nbackend = ");
    await assert.rejects(readConfiguredBackend(), /config\.toml.*line 2/);
  });
});

// The fake `claude` is a script, which Windows cannot execute directly.
(process.platform === "win32" ? describe.skip : describe)("the claude backend", () => {
  useIsolatedEnvironment();
  const FLAGS =
    "--print --output-format --tools --no-session-persistence --strict-mcp-config --disable-slash-commands " +
    "--setting-sources --permission-mode";

  /** Installs a `claude` that echoes its arguments, environment and input, unless `result` overrides the output. */
  function installFakeClaude({ help = FLAGS, result = {} } = {}) {
    const script = `#!${process.execPath}
      const fs = require("fs");
      const { argv, env } = process;
      const seen = { argv: argv.slice(2), env, cwd: process.cwd(), files: fs.readdirSync("."), input: fs.readFileSync(0, "utf8") };
      const result = { is_error: false, num_turns: 1, result: JSON.stringify(seen), ...${JSON.stringify(result)} };
      console.log(argv.includes("--help") ? "${help}" : JSON.stringify(result));`;
    writeFiles(process.env.PATH, { claude: script });
    chmodSync(path.join(process.env.PATH, "claude"), 0o755);
  }
  const sendPrompt = async () => (await openBackend("claude")).send(PROMPT, UNABORTED_SIGNAL);

  it("runs restricted in an empty directory, with only its own credentials and with @ escaped", async () => {
    installFakeClaude({ help: `${FLAGS} --restricted` });
    Object.assign(process.env, { ANTHROPIC_API_KEY: "login", GH_TOKEN: "a", AWS_SECRET_ACCESS_KEY: "b", ODD: "c" });
    const { argv, env, cwd, files, input } = JSON.parse((await sendPrompt()).text);
    assert.equal(
      argv.join("|"),
      "--print|--output-format|json|--tools||--no-session-persistence|--strict-mcp-config|--disable-slash-commands|" +
        "--setting-sources||--permission-mode|dontAsk|--restricted|--model|sonnet|--system-prompt|Be brief.",
    );
    assert.deepEqual([files, existsSync(cwd)], [[], false]);
    assert.deepEqual([env.ANTHROPIC_API_KEY, env.CLAUDE_CODE_DISABLE_FILE_MENTIONS], ["login", "1"]);
    assert.deepEqual([env.GH_TOKEN, env.AWS_SECRET_ACCESS_KEY, env.ODD], [undefined, undefined, undefined]);
    assert.ok(!input.includes("@"));
    assert.deepEqual(JSON.parse(input.split("\n\n")[1]), { text: "# see @/etc/notes" });
  });

  it("is rejected if --help lacks a required flag", async () => {
    installFakeClaude({ help: FLAGS.replace("--tools", "--tools-list") });
    await assert.rejects(openBackend("claude"), /lacks --tools\./);
  });

  it("is not found through a relative entry of PATH", async () => {
    installFakeClaude();
    process.env.PATH = path.relative(process.cwd(), process.env.PATH);
    await assert.rejects(openBackend("claude"), /not on PATH/);
  });

  for (const [description, result, expected] of [
    ["a rejected key", { is_error: true, api_error_status: 401 }, ["endpoint_refused", "stop"]],
    [
      "a connection failure",
      { is_error: true, result: "API Error: Unable to connect" },
      ["endpoint_unreachable", "stop"],
    ],
    ["a multi-turn response", { num_turns: 2 }, ["endpoint_refused", "skip"]],
  ]) {
    it(`reports ${description} as a failure`, async () => {
      installFakeClaude({ result });
      const { reason, next } = await sendPrompt();
      assert.deepEqual([reason, next], expected);
    });
  }
});
