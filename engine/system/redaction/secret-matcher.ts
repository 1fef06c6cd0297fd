import { maskWords } from "./secrets.js";

/** UTF-16 offsets, the end exclusive. */
export type Range = [start: number, end: number];
export type Matcher = (text: string) => Range[];

const FRAGMENT_LENGTH = 8;
const MIN_ABBREVIATED_LENGTH = 4;
/** How pytest, unittest and Uptrial mark the omitted part of a string. */
const ELLIPSIS = /\.{3}|…|\[\d+ chars\]/g;
const ESCAPE_SEQUENCE = /%[\dA-F]{2}|\\(?:x[\da-f]{2}|u[\da-f]{4}|[nrt])/g;
/** What continues a name, a path, a test id or a test's parameters, on the left and on the right. */
const TOKEN_CONTINUES_LEFT = /(?:[\w/\\[]|\w[.-]|::)$/;
const TOKEN_CONTINUES_RIGHT = /^(?:[\w/[\]]|[.\\-]\w|::)/;

/** Matches each of `secrets`, and what remains of one that a test runner has truncated or abbreviated. */
export function createSecretMatcher(secrets: readonly string[]): Matcher {
  const encodings = [...new Set(secrets.flatMap(listEncodings))];
  const fragments = new Set(encodings.flatMap(listFragments));
  return (text) => [
    ...encodings.flatMap((encoding) => findOccurrences(text, encoding)),
    ...findFragments(text, fragments),
    ...findAbbreviations(text, encodings),
  ];
}

/** Matches each of `values` where it is not part of a longer token. */
export function createTokenMatcher(values: readonly string[]): Matcher {
  const encodings = [...new Set(values.flatMap(listEncodings))];
  return (text) =>
    encodings
      .flatMap((encoding) => findOccurrences(text, encoding))
      .filter(
        ([start, end]) =>
          !TOKEN_CONTINUES_LEFT.test(text.slice(Math.max(0, start - 2), start)) &&
          !TOKEN_CONTINUES_RIGHT.test(text.slice(end, end + 2)),
      );
}

/** `secret` as output may encode it: verbatim, or escaped for JSON, a URL, XML, or Python's `repr` of a str or bytes. */
function listEncodings(secret: string): string[] {
  const bytes = Buffer.from(secret);
  const toHex = (character: string, width = 2): string => character.charCodeAt(0).toString(16).padStart(width, "0");
  const json = JSON.stringify(secret).slice(1, -1);
  const repr = json.replaceAll('\\"', '"');
  const xml = secret.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  const url = encodeURIComponent(bytes.toString());
  const pythonUrl = url.replace(/[!'()*]/g, (character) => `%${toHex(character).toUpperCase()}`);
  return [
    ...[secret, json, json.replace(/[\u0080-\uffff]/g, (character) => `\\u${toHex(character, 4)}`)],
    ...[repr, repr.replaceAll("'", "\\'")],
    ...[repr, Buffer.from(repr).toString("latin1")].map((text) =>
      text.replace(/[\u0080-\uffff]/g, (character) =>
        character > "\xff" ? `\\u${toHex(character, 4)}` : `\\x${toHex(character)}`,
      ),
    ),
    ...[url, pythonUrl, pythonUrl.replaceAll("%20", "+"), xml, xml.replaceAll('"', "&quot;")],
  ];
}

/** The substrings of `secret` that are too random to occur by chance: not a URL's scheme or host, or a run of zeros. */
function listFragments(secret: string): string[] {
  // An escape sequence must not make the word after it look random, as in `%40localhost`.
  const mask = maskWords(secret.replace(ESCAPE_SEQUENCE, (sequence) => "-".repeat(sequence.length)));
  const fragments: string[] = [];
  for (let start = 0; start + FRAGMENT_LENGTH <= secret.length; start++) {
    const fragment = secret.slice(start, start + FRAGMENT_LENGTH);
    const isRandom = mask.slice(start, start + FRAGMENT_LENGTH).includes("xxxxxx") || /[!#$^*]/.test(fragment);
    if (isRandom && new Set(fragment).size > 3) fragments.push(fragment);
  }
  return fragments;
}

function findOccurrences(text: string, value: string): Range[] {
  const ranges: Range[] = [];
  for (let start = text.indexOf(value); start !== -1; start = text.indexOf(value, start + value.length)) {
    ranges.push([start, start + value.length]);
  }
  return ranges;
}

function findFragments(text: string, fragments: ReadonlySet<string>): Range[] {
  const ranges: Range[] = [];
  for (let start = 0; fragments.size > 0 && start + FRAGMENT_LENGTH <= text.length; start++) {
    if (fragments.has(text.slice(start, start + FRAGMENT_LENGTH))) ranges.push([start, start + FRAGMENT_LENGTH]);
  }
  return ranges;
}

/** A prefix of a secret before an ellipsis, or a suffix after one. */
function findAbbreviations(text: string, secrets: readonly string[]): Range[] {
  const ranges: Range[] = [];
  for (const { index: start, 0: ellipsis } of text.matchAll(ELLIPSIS)) {
    const end = start + ellipsis.length;
    const left = text.slice(Math.max(0, start - MIN_ABBREVIATED_LENGTH), start);
    const right = text.slice(end, end + MIN_ABBREVIATED_LENGTH);
    for (const secret of secrets) {
      for (const [, length] of left.length < MIN_ABBREVIATED_LENGTH ? [] : findOccurrences(secret, left)) {
        if (text.endsWith(secret.slice(0, length), start)) ranges.push([start - length, start]);
      }
      for (const [offset] of right.length < MIN_ABBREVIATED_LENGTH ? [] : findOccurrences(secret, right)) {
        if (text.startsWith(secret.slice(offset), end)) ranges.push([end, end + secret.length - offset]);
      }
    }
  }
  return ranges;
}
