import { createSecretMatcher, createTokenMatcher, type Matcher, type Range } from "./secret-matcher.js";
import { classifySecrets, isRandomLooking, type Assignment } from "./secrets.js";
import { applyEdits } from "../text-edits.js";

export const REDACTED = "[redacted]";

const TOKEN_FORMATS = new RegExp(
  [
    /\bgh[pousr]_[A-Za-z0-9]{30,}/,
    /\bgithub_pat_\w{30,}/,
    /\bglpat-[\w-]{20,}/,
    /\b(?:AKIA|ASIA)[A-Z0-9]{16}\b/,
    /\bAIza[\w-]{35}/,
    /\bxox[abprs]-[\w-]{10,}/,
    /\bsk-[\w-]{20,}/,
    /\b[rs]k_(?:live|test)_[A-Za-z0-9]{16,}/,
    /\bpypi-[\w-]{50,}/,
    /\b(?:hf|npm)_[A-Za-z0-9]{30,}/,
    /(?<![\w-])eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);
const PRIVATE_KEY = /-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[\s\S]{0,16384}?-----END [A-Z ]{0,30}PRIVATE KEY-----/g;
const URL_PASSWORD = /(:\/\/[^\s:/@]{0,256}:)[^\s/]{1,512}(?=@)/g;

export interface Redactor {
  /** Redacts free text, keeping its number of lines. */
  (text: string): string;
  /** Redacts only secrets that look random: a password such as `postgres` is also part of many test names. */
  testId?: (id: string) => string;
}

/**
 * `privateValues`, such as those of a `.env` file, are possible secrets regardless of their names. `assignments` extend
 * `env`.
 */
export function createRedactor(
  privateValues: readonly string[] = [],
  env: NodeJS.ProcessEnv = process.env,
  assignments: readonly Assignment[] = [],
): Redactor {
  const { confidential, possible } = classifySecrets(privateValues, [...Object.entries(env), ...assignments]);
  return Object.assign(combineMatchers([createSecretMatcher(confidential), createTokenMatcher(possible)]), {
    testId: combineMatchers([createSecretMatcher(confidential.filter(isRandomLooking))]),
  });
}

function combineMatchers(matchers: readonly Matcher[]): (text: string) => string {
  return (text) => {
    // All ranges are found in the original text, since replacing one secret could hide the rest of another.
    const ranges = matchers.flatMap((match) => match(text));
    for (const pattern of [PRIVATE_KEY, TOKEN_FORMATS]) {
      for (const { index, 0: token } of text.matchAll(pattern)) ranges.push([index, index + token.length]);
    }
    const edits = mergeRanges(ranges).map(([start, end]) => ({
      start,
      end,
      text: REDACTED + text.slice(start, end).replace(/[^\r\n]+/g, ""),
    }));
    return applyEdits(text, edits).replace(URL_PASSWORD, `$1${REDACTED}`);
  };
}

function mergeRanges(ranges: readonly Range[]): Range[] {
  const merged: Range[] = [];
  for (const [start, end] of ranges.toSorted((a, b) => a[0] - b[0])) {
    const lastRange = merged.at(-1);
    if (lastRange && start <= lastRange[1]) lastRange[1] = Math.max(lastRange[1], end);
    else merged.push([start, end]);
  }
  return merged;
}
