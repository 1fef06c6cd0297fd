import { getArgumentNodes } from "../../python/semantics/signature.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import type { ProjectFile } from "../types.js";

/** A dictionary entry that reaches a call through `**`. */
export interface UnpackedKeyword {
  /** A `pair` of a dictionary display, a `keyword_argument` of `dict()`, or the `string` in `options["key"] = value`. */
  node: SyntaxNode;
  /** The keyword's text, without quotes. */
  nameNode: SyntaxNode;
  value: SyntaxNode;
}

/**
 * Returns the keywords that `call` receives from a dictionary written in its arguments, or assigned to a variable whose
 * only uses set a constant key or unpack it for the same callee. Any other use could depend on a key or remove one.
 */
export function findUnpackedKeywords(file: ProjectFile, call: SyntaxNode): UnpackedKeyword[] {
  return getArgumentNodes(call).flatMap(({ type, namedChildren: [operand] }) => {
    if (type !== "dictionary_splat" || !operand) return [];
    return operand.type === "identifier" ? listVariableEntries(file, operand, call) : listEntries(file, operand);
  });
}

function listVariableEntries(file: ProjectFile, identifier: SyntaxNode, call: SyntaxNode): UnpackedKeyword[] {
  const dictionary = file.getAssignedValue(identifier);
  // In `a = b = {...}`, the dictionary has a second name.
  if (dictionary?.parent?.parent?.type !== "expression_statement" || !isNewDictionary(file, dictionary)) return [];
  const [binding, secondBinding] = file.findBindings(identifier.text, identifier);
  if (!binding || secondBinding) return [];
  const isUnpackedForCallee = ({ parent }: SyntaxNode): boolean =>
    parent?.type === "dictionary_splat" &&
    parent.parent?.parent?.namedChildren[0]?.text === call.namedChildren[0]?.text;
  const assignedEntries = file
    .findReferences(binding)
    .filter((reference) => !isUnpackedForCallee(reference))
    .map(findAssignedEntry);
  if (!assignedEntries.every((entry) => entry !== undefined)) return [];
  const scope = dictionary.closest("function_definition", "class_definition");
  const isShared = scope ? scope.type === "class_definition" : file.isImportedElsewhere(identifier.text);
  return isShared ? [] : [...listEntries(file, dictionary), ...assignedEntries];
}

/** Returns the entry that `reference["key"] = value` sets. */
function findAssignedEntry({ parent: subscript }: SyntaxNode): UnpackedKeyword | undefined {
  const assignment = subscript?.type === "subscript" && subscript.field === "left" ? subscript.parent : null;
  const [key, value] = [subscript?.namedChildren[1], assignment?.childForFieldName("right")];
  const nameNode = assignment?.type === "assignment" ? getKeyContent(key) : undefined;
  return key && nameNode && value ? { node: key, nameNode, value } : undefined;
}

function getKeyContent(key: SyntaxNode | undefined): SyntaxNode | undefined {
  const isStringKey = key?.type === "string" && /^(["'])\w+\1$/.test(key.text);
  return isStringKey ? key.namedChildren.find(({ type }) => type === "string_content") : undefined;
}

function isNewDictionary(file: ProjectFile, node: SyntaxNode): boolean {
  const callee = node.type === "call" ? node.childForFieldName("function") : null;
  return (
    node.type === "dictionary" || (callee?.text === "dict" && file.resolveExternalName(callee) === "builtins.dict")
  );
}

function listEntries(file: ProjectFile, dictionary: SyntaxNode): UnpackedKeyword[] {
  if (!isNewDictionary(file, dictionary)) return [];
  return (dictionary.type === "call" ? getArgumentNodes(dictionary) : dictionary.namedChildren).flatMap((node) => {
    const [key, value] = node.namedChildren;
    const nameNode = node.type === "pair" ? getKeyContent(key) : node.type === "keyword_argument" && key;
    return nameNode && value ? [{ node, nameNode, value }] : [];
  });
}
