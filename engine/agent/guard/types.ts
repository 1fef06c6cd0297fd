import type { SyntaxParser, SyntaxNode } from "../../python/syntax/syntax-node.js";
import type { SymbolLookup } from "../../release-api/types.js";
import type { FixRequest } from "../fix-request.js";

/** The data that a proposed edit is validated against. */
export interface ValidationContext {
  path: string;
  /** What was sent of this file. The lines need not be contiguous. */
  request: Pick<FixRequest, "lines" | "context" | "modules">;
  /** The unredacted syntax tree of the file in the copy. */
  root: SyntaxNode;
  read: SyntaxParser;
  /** The top-level modules of the upgraded libraries, in the old or the new release. */
  upgradedModules: string[];
  /** The symbols of the findings in the lines sent. A test may use their replacements instead. */
  symbols: string[];
  /** Looks up a dotted `name` in the new releases. */
  lookUp(name: string): SymbolLookup;
  /** Whether another file of the project imports `name` from this file. */
  isImportedElsewhere(name: string): boolean;
  /** Compiles `text` with Python and returns the error message, if any. */
  compile(text: string): Promise<string | undefined>;
}

/** Aborts edit validation. The message is sent back to the model. */
export class EditRejectedError extends Error {}

/** Returns the result of `validate`, or the reason of the `EditRejectedError` that it throws. */
export async function catchRejection<T>(validate: () => Promise<T>): Promise<T | { refusal: string }> {
  try {
    return await validate();
  } catch (error) {
    if (error instanceof EditRejectedError) return { refusal: error.message };
    throw error;
  }
}

export function rejectEdit(reason: string): never {
  throw new EditRejectedError(reason);
}
