import { getLibraryName } from "../../packs/pattern.js";
import { isVariableRead } from "../../python/semantics/scopes.js";
import { memoizeWeakly } from "../../python/syntax/memoize.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import type { ProjectFile } from "../types.js";
import type { MatchContext } from "./match-state.js";
import { unwrapNode } from "./node-kinds.js";

const CONTAINER_TYPES = ["list", "tuple", "dictionary"];
/** Constants are excluded, because a variable that holds one is a setting, which a rewrite must not fold. */
const FOLLOWED_TYPES = ["call", "subscript", "attribute", ...CONTAINER_TYPES];
const SCOPE_TYPES = ["function_definition", "class_definition", "lambda", "module"];

/** A variable that is assigned exactly once, by a statement of the form `name = value`. */
export interface LocalVariable {
  statement: SyntaxNode;
  value: SyntaxNode;
  reads: readonly SyntaxNode[];
  /** Whether it is read exactly once, so that nothing else can observe or mutate `value`. */
  isSingleUse: boolean;
}

/** Whether `pattern` is a proper part of the rule's pattern that may match the value of a variable. */
export function isFollowablePattern({ pack, rootPattern }: MatchContext, pattern: SyntaxNode): boolean {
  return (
    rootPattern !== undefined &&
    pattern !== rootPattern &&
    FOLLOWED_TYPES.includes(pattern.type) &&
    !getLibraryName(pattern, pack.roots)
  );
}

/** Returns the node types of the followable parts of the rule's pattern. */
export function getFollowableTypes(context: MatchContext): Set<string> {
  const parts = context.rootPattern?.descendantsOfType(FOLLOWED_TYPES) ?? [];
  return new Set(parts.filter((part) => isFollowablePattern(context, part)).map(({ type }) => type));
}

/** Returns the variable that `identifier` reads, if it is assigned earlier in the same scope. */
export function findReadVariable(file: ProjectFile, identifier: SyntaxNode): LocalVariable | undefined {
  const assignment = identifier.type === "identifier" ? file.getAssignedValue(identifier)?.parent : undefined;
  const variable = assignment ? getAssignedVariable(file, assignment) : undefined;
  const isReadInScope =
    variable?.reads.includes(identifier) &&
    variable.statement.endIndex <= identifier.startIndex &&
    variable.statement.closest(...SCOPE_TYPES) === identifier.closest(...SCOPE_TYPES);
  return isReadInScope ? variable : undefined;
}

/** Returns the variable that `assignment` defines. A container with several reads is excluded: it may be mutated. */
export function getAssignedVariable(file: ProjectFile, assignment: SyntaxNode): LocalVariable | undefined {
  return getVariableCache(file)(assignment);
}

const getVariableCache = memoizeWeakly((file: ProjectFile) =>
  memoizeWeakly((assignment: SyntaxNode): LocalVariable | undefined => {
    const [target, right] = [assignment.childForFieldName("left"), assignment.childForFieldName("right")];
    const [statement, scope] = [assignment.parent, assignment.closest(...SCOPE_TYPES)];
    if (assignment.type !== "assignment" || statement?.type !== "expression_statement") return undefined;
    if (target?.type !== "identifier" || !right || !scope || scope.type === "class_definition") return undefined;
    if (file.findBindings(target.text, target).length !== 1) return undefined;
    const value = unwrapNode(right);
    const reads = file.getIdentifiers(target.text).filter((node) => scope.contains(node) && isVariableRead(node));
    const isSingleUse = reads.length === 1 && !(scope.type === "module" && file.isImportedElsewhere(target.text));
    return isSingleUse || !CONTAINER_TYPES.includes(value.type) ? { statement, value, reads, isSingleUse } : undefined;
  }),
);
