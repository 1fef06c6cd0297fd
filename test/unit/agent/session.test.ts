import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { readdirSync, writeFileSync } from "node:fs";
import { createRefusedFailure } from "../../../engine/agent/backends/backend.js";
import { formatAgentSummary } from "../../../engine/agent/consent-text.js";
import { AgentSession } from "../../../engine/agent/session.js";
import { getCachePath } from "../../../engine/system/paths.js";
import { createRedactor } from "../../../engine/system/redaction/redactor.js";
import "../../support/repository.js";

const createEditResult = (replacement) => ({
  ok: true,
  text: JSON.stringify({ startLine: 1, endLine: 1, replacement }),
  tokens: { input: 5, output: 1 },
});

/** Creates a backend with a unique name that returns `results` in order, and then repeats the last one. */
function createMockBackend(...results) {
  const prompts = [];
  const send = async ({ user }) => results[Math.min(prompts.push(user), results.length) - 1];
  return { recipient: randomUUID(), prompts, send: send };
}

const READ_RESULT = { ok: true, text: JSON.stringify({ read: [{ path: "b.py" }] }) };

function openSession(backend, maxRequestCount?, readOutput = { text: "first version" }) {
  const session = new AgentSession(backend, { maxAsks: maxRequestCount, redact: createRedactor(["very-secret"], {}) });
  const requestFix = (symbol = "lib.old") =>
    session.requestFix({
      ...{ kind: "place", path: "a.py", line: 1, signal: new AbortController().signal },
      request: { path: "a.py", line: 1, symbol, note: "Gone.", modules: [], context: [], lines: [] },
      readEntries: async (entries) => entries.map((entry) => ({ entry, refused: readOutput.text })),
      applyEdits: async ({ proposals: [{ replacement }] }) =>
        replacement === "good" ? { diff: "" } : { refusal: `${replacement} is wrong.` },
    });
  return { session, ask: requestFix };
}

describe("AgentSession", () => {
  it("retries once with the rejection reason, and does not repeat that request", async () => {
    const backend = createMockBackend(createEditResult("first"), createEditResult("second"), createEditResult("good"));
    const { ask: requestFix } = openSession(backend);
    const { outcome, refusals } = await requestFix();
    await requestFix();
    assert.deepEqual(
      [outcome, refusals, backend.prompts.length],
      ["refused", ["first is wrong.", "second is wrong."], 2],
    );
    assert.match(backend.prompts[1], /"reason":"first is wrong\."/);
  });

  it("caches the accepted response per model, and resends if the cache is corrupted", async () => {
    const backend = createMockBackend({ ok: true, text: "Well..." }, createEditResult("good"));
    await openSession(backend).ask();
    const { outcome, cached } = await openSession(backend, 0).ask();
    assert.deepEqual([outcome, cached, backend.prompts.length], ["edited", true, 2]);
    assert.equal((await openSession(createMockBackend(createEditResult("good"))).ask()).cached, false);
    for (const name of readdirSync(getCachePath("answers"))) writeFileSync(getCachePath("answers", name), "{");
    assert.equal((await openSession(backend).ask()).cached, false);
  });

  it("follows up on a read, and reuses the response only while the read gives the same result", async () => {
    const backend = createMockBackend(READ_RESULT, createEditResult("good"));
    const { outcome, reads } = await openSession(backend).ask();
    assert.deepEqual([outcome, reads], ["edited", [{ description: "b.py", refusal: "first version" }]]);
    assert.match(backend.prompts[1], /"symbol":"lib\.old".*first version/);
    assert.deepEqual((await openSession(backend, 0).ask()).reads, reads);
    assert.equal(await openSession(backend, 0, { text: "second version" }).ask(), undefined);
  });

  it("counts follow-ups toward the request limit, and stops a model that only reads", async () => {
    for (const [maxRequestCount, expectedCount] of [
      [2, 2],
      [50, 6],
    ]) {
      const backend = createMockBackend(READ_RESULT);
      await openSession(backend, maxRequestCount).ask();
      assert.equal(backend.prompts.length, expectedCount);
    }
  });

  it("rejects a single edit that misses the requested line", async () => {
    const text = JSON.stringify({ startLine: 2, endLine: 2, replacement: "good" });
    const { refusals } = await openSession(createMockBackend({ ok: true, text })).ask();
    assert.match(refusals[0], /must include line 1/);
  });

  it("enforces and reports the request limit for concurrent requests", async () => {
    const backend = createMockBackend(createEditResult("bad"));
    const { session, ask: requestFix } = openSession(backend, 3);
    await Promise.all([..."abcde"].map(requestFix));
    assert.equal(backend.prompts.length, 3);
    assert.match(session.getNotes()[0], /limit of 3 requests/);
  });

  for (const [next, expectedRequestCount] of [
    ["stop", 1],
    ["skip", 3],
  ]) {
    it(`stops sending after ${expectedRequestCount} failures marked ${next}`, async () => {
      const backend = createMockBackend(createRefusedFailure("No very-secret.", next));
      const { session, ask: requestFix } = openSession(backend);
      for (const symbol of "abcde") await requestFix(symbol);
      assert.equal(backend.prompts.length, expectedRequestCount);
      assert.deepEqual(session.createRecord([]).failure, { reason: "endpoint_refused", message: "No [redacted]." });
    });
  }

  it("records an edit that the trial did not keep as undone", async () => {
    const backend = createMockBackend(createEditResult("good"));
    const { session, ask: requestFix } = openSession(backend);
    await requestFix();
    const record = session.createRecord([{ path: "a.py", by: "agent" }]);
    assert.equal(formatAgentSummary(record), `1 request sent to ${backend.recipient} (6 tokens): 1 edited.`);
    assert.equal(session.createRecord([{ path: "a.py", by: "rule" }]).questions[0].outcome, "undone");
  });
});
