import { definesMember, linearizeBases } from "../python/semantics/classes.js";
import { getDecorators, getLastName } from "../python/syntax/node-queries.js";
import type { ModuleNode, InferredValue } from "../python/semantics/inferred-value.js";
import type { Resolver } from "../python/semantics/resolver.js";
import { getArgumentNodes, type Parameter } from "../python/semantics/signature.js";
import type { SyntaxNode } from "../python/syntax/syntax-node.js";

/** Returns the constructor parameters that `dataclass` or `NamedTuple` generates, or undefined for any other class. */
export function getFieldParameters(resolver: Resolver, owner: ModuleNode): Parameter[] | undefined {
  const classes = linearizeBases(resolver, owner).filter((classValue) => !isNamedTuple(classValue));
  const isTuple = classes.length === 1 && linearizeBases(resolver, owner).length === 2;
  const fields = new Map<string, Parameter | undefined>();
  for (const classValue of classes.toReversed()) {
    if (
      classValue.kind !== "class" ||
      classValue.module.file.kind === "stub" ||
      definesMember(classValue, "__init__") ||
      definesMember(classValue, "__new__")
    )
      return undefined;
    const [decorator, secondDecorator] = getDecorators(classValue.node);
    const isDataclass =
      getLastName(decorator) === "dataclass" &&
      !secondDecorator &&
      getKeywordArgumentText(decorator, "init") === undefined;
    if (!isDataclass && !isTuple) return undefined;
    for (const [name, field] of collectFields(classValue, getKeywordArgumentText(decorator, "kw_only") === "True"))
      fields.set(name, field);
  }
  const parameters = [...fields.values()].filter((field) => field !== undefined);
  return parameters.toSorted((a, b) => Number(a.kind === "keyword") - Number(b.kind === "keyword"));
}

function isNamedTuple(base: InferredValue): boolean {
  return base.kind === "external" && base.path.endsWith(".NamedTuple");
}

/** A field that is not a constructor parameter maps to undefined. */
function collectFields({ module, node }: ModuleNode, isClassKeywordOnly: boolean): Map<string, Parameter | undefined> {
  const fields = new Map<string, Parameter | undefined>();
  let isKeywordOnly = isClassKeywordOnly;
  for (const [name, [binding]] of module.getScope(node).bindings) {
    if (binding?.source.kind !== "assignment" || !binding.source.annotation) continue;
    const { value, annotation } = binding.source;
    const call = getLastName(value) === "field" && value ? value : undefined;
    isKeywordOnly ||= annotation.text.endsWith("KW_ONLY");
    const isInitParameter =
      !/\bClassVar\b|KW_ONLY$/.test(annotation.text) && getKeywordArgumentText(call, "init") !== "False";
    const kind =
      (getKeywordArgumentText(call, "kw_only") ?? (isKeywordOnly ? "True" : "False")) === "True"
        ? "keyword"
        : "positional_or_keyword";
    const defaultValue = call
      ? (getKeywordArgumentText(call, "default") ?? getKeywordArgumentText(call, "default_factory"))
      : value?.text;
    fields.set(name, isInitParameter ? { name, kind, default: defaultValue, annotation: annotation.text } : undefined);
  }
  return fields;
}

function getKeywordArgumentText(call: SyntaxNode | undefined, keyword: string): string | undefined {
  const argument = call && getArgumentNodes(call).find((node) => node.childForFieldName("name")?.text === keyword);
  return argument?.childForFieldName("value")?.text;
}
