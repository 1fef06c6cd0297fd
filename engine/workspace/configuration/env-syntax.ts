/** An assignment takes one line, unless its value starts with a quote that a later line closes. */
const EDITOR_ASSIGNMENT =
  /^[^\S\n]*(_*[a-z]\w*)[^\S\n]*=[^\S\n]*("(?:\\[^]|[^"\\])*"(?=[^\S\n]*$)|'(?:\\[^]|[^'\\])*'(?=[^\S\n]*$)|.*)/gim;

/**
 * Parses `python.envFile` by the rules of the VS Code Python extension. Unlike dotenv, it has no `export` and no inline
 * comments, and it expands `${NAME}` within either kind of quotes, from earlier lines and then from `inherited`.
 */
export function parseEditorEnvFile(text: string, inherited: NodeJS.ProcessEnv): Record<string, string> {
  const variables = new Map<string, string>();
  const getValue = (name: string): string => [variables.get(name), inherited[name]].find(Boolean) ?? "";
  for (const [, name = "", rawValue = ""] of text.matchAll(EDITOR_ASSIGNMENT)) {
    const value = /^(["'])(.*)\1$/s.exec(rawValue.trim())?.[2]?.replaceAll("\\n", "\n") ?? rawValue.trim();
    // One malformed reference, such as `${NAME:-default}`, disables expansion for the whole value.
    const isMalformed = /(?<!\\)\$\{(?:[a-z]\w*[^\w}].*|[^\w}].*)?\}/i.test(value);
    const expandedValue = isMalformed
      ? value
      : value.replace(/(?<!\\)\$\{([a-z]\w*)\}/gi, (_, reference: string) => getValue(reference));
    variables.set(name, expandedValue.replaceAll("\\$", "$"));
  }
  return Object.fromEntries(variables);
}

/** Parses a file that tox's `file|` names. Quotes and `#` are part of a value. */
export function parseToxEnvFile(text: string): Record<string, string> {
  const assignments = text.matchAll(/^[ \t]*(?:export[ \t]+)?([^#=\s]+)[ \t]*=(.*)/gm);
  return Object.fromEntries(Array.from(assignments, ([, name = "", value = ""]) => [name, value.trim()]));
}
