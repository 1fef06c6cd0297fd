const NAME_PATTERN = String.raw`(?:the )?(?::\w+:)?[\x60'"~]*([A-Za-z_][\w.]*\w)(?:\(\))?[\x60'"]*`;
const KIND_PATTERN = "(?: (?:function|method|class|module|attribute|property|argument|parameter|keyword))?";
/** Any other suffix, such as arguments, a second name or a condition, means that a plain rename is not enough. */
const END_PATTERN = String.raw`(?= instead(?! (?:if|when|with|and|or|for)\b)| (?:in|since) (?:version )?[\w-]* ?v?\d| and will be removed|[.;!)](?:\s|$)|$)`;

const PREFIX_PATTERNS = [
  "(?<!(?:not|n't|never|longer|stop|avoid|of) )(?:use|using|import|call)",
  "(?:renamed|moved)(?: in \\S+)? to",
  "(?:replaced|superseded) (?:by|with)",
  "in favou?r of",
  "is now",
];

/** Returns the replacement named in a library's warning or error `message`, verbatim, if there is exactly one. */
export function parseReplacementName(message: string): string | undefined {
  const normalizedMessage = message.replace(/\s+/g, " ").trim();
  const hintPattern = new RegExp(
    String.raw`\b(?:${PREFIX_PATTERNS.join("|")}) ${NAME_PATTERN}${KIND_PATTERN}${END_PATTERN}`,
    "gi",
  );
  const names = new Set(Array.from(normalizedMessage.matchAll(hintPattern), ([, name]) => name));
  return names.size === 1 ? [...names][0] : undefined;
}

export function isNoEffectMessage(message: string): boolean {
  return /\b(?:has no effect|is ignored|does nothing|is unused)(?![\w ]*\b(?:if|when|unless|for|on)\b)/i.test(message);
}
