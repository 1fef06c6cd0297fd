import path from "node:path";
import { UNKNOWN, type InferredValue, type ModuleNode } from "./inferred-value.js";
import { getDecorators, getDefinitionName, getEnclosingClass, hasDecorator } from "../syntax/node-queries.js";
import type { SyntaxNode } from "../syntax/syntax-node.js";
import type { Module } from "./module.js";
import type { Resolver } from "./resolver.js";
import { walkScope } from "./scopes.js";

/** Whether pytest calls the function `definition` with fixtures, by parameter name. */
export function requestsFixtures(definition: SyntaxNode): boolean {
  return getDefinitionName(definition).startsWith("test_") || hasDecorator(definition, /^fixture$/);
}

/** Whether a `parametrize` mark in `source` may supply the parameter `name`, in place of a fixture. */
export function isParametrized(source: string, name: string): boolean {
  return source.includes("parametrize") && new RegExp(String.raw`parametrize\([^)]*\b${name}\b`).test(source);
}

/** Returns the paths of the `conftest.py` files that may apply to `file`, without the extension, nearest first. */
export function listConftestBasePaths(file: string): string[] {
  const segments = file.split("/").slice(0, -1);
  return [...segments.keys(), segments.length]
    .reverse()
    .map((depth) => path.posix.join(...segments.slice(0, depth), "conftest"));
}

/** Infers the value of an unannotated `parameter` of a test or a fixture from the project's fixture of that name. */
export function inferFixtureValue(resolver: Resolver, module: Module, parameter: SyntaxNode): InferredValue[] {
  const definition = parameter.parent?.parent;
  if (parameter.type !== "identifier" || !definition || !requestsFixtures(definition)) return [UNKNOWN];
  const name = parameter.text;
  if (isParametrized(module.file.text, name)) return [UNKNOWN];
  const fixture = findFixture(resolver, module, definition, name);
  if (!fixture) return [UNKNOWN];
  const yieldedNodes: SyntaxNode[] = [];
  walkScope(fixture.node, (node) => void (node.type === "yield" && yieldedNodes.push(node.namedChildren[0] ?? node)));
  const values =
    yieldedNodes.length > 0
      ? yieldedNodes.flatMap((node) => resolver.inferValues(fixture.module, node))
      : resolver.inferCall([{ kind: "function", ...fixture }]);
  return values.length > 0 ? values.map((value) => ({ ...value, origin: value.origin ?? fixture })) : [UNKNOWN];
}

/** Returns the nearest definition of `name` other than `requester`, if it is a fixture under that name. */
function findFixture(resolver: Resolver, module: Module, requester: SyntaxNode, name: string): ModuleNode | undefined {
  const testClass = getEnclosingClass(requester);
  // A base class may define the fixture.
  if (testClass?.childForFieldName("superclasses")?.namedChildren.length) return undefined;
  const conftests = listConftestBasePaths(module.file.base).flatMap(
    (base) => resolver.modules.findByBasePath(base) ?? [],
  );
  const scopes = [
    ...(testClass ? [{ module, node: testClass }] : []),
    ...[module, ...conftests]
      .filter(({ file }) => file.text.includes(name))
      .map((owner) => ({ module: owner, node: owner.root })),
  ];
  for (const scope of scopes) {
    const source = scope.module.getScope(scope.node).bindings.get(name)?.at(-1)?.source;
    if (!source) continue;
    if (source.kind !== "definition") return undefined;
    if (scope.module.name === module.name && source.node.startIndex === requester.startIndex) continue;
    const [decorator, secondDecorator] = getDecorators(source.node);
    const isFixture =
      hasDecorator(source.node, /^fixture$/) && !secondDecorator && !/\bname=/.test(decorator?.text ?? "");
    return isFixture ? { module: scope.module, node: scope.module.expandDefinition(source.node) } : undefined;
  }
  return undefined;
}
