import { parsePlaceholder } from "../../packs/pattern.js";
import { toArray, type Condition } from "../../packs/schema.js";
import { memoizeWeakly } from "../../python/syntax/memoize.js";
import { getLastName } from "../../python/syntax/node-queries.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import type { ProjectFile } from "../types.js";
import { findReadVariable } from "./local-variables.js";
import type { MatchContext } from "./match-state.js";
import { isSameOrSubclass } from "./name-resolution.js";
import { hasText, unwrapNode } from "./node-kinds.js";

/** Calls that one test accepts or rejects together. `subject` is the tested node of the first call. */
interface CallGroup {
  subject: SyntaxNode;
  calls: SyntaxNode[];
}

/**
 * Returns the only calls that `pattern` can match, if it is `$callee(...)` with an `is` condition on `callee`, or
 * `x.$method(...)` with a `text` condition on `method`. Tests each distinct callee once, instead of each call.
 */
export function findCallsByCallee(context: MatchContext, pattern: SyntaxNode): SyntaxNode[] | undefined {
  const callee = pattern.type === "call" ? pattern.namedChildren[0] : undefined;
  const classNames = getPlaceholderCondition(context, callee)?.is;
  if (classNames) {
    const isAccepted = (node: SyntaxNode): boolean =>
      toArray(classNames).some((name) => isSameOrSubclass(context, node, name));
    return selectCalls(groupCallsBySymbol(context.file), isAccepted);
  }
  const methodPattern = getPlaceholderCondition(context, callee?.childForFieldName("attribute"))?.text;
  return methodPattern
    ? selectCalls(groupCallsByMethodName(context.file), (node) => hasText([node], methodPattern))
    : undefined;
}

function getPlaceholderCondition({ where }: MatchContext, node: SyntaxNode | null | undefined): Condition | undefined {
  const placeholder = node && parsePlaceholder(node);
  return placeholder && !placeholder.isVariadic ? where[placeholder.name] : undefined;
}

function selectCalls(groups: CallGroup[], isAccepted: (subject: SyntaxNode) => boolean): SyntaxNode[] {
  return groups.filter(({ subject }) => isAccepted(subject)).flatMap(({ calls }) => calls);
}

const groupCallsBySymbol = memoizeWeakly((file: ProjectFile) =>
  groupCalls(
    file,
    (callee) => callee,
    (callee) => {
      const name = file.resolveExternalName(callee);
      return name === undefined ? file.isClassCandidate(callee) && callee : `${name} ${getLastName(callee)}`;
    },
  ),
);

const groupCallsByMethodName = memoizeWeakly((file: ProjectFile) =>
  groupCalls(
    file,
    (callee) => (findReadVariable(file, callee)?.value ?? callee).childForFieldName("attribute"),
    ({ text }) => text,
  ),
);

/** Omits the calls that have no subject, or whose key is false. */
function groupCalls(
  file: ProjectFile,
  getSubject: (callee: SyntaxNode) => SyntaxNode | null,
  getKey: (subject: SyntaxNode) => string | SyntaxNode | false,
): CallGroup[] {
  const groups = new Map<string | SyntaxNode, CallGroup>();
  for (const call of file.getNodes("call")) {
    const callee = call.namedChildren[0];
    const subject = callee && file.isInFocus(call) && getSubject(unwrapNode(callee));
    const key = subject && getKey(subject);
    if (!subject || !key) continue;
    const group = groups.get(key);
    if (group) group.calls.push(call);
    else groups.set(key, { subject, calls: [call] });
  }
  return [...groups.values()];
}
