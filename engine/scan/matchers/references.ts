import { resolveModule } from "../../python/semantics/module-members.js";
import { IMPORT_TYPES, getImportBindings, isStarImport } from "../../python/semantics/imports.js";
import { getLastName, getStringValue } from "../../python/syntax/node-queries.js";
import type { InferredValue, ExternalReference } from "../../python/semantics/inferred-value.js";
import { isVariableRead } from "../../python/semantics/scopes.js";
import { getArgumentNodes } from "../../python/semantics/signature.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import type { ScannedFile } from "../source/scanned-file.js";

/** A node that refers to a symbol of an upgraded library. */
export interface Reference {
  node: SyntaxNode;
  /** `patch` is a string that must resolve to a symbol; `string` only looks like a dotted name. */
  kind: "import" | "code" | "patch" | "string";
  targets: ExternalReference[];
  /** Whether every possible value of `node` is in `targets`. */
  isCertain: boolean;
}

const DOTTED_STRING_PATTERN = /^["'][A-Za-z_]\w*(?:\.\w+)+["']$/;
const TARGET_FUNCTION_PATTERN = /^(?:patch|setattr|delattr|import_module|__import__|import_string)$/;
const OWNER_FUNCTION_PATTERN = /^(?:object|setattr|delattr|getattr|spy)$/;

export function findReferences(file: ScannedFile): Reference[] {
  const statements = file.getNodes(...IMPORT_TYPES);
  const importedNames = statements.flatMap(getImportBindings);
  const boundNames = new Set(importedNames.map(({ boundNode }) => boundNode?.text));
  const hasStarImport = statements.some(isStarImport);
  const moduleNodes = statements.flatMap((statement) =>
    statement.childrenForFieldName("module_name").filter(({ type }) => type === "dotted_name"),
  );
  const casePatternNames = file
    .getNodes("dotted_name")
    .filter((node) => node.namedChildren.length > 1 && node.closest("case_pattern"));
  const identifiers = file
    .getNodesInFocus("identifier")
    .filter((node) => (hasStarImport || boundNames.has(node.text)) && isVariableRead(node));
  const references: Reference[] = [];
  const addReference = (node: SyntaxNode, kind: Reference["kind"], values = file.inferValues(node)): void => {
    const targets = values.filter(
      (value): value is ExternalReference => value.kind === "external" && isNamedBy(file, node, value),
    );
    if (targets.length > 0) references.push({ node, kind, targets, isCertain: targets.length === values.length });
  };
  for (const node of [...moduleNodes, ...importedNames.map(({ nameNode }) => nameNode)]) addReference(node, "import");
  for (const node of [...identifiers, ...file.getNodesInFocus("attribute"), ...casePatternNames])
    addReference(node, "code");
  for (const node of file.getNodesInFocus("string")) {
    const stringReference = resolveStringReference(file, node);
    if (stringReference) addReference(node, stringReference.kind, stringReference.values);
  }
  return references;
}

/** Whether `node` names the symbol directly, as opposed to holding a value read elsewhere. */
function isNamedBy(
  file: ScannedFile,
  node: SyntaxNode,
  { path, origin, imported }: InferredValue & ExternalReference,
): boolean {
  if (origin || !file.modules.libraries.findLibrary(path)) return false;
  return node.type !== "attribute" || path.endsWith(`.${getLastName(node)}`) || imported?.path === path;
}

function resolveStringReference(
  file: ScannedFile,
  node: SyntaxNode,
): { kind: Reference["kind"]; values: InferredValue[] } | undefined {
  const { resolver, module } = file;
  const argument = node.parent?.type === "keyword_argument" ? node.parent : node;
  const call = argument.parent?.type === "argument_list" ? argument.parent.parent : null;
  const args = call?.type === "call" ? getArgumentNodes(call) : [];
  const isDottedString = DOTTED_STRING_PATTERN.test(node.text);
  const callee = isDottedString ? call?.childForFieldName("function") : null;
  // The resolved name sees through an alias, as in `from unittest.mock import patch as mock_patch`.
  const name = (callee && file.resolveExternalName(callee)?.split(".").at(-1)) || getLastName(call);
  const allowsMissingTarget = (): boolean =>
    args.some(({ text }) => /^(?:create\s*=\s*True|raising\s*=\s*False)$/.test(text));
  if (isDottedString && !allowsMissingTarget()) {
    const [topModule = "", ...segments] = (getStringValue(node) ?? "").split(".");
    const isTarget = (args[0] === node || /^target\s*=/.test(argument.text)) && TARGET_FUNCTION_PATTERN.test(name);
    if (
      !isTarget &&
      (name === "getLogger" ||
        segments.length < 2 ||
        !file.modules.libraries.findLibrary(`${topModule}.${segments.join(".")}`))
    )
      return undefined;
    const values = segments.reduce(
      (owners, segment) => resolver.inferAttribute(owners, segment),
      [resolveModule(resolver, module, topModule)],
    );
    return { kind: isTarget ? "patch" : "string", values };
  }
  const [owner, member, fallback] = args;
  if (member !== node || !owner || !OWNER_FUNCTION_PATTERN.test(name) || allowsMissingTarget()) return undefined;
  const isBuiltin = call?.namedChildren[0]?.type === "identifier";
  const text = getStringValue(node) ?? "";
  if (!/^\w+$/.test(text) || (isBuiltin && (name !== "getattr" || fallback))) return undefined;
  return { kind: "patch", values: resolver.inferAttribute(file.inferValues(owner), text) };
}
