import { findReachingDefinitions } from "./reaching-definitions.js";
import { getEnclosingClass, getDefinitionName, hasDecorator, getLastName } from "../syntax/node-queries.js";
import {
  collectValues,
  isDottedName,
  UNKNOWN,
  excludeNone,
  type ModuleNode,
  type InferredValue,
} from "./inferred-value.js";
import { memoize, memoizeWeakly } from "../syntax/memoize.js";
import type { Module } from "./module.js";
import type { Resolver } from "./resolver.js";
import { toAssignmentSource, type Binding, type BindingSource } from "./scopes.js";
import { getArgumentNodes, getParameters } from "./signature.js";
import type { SyntaxNode } from "../syntax/syntax-node.js";

const MEMBERLESS_BASE = /^(?:builtins\.object|abc\.ABC|typing(?:_extensions)?\.(?:Generic|Protocol))$/;
const PROPERTY_DECORATOR = /property|cache_readonly|memoized_attribute|reify|lazy_?attr/i;

/** The class followed by its ancestors, each before its bases (MRO). Each has kind `class`, `outside` or `unknown`. */
export function linearizeBases(resolver: Resolver, { module, node }: ModuleNode): InferredValue[] {
  return resolver.computeOnce(node, () => {
    const baseNodes = node.childForFieldName("superclasses")?.namedChildren ?? [];
    const ancestors = baseNodes
      .filter(({ type }) => type !== "keyword_argument")
      .flatMap((base) =>
        excludeNone(resolver.inferValues(module, base.type === "subscript" ? base.namedChildren[0] : base)),
      )
      .flatMap((base): InferredValue[] => {
        if (base.kind === "class") return linearizeBases(resolver, base);
        if (base.kind !== "external" || !isDottedName(base.path)) return [UNKNOWN];
        return MEMBERLESS_BASE.test(base.path) ? [] : [{ kind: "external", path: base.path, imported: base.imported }];
      });
    const getIdentity = (ancestor: InferredValue): unknown =>
      "node" in ancestor ? ancestor.node : "path" in ancestor && ancestor.path;
    const identities = ancestors.map(getIdentity);
    return [
      { kind: "class", module, node },
      ...ancestors.filter((ancestor, index) => identities.lastIndexOf(getIdentity(ancestor)) === index),
    ];
  });
}

/** Infers the value of `self` or `cls` in a method. */
export function inferReceiver(module: Module, definition: SyntaxNode): InferredValue | undefined {
  const node = definition.type === "function_definition" ? getEnclosingClass(definition) : undefined;
  if (!node || hasDecorator(definition, /^staticmethod$/)) return undefined;
  const isClassMethod =
    hasDecorator(definition, /^class(?:method|property)$/) ||
    /^__(?:new|init_subclass|class_getitem)__$/.test(getDefinitionName(definition)) ||
    getParameters(definition)[0]?.name === "cls";
  return { kind: isClassMethod ? "class" : "instance", module, node };
}

export function isProperty(value: InferredValue): boolean {
  return value.kind === "function" && hasDecorator(value.node, PROPERTY_DECORATOR);
}

/** The value of a member of a class or an instance. */
export function inferMember(
  resolver: Resolver,
  owner: InferredValue & ModuleNode,
  name: string,
  skipCount = 0,
): InferredValue[] {
  const classes = linearizeBases(resolver, owner).slice(skipCount);
  const declaredValues = findDeclaredMember(resolver, owner, classes, name);
  if (declaredValues)
    return collectValues(declaredValues, (value) => (isProperty(value) ? resolver.inferCall([value]) : [value]));
  const bases = classes.filter(({ kind }) => kind !== "class");
  const paths = bases.map((base) =>
    base.kind === "external" ? `${base.path}${owner.kind === "class" ? "" : "()"}.${name}` : null,
  );
  const existingIndex = paths.length > 1 ? paths.findIndex((path) => path && resolver.modules.has?.(path)) : 0;
  const index =
    existingIndex === -1 ? paths.findIndex((path) => path && resolver.modules.has?.(path) !== false) : existingIndex;
  const [path, base] = [paths[index], bases[index]];
  if (!path || base?.kind !== "external") return [UNKNOWN];
  return [{ kind: "external", path, imported: base.imported, otherBasePaths: paths.toSpliced(index, 1) }];
}

/** `super().name` */
export function inferSuperMember(resolver: Resolver, module: Module, attribute: SyntaxNode): InferredValue[] {
  const method = attribute.closest("function_definition");
  const receiver = method ? inferReceiver(module, method) : undefined;
  if (!receiver || !("node" in receiver)) return [UNKNOWN];
  const [classArgument] = getArgumentNodes(attribute.namedChildren[0] as SyntaxNode);
  if (classArgument && classArgument.text !== getDefinitionName(receiver.node)) return [UNKNOWN];
  return inferMember(resolver, receiver, getLastName(attribute), 1);
}

/** Finds `name` in the first of `classes` that declares it, in its body or on `self`. A property is not evaluated. */
export function findDeclaredMember(
  resolver: Resolver,
  owner: InferredValue,
  classes: InferredValue[],
  name: string,
): InferredValue[] | undefined {
  const candidateClasses = classes.filter(
    (classValue): classValue is InferredValue & ModuleNode => classValue.kind === "class",
  );
  const declaringClass = candidateClasses.find((classValue) => definesMember(classValue, name));
  const declaredValues = declaringClass ? inferClassBodyMember(resolver, declaringClass, name) : [];
  if (declaredValues.some(({ kind }) => kind === "function")) {
    return declaredValues.map((value) => (value.kind === "function" ? { ...value, receiver: owner } : value));
  }
  const stores: { module: Module; source: BindingSource }[] = [];
  for (const classValue of candidateClasses)
    for (const source of getSelfAssignments(classValue)(name)) stores.push({ module: classValue.module, source });
  if (!declaringClass && stores.length === 0) return undefined;
  if (declaringClass && isAnnotated(declaringClass, name)) return declaredValues;
  const annotatedStores = stores.filter(({ source }) => source.kind === "assignment" && source.annotation);
  const storedValues = collectValues(annotatedStores.length > 0 ? annotatedStores : stores, ({ module, source }) => {
    const statement = "value" in source ? source.value?.parent : undefined;
    const computeValue = (): InferredValue[] => resolver.inferBindingSource(module, source);
    return statement ? resolver.withCallDepthLimit(statement, computeValue) : computeValue();
  });
  return [...storedValues, ...declaredValues];
}

function isAnnotated({ module, node }: ModuleNode, name: string): boolean {
  const bindings = module.getScope(node).bindings.get(name) ?? [];
  return bindings.some(({ source }) => source.kind === "assignment" && source.annotation !== null);
}

/** Caches a syntactic query for each class definition, because the values that describe a class have no identity. */
function memoizePerClass<V>(compute: (owner: ModuleNode) => V): (owner: ModuleNode) => V {
  const getModuleCache = memoizeWeakly((module: Module) => memoize((node: SyntaxNode) => compute({ module, node })));
  return ({ module, node }) => getModuleCache(module)(node);
}

/** The bindings of a name that reach the end of the class body. Undefined if the body does not bind the name. */
const getMemberBindings = memoizePerClass(({ module, node }) =>
  memoize((name: string): Binding[] | undefined => {
    const bindings = module.mayContainName(node, name) ? module.getScope(node).bindings.get(name) : undefined;
    if (!bindings) return undefined;
    const getters = bindings.filter(
      ({ source }) => source.kind !== "definition" || !hasDecorator(source.node, /^(?:setter|deleter)$/),
    );
    return findReachingDefinitions(getters.length > 0 ? getters : bindings).bindings;
  }),
);

function inferClassBodyMember(resolver: Resolver, owner: ModuleNode, name: string): InferredValue[] {
  const memberValues = collectValues(getMemberBindings(owner)(name) ?? [], (binding) => {
    const { source } = binding;
    // An object created in a class body may be a descriptor, whose `__get__` returns a different value.
    const isCallResult = source.kind === "assignment" && !source.annotation && source.value?.type === "call";
    const values = resolver.inferBinding(owner.module, binding);
    return isCallResult ? [...values.filter((value) => !isDescriptor(resolver, value)), UNKNOWN] : values;
  });
  return memberValues.length > 0 ? memberValues : [UNKNOWN];
}

function isDescriptor(resolver: Resolver, value: InferredValue): boolean {
  return (
    value.kind === "instance" && linearizeBases(resolver, value).some((ancestor) => definesMember(ancestor, "__get__"))
  );
}

/** Whether a class binds the name in its own body. */
export function definesMember(value: InferredValue, name: string): boolean {
  return value.kind === "class" && getMemberBindings(value)(name) !== undefined;
}

export function getMethods({ module, node }: ModuleNode): SyntaxNode[] {
  const bindings = [...module.getScope(node).bindings.values()].flat();
  return bindings.flatMap(({ source }) =>
    source.kind === "definition" && source.node.type === "function_definition" ? [source.node] : [],
  );
}

const SELF_ASSIGNMENT =
  /\b(?:self|cls)\.(\w+)(?=(?:\s*,\s*\(?\*?[\w.]+\)?)*\)?\s*(?::[^=\n]+)?=(?!=))|\bas (?:self|cls)\.(\w+)/g;

/** Maps each attribute name to the methods that appear to assign `self.name`. Matches text, so no body is parsed. */
export const indexSelfAssignments = memoizePerClass((owner): Map<string, Set<SyntaxNode>> => {
  const methods = new Map<string, Set<SyntaxNode>>();
  for (const method of getMethods(owner)) {
    for (const [, assignedName, withTargetName] of owner.module.getSourceText(method).matchAll(SELF_ASSIGNMENT)) {
      const name = assignedName ?? withTargetName ?? "";
      methods.set(name, (methods.get(name) ?? new Set()).add(method));
    }
  }
  return methods;
});

const getSelfAssignments = memoizePerClass((owner) => {
  const getAssignmentTargets = memoize((method: SyntaxNode) =>
    owner.module
      .findInBody(method, "attribute", SELF_ASSIGNMENT)
      .filter((node) => isAssignmentTarget(node) && /^(?:self|cls)$/.test(node.namedChildren[0]?.text ?? "")),
  );
  return memoize((name: string): BindingSource[] =>
    [...((owner.module.mayContainName(owner.node, name) && indexSelfAssignments(owner).get(name)) || [])]
      .flatMap(getAssignmentTargets)
      .filter((attribute) => getLastName(attribute) === name)
      .map(({ parent }) =>
        parent?.type === "assignment" ? toAssignmentSource(parent) : { kind: "unpacked", value: null },
      ),
  );
});

/** Whether an attribute is assigned to, rather than read. */
export function isAssignmentTarget({ parent, field }: SyntaxNode): boolean {
  if (field === "left") return parent?.type === "assignment" || parent?.type === "for_statement";
  return /^(?:pattern_list|tuple_pattern|list_pattern|as_pattern_target)$/.test(parent?.type ?? "");
}

/** The `super().method(**kwargs)` call, if it is the method's only use of `**kwargs`. */
export function findKwargsForwardingCall({ module, node }: ModuleNode): SyntaxNode | undefined {
  const kwargs = getParameters(node).find(({ kind }) => kind === "kwargs")?.name;
  if (!kwargs || !module.getSourceText(node).includes("super(")) return undefined;
  const [firstUse, secondUse] = module.findInBody(node, "identifier", kwargs).filter(({ text }) => text === kwargs);
  const call = firstUse?.parent?.type === "dictionary_splat" && !secondUse ? firstUse.closest("call") : null;
  return call && call.text.startsWith("super(") && getLastName(call) === getDefinitionName(node) ? call : undefined;
}
