import type { Import } from "../../python/semantics/imports.js";
import { validateEdits } from "../../python/editing/validate.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import type { TextEdit } from "../../system/text-edits.js";
import type { ProposedEdit } from "../record.js";
import { checkImports, updateImports } from "./imports.js";
import { computeEdits, splitLines } from "../../system/diffs.js";
import { replaceLines } from "./line-replacement.js";
import { rejectEdit, type ValidationContext } from "./types.js";
import { checkNames } from "./names.js";

export interface ValidatedEdit {
  edits: TextEdit[];
  /** The imports that the edit adds. */
  imports: Import[];
}

/** Doctests are inside strings, where neither the name check nor the weakening check can analyze an edit. */
export function findDoctestStrings(root: SyntaxNode): SyntaxNode[] {
  return root.descendantsOfType("string").filter(({ text }) => text.includes(">>>"));
}

/** Converts the `proposals` for one file to text edits. Throws `EditRejectedError` if they are invalid. */
export async function validateFileEdits(
  context: ValidationContext,
  proposals: readonly ProposedEdit[],
): Promise<ValidatedEdit> {
  const { path, request, root, read: parse } = context;
  const replacedText = replaceLines(root.text, request.lines, proposals);
  // Compile first: Python's error message best guides the model's retry, and placing imports requires a valid tree.
  await requireCompiles(context, replacedText);
  const text = updateImports(context, parse(replacedText), proposals);
  if (text === root.text) rejectEdit('The response changes nothing. Where no edit is needed, answer with "unchanged".');

  const after = parse(text);
  const imports = checkImports(context, after);
  checkNames(context, after);
  const [doctests, doctestsAfter] = [root, after].map((tree) =>
    findDoctestStrings(tree)
      .map((node) => node.text)
      .join(),
  );
  if (doctests !== doctestsAfter) rejectEdit("The response changes a doctest.");

  const edits = computeEdits(splitLines(root.text), splitLines(text));
  const validation = validateEdits(parse, {
    path,
    text: root.text,
    edits,
    by: "agent",
    replaced: context.symbols,
  });
  if ("failure" in validation) rejectEdit(validation.failure.reason);
  if (text !== replacedText) await requireCompiles(context, text);
  return { edits, imports };
}

async function requireCompiles(context: ValidationContext, text: string): Promise<void> {
  const compileError = await context.compile(text);
  if (compileError !== undefined) rejectEdit(`The edited file does not compile: ${compileError}`);
}
