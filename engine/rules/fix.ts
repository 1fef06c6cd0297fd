import type { ProjectFile } from "../scan/types.js";
import type { ImportToAdd } from "../python/editing/import-edits.js";
import type { ImportItem } from "../python/semantics/imports.js";
import type { SyntaxNode } from "../python/syntax/syntax-node.js";
import type { TextEdit } from "../system/text-edits.js";

/** A file that is being rewritten. */
export interface RewriteTarget {
  file: ProjectFile;
  imports: readonly ImportItem[];
  oldestPythonVersion: string;
}

/** The changes that one rule makes for one finding. They are applied atomically. */
export interface Fix {
  title: string;
  /** Edits of anything but import statements. */
  edits: TextEdit[];
  importsToAdd: ImportToAdd[];
  importsToRemove: ImportItem[];
  /** The nodes whose findings this fix resolves. */
  coveredNodes: SyntaxNode[];
  requirements: string[];
  /**
   * The matched node. `isExclusive`: the match relies on an absent argument, so no other fix may edit it in this pass.
   */
  patternMatch?: { node: SyntaxNode; isExclusive: boolean };
}

/** Thrown when a rule cannot guarantee that its edit is correct. */
class FixSkippedError extends Error {}

export function skipFix(): never {
  throw new FixSkippedError();
}

export function tryCreateFix<T>(createFix: () => T): T | undefined {
  try {
    return createFix();
  } catch (error) {
    if (error instanceof FixSkippedError) return undefined;
    throw error;
  }
}

export function createNodeEdit(node: SyntaxNode, text: string): TextEdit {
  return { start: node.startIndex, end: node.endIndex, text };
}

/** A map key that is equal for equal ranges. */
export function getRangeKey({ start, end }: { start: number; end: number }): string {
  return `${start}-${end}`;
}

export function getNodeRangeKey({ startIndex, endIndex }: SyntaxNode): string {
  return getRangeKey({ start: startIndex, end: endIndex });
}
