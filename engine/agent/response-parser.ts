import * as z from "zod";
import { parseJson } from "./json.js";
import { proposedEditSchema } from "./record.js";

/** Each opening brace is a candidate start of the response, so this limit bounds the parsing time. */
const MAX_CANDIDATE_COUNT = 200;

/** An `edits` key whose value is not empty. Inside a JSON string its quotes are escaped, so it does not match there. */
const EDITS_KEY_PATTERN = /"edits"\s*:\s*(?!\s|null|\[\s*\])/g;

const editSchema = proposedEditSchema.extend({
  imports: proposedEditSchema.shape.imports.nullish().transform((lines) => lines ?? []),
});
const readArgumentSchema = z.string().min(1).max(500);
const readEntrySchema = z.union([
  z.object({ path: readArgumentSchema, startLine: z.int().nullish(), endLine: z.int().nullish() }),
  z.object({ symbol: readArgumentSchema }),
  z.object({ search: readArgumentSchema }),
]);

/** A response that ends a request. */
export const finalResponseSchema = z.union([
  z.object({ edits: z.array(editSchema.extend({ path: z.string() })).min(1) }),
  editSchema.extend({ path: z.string().optional() }),
  z.object({ unchanged: z.string().trim().min(1) }),
]);
export const readEntriesSchema = z.array(readEntrySchema).max(100);
const fixResponseSchema = z.union([finalResponseSchema, z.object({ read: readEntriesSchema.min(1) })]);

export type ReadEntry = z.infer<typeof readEntrySchema>;
export type FinalResponse = z.infer<typeof finalResponseSchema>;
export type FixResponse = z.infer<typeof fixResponseSchema>;

/**
 * Returns the last valid response in `text`, which may also contain code fences, prose and earlier drafts. Returns
 * undefined for a truncated or malformed list of edits, whose elements would otherwise parse as single edits.
 */
export function parseFixResponse(text: string): FixResponse | undefined {
  const lastEditsKeyIndex = [...text.matchAll(EDITS_KEY_PATTERN)].at(-1)?.index;
  let hasInvalidEdits = lastEditsKeyIndex !== undefined;
  let response: FixResponse | undefined;
  let end = 0;
  for (const { index } of [...text.matchAll(/\{(?=\s*")/g)].slice(-MAX_CANDIDATE_COUNT)) {
    const objectText = index < end ? "" : extractObjectText(text, index);
    const parsed = parseJson(objectText.replace(/"(?:[^"\\]|\\[^])*"/g, escapeControlCharacters), fixResponseSchema);
    if (!parsed) continue;
    [response, end] = [parsed, index + objectText.length];
    const startsList = text.slice(0, index).trimEnd().endsWith("[") && !text.slice(end).trimStart().startsWith("]");
    if (startsList) return undefined;
    if ("edits" in parsed && end > (lastEditsKeyIndex ?? 0)) hasInvalidEdits = false;
  }
  return hasInvalidEdits ? undefined : response;
}

function extractObjectText(text: string, start: number): string {
  let depth = 0;
  for (const { 0: token, index } of text.slice(start).matchAll(/"(?:[^"\\]|\\[^])*"?|[{}]/g)) {
    if (token === "{") depth++;
    if (token === "}" && --depth === 0) return text.slice(start, start + index + 1);
  }
  return "";
}

/** Models often leave raw newlines and tabs in a string, where JSON requires escapes. */
function escapeControlCharacters(literal: string): string {
  return literal.replace(/[\r\n\t]/g, (character) => JSON.stringify(character).slice(1, -1));
}
