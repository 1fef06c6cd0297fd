import { createInterface } from "node:readline/promises";
import { UptrialError } from "../api/errors.js";
import { formatList, toPrintableText } from "../api/format.js";
import { printToStderr } from "./output.js";

/** Throws unless `yes` is true or the user confirms at the terminal. `details` describes what would run. */
export async function requireConsent(
  yes: boolean | undefined,
  details: Record<string, string | undefined>,
): Promise<void> {
  if (yes) return;
  printToStderr(formatConsentPrompt(details));
  if (await promptForConfirmation("Continue?")) return;
  throw new UptrialError("no_consent", "Nothing was run, because that needs your consent.", "Pass --yes to give it.");
}

export function formatConsentPrompt(details: Record<string, string | undefined>): string {
  const lines = Object.entries(details).flatMap(([label, value]) => (value ? `  ${label.padEnd(14)}${value}` : []));
  return [
    "This installs the project's dependencies and runs its code, in a temporary copy of the repository.",
    ...lines,
  ].join("\n");
}

/** Returns false without prompting in CI or without a terminal. */
export async function promptForConfirmation(prompt: string): Promise<boolean> {
  if (process.env.CI !== undefined || !process.stdin.isTTY || !process.stderr.isTTY) return false;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  try {
    return /^y(es)?$/i.test((await terminal.question(`${prompt} [y/N] `)).trim());
  } finally {
    terminal.close();
  }
}

export function createIndexConsentHandler(yes: boolean | undefined): (sentVariables: string[]) => Promise<void> {
  return async (sentVariables) => {
    const message = `This project's package URLs send your environment variables: ${formatList(sentVariables, 20)}.`;
    if (yes || (await promptForConfirmation(`${toPrintableText(message)} Continue?`))) return;
    throw new UptrialError("no_consent", message, "If you trust those URLs, pass --yes.");
  };
}
