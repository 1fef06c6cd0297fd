import { getImportTarget } from "../../python/semantics/imports.js";
import { loadSyntaxParser } from "../../python/syntax/syntax-node.js";
import { diffSequences, splitLines } from "../../system/diffs.js";
import type { SentLine, SourceExcerpt } from "../fix-request.js";
import type { ProposedFileEdit } from "../record.js";
import { isInModules } from "./policy.js";
import { listDefinedNames, listProjectSymbols, type ProjectModule } from "./project-symbols.js";
import { checkTestEdits, type TestFileScope } from "./test-edits.js";
import { catchRejection, EditRejectedError, rejectEdit, type ValidationContext } from "./types.js";
import { validateFileEdits, type ValidatedEdit } from "./validate-edit.js";

const MAX_EDIT_COUNT = 30;

/** A file that a response may edit. */
export interface SentFile {
  /** The text that the line numbers of the request refer to. Another response may have edited the file since. */
  sentText: string;
  currentText: string;
  /** `lines` are the lines sent, numbered as in `currentText`. */
  createContext(lines: SentLine[]): ValidationContext;
  /** Set for a test file, in which only uses of the library may change. */
  testScope?: TestFileScope;
}

export interface ValidatedFileEdit extends ValidatedEdit {
  context: ValidationContext;
  /** The response's edits of this file, numbered as in its current text. */
  proposals: ProposedFileEdit[];
}

/**
 * Validates `proposals` as one set: a single invalid edit rejects all of them. `openFile` is called only with paths in
 * `sentExcerpts`, and returns undefined for a file that must not be edited.
 */
export function validateResponseEdits(
  proposals: readonly ProposedFileEdit[],
  sentExcerpts: readonly SourceExcerpt[],
  openFile: (path: string) => Promise<SentFile | undefined>,
): Promise<ValidatedFileEdit[] | { refusal: string }> {
  return catchRejection(async () => {
    if (proposals.length > MAX_EDIT_COUNT) rejectEdit(`A response may contain at most ${MAX_EDIT_COUNT} edits.`);
    const proposalsByPath = Map.groupBy(proposals, ({ path }) => path);
    const parseSyntax = await loadSyntaxParser();
    const files = new Map<string, SentFile>();
    const modules: ProjectModule[] = [];
    for (const path of new Set(sentExcerpts.map(({ path }) => path))) {
      const file = await openFile(path);
      if (!file) continue;
      files.set(path, file);
      const editedText = replaceLines(file.sentText, proposalsByPath.get(path) ?? []);
      modules.push({ path, names: listDefinedNames(parseSyntax(editedText)) });
    }
    const validatedEdits: ValidatedFileEdit[] = [];
    for (const [path, fileProposals] of proposalsByPath) {
      const sentLines = sentExcerpts.flatMap((excerpt) => (excerpt.path === path ? excerpt.lines : []));
      const file = sentLines.length > 0 ? files.get(path) : undefined;
      if (!file) rejectEdit(`No editable line of ${path} was sent. Read a file before you edit it.`);
      try {
        validatedEdits.push(await validateSentFile(file, sentLines, fileProposals, listProjectSymbols(path, modules)));
      } catch (error) {
        if (error instanceof EditRejectedError && proposalsByPath.size > 1) rejectEdit(`${path}: ${error.message}`);
        throw error;
      }
    }
    return validatedEdits;
  });
}

/** Returns `text` with the replacements of `proposals`, which are not validated yet. */
function replaceLines(text: string, proposals: readonly ProposedFileEdit[]): string {
  return proposals
    .toSorted((a, b) => b.startLine - a.startLine)
    .reduce(
      (lines, { startLine, endLine, replacement }) =>
        lines.toSpliced(startLine - 1, endLine - startLine + 1, `${replacement}\n`),
      splitLines(text),
    )
    .join("");
}

async function validateSentFile(
  file: SentFile,
  sentLines: SentLine[],
  sentProposals: ProposedFileEdit[],
  projectSymbols: readonly string[],
): Promise<ValidatedFileEdit> {
  const splices = diffSequences(splitLines(file.sentText), splitLines(file.currentText));
  const isStale = (startLine: number, endLine: number): boolean =>
    splices.some(({ start, end }) => start < endLine && startLine <= end);
  const toCurrentLine = (line: number): number =>
    splices.reduce((total, { start, end, items }) => (end < line ? total + items.length - (end - start) : total), line);
  const proposals = sentProposals.map(({ startLine, endLine, ...proposal }) =>
    isStale(startLine, endLine)
      ? rejectEdit(
          `Another response has already edited lines ${startLine} to ${endLine}. Omit them, or respond with "unchanged".`,
        )
      : { ...proposal, startLine: toCurrentLine(startLine), endLine: toCurrentLine(endLine) },
  );
  const context = file.createContext(
    sentLines.filter(({ line }) => !isStale(line, line)).map(({ line, text }) => ({ line: toCurrentLine(line), text })),
  );
  const request = { ...context.request, modules: [...context.request.modules, ...projectSymbols] };
  const { edits, imports } = await validateFileEdits({ ...context, request }, proposals);
  if (file.testScope) checkTestEdits(context, proposals, file.testScope);
  const externalImports = imports.filter((item) => !isInModules(getImportTarget(item), projectSymbols));
  return { edits, imports: externalImports, context, proposals };
}
