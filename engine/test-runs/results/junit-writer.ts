import { toPrintableText } from "../../system/text-format.js";
import { isFailing } from "../test-ids.js";
import type { TestResult } from "../types.js";

export function formatJunit(tests: readonly TestResult[], seconds: number): string {
  const tags = tests.map(getOutcomeTag);
  const countTags = (tag: string): number => tags.filter((candidate) => candidate === tag).length;
  const counts = `tests="${tests.length}" failures="${countTags("failure")}" errors="${countTags("error")}" skipped="${countTags("skipped")}"`;
  const testcases = tests.map(({ id, outcome, error = "", output = "" }, index) => {
    const separatorIndex = id.indexOf("::");
    const openingTag = `<testcase classname="${escapeXml(id.slice(0, separatorIndex))}" name="${escapeXml(id.slice(separatorIndex + 2))}"`;
    const tag = tags[index];
    if (!tag) return `${openingTag}/>`;
    const type = outcome === "xfailed" ? "pytest.xfail" : outcome;
    return `${openingTag}><${tag} type="${type}" message="${escapeXml(error)}">${escapeXml(output)}</${tag}></testcase>`;
  });
  return [
    '<?xml version="1.0" encoding="utf-8"?>',
    `<testsuites><testsuite name="tests" ${counts} time="${seconds.toFixed(3)}">`,
    ...testcases,
    "</testsuite></testsuites>\n",
  ].join("\n");
}

function getOutcomeTag({ outcome }: TestResult): string | undefined {
  if (outcome === "passed") return undefined;
  return outcome === "failed" ? "failure" : isFailing(outcome) ? "error" : "skipped";
}

function escapeXml(text: string): string {
  return toPrintableText(text)
    .replace(/[\uFFFE\uFFFF]/g, "�")
    .replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}
