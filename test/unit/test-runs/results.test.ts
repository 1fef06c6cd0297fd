import * as fc from "fast-check";
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import path from "node:path";
import { splitCommandLine, joinCommandLine } from "../../../engine/test-runs/command/argv.js";
import { readJunit } from "../../../engine/test-runs/results/junit-reader.js";
import { formatJunit } from "../../../engine/test-runs/results/junit-writer.js";
import { BoundedOutput } from "../../../engine/test-runs/results/bounded-output.js";
import { getCoveredLines } from "../../../engine/test-runs/results/line-coverage.js";
import type { OutputSanitizer } from "../../../engine/test-runs/results/output-sanitizer.js";
import { getPropertyOptions } from "../../support/property.js";
import { createTempDirectory } from "../../support/repository.js";

describe("getCoveredLines", () => {
  const STATEMENTS = [
    "a = 1",
    "a = f(  # )\n  '(',\n  [1,\n2])",
    'a = """ " \\""" #\n\n)"""',
    "a = '''it's\n''' + \"'\"",
    "a = 1 + \\\n  2",
    "a = 'b\\\n' + '\\\\'",
    "@wrap(\n  1)\n@other\ndef f(a: int,\n  b): # note",
    "if {1: 2}[\n1]:",
    "a = '' # '''",
  ];

  it("returns exactly the lines of the statement, for any strings, comments and line endings", () => {
    const sources = fc.array(fc.constantFrom(...STATEMENTS), { minLength: 1 });
    const property = fc.property(
      sources,
      fc.nat(),
      fc.nat(),
      fc.constantFrom("\n", "\r\n"),
      (statements, seed, offset, lineEnding) => {
        const statementIndex = seed % statements.length;
        const firstLine = statements.slice(0, statementIndex).flatMap((statement) => statement.split("\n")).length + 1;
        const lines = statements[statementIndex].split("\n").map((_, index) => firstLine + index);
        const hit = { line: lines[offset % lines.length], isInFunction: false };
        assert.deepEqual(getCoveredLines(statements.join("\n").replaceAll("\n", lineEnding), [hit]), lines);
      },
    );
    fc.assert(property, getPropertyOptions(300));
  });

  it("returns only the executed line when brackets are unbalanced", () => {
    assert.deepEqual(getCoveredLines("a = (\n1\nb = 2\n", [{ line: 1, isInFunction: true }]), [1]);
  });

  it("covers a one-line function only when it is called", () => {
    const getLines = (isInFunction: boolean) =>
      getCoveredLines("def f(a: int): return a\n", [{ line: 1, isInFunction }]);
    assert.deepEqual([getLines(false), getLines(true)], [[], [1]]);
  });
});

describe("formatJunit and readJunit", () => {
  const file = path.join(createTempDirectory(), "junit.xml");
  const sanitizer = { sanitizeFailure: (failure: unknown) => failure } as OutputSanitizer;
  const readXml = (xml: string | Buffer, size = xml.length) => (
    writeFileSync(file, xml),
    readJunit(file, size, sanitizer)
  );

  it("round-trips names and errors that contain markup", async () => {
    const text = fc.string({ unit: fc.constantFrom(..."a<>&\"';#é", "]]>", "<!DOCTYPE", "&amp;"), minLength: 1 });
    const outcome = fc.constantFrom("passed", "failed", "errored", "skipped", "xfailed");
    const property = fc.asyncProperty(text, text, outcome, async (name, error, outcome) => {
      const junit = await readXml(formatJunit([{ id: `m::${name}`, outcome, error, output: "\x1b[1m\0" }], 1));
      assert.ok("tests" in junit, JSON.stringify(junit));
      const [{ id, outcome: actualOutcome, error: actualError = error }] = junit.tests;
      assert.deepEqual([id, actualOutcome, actualError], [`m::${name}`, outcome, error]);
    });
    await fc.assert(property, { seed: 1 });
  });

  it("reads UTF-16 and rejects a file over 64 MiB", async () => {
    const xml = Buffer.from('\uFEFF<testsuite><testcase name="é"/></testsuite>', "utf16le");
    assert.deepEqual(((await readXml(xml)) as { tests: unknown }).tests, [{ id: "::é", outcome: "passed" }]);
    assert.deepEqual(await readXml(xml, 65 * 1024 * 1024), { error: "it is larger than 64 MiB" });
  });
});

describe("BoundedOutput", () => {
  it("keeps complete lines from the start and the end", () => {
    const output = new BoundedOutput();
    const stream = Buffer.from(`first\n${"0123456789\n".repeat(300_000)}last\n`);
    for (let start = 0; start < stream.length; start += 4096) output.append(stream.subarray(start, start + 4096));
    const lines = new Set(output.toString().split("\n"));
    assert.match([...lines].join("|"), /^first\|0123456789\|\[about [\d,]+ bytes omitted\]\|last\|$/);
  });
});

describe("joinCommandLine", () => {
  it("round-trips through splitCommandLine", () => {
    const argvArbitrary = fc.array(fc.string({ unit: fc.constantFrom(..."ab -=*\\{"), minLength: 1 }));
    fc.assert(
      fc.property(argvArbitrary, (argv) => assert.deepEqual(splitCommandLine(joinCommandLine(argv)), argv)),
      { seed: 1 },
    );
  });
});
