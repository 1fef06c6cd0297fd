import { inferFromAnnotation, inferCallResult } from "./annotations.js";
import { isBuiltin } from "./builtins.js";
import { inferMember, inferReceiver, inferSuperMember } from "./classes.js";
import { resolveModule, inferImportedValue, findModuleMember, findStarImportedName } from "./module-members.js";
import { inferFixtureValue } from "./fixtures.js";
import { findReachingDefinitions } from "./reaching-definitions.js";
import { memoize } from "../syntax/memoize.js";
import { getLastName, getLiteralType, getStringValue } from "../syntax/node-queries.js";
import {
  collectValues,
  deduplicateValues,
  createExternalReference,
  getExternalPath,
  UNKNOWN,
  excludeNone,
  type InferredValue,
  type ModuleProvider,
} from "./inferred-value.js";
import type { Module } from "./module.js";
import { getEnclosingScope, type Binding, type BindingSource } from "./scopes.js";
import { getArgumentNodes } from "./signature.js";
import type { SyntaxNode } from "../syntax/syntax-node.js";

const MAX_DEPTH = 150;
const MAX_CALL_DEPTH = 3;
const OPERATOR_METHODS: Record<string, string> = { "+": "__add__", "-": "__sub__", "*": "__mul__", "/": "__truediv__" };
const DYNAMIC_IMPORT_FUNCTION = /^(?:importlib\.import_module|pytest\.importorskip)$/;

/**
 * Statically infers the possible values of expressions. Results are cached, so a changed module needs a new resolver.
 */
export class Resolver {
  private depth = 0;
  private callDepth = 0;
  /** Returns the same string object for the same path, so that V8 hashes it once for all the caches that it keys. */
  private readonly getPathExtender = memoize((path: string) =>
    memoize((step: string) => (isAttributeStep(step) ? `${this.narrowPath(path)}.${step}` : path + step)),
  );

  constructor(readonly modules: ModuleProvider) {}

  /** Every possible value of the expression `node`. */
  inferValues(module: Module, node: SyntaxNode | null | undefined): InferredValue[] {
    if (!node) return [UNKNOWN];
    return this.getCachedValues(node) ?? this.computeOnce(node, () => deduplicateValues(this.evaluate(module, node)));
  }

  /** Computes and caches the values of `key`. During `compute` the cached result is empty, which terminates cycles. */
  computeOnce(key: SyntaxNode | Binding, compute: () => InferredValue[]): InferredValue[] {
    const cachedValues = this.getCachedValues(key);
    if (cachedValues) return cachedValues;
    if (this.depth > MAX_DEPTH) return [UNKNOWN];
    const memo = (key.memo = { owner: this, value: [] as InferredValue[] });
    this.depth++;
    try {
      return (memo.value = compute());
    } finally {
      this.depth--;
    }
  }

  /** Infers from a function's `body`, unless the call depth has reached `MAX_CALL_DEPTH`. */
  withCallDepthLimit(body: SyntaxNode, compute: () => InferredValue[]): InferredValue[] {
    if (this.callDepth >= MAX_CALL_DEPTH) return [UNKNOWN];
    this.callDepth++;
    try {
      return this.computeOnce(body, compute);
    } finally {
      this.callDepth--;
    }
  }

  inferAttribute(owners: InferredValue[], name: string): InferredValue[] {
    return deduplicateValues(
      collectValues(excludeNone(owners), (owner) => {
        if (owner.kind === "module") return findModuleMember(this, owner.module, name) ?? [UNKNOWN];
        if (owner.kind === "class" || owner.kind === "instance") return inferMember(this, owner, name);
        return [this.extendPath(owner, name)];
      }),
    );
  }

  inferCall(callees: InferredValue[]): InferredValue[] {
    return deduplicateValues(
      collectValues(excludeNone(callees), (callee): InferredValue[] => {
        if (callee.kind === "class") return [{ kind: "instance", module: callee.module, node: callee.node }];
        if (callee.kind === "function") return inferCallResult(this, callee);
        if (callee.kind !== "external") return [UNKNOWN];
        return callee.items ?? [this.extendPath(callee, "()")];
      }),
    );
  }

  inferSubscript(owners: InferredValue[]): InferredValue[] {
    return collectValues(excludeNone(owners), (owner) => {
      if (owner.kind === "class") return [owner];
      return owner.kind === "instance"
        ? this.inferCall(this.inferAttribute([owner], "__getitem__"))
        : [this.extendPath(owner, "[]")];
    });
  }

  /** The bindings of `name` that can reach `use`, and the scope that contains them. */
  findBindings(module: Module, name: string, use: SyntaxNode): { bindings: Binding[]; scope: SyntaxNode } | undefined {
    let isDeferred = false;
    let isInnermost = true;
    for (let scope = getEnclosingScope(use); scope; scope = getParentScope(module, scope), isInnermost = false) {
      const { bindings, outerNames } = module.getScope(scope);
      const nameBindings =
        scope.type === "class_definition" && !isInnermost && isDeferred ? undefined : bindings.get(name);
      const isFunction = scope.type === "function_definition" || scope.type === "lambda";
      if (nameBindings) {
        // An annotation may be a forward reference to a name defined later in its module.
        isDeferred ||= !scope.parent && (module.file.kind === "stub" || use.closest("type") !== null);
        const definitions =
          isDeferred && isFunction
            ? { bindings: nameBindings, isDefinite: true }
            : findReachingDefinitions(nameBindings, isDeferred ? undefined : use);
        const isLocal = isFunction && !outerNames.has(name);
        if (isLocal || (isFunction ? definitions.isDefinite : definitions.bindings.length > 0))
          return { bindings: definitions.bindings, scope };
      }
      isDeferred ||= isFunction || scope.type === "module";
    }
    return undefined;
  }

  inferBinding(module: Module, binding: Binding): InferredValue[] {
    const { source, block, identifier: node } = binding;
    const isUnreachableImport = (): boolean =>
      source.kind === "import" && block !== null && this.modules.isUnreachable?.({ module, node }) === true;
    return this.computeOnce(binding, () => (isUnreachableImport() ? [] : this.inferBindingSource(module, source)));
  }

  inferBindingSource(module: Module, source: BindingSource): InferredValue[] {
    switch (source.kind) {
      case "import":
        return inferImportedValue(this, module, source.imported);
      case "definition":
        if (source.node.type === "class_definition") return [{ kind: "class", module, node: source.node }];
        return [{ kind: "function", module, node: module.expandDefinition(source.node) }];
      case "parameter":
        return this.inferParameter(module, source.node);
      case "assignment": {
        const declaredValues = source.annotation ? inferFromAnnotation(this, module, source.annotation) : [UNKNOWN];
        const { value } = source;
        if (!value) return declaredValues;
        const isLiteral =
          getLiteralType(value) !== undefined && declaredValues.every((inferredValue) => !("items" in inferredValue));
        const values = isLiteral || declaredValues.includes(UNKNOWN) ? this.inferValues(module, value) : declaredValues;
        return values.map((inferredValue) => ({ ...inferredValue, origin: { module, node: value } }));
      }
      case "with":
        return this.inferCall(this.inferAttribute(this.inferValues(module, source.value), "__enter__"));
      case "for":
        return this.inferValues(module, source.value).flatMap(
          (inferredValue) => ("items" in inferredValue && inferredValue.items) || [UNKNOWN],
        );
      case "except":
        return source.value?.type === "tuple" ? [UNKNOWN] : this.inferCall(this.inferValues(module, source.value));
      case "unpacked":
        return [source.value ? { kind: "unknown", origin: { module, node: source.value, isPartial: true } } : UNKNOWN];
      default:
        return [];
    }
  }

  private getCachedValues({ memo }: SyntaxNode | Binding): InferredValue[] | undefined {
    return memo?.owner === this ? (memo.value as InferredValue[]) : undefined;
  }

  /** `step` is `()`, `[]` or an attribute name. */
  private extendPath(receiver: InferredValue, step: string): InferredValue {
    const path = getExternalPath(receiver);
    if (!path) return UNKNOWN;
    const extended = createExternalReference(this.getPathExtender(path)(step));
    if (extended.kind !== "external" || receiver.kind !== "external") return extended;
    if (isAttributeStep(step)) extended.imported = receiver.imported;
    if (step === "__enter__") extended.items = receiver.items;
    return extended;
  }

  private narrowPath(path: string): string {
    return this.modules.narrow?.(path) ?? path;
  }

  private evaluate(module: Module, node: SyntaxNode): InferredValue[] {
    if (node.type === "identifier") return this.inferVariable(module, node);
    const { 0: first, 1: second, 2: third } = node.namedChildren;
    const inferChild = (child: SyntaxNode | undefined): InferredValue[] => this.inferValues(module, child);
    switch (node.type) {
      case "attribute":
        if (first?.type === "call" && first.namedChildren[0]?.text === "super")
          return inferSuperMember(this, module, node);
        return this.inferAttribute(inferChild(first), second?.text ?? "");
      case "call":
        return this.inferCallExpression(module, node);
      case "subscript":
        return this.inferSubscript(inferChild(first));
      case "parenthesized_expression":
      case "await":
        return inferChild(first);
      case "named_expression":
        return inferChild(second);
      case "conditional_expression":
        return [...inferChild(first), ...inferChild(third)];
      case "boolean_operator":
        return [...inferChild(first), ...inferChild(second)];
      case "binary_operator": {
        const method = OPERATOR_METHODS[node.operator];
        const type = first && getLiteralType(first);
        if (type === "str" || type === "list") return [createExternalReference(`builtins.${type}()`)];
        return method ? this.inferCall(this.inferAttribute(inferChild(first), method)) : [UNKNOWN];
      }
      default:
        return node.type === "none" || getLiteralType(node) ? [{ kind: "literal", module, node }] : [UNKNOWN];
    }
  }

  private inferVariable(module: Module, identifier: SyntaxNode): InferredValue[] {
    const name = identifier.text;
    const lookup = this.findBindings(module, name, identifier);
    if (!lookup) {
      const scopes = [getEnclosingScope(identifier), module.root].filter((scope) => scope?.type === "module");
      const starImportedValues = scopes.map((scope) => findStarImportedName(this, module, name, scope)).find(Boolean);
      return starImportedValues ?? [isBuiltin(name) ? createExternalReference(`builtins.${name}`) : UNKNOWN];
    }
    const narrowedClass = findIsinstanceClass(identifier, lookup.bindings);
    if (narrowedClass) return inferFromAnnotation(this, module, narrowedClass);
    const values = collectValues(lookup.bindings, (binding) => this.inferBinding(module, binding));
    const mayHaveOtherValues =
      lookup.bindings.length === 0 || (lookup.scope === module.root && module.globalNames.has(name));
    return mayHaveOtherValues ? [...values, UNKNOWN] : values;
  }

  private inferCallExpression(module: Module, call: SyntaxNode): InferredValue[] {
    const callees = this.inferValues(module, call.childForFieldName("function"));
    const path = (callees.length === 1 && callees[0]?.kind === "external" && callees[0].path) || "";
    const first = path ? getArgumentNodes(call)[0] : undefined;
    if (first && /^typing(?:_extensions)?\.cast$/.test(path)) return inferFromAnnotation(this, module, first);
    if (first && /^copy\.(?:deep)?copy$/.test(path)) return this.inferValues(module, first);
    const moduleName = DYNAMIC_IMPORT_FUNCTION.test(path) ? getStringValue(first) : undefined;
    return moduleName ? [resolveModule(this, module, moduleName)] : this.inferCall(callees);
  }

  private inferParameter(module: Module, parameter: SyntaxNode): InferredValue[] {
    const stars = /^\**/.exec(parameter.text)?.[0];
    if (stars) return [createExternalReference(stars === "*" ? "builtins.tuple()" : "builtins.dict()")];
    const annotation = parameter.childForFieldName("type");
    const declaredValues = annotation ? inferFromAnnotation(this, module, annotation) : [UNKNOWN];
    const definition = parameter.parent?.parent;
    const isFirst = definition && parameter.parent?.namedChildren[0] === parameter;
    const receiver = isFirst && declaredValues.includes(UNKNOWN) ? inferReceiver(module, definition) : undefined;
    if (receiver) return [receiver];
    return annotation ? declaredValues : inferFixtureValue(this, module, parameter);
  }
}

function isAttributeStep(step: string): boolean {
  return step !== "()" && step !== "[]";
}

/** A doctest has a separate root node, whose parent scope is its module. */
function getParentScope(module: Module, scope: SyntaxNode): SyntaxNode | undefined {
  return scope.parent ? getEnclosingScope(scope) : scope === module.root ? undefined : module.root;
}

/** `C`, when the variable is read under `if isinstance(variable, C):` and was not assigned since. */
function findIsinstanceClass(identifier: SyntaxNode, bindings: Binding[]): SyntaxNode | undefined {
  for (let block = identifier.closest("block"); block; block = block.closest("block")) {
    const test = block.field === "consequence" ? block.parent?.childForFieldName("condition") : null;
    if (test?.type !== "call" || getLastName(test) !== "isinstance") continue;
    const [subject, type] = getArgumentNodes(test);
    if (subject?.text === identifier.text)
      return bindings.every(({ startOffset }) => startOffset < test.endIndex) ? type : undefined;
  }
  return undefined;
}
