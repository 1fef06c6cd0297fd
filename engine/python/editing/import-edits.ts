import type { TextEdit } from "../../system/text-edits.js";
import type { SyntaxNode } from "../syntax/syntax-node.js";
import { formatImportClause, formatImport, findImports, type Import, type ImportItem } from "../semantics/imports.js";
import { getIndentAt, detectLineEnding, getLineStart, getNextLineStart, isAloneOnLine } from "./whitespace.js";
import { inheritLaziness, updateLazyModules } from "./laziness.js";
import { editList } from "./list-edits.js";

export interface ImportToAdd extends Import {
  /** The import statement to insert it next to. If absent, it is inserted among the imports at the top of the file. */
  anchorStatement?: SyntaxNode;
}

const STANDARD_LIBRARY_MODULE = new RegExp(
  "^(?:abc|argparse|ast|asyncio|base64|collections|configparser|contextlib|copy|dataclasses|datetime|decimal|enum|" +
    "functools|hashlib|hmac|html|http|importlib|inspect|io|itertools|json|logging|math|operator|os|pathlib|pprint|" +
    "random|re|secrets|shlex|shutil|string|subprocess|sys|sysconfig|tempfile|threading|time|types|typing|unittest|" +
    "urllib|uuid|warnings|zoneinfo)(?:\\.|$)",
);

/** Adds and removes imports. A new name is merged into an existing `from module import` statement if there is one. */
export function editImports(
  text: string,
  root: SyntaxNode,
  addedImports: readonly ImportToAdd[],
  removedImports: readonly ImportItem[] = [],
): TextEdit[] {
  const items = findImports(root);
  const plans = new Map<SyntaxNode, StatementPlan>();
  for (const item of items) {
    const plan = plans.get(item.statement) ?? {
      items: [],
      retainedItems: [],
      mergedImports: [],
      insertedBefore: [],
      insertedAfter: [],
    };
    plan.items.push(item);
    if (!removedImports.some(({ node }) => node === item.node)) plan.retainedItems.push(item);
    plans.set(item.statement, plan);
  }
  const leadingStatements = findLeadingImports(root);
  const topOfFileImports: Import[] = [];
  const knownImports: { line: string; block: SyntaxNode | null }[] = [...plans.values()].flatMap(({ retainedItems }) =>
    retainedItems.map((item) => ({
      line: formatImport(item),
      block: leadingStatements.includes(item.statement) ? null : item.statement,
    })),
  );
  for (const importToAdd of addedImports.map((added) => inheritLaziness(added, items))) {
    const localAnchor =
      importToAdd.anchorStatement && !leadingStatements.includes(importToAdd.anchorStatement)
        ? importToAdd.anchorStatement
        : null;
    const line = formatImport(importToAdd);
    const isVisibleFrom = (block: SyntaxNode | null): boolean =>
      !block || block === localAnchor || isEarlierSibling(block, localAnchor);
    if (knownImports.some((knownImport) => knownImport.line === line && isVisibleFrom(knownImport.block))) continue;
    knownImports.push({ line, block: localAnchor });
    if (!assignImportToPlan(importToAdd, localAnchor ? [localAnchor] : leadingStatements, plans))
      topOfFileImports.push(importToAdd);
  }
  return [
    ...insertImportsAtTop(text, root, topOfFileImports),
    ...updateLazyModules(root, addedImports, items),
    ...[...plans].flatMap(([statement, plan]) => editStatement(text, statement, plan, plans)),
  ];
}

/** The planned changes to one import statement. */
interface StatementPlan {
  items: ImportItem[];
  retainedItems: ImportItem[];
  mergedImports: Import[];
  insertedBefore: Import[];
  insertedAfter: Import[];
}

function isEarlierSibling(statement: SyntaxNode, laterStatement: SyntaxNode | null): boolean {
  return statement.parent === laterStatement?.parent && statement.startIndex < (laterStatement?.startIndex ?? 0);
}

/** The import statements that run before any other code of the file does. */
function findLeadingImports(root: SyntaxNode): SyntaxNode[] {
  const end = root.namedChildren.findIndex((node) => !node.type.includes("import_") && !isPreamble(node));
  return root.namedChildren.slice(0, end === -1 ? undefined : end).filter((node) => node.type.startsWith("import_"));
}

function isPreamble(node: SyntaxNode): boolean {
  return node.type === "expression_statement" && /^(?:[ru]?["']|__\w+__ = ["'[\d])/i.test(node.text);
}

function assignImportToPlan(
  importToAdd: ImportToAdd,
  statements: SyntaxNode[],
  plans: Map<SyntaxNode, StatementPlan>,
): boolean {
  const candidates = statements.flatMap((statement) => plans.get(statement) ?? []);
  const getPlanModule = (plan: StatementPlan): string => plan.items[0]?.module ?? "";
  const canMergeNames = (plan: StatementPlan): boolean =>
    plan.items.every(({ name, isLazy }) => name !== undefined && name !== "*" && isLazy === importToAdd.isLazy);
  const sameModulePlan =
    importToAdd.name !== "*" &&
    candidates.find((plan) => getPlanModule(plan) === importToAdd.module && canMergeNames(plan));
  if (sameModulePlan && importToAdd.name !== undefined) return sameModulePlan.mergedImports.push(importToAdd) > 0;

  const anchorPlan = importToAdd.anchorStatement && plans.get(importToAdd.anchorStatement);
  const isStandard = STANDARD_LIBRARY_MODULE.test(importToAdd.module);
  const sameSectionPlans = candidates.filter(
    (plan) => STANDARD_LIBRARY_MODULE.test(getPlanModule(plan)) === isStandard,
  );
  if (
    anchorPlan &&
    (sameSectionPlans.includes(anchorPlan) || sameSectionPlans.length === 0) &&
    anchorPlan.retainedItems.length === 0
  ) {
    return anchorPlan.insertedAfter.push(importToAdd) > 0;
  }
  // Within its section (standard library or not), use isort's order: plain imports first, then by module.
  const getSortKey = ({ name, module }: Import): string => `${name === undefined ? 0 : 1}${module.toLowerCase()}`;
  const getTopLevelPackage = (module: string): string | undefined => module.split(".", 1)[0];
  const samePackagePlans = sameSectionPlans.filter(
    (plan) => !isStandard && getTopLevelPackage(getPlanModule(plan)) === getTopLevelPackage(importToAdd.module),
  );
  const group =
    samePackagePlans.length > 0 ? samePackagePlans : !isStandard && anchorPlan ? [anchorPlan] : sameSectionPlans;
  const precedingPlan = group.findLast(
    (plan) =>
      !getPlanModule(plan).startsWith(".") && getSortKey(plan.items[0] ?? importToAdd) <= getSortKey(importToAdd),
  );
  const insertionList =
    precedingPlan?.insertedAfter ??
    group[0]?.insertedBefore ??
    (isStandard ? candidates[0]?.insertedBefore : candidates.at(-1)?.insertedAfter);
  return insertionList !== undefined && insertionList.push(importToAdd) > 0;
}

function editStatement(
  text: string,
  statement: SyntaxNode,
  plan: StatementPlan,
  plans: Map<SyntaxNode, StatementPlan>,
): TextEdit[] {
  const { startIndex: start, endIndex: end } = statement;
  const isOnOwnLine = isAloneOnLine(text, statement);
  const separator = isOnOwnLine ? detectLineEnding(text) + getIndentAt(text, start) : "; ";
  const moduleNode = statement.childForFieldName("module_name");
  if (plan.retainedItems.length + plan.mergedImports.length === 0) {
    const lines = formatImportLines([...plan.insertedBefore, ...plan.insertedAfter]);
    const [firstImport] = plan.insertedAfter;
    const hasSameNames =
      plan.insertedAfter.map(formatImportClause).sort().join() === plan.items.map(formatImportClause).sort().join();
    if (
      moduleNode &&
      firstImport?.name &&
      hasSameNames &&
      lines.length === 1 &&
      firstImport.isLazy === plan.items[0]?.isLazy
    ) {
      return [{ start: moduleNode.startIndex, end: moduleNode.endIndex, text: firstImport.module }];
    }
    if (lines.length > 0) return [{ start, end, text: lines.join(separator) }];
    return [
      isOnOwnLine && !wouldEmptyBlock(statement, plans)
        ? createLineDeletion(text, statement)
        : { start, end, text: "pass" },
    ];
  }
  const lineEnd = isOnOwnLine ? end + text.slice(end, getNextLineStart(text, end)).replace(/\r?\n$/, "").length : end;
  const nodes = plan.items.map(({ node }) => node);
  return [
    ...formatImportLines(plan.insertedBefore).map((line) => ({ start, end: start, text: line + separator })),
    ...editList(text, nodes, orderImportedNames(plan), end),
    ...formatImportLines(plan.insertedAfter).map((line) => ({ start: lineEnd, end: lineEnd, text: separator + line })),
  ];
}

/** The retained and merged names: sorted if the retained names were sorted, otherwise with the new names last. */
function orderImportedNames({ retainedItems, mergedImports }: StatementPlan): (SyntaxNode | string)[] {
  const getCaseSortKey = (name: string): string =>
    `${/^[A-Z_\d]{2,}$/.test(name) ? 0 : /^[A-Z]/.test(name) ? 1 : 2}${name}`;
  const keyFunctions = [getCaseSortKey, (name: string) => name.toLowerCase()];
  const applySortKey = (key: (name: string) => string, entry: Import): string => key(entry.name ?? entry.module);
  const key = keyFunctions.find((candidateKey) =>
    retainedItems.every(
      (item, index) => applySortKey(candidateKey, retainedItems[index - 1] ?? item) <= applySortKey(candidateKey, item),
    ),
  );
  const entries: (ImportItem | Import)[] = [...retainedItems, ...mergedImports];
  if (key)
    entries.sort((a, b) =>
      applySortKey(key, a) < applySortKey(key, b) ? -1 : Number(applySortKey(key, a) > applySortKey(key, b)),
    );
  return entries.map((entry) => retainedItems.find((item) => item === entry)?.node ?? formatImportClause(entry));
}

/** Formats `imports` as one statement per module. */
function formatImportLines(imports: readonly Import[]): string[] {
  const lines = new Map<string, string[]>();
  for (const entry of imports) {
    const canShareStatement = entry.name !== undefined && entry.name !== "*";
    const prefix =
      (entry.isLazy ? "lazy " : "") + (canShareStatement ? `from ${entry.module} import ` : formatImport(entry));
    lines.set(prefix, canShareStatement ? [...(lines.get(prefix) ?? []), formatImportClause(entry)] : []);
  }
  return [...lines].map(([prefix, names]) => prefix + names.sort().join(", "));
}

/** Whether `statement` is the last statement of a block whose statements are all removed. */
function wouldEmptyBlock(statement: SyntaxNode, plans: Map<SyntaxNode, StatementPlan>): boolean {
  const isRemoved = (sibling: SyntaxNode): boolean => {
    const plan = plans.get(sibling);
    return (
      plan !== undefined &&
      [plan.retainedItems, plan.mergedImports, plan.insertedBefore, plan.insertedAfter].flat().length === 0
    );
  };
  const siblings = statement.parent?.type === "block" ? statement.parent.namedChildren : [];
  return siblings.at(-1) === statement && siblings.every(isRemoved);
}

function createLineDeletion(text: string, node: SyntaxNode): TextEdit {
  return { start: getLineStart(text, node.startIndex), end: getNextLineStart(text, node.endIndex), text: "" };
}

/** For a file with no leading import: inserts below its docstring, `__future__` imports and header comments. */
function insertImportsAtTop(text: string, root: SyntaxNode, imports: Import[]): TextEdit[] {
  if (imports.length === 0) return [];
  const lineEnd = detectLineEnding(text);
  const isHeaderStatement = (node: SyntaxNode, index: number): boolean =>
    node.type === "future_import_statement" || (index === 0 && node.namedChildren[0]?.type === "string");
  const lastHeaderStatement = root.namedChildren.findLast(isHeaderStatement);
  const start = lastHeaderStatement
    ? getNextLineStart(text, lastHeaderStatement.endIndex)
    : (/^(?:#.*\r?\n)*/.exec(text)?.[0].length ?? 0);
  const lines = formatImportLines(imports).map((line) => line + lineEnd);
  const blankLine = /^\r?\n/.test(text.slice(start, start + 2)) ? "" : lineEnd;
  return [{ start, end: start, text: `${lastHeaderStatement ? lineEnd : ""}${lines.join("")}${blankLine}` }];
}
