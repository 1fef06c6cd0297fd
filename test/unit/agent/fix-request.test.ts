import assert from "node:assert/strict";
import { createFixRequest } from "../../../engine/agent/fix-request.js";
import { loadSyntaxParser } from "../../../engine/python/syntax/syntax-node.js";
import { createRedactor } from "../../../engine/system/redaction/redactor.js";

const createFiller = (lineCount, indent = "") => `${indent}x = 1\n`.repeat(lineCount);

async function createRequest(text) {
  const line = text.split("\n").findIndex((lineText) => lineText.includes("lib.old")) + 1;
  const metadata = { path: "a.py", line, symbol: "lib.old", note: "Not very-secret.", modules: ["lib"] };
  return createFixRequest(metadata, (await loadSyntaxParser())(text), createRedactor(["very-secret"], {}));
}

describe("createFixRequest", () => {
  it("includes the entire function if it fits", async () => {
    const { lines } = await createRequest(
      `${createFiller(100)}def f():\n${createFiller(60, "    ")}    lib.old()\n${createFiller(100)}`,
    );
    assert.deepEqual([lines[0], lines.at(-1).line], [{ line: 101, text: "def f():" }, 182]);
  });

  it("lists the imports and definition headers outside the excerpt", async () => {
    const text = `from lib import (\r\n    a,  # first\r\n    b,\r\n)\r\nclass C:\n  def f(self, k):\n${createFiller(300, "    ")}    lib.old()\n`;
    const { lines, context } = await createRequest(text);
    assert.deepEqual([lines.length, context], [21, ["from lib import ( a, b, )", "class C:", "def f(self, k):"]]);
  });

  it("outlines an enclosing class that does not fit", async () => {
    const outline = "class C:\n  limit = 1\n  def __init__(self):\n    self.a = 1\n  def f(self):";
    const { enclosingClass } = await createRequest(`${outline}\n${createFiller(300, "    ")}    lib.old()\n`);
    assert.equal(enclosingClass, outline);
  });

  it("redacts secrets, even one that starts above the excerpt, and truncates long lines", async () => {
    const key = `-----BEGIN ${"PRIVATE"} KEY-----\n${"c2VjcmV0\n".repeat(40)}-----END PRIVATE KEY-----`;
    const request = await createRequest(`KEY = """${key}"""\nlib.old("very-secret")\nDATA = "${"a".repeat(9000)}"\n`);
    assert.doesNotMatch(JSON.stringify(request), /c2VjcmV0|very-secret|a{501}/);
    assert.deepEqual(request.lines.at(-2), { line: 43, text: 'lib.old("[redacted]")' });
  });
});
