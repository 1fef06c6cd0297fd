// The panel bundles this module, so it must not import Node or zod.
import { truncateText } from "../../system/text-format.js";
import type { ValueDifference } from "../value-changes.js";

const MAX_VALUE_LENGTH = 300;
const INVISIBLE_CHARACTERS = /(?! )[\p{Cc}\p{Cf}\p{Cs}\p{Z}\p{Default_Ignorable_Code_Point}]/gu;
const SHORT_ESCAPES: Record<string, string | undefined> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

/** Escapes invisible characters as Python does, and shows a trailing space as `␣`. The result is a single line. */
export function escapeInvisibleCharacters(text: string): string {
  return text.replace(INVISIBLE_CHARACTERS, escapeCharacter).replace(/(?<! ) +$/, markSpaces);
}

/** Returns the two values as single lines that look different whenever they are different. */
export function formatValues({ before, after }: Pick<ValueDifference, "before" | "after">): {
  before: string;
  after: string;
} {
  // Composed and decomposed accents are rendered identically.
  const differsOnlyInNormalization = before !== after && before.normalize() === after.normalize();
  const formatValue = (value: string): string => {
    // Markdown and commit messages collapse consecutive spaces.
    const text = escapeInvisibleCharacters(value).replace(/^ +| {2,}/g, markSpaces);
    const escapedText = differsOnlyInNormalization ? text.replace(/[^ -~␣]/gu, escapeCharacter) : text;
    return truncateText(escapedText, MAX_VALUE_LENGTH) || "(empty)";
  };
  return { before: formatValue(before), after: formatValue(after) };
}

/** Example: "12 → 13". */
export function formatValueChange(difference: Pick<ValueDifference, "before" | "after">): string {
  const { before, after } = formatValues(difference);
  return `${before} → ${after}`;
}

function escapeCharacter(character: string): string {
  const hexDigits = (character.codePointAt(0) ?? 0).toString(16);
  const [prefix, width] = hexDigits.length > 4 ? ["U", 8] : hexDigits.length > 2 ? ["u", 4] : ["x", 2];
  return SHORT_ESCAPES[character] ?? `\\${prefix}${hexDigits.padStart(width, "0")}`;
}

function markSpaces(spaces: string): string {
  return "␣".repeat(spaces.length);
}
