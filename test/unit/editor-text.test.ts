import assert from "node:assert/strict";
import type { AgentRecord, FixRequestRecord } from "../../engine/agent/record.js";
import { extractNotebookCode } from "../../engine/python/syntax/notebooks.js";
import type { FindingRecord } from "../../engine/scan/finding.js";
import { LineIndex } from "../../engine/scan/line-index.js";
import { getSuggestedNames } from "../../engine/scan/suggested-names.js";
import { describeModelOutcome } from "../../extension/agent/model-outcome.js";
import { NotebookText } from "../../extension/server/notebook-text.js";

describe("open notebook's text", () => {
  it("maps a range to its cell, after escape sequences and a Markdown cell", () => {
    const lineText = 'label = "\\\t😀\u0001", np.NaN';
    const notebook = new NotebookText([
      { uri: "cell:0", isPython: true, text: "import numpy as np" },
      { uri: "cell:1", isPython: false, text: "# Title" },
      { uri: "cell:2", isPython: true, text: `x = 1\r\n${lineText}` },
    ]);
    assert.equal(extractNotebookCode(notebook.text)?.text, `import numpy as np\n\nx = 1\n${lineText}\n\n`);
    const offset = notebook.text.indexOf("np.NaN");
    const range = new LineIndex(notebook.text).getRange(offset, offset + "np.NaN".length);
    const { cell, line, column, endLine, endColumn } = notebook.mapToCell(range as unknown as FindingRecord);
    assert.deepEqual([cell, line, endLine], [{ uri: "cell:2", index: 2 }, 2, 2]);
    assert.equal(lineText.slice(column - 1, endColumn - 1), "np.NaN");
  });
});

describe("suggested names", () => {
  it("are omitted for a pack's finding", () => {
    assert.deepEqual(getSuggestedNames({ source: "pack", closest: ["atan"] }), []);
    assert.deepEqual(getSuggestedNames({ source: "release", closest: ["atan"] }), ["atan"]);
  });
});

describe("model outcome in the headline", () => {
  const agent: AgentRecord = {
    recipient: "m",
    asked: 1,
    tokens: { input: 0, output: 0 },
    failure: null,
    questions: [],
  };
  const request: FixRequestRecord = {
    ...{ kind: "repair", path: "a.py", line: 4, symbol: "share", note: "" },
    ...{ outcome: "unchanged", refusals: [], proposal: null, unchanged: "I cannot\nfix this", cached: false },
  };

  it("gives the endpoint's failure, unless the trial passed", () => {
    const failedAgent: AgentRecord = {
      ...agent,
      failure: { reason: "endpoint_refused", message: "HTTP 401. Bad key." },
    };
    assert.deepEqual(describeModelOutcome({ verdict: "fail", agent: failedAgent }), [
      "The request to the model failed: HTTP 401. Bad key.",
    ]);
    assert.deepEqual(describeModelOutcome({ verdict: "pass", agent: failedAgent }), []);
  });

  it("gives the model's explanation and the number of rejected responses", () => {
    const questions: FixRequestRecord[] = [request, { ...request, outcome: "refused" }];
    assert.deepEqual(describeModelOutcome({ verdict: "fail", agent: { ...agent, questions } }), [
      "The model proposed no edit for a.py:4: I cannot fix this.",
      "Edit validation rejected the model's response to 1 request.",
    ]);
  });
});
