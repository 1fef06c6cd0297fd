import { isProperty } from "../python/semantics/classes.js";
import { getEnclosingClass, getDefinitionName } from "../python/syntax/node-queries.js";
import { isDottedName, type InferredValue } from "../python/semantics/inferred-value.js";
import { lazy } from "../python/syntax/memoize.js";
import type { Resolver } from "../python/semantics/resolver.js";
import type { SyntaxNode } from "../python/syntax/syntax-node.js";
import { getCallParameters } from "./callee.js";
import { getDeprecationMessage } from "./deprecations.js";
import type { ApiSymbol } from "./types.js";

export function createApiSymbol(
  resolver: Resolver,
  requestedName: string,
  values: InferredValue[],
  warning?: string,
): ApiSymbol {
  const [first] = values;
  const kind = first?.kind === "module" || first?.kind === "class" || first?.kind === "function" ? first.kind : "value";
  const getParameters = lazy(() => getCallParameters(resolver, values));
  const getDeprecation = lazy(() => warning ?? getDeprecationMessage(resolver, values));
  return {
    name: (first && getQualifiedDefinitionName(first)) ?? requestedName,
    kind: first && isProperty(first) ? "property" : kind,
    values,
    get parameters() {
      return getParameters();
    },
    get deprecation() {
      return getDeprecation();
    },
  };
}

export function getQualifiedDefinitionName(inferredValue: InferredValue): string | undefined {
  if (inferredValue.kind === "module") return inferredValue.module.name;
  if (inferredValue.kind === "external") return isDottedName(inferredValue.path) ? inferredValue.path : undefined;
  if (inferredValue.kind !== "class" && inferredValue.kind !== "function") return undefined;
  const names: string[] = [];
  for (let node: SyntaxNode | undefined = inferredValue.node; node; node = getEnclosingClass(node))
    names.unshift(getDefinitionName(node));
  return [inferredValue.module.name, ...names].join(".");
}
