import { toPrintableText } from "../api/format.js";

/** Prints human-readable results to stdout. */
export function print(text: string): void {
  process.stdout.write(`${sanitizeOutput(text)}\n`);
}

/** Prints progress and errors. */
export function printToStderr(text: string): void {
  process.stderr.write(`${sanitizeOutput(text)}\n`);
}

export function printJson(value: unknown): void {
  process.stdout.write(`${JSON.stringify(value, null, 2).replaceAll("##[", "#\\u0023[")}\n`);
}

/** Prevents text from the project from controlling the terminal, or a CI runner that parses commands from the log. */
function sanitizeOutput(text: string): string {
  return toPrintableText(text)
    .replace(/^(\s*):(?=:)/gm, "$1: ")
    .replace(/##(?=(?:vso)?\[)/g, "# #");
}
