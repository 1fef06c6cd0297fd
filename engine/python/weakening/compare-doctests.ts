import { computeHashKey } from "../../system/files.js";
import { getLineNumber } from "../../system/text-edits.js";
import type { Weakening } from "./types.js";

const EXAMPLE = /^[ \t]*>>> (.*(?:\r?\n[ \t]*\.\.\. .*)*)((?:\r?\n[ \t]*(?!>>> |"""|''')\S.*)*)/gm;
const DIRECTIVE = /#\s*doctest:.*/g;

interface Example {
  code: string;
  expectedOutput: string;
  isSkipped: boolean;
  offset: number;
}

/** Finds the doctest examples that now expect different output for the same code, or are now skipped. */
export function compareDoctests(path: string, before = "", after = ""): Weakening[] {
  const oldExamplesByCode = Map.groupBy(parseExamples(before), ({ code }) => code);
  const newExamples = parseExamples(after);
  const activeExampleKeys = new Set(
    newExamples.filter(({ isSkipped }) => !isSkipped).map(({ code, expectedOutput }) => `${code}\n${expectedOutput}`),
  );
  return newExamples.flatMap(({ code, expectedOutput, isSkipped, offset }): Weakening[] => {
    const oldExamples = oldExamplesByCode.get(code) ?? [];
    const isLost = (oldExample: Example): boolean =>
      !oldExample.isSkipped && !activeExampleKeys.has(`${code}\n${oldExample.expectedOutput}`);
    if (
      !oldExamples.some(isLost) ||
      (!isSkipped && oldExamples.some((oldExample) => oldExample.expectedOutput === expectedOutput))
    )
      return [];
    const kind = isSkipped ? "skipped_test" : "changed_expectation";
    const message = `A doctest ${isSkipped ? "is now skipped" : "now expects different output"}.`;
    const subject = `${path}#${code}`;
    return [
      {
        kind,
        path,
        line: getLineNumber(after, offset),
        message,
        subject,
        tests: [],
        fingerprint: computeHashKey(expectedOutput),
      },
    ];
  });
}

function parseExamples(text: string): Example[] {
  return [...text.matchAll(EXAMPLE)].map(({ 1: code = "", 2: expectedOutput = "", index }) => ({
    code: code.replace(DIRECTIVE, "").replace(/\s/g, "").replaceAll("'", '"'),
    expectedOutput: expectedOutput
      .replace(/("""|''')\s*$/, "")
      .trim()
      .replace(/\s+/g, " "),
    isSkipped: /#\s*doctest:.*\+SKIP/.test(code),
    offset: index,
  }));
}
