import path from "node:path";
import { parse, TomlError } from "smol-toml";
import type * as z from "zod";
import { readFileIfExists } from "../system/files.js";
import { UptrialError } from "../system/errors.js";
import { decodeFile } from "../system/encoding.js";
import type { KeyPath } from "./types.js";
import { packSchema, type PackFile } from "./schema.js";

const MAX_PACK_BYTES = 4 * 1024 * 1024;

export interface PackSource {
  file: string;
  name: string;
  text: string;
  data: PackFile;
}

/** An error in a pack, with the key path of the invalid value. */
export interface PackValidationError {
  keys: KeyPath;
  cause: string;
}

/** Returns undefined if `file` does not exist. */
export async function readPack(file: string): Promise<PackSource | undefined> {
  const bytes = await readFileIfExists(file);
  if (!bytes) return undefined;
  if (bytes.length > MAX_PACK_BYTES) throw createInvalidPackError([`${file}:1: The rule pack is larger than 4 MiB.`]);
  const { text } = decodeFile(bytes);
  const parsed = packSchema.safeParse(parseToml(file, text));
  if (parsed.success) return { file, name: path.basename(file), text, data: parsed.data };
  throw createInvalidPackError(await formatPackErrors({ file, text }, parsed.error.issues.flatMap(toValidationErrors)));
}

export async function readRequiredPack(file: string): Promise<PackSource> {
  const source = await readPack(file);
  if (!source) throw new UptrialError("unreadable", `The rule pack ${file} does not exist.`, "Correct its path.");
  return source;
}

export function createInvalidPackError(messages: string[]): UptrialError {
  return new UptrialError("unreadable", messages.join("\n"), { code: "checkPack" });
}

/** Formats each error as `file:line: cause`. */
export async function formatPackErrors(
  source: { file: string; text: string },
  errors: PackValidationError[],
): Promise<string[]> {
  if (errors.length === 0) return [];
  const getLineNumber = (await import("./toml-locations.js")).createLineLookup(source.text);
  return [...new Set(errors.map(({ keys, cause }) => `${source.file}:${getLineNumber(keys)}: ${cause}`))];
}

function parseToml(file: string, text: string): unknown {
  try {
    return parse(text);
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    throw createInvalidPackError([`${file}:${error.line}: ${error.message.split("\n", 1)[0]}.`]);
  }
}

function toValidationErrors(issue: z.core.$ZodIssue): PackValidationError[] {
  const keys = issue.path as KeyPath;
  if (issue.code === "unrecognized_keys") {
    return issue.keys.map((key) => ({ keys: [...keys, key], cause: `\`${key}\` is not a known key here.` }));
  }
  // For a union of a value and an array, report only the branch whose type matches the input.
  const isTypeMismatch = (branchIssue: z.core.$ZodIssue): boolean =>
    branchIssue.code === "invalid_type" && branchIssue.path.length === 0;
  const unionBranches =
    issue.code === "invalid_union" ? issue.errors : issue.code === "invalid_key" ? [issue.issues] : [];
  const branchIssues = unionBranches.find((issues) => !issues.some(isTypeMismatch));
  if (branchIssues)
    return branchIssues.flatMap(toValidationErrors).map((error) => ({ ...error, keys: [...keys, ...error.keys] }));
  const key = keys.findLast((segment) => typeof segment === "string");
  const cause = (unionBranches[0]?.[0] ?? issue).message.replace(
    /^Invalid input: expected \w+, received undefined/,
    "Missing",
  );
  return [{ keys, cause: `${key ? `\`${key}\`: ` : ""}${cause}.` }];
}
