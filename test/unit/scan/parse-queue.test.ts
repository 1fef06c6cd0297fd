import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { parseFlatTree } from "../../../engine/python/syntax/flat-tree.js";
import { loadParser, type Parse } from "../../../engine/python/syntax/parser.js";
import { ParserThread, type ParseResponse } from "../../../engine/python/syntax/parser-thread.js";
import { openScanner } from "../../../engine/scan/scanner.js";
import { ParseQueue } from "../../../engine/scan/source/parse-queue.js";
import { assertAnnotatedFindings, createScannerOptions } from "./support.js";

const parse = await loadParser();

const OLD_RELEASE = "class Oven:\n    def heat(self): pass\n";
const NEW_RELEASE = "class Oven: pass\n";

/** Returns a queue of `files`, and the texts that it parses on this thread. */
function createQueue(files: Record<string, string>) {
  const parsedTexts: string[] = [];
  const parseAndRecord: Parse = (text) => {
    parsedTexts.push(text);
    return parse(text);
  };
  const sources = { readText: (path: string) => ({ content: files[path] }) };
  return { queue: new ParseQueue(parseAndRecord, sources, Object.keys(files)), parsedTexts };
}

describe("the parser thread", () => {
  it("returns the same trees as the main thread, and skips a cancelled request", async () => {
    const texts = ["cancelled = 1\n", "lazy import json\nx = f'🔺{a.b}'\r\n", "def broken(:\n"];
    const thread = new ParserThread(texts.length);
    const responses: ParseResponse[] = [];
    try {
      thread.settleRequest(0);
      for (const [id, text] of texts.entries()) thread.sendRequest({ id, text });
      for (; responses.length < 2; await setTimeout(20)) responses.push(...thread.receiveResponses());
    } finally {
      thread.close();
    }
    assert.deepEqual(
      responses,
      [1, 2].map((id) => ({ id, flatTree: parseFlatTree(parse, texts[id]) })),
    );
  });
});

describe("the parse queue", () => {
  it("parses a file once, whether it is imported before or after its visit", () => {
    const files = { "a.py": "a = 1\n", "b.py": "b = 2\n" };
    const { queue, parsedTexts } = createQueue(files);
    queue.prefetchFiles();
    const trees = [queue.getTree("b.py", files["b.py"]), queue.getTree("a.py", files["a.py"])];
    queue.markVisited("a.py", true);
    assert.equal(queue.getTree("b.py", files["b.py"]), trees[0]);
    assert.equal(queue.getTree("a.py", files["a.py"]), trees[1]);
    assert.deepEqual(parsedTexts, [files["b.py"], files["a.py"]]);
  });

  it("has no tree for another text, or for a visited file that nothing imports", () => {
    const { queue } = createQueue({ "a.py": "a = 1\n" });
    queue.prefetchFiles();
    assert.equal(queue.getTree("a.py", "a = 2\n"), undefined);
    queue.markVisited("a.py", false);
    assert.equal(queue.getTree("a.py", "a = 1\n"), undefined);
  });
});

describe("a scan of a project that is large enough for a parser thread", () => {
  const createModuleSource = (index: number) =>
    [
      `"""${"Padding. ".repeat(5000)}"""`,
      `import kiln, module${(index + 7) % 20}`,
      "class Shop:",
      "    def open(self):",
      "        def setup():",
      "            self.oven = kiln.Oven()",
      "        setup()",
      `module${(index + 7) % 20}.Shop().oven.heat()  # breaks`,
    ].join("\n");
  const files = Object.fromEntries(
    Array.from({ length: 20 }, (_, index) => [`module${index}.py`, createModuleSource(index)]),
  );

  it("reports the same findings as a scan of each file alone", async () => {
    const findings = await assertAnnotatedFindings(OLD_RELEASE, NEW_RELEASE, files);
    const scanner = await openScanner(createScannerOptions(OLD_RELEASE, NEW_RELEASE, files));
    const paths = Object.keys(files).sort();
    assert.deepEqual(
      findings,
      paths.flatMap((path) => scanner.scanFile(path)),
    );
  });
});
