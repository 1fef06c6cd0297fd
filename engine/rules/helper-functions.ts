import { getLibraryName } from "../packs/pattern.js";
import type { Pack } from "../packs/types.js";
import { detectIndentUnit, detectLineEnding } from "../python/editing/whitespace.js";
import { getDefinitionName } from "../python/syntax/node-queries.js";
import { walk, type SyntaxNode } from "../python/syntax/syntax-node.js";
import { applyEdits, type TextEdit } from "../system/text-edits.js";
import { createNodeEdit, skipFix, type Fix, type RewriteTarget } from "./fix.js";
import { NameQualifier } from "./name-qualifier.js";

/** Adds to `fix` each of the pack's `functions` that its edits name, unless an earlier fix added it to the file. */
export function addHelperFunctions(target: RewriteTarget, pack: Pack, fix: Fix): Fix {
  const { file } = target;
  const insertedNames = new Set(fix.edits.flatMap(({ text }) => text.match(/(?<![\w.])\w+/g) ?? []));
  const definitions = pack.functions
    .map((source) => pack.parse(source))
    .filter((definition) => insertedNames.has(getDefinitionName(definition)));
  if (definitions.length === 0) return fix;
  // Fixes that insert at one offset are applied in separate passes, so no function is added twice.
  const firstEditOffset = Math.min(...fix.edits.map(({ start }) => start));
  const statement =
    file.root.namedChildren.find(({ type, endIndex }) => type.endsWith("_definition") || endIndex >= firstEditOffset) ??
    skipFix();
  const qualifier = new NameQualifier(target, pack.imports, statement);
  const sources = definitions.flatMap((definition) => {
    const source = renderDefinition(file.text, pack, qualifier, definition);
    const name = getDefinitionName(definition);
    const [binding] = file.findBindings(name, statement);
    if (!binding) return file.getIdentifiers(name).length === 0 ? [source] : skipFix();
    if (file.getIdentifiers(name).some((use) => !file.findBindings(name, use).includes(binding))) skipFix();
    return binding.parent && removeLayout(binding.parent.text) === removeLayout(source) ? [] : skipFix();
  });
  if (sources.length === 0) return fix;
  const leadingComments = /(?<=\n\r?\n)(?:#.*\r?\n)*$/.exec(file.text.slice(0, statement.startIndex))?.[0] ?? "";
  const start = statement.startIndex - leadingComments.length;
  const text = sources.map((source) => `${source}\n\n\n`.replaceAll("\n", detectLineEnding(file.text))).join("");
  return {
    ...fix,
    edits: [{ start, end: start, text }, ...fix.edits],
    importsToAdd: [...fix.importsToAdd, ...qualifier.importsToAdd],
  };
}

function renderDefinition(fileText: string, pack: Pack, qualifier: NameQualifier, definition: SyntaxNode): string {
  const edits: TextEdit[] = [];
  walk(definition, (node) => {
    const name = getLibraryName(node, pack.roots);
    if (name) edits.push(createNodeEdit(node, qualifier.qualifyName(name)));
    return !name;
  });
  return applyEdits(definition.text, edits).replace(/^(?: {4})+/gm, (indent) =>
    detectIndentUnit(fileText).repeat(indent.length / 4),
  );
}

/** Removes what a formatter may change. */
function removeLayout(source: string): string {
  return source.replace(/[\s,()"']/g, "");
}
