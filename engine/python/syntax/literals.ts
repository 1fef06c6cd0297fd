const ESCAPE = /\\(?:\r?\n|x[\da-fA-F]{2}|u[\da-fA-F]{4}|U000[\da-fA-F]{5}|[0-7]{1,3}|[\\'"abfnrtv])/g;
const ESCAPE_CHARACTERS: Record<string, string> = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };
const FORMAT_FIELD = /\{\{|\}\}|\{(\w*)([^{}]*)\}/g;

/** Returns the value of a string literal's `content`. `prefix` is the literal's prefix in lower case. */
export function decodeStringContent(content: string, prefix: string): string {
  const normalizedContent = content.replaceAll("\r\n", "\n");
  const text = prefix.includes("f") ? normalizedContent.replace(/([{}])\1/g, "$1") : normalizedContent;
  return prefix.includes("r") ? text : text.replace(ESCAPE, decodeEscape);
}

function decodeEscape(escape: string): string {
  const letter = escape.charAt(1);
  if (letter === "\n") return "";
  if ("xuU".includes(letter)) return String.fromCodePoint(Number.parseInt(escape.slice(2), 16));
  if (/\d/.test(letter)) return String.fromCodePoint(Number.parseInt(escape.slice(1), 8));
  return ESCAPE_CHARACTERS[letter] ?? letter;
}

/** A replacement field of a `str.format` template. */
export interface FormatField {
  text: string;
  /** The index of a positional argument, or the name of a keyword argument. */
  key: number | string;
  /** The attribute access, conversion and format specifier after `key`. */
  suffix: string;
}

/** Splits a `str.format` template into literal text and replacement fields. */
export function parseFormatString(template: string): (string | FormatField)[] {
  const parts: (string | FormatField)[] = [];
  let [end, nextIndex] = [0, 0];
  for (const { 0: text, 1: name, 2: suffix = "", index } of template.matchAll(FORMAT_FIELD)) {
    parts.push(template.slice(end, index));
    if (name === undefined) parts.push(text.charAt(0));
    else parts.push({ text, key: name === "" ? nextIndex++ : /^\d+$/.test(name) ? Number(name) : name, suffix });
    end = index + text.length;
  }
  return [...parts, template.slice(end)];
}

/** Compares `version` with a tuple such as `(3, 10)`, over the length of `bound`. NaN if a deciding part is NaN. */
export function compareVersionTuple(version: readonly number[], bound: readonly number[]): number {
  return bound.map((part, index) => (version[index] ?? 0) - part).find((difference) => difference !== 0) ?? 0;
}
