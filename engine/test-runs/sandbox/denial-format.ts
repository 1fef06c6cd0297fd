import { formatList } from "../../system/text-format.js";
import type { SandboxDenial, TestRun } from "../types.js";

const MAX_NAME_COUNT = 10;

/** What the sandbox denied, and the next step that allows it. */
export function describeDenials(denials: readonly SandboxDenial[]): { description: string; nextStep: string } {
  const listNames = (...kinds: SandboxDenial["kind"][]): string[] => [
    ...new Set(denials.filter(({ kind }) => kinds.length === 0 || kinds.includes(kind)).map(({ name }) => name)),
  ];
  const formatSetting = (key: string, values: string[]): string[] =>
    values.length > 0
      ? [
          `\`${key} = [${values
            .slice(0, MAX_NAME_COUNT)
            .map((value) => JSON.stringify(value))
            .join(", ")}]\``,
        ]
      : [];
  const settings = [
    ...formatSetting("writable", [...listNames("path"), ...listNames("unnamed path").map(() => "DIRECTORY")]),
    ...formatSetting("pass-env", listNames("variable")),
  ];
  const steps = [
    settings.length > 0 &&
      `add ${settings.join(" and ")} under [tool.uptrial] in pyproject.toml (or to uptrial.toml, if you have one)`,
    listNames("network").length > 0 && "set the sandbox mode to `auto`",
    listNames("other").length > 0 && "change the test or set the sandbox mode to `off`",
  ].filter((step) => step !== false);
  return {
    description: `the sandbox denied ${formatList(listNames(), MAX_NAME_COUNT)}`,
    nextStep: `To allow that, ${steps.join(", and ")}.`,
  };
}

/** The note for a report if a build may have failed because of the sandbox. */
export function getBuildDenialNotes(denials: readonly SandboxDenial[]): string[] {
  return formatDenialNotes("The installation may have failed", denials);
}

/** The note for a report if tests of `run` may not have passed because of the sandbox. */
export function getDenialNotes({ denials = [] }: TestRun): string[] {
  return formatDenialNotes("Some tests may have failed or been skipped", denials);
}

function formatDenialNotes(consequence: string, denials: readonly SandboxDenial[]): string[] {
  if (denials.length === 0) return [];
  const { description, nextStep } = describeDenials(denials);
  return [`${consequence} because ${description}. ${nextStep}`];
}
