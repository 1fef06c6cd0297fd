import { parse } from "dotenv";
import { markIdentifiers, type RedactionSchema } from "../system/redaction/redaction-schema.js";
import { createRedactor, type Redactor } from "../system/redaction/redactor.js";
import { isRandomLooking, type Assignment } from "../system/redaction/secrets.js";
import { decodeFile } from "../system/encoding.js";
import type { TestCommand } from "./command/test-command.js";
import type { EnvFiles } from "../workspace/configuration/env-files.js";
import type { RunComparison, TestChange } from "./types.js";
import type { BehaviorChange, ValueDifference } from "./value-changes.js";

const ENV_FILE_LINE = /^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=(.*)$/gm;

export const BEHAVIOR_CHANGE_REDACTION = {
  ...markIdentifiers("id", "path", "symbol", "format", "package"),
  tests: "testId",
} as const satisfies RedactionSchema<BehaviorChange>;

const TEST_CHANGE_REDACTION = {
  id: "testId",
  ...markIdentifiers("before", "after", "package"),
  frames: markIdentifiers("path", "function", "origin"),
  difference: markIdentifiers("path", "symbol", "format"),
} as const satisfies RedactionSchema<TestChange & { difference?: ValueDifference; package?: string }>;

export const COMPARISON_REDACTION = {
  held: "testId",
  broken: TEST_CHANGE_REDACTION,
  flaky: TEST_CHANGE_REDACTION,
  fixed: TEST_CHANGE_REDACTION,
  unblamed: TEST_CHANGE_REDACTION,
} as const satisfies RedactionSchema<RunComparison>;

/** A redactor for every secret that the tests receive: from the environment, the env files and `commands`. */
export function createTestRedactor(
  { secrets, variables, privateFiles }: Pick<EnvFiles, "secrets" | "variables" | "privateFiles">,
  commands: readonly (Pick<TestCommand, "argv"> & Partial<Pick<TestCommand, "variables">>)[],
): Redactor {
  const fileAssignments = [...privateFiles.values()].flatMap((bytes) => parseAllDialects(decodeFile(bytes).text));
  const commandVariables = commands.flatMap(({ argv, variables = {} }) => [
    ...Object.entries(variables),
    // The variables of additional tox commands are arguments of `uptrial_commands`.
    ...(argv[2] === "uptrial_commands" ? argv : [])
      .filter((argument) => /^\w+=/.test(argument))
      .map((argument) => argument.split(/=(.*)/s, 2) as [string, string]),
  ]);
  const privateValues = [
    ...secrets,
    ...fileAssignments.map(([, value = ""]) => value),
    // A command mostly sets module names and options, which must stay readable.
    ...commandVariables.map(([, value]) => value).filter((value) => isRandomLooking(value) && !isPathLike(value)),
  ];
  return createRedactor(privateValues, process.env, [
    ...Object.entries(variables),
    ...fileAssignments,
    ...commandVariables,
    ...commands.flatMap(({ argv }) => parseArguments(argv)),
  ]);
}

/**
 * The project loads an env file itself, and loaders parse `#` and quotes differently, so every interpretation is a
 * secret.
 */
function parseAllDialects(text: string): Assignment[] {
  const assignments = [...text.matchAll(ENV_FILE_LINE)].flatMap(([, name = "", rawValue = ""]) => {
    const quotedValue = /^\s*(["'])((?:\\.|(?!\1)[^\\])*)\1/.exec(rawValue)?.[2];
    const values =
      quotedValue === undefined
        ? [rawValue.trim(), rawValue.replace(/\s#.*/, "").trim()]
        : [quotedValue, quotedValue.replace(/\\(["'\\])/g, "$1")];
    return values.map((value): Assignment => [name, value]);
  });
  return [...Object.entries(parse(text)), ...assignments];
}

/** `NAME=value`, `--name=value` and `--name value`. Any other argument may still be a URL with a password. */
function parseArguments(argv: readonly string[]): Assignment[] {
  return argv.map((argument, index) => {
    const [, name, value] = /^-*([\w-]+)=(.*)/s.exec(argument) ?? [];
    if (name) return [name, value];
    const option = /^--([\w-]+)$/.exec(argv[index - 1] ?? "")?.[1];
    return [option && !argument.startsWith("-") ? option : "", argument];
  });
}

function isPathLike(value: string): boolean {
  return /^(?:\{\w+\}|\.{0,2}|[A-Za-z]:)[\\/]/.test(value);
}
