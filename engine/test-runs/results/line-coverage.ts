/** Executed lines. `isInFunction` is false for a line that a module or class body executed. */
export type LineHits = { line: number; isInFunction: boolean }[];

interface Statement {
  first: number;
  last: number;
  /** The line `def f(): ...` executes at definition and again at each call. Only a call counts as coverage. */
  isInlineFunction: boolean;
}

/**
 * Strings are scanned token by token, because a pattern for an entire string overflows the stack on a very long one.
 */
const TOKEN = /#|\\[\s\S]|"""|'''|["'()[\]{}:\n]/g;

/** Expands `hits` to all lines of their statements. A definition includes its decorators. */
export function getCoveredLines(source: string, hits: LineHits): number[] {
  const statements = mapLinesToStatements(source.replaceAll("\r\n", "\n"));
  const coveredLines = new Set<number>();
  const expandedStatements = new Set<Statement>();
  for (const { line, isInFunction } of hits) {
    const statement = statements?.[line] ?? { first: line, last: line, isInlineFunction: false };
    if (expandedStatements.has(statement) || (statement.isInlineFunction && !isInFunction)) continue;
    expandedStatements.add(statement);
    for (let lineNumber = statement.first; lineNumber <= statement.last; lineNumber++) coveredLines.add(lineNumber);
  }
  return [...coveredLines].filter((line) => line > 0).sort((a, b) => a - b);
}

/** The statement of each line; undefined if brackets or quotes are unbalanced. */
function mapLinesToStatements(source: string): Statement[] | undefined {
  const statements: Statement[] = [];
  const text = `${source}\n`;
  const tokenPattern = new RegExp(TOKEN);
  let [line, firstLine, start, depth, colonOffset] = [1, 1, 0, 0, -1];
  let quote = "";
  for (let match; (match = tokenPattern.exec(text));) {
    const [tokenText] = match;
    if (tokenText.startsWith("\\")) {
      if (tokenText[1] === "\n") line++;
    } else if (quote) {
      if (tokenText === "\n") line++;
      const closesString = tokenText.startsWith(quote) || (tokenText === "\n" && quote.length === 1);
      tokenPattern.lastIndex = match.index + (closesString ? quote.length : 1);
      if (closesString) quote = "";
    } else if (tokenText === "#") tokenPattern.lastIndex = text.indexOf("\n", match.index);
    else if (tokenText.startsWith('"') || tokenText.startsWith("'")) quote = tokenText;
    else if ("([{".includes(tokenText)) depth++;
    else if (")]}".includes(tokenText)) depth--;
    else if (tokenText === ":" && depth === 0 && colonOffset < 0) colonOffset = match.index;
    else if (tokenText === "\n" && depth !== 0) line++;
    else if (tokenText === "\n") {
      const statementText = text.slice(start, match.index).trimStart();
      if (!statementText.startsWith("@")) {
        const hasBody = colonOffset >= 0 && /^[ \t]*[^\s#]/.test(text.slice(colonOffset + 1, match.index));
        const statement = {
          first: firstLine,
          last: line,
          isInlineFunction: hasBody && /^(?:async\s+)?def\b/.test(statementText),
        };
        for (; firstLine <= line; firstLine++) statements[firstLine] = statement;
      }
      [line, start, colonOffset] = [line + 1, tokenPattern.lastIndex, -1];
    }
  }
  return depth === 0 && !quote ? statements : undefined;
}
