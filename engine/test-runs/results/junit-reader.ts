import { XMLParser, XMLValidator } from "fast-xml-parser";
import { readFile } from "node:fs/promises";
import * as z from "zod";
import { decodeFile } from "../../system/encoding.js";
import { truncateText, getFirstLine } from "../../system/text-format.js";
import { mergeByWorstOutcome } from "../test-ids.js";
import type { TestOutcome, TestResult } from "../types.js";
import type { OutputSanitizer } from "./output-sanitizer.js";

const MAX_FILE_BYTES = 64 * 1024 * 1024;
const MAX_ERROR_LENGTH = 2000;
const MAX_OUTPUT_LENGTH = 8000;

/** A test's output may quote an HTML page, so CDATA sections and comments are skipped. */
const DECLARATION = /<!\[CDATA\[[\s\S]*?(?:\]\]>|$)|<!--[\s\S]*?(?:-->|$)|(<!(?:DOCTYPE|ENTITY))/gi;

const createElementSchema = <T extends z.ZodRawShape>(
  shape: T,
): z.ZodOptional<z.ZodArray<z.ZodCatch<z.ZodObject<T>>>> => {
  const objectSchema = z.object(shape);
  return z.array(objectSchema.catch(() => objectSchema.parse({}))).optional();
};
const textSchema = z.string().default("");
const reportSchema = createElementSchema({ "@message": textSchema, "@type": textSchema, "#text": textSchema });
const testcasesSchema = createElementSchema({
  "@classname": textSchema,
  "@name": textSchema,
  "@status": textSchema,
  failure: reportSchema,
  error: reportSchema,
  skipped: reportSchema,
  "system-out": reportSchema,
  "system-err": reportSchema,
});
const suiteSchema = z.object({
  testcase: testcasesSchema,
  testsuite: z.array(z.unknown()).optional(),
  testsuites: z.array(z.unknown()).optional(),
});
type Testcase = NonNullable<z.infer<typeof testcasesSchema>>[number];

export type JunitReadResult = { text: string; tests: TestResult[] } | { error: string };

/** The project's code writes `file`, so it is untrusted input. */
export async function readJunit(file: string, size: number, sanitizer: OutputSanitizer): Promise<JunitReadResult> {
  if (size > MAX_FILE_BYTES) return { error: "it is larger than 64 MiB" };
  const xml = decodeFile(await readFile(file)).text;
  if ([...xml.matchAll(DECLARATION)].some((match) => match[1])) {
    return { error: "it declares a document type or an entity" };
  }
  const validationResult = XMLValidator.validate(xml);
  if (validationResult !== true)
    return { error: `line ${validationResult.err.line} is not well-formed XML (${validationResult.err.msg})` };
  const parser = new XMLParser({
    ignoreAttributes: false,
    attributeNamePrefix: "@",
    alwaysCreateTextNode: true,
    parseTagValue: false,
    htmlEntities: true,
    isArray: (_name, _path, _isLeaf, isAttribute) => !isAttribute,
  });
  try {
    // An interrupted pytest writes a testcase with no name, which would read as a pass.
    const namedTestcases = collectTestcases(parser.parse(xml)).filter((testcase) => testcase["@name"]);
    return {
      text: xml,
      tests: mergeByWorstOutcome(namedTestcases.map((testcase) => toTestResult(testcase, sanitizer))),
    };
  } catch (error) {
    return { error: getFirstLine(String(error)) };
  }
}

function collectTestcases(node: unknown): Testcase[] {
  const { testcase = [], testsuite = [], testsuites = [] } = suiteSchema.parse(node);
  return testcase.concat([...testsuites, ...testsuite].flatMap(collectTestcases));
}

function toTestResult(testcase: Testcase, sanitizer: OutputSanitizer): TestResult {
  const id = `${testcase["@classname"]}::${testcase["@name"]}`;
  const outcome = getOutcome(testcase);
  if (outcome === "passed") return { id, outcome };
  const report = (testcase.failure ?? testcase.error ?? testcase.skipped)?.[0];
  const streams = [report, testcase["system-out"]?.[0], testcase["system-err"]?.[0]];
  const { error, frames, output } = sanitizer.sanitizeFailure({
    error: report?.["@message"] || report?.["#text"].split("\n").at(-1) || report?.["@type"] || outcome,
    frames: [],
    output: streams.flatMap((stream) => stream?.["#text"] || []).join("\n"),
  });
  const isModuleResult = !testcase["@classname"] && /^collection (?:failure|skipped)$/.test(error);
  const truncatedFields = { error: truncateText(error, MAX_ERROR_LENGTH), output: output.slice(-MAX_OUTPUT_LENGTH) };
  return { id, outcome, frames, ...truncatedFields, ...(isModuleResult && { hides: 1 }) };
}

function getOutcome({ failure, error, skipped, "@status": status }: Testcase): TestOutcome {
  if (failure || /^fail/i.test(status)) return "failed";
  if (error || /^error/i.test(status)) return "errored";
  if (skipped?.[0]?.["@type"] === "pytest.xfail") return "xfailed";
  return skipped || /^(?:skip|notrun|disabled|untested)/i.test(status) ? "skipped" : "passed";
}
