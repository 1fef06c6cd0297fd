import path from "node:path";
import type { ScanFinding } from "../../scan/types.js";
import { applyRulesOnce, rewriteFile } from "../../rules/apply-rules.js";
import type { WatchedProject } from "./watched-project.js";

/**
 * Selects one finding (`line` and `column`, zero-based), a line, a file, or with only `directory` the entire project.
 */
export interface FixScope {
  directory: string;
  path?: string;
  line?: number;
  column?: number;
  /** Appends the ignore comment to `line`, instead of applying the rules. */
  ignore?: boolean;
}

export interface FixRequest extends FixScope {
  /** The text of each modified document, by absolute path. Every other file is read from disk. */
  unsavedTexts: Record<string, string>;
}

/** Contains full texts instead of ranges, so that the client can verify that the file still equals `before`. */
export interface FileFix {
  path: string;
  before: string;
  after: string;
  findingCount: number;
  /** The requirements that the new code needs. */
  requiredDependencies: string[];
}

type Rewrite = Omit<FileFix, "path" | "before">;

/** Computes each fix from the file's unsaved text, else from disk: a saved document may be decoded incorrectly. */
export function computeFixes(project: WatchedProject, files: readonly string[], request: FixRequest): FileFix[] {
  const { scanner, config } = project;
  return files.flatMap((file) => {
    try {
      scanner.update(file, request.unsavedTexts[path.join(config.root, file)]);
      const before = scanner.getText(file);
      if (before === undefined) return [];
      const rewrite = request.ignore
        ? appendIgnoreComment(project, file, before, request)
        : applyRules(project, file, request);
      return rewrite ? [{ path: file, before, ...rewrite }] : [];
    } finally {
      project.reloadFile(file);
    }
  });
}

/** A comment can go only at the end of a line that ends in code, not in a string or before a continuation. */
export function canAppendComment(file: string, lineText: string | undefined): boolean {
  return file.endsWith(".py") && lineText !== undefined && !/\\\r?$|"""|'''/.test(lineText);
}

/** Returns the file's text after applying the rules, or undefined if no rule changes it. */
function applyRules(project: WatchedProject, file: string, scope: FixScope): Rewrite | undefined {
  const { scanner } = project;
  const getScopedFindings = (): ScanFinding[] => getFindings(project, file, scope);
  // After one pass, `scope.line` may no longer be the line that the user selected.
  const result =
    scope.line === undefined
      ? rewriteFile(scanner, file, getScopedFindings)
      : applyRulesOnce(scanner, file, getScopedFindings());
  return (
    result && {
      after: result.text,
      findingCount: result.fixedFindings.length,
      requiredDependencies: result.requirements,
    }
  );
}

function appendIgnoreComment(
  project: WatchedProject,
  file: string,
  text: string,
  { line }: FixScope,
): Rewrite | undefined {
  const lines = text.split("\n");
  if (line === undefined || !canAppendComment(file, lines[line])) return undefined;
  const displayedFindings = project.getVisibleFindings(
    file,
    project.mergeTrialFindings(file, project.scanner.scanFile(file)),
  );
  const findingCount = displayedFindings.filter((finding) => finding.line - 1 === line).length;
  const after = lines
    .map((lineText, index) => (index === line ? lineText.replace(/[ \t]*(?=\r?$)/, "  # uptrial: ignore") : lineText))
    .join("\n");
  return findingCount > 0 ? { after, findingCount, requiredDependencies: [] } : undefined;
}

function getFindings(project: WatchedProject, file: string, { line, column }: FixScope): ScanFinding[] {
  return project
    .getVisibleFindings(file, project.mergeTrialFindings(file, project.scanner.scanFile(file)))
    .flatMap(({ finding }) => finding ?? [])
    .filter((finding) => line === undefined || finding.line - 1 === line)
    .filter((finding) => column === undefined || finding.column - 1 === column);
}
