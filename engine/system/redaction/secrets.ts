/** An environment variable, a command line option or a URL parameter. */
export type Assignment = readonly [name: string, value: string | undefined];

export interface Secrets {
  /** Redacted wherever they occur in free text, also in part. */
  confidential: string[];
  /** Probably not secret, like `development`: redacted only as a complete token, never within a path or a test id. */
  possible: string[];
}

const MIN_SECRET_LENGTH = 8;
const MIN_PASSWORD_LENGTH = 5;
const SECRET_NAME =
  /(?:^|_)(?:\w*KEYS?|\w*TOKENS?|\w*SECRETS?|\w*PASS(?:WORD|WD|PHRASE)?|\w+_PWD|PW|CREDENTIALS?|AUTH|PAT|DSN)(?:_|$)/i;
/** Such a variable specifies the location or the use of a secret, not its value. */
const SECRET_METADATA_NAME = /_(?:SOCK|FILE|PATH|DIR|PROVIDER|BACKEND)$/i;
/** The password is not percent-encoded in every URL, so it extends to the last `@`. */
const URL_CREDENTIALS = /:\/\/([^\s:/@]*)(?::(\S*))?@/g;
/** A parameter of a query string or a connection string, or a member of a JSON object. */
const PARAMETER = /(?<![\w-])([\w-]+)(?:=([^\s&;]+)|"\s*:\s*"([^"]+)")/g;
/** `shop`, `DeprecationWarning`, `DEBUG` or `postgresql16`. */
const WORD = /^(?:[A-Za-z][a-z]{2,19}(?:[A-Z][a-z]{1,19})*|[A-Z]{1,19})\d{0,4}$/;
const MAX_ABBREVIATION_LENGTH = 5;

/**
 * Classifies values for redaction. `privateValues`, such as those of a `.env` file, are possible secrets regardless of
 * their names; `assignments` are classified by name. Credentials embedded in either are separate secrets.
 */
export function classifySecrets(privateValues: readonly string[], assignments: readonly Assignment[]): Secrets {
  const secrets: Secrets = { confidential: [], possible: [] };
  const addPassword = (value: string): void => {
    if (value.length >= MIN_SECRET_LENGTH) secrets.confidential.push(value);
    // A short word or number occurs in any text.
    else if (value.length >= MIN_PASSWORD_LENGTH && /[a-z]/i.test(value) && /[^a-z]/i.test(value))
      secrets.possible.push(value);
  };
  for (const value of privateValues.filter(({ length }) => length >= MIN_SECRET_LENGTH)) {
    secrets[isRandomLooking(value) ? "confidential" : "possible"].push(value);
  }
  for (const [name, value = ""] of assignments) if (isSecretName(name)) addPassword(value);
  for (const value of [...privateValues, ...assignments.map(([, value = ""]) => value)]) {
    for (const credential of extractCredentials(value)) {
      [credential, decodePercent(credential), decodePercent(credential.replaceAll("+", " "))].forEach(addPassword);
    }
  }
  return secrets;
}

/** Whether `value` is more than words, short numbers and the punctuation of paths and URLs. */
export function isRandomLooking(value: string): boolean {
  return /[!#$%^*]/.test(value) || maskWords(value).includes("x");
}

/** `value` with an `x` for each letter or digit that is not part of a word, and no other `x`. */
export function maskWords(value: string): string {
  return value.replace(/[A-Za-z\d]+/g, (token) =>
    (token.length <= MAX_ABBREVIATION_LENGTH || WORD.test(token) ? "-" : "x").repeat(token.length),
  );
}

export function isSecretName(name: string): boolean {
  const normalized = name.replaceAll("-", "_");
  return SECRET_NAME.test(normalized) && !SECRET_METADATA_NAME.test(normalized);
}

function extractCredentials(value: string): string[] {
  const credentials: string[] = [];
  for (const [, user = "", password] of value.matchAll(URL_CREDENTIALS)) {
    // `postgres:postgres` is a placeholder, and a token may take the position of the user.
    if (password && password !== user) credentials.push(password);
    if (isRandomLooking(user)) credentials.push(user);
  }
  for (const [, name = "", unquotedValue, quotedValue] of value.matchAll(PARAMETER)) {
    if (isSecretName(name)) credentials.push(unquotedValue ?? quotedValue ?? "");
  }
  return credentials;
}

function decodePercent(value: string): string {
  return value.replace(/(?:%[\da-f]{2})+/gi, (encoded) => Buffer.from(encoded.replaceAll("%", ""), "hex").toString());
}
