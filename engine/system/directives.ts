/** `[skip ci]` and its variants for other services. */
const CI_DIRECTIVE = /\[([^[\]]*(?:(?<![a-z])skip(?![a-z])|\bno[ _-]ci\b)[^[\]]*)\]/gi;
/** What precedes the name or number in a mention, an issue reference or an issue's URL. */
const REFERENCE_PREFIX = /[@#](?=\w)|(?:\bGH-|\/(?:issues|pull|merge_requests|work_items)\/)(?=\d)/gi;

/** Makes `text` inert in a commit message, which has no escape syntax: it skips no CI, closes no issue and mentions nobody. */
export function neutralizeDirectives(text: string): string {
  const result = text.replace(CI_DIRECTIVE, "($1)");
  // Replacing an inner pair of brackets can expose an outer pair.
  if (result !== text) return neutralizeDirectives(result);
  return result.replace(REFERENCE_PREFIX, "$& ").replace(/\*{3}(NO_CI)\*{3}/gi, "($1)");
}
