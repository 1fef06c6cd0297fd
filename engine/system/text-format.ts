/** "1,024". Avoids `Intl`, whose load time is a tenth of a short command's duration. */
export function formatNumber(amount: number): string {
  return String(amount).replace(/\B(?=(?:\d{3})+$)/g, ",");
}

/** "1 test", "2 tests". */
export function formatCount(amount: number, noun: string, plural = `${noun}s`): string {
  return `${formatNumber(amount)} ${amount === 1 ? noun : plural}`;
}

/** "a", "a and b", "a, b and 3 more". */
export function formatList(items: readonly string[], maxItemCount = 5): string {
  const visibleItems =
    items.length > maxItemCount ? [...items.slice(0, maxItemCount), `${items.length - maxItemCount} more`] : items;
  return visibleItems.length > 1
    ? `${visibleItems.slice(0, -1).join(", ")} and ${visibleItems.at(-1)}`
    : visibleItems.join("");
}

export function truncateText(text: string, maxLength: number): string {
  return text.length > maxLength ? `${text.slice(0, maxLength - 1)}…` : text;
}

export function getFirstLine(text: string): string {
  return text.trimStart().split(/\r?\n/, 1)[0] ?? "";
}

/**
 * Replaces the control characters in untrusted `text`, except tabs and line feeds, so that a terminal does not
 * interpret them.
 */
export function toPrintableText(text: string): string {
  return text.replace(/\r\n/g, "\n").replace(/(?![\t\n])[\p{Cc}\p{Bidi_Control}]/gu, "�");
}

/** Formats untrusted `text` as a single-line Markdown code span. */
export function formatCodeSpan(text: string): string {
  const singleLine = toPrintableText(text).replace(/\s+/g, " ");
  const fence = "`".repeat(getMaxBacktickRunLength(singleLine) + 1);
  return singleLine.includes("`") ? `${fence} ${singleLine} ${fence}` : `${fence}${singleLine}${fence}`;
}

/** Formats untrusted `text` as a Markdown code block. */
export function formatCodeBlock(text: string, language = "text"): string {
  const fence = "`".repeat(Math.max(3, getMaxBacktickRunLength(text) + 1));
  return `${fence}${language}\n${toPrintableText(text).trimEnd()}\n${fence}`;
}

/** Mentions and issue references. GitHub links them after it removes backslash escapes, but never in a code span. */
const HOST_REFERENCES = /((?:@\w[\w/-]*|(?:#|\bGH-|\/(?:issues|pull|merge_requests)\/)\d+)+)/i;

/** Escapes untrusted `text` so that Markdown renders it literally, on one line. */
export function escapeMarkdown(text: string): string {
  return toPrintableText(text)
    .replace(/\s+/g, " ")
    .split(HOST_REFERENCES)
    .map((part, index) => (index % 2 ? formatCodeSpan(part) : part.replace(/[\\`*_[\]<>|~&#@]/g, "\\$&")))
    .join("");
}

function getMaxBacktickRunLength(text: string): number {
  return (text.match(/`+/g) ?? []).reduce((maxLength, run) => Math.max(maxLength, run.length), 0);
}

/** Escapes the cells of `rows`. `headers` are used as they are. */
export function formatMarkdownTable(headers: string[], rows: string[][]): string {
  const lines = [headers, headers.map(() => "---"), ...rows.map((row) => row.map(escapeMarkdown))];
  return lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}
