import { findDeclaredMember, linearizeBases, getMethods, indexSelfAssignments } from "../python/semantics/classes.js";
import {
  findDeclaredName,
  resolveModule,
  getExportList,
  findModuleMember,
  findSubmodule,
} from "../python/semantics/module-members.js";
import { isTypeCheckingOnly } from "../python/semantics/reaching-definitions.js";
import { getFromImportModule } from "../python/semantics/imports.js";
import { getDefinitionName, getLastName, getStringValue } from "../python/syntax/node-queries.js";
import { UNKNOWN, type ModuleNode, type InferredValue } from "../python/semantics/inferred-value.js";
import { memoizeWeakly } from "../python/syntax/memoize.js";
import type { Module } from "../python/semantics/module.js";
import type { Resolver } from "../python/semantics/resolver.js";
import { walk, type SyntaxNode } from "../python/syntax/syntax-node.js";
import type { SymbolLookup } from "./types.js";
import { resolveReturnedFunction, traceCall, type CallEffects } from "./call-interpreter.js";
import { createConstant } from "./abstract-values.js";

/** The result of looking up one segment of a dotted name. */
export type MemberLookup =
  | { state: "present"; values: InferredValue[]; warning?: string }
  | Omit<SymbolLookup & { state: "missing" }, "name">
  | (SymbolLookup & { state: "unknown" });

const PLAIN_BASE_PATTERN = /^(?:builtins\.\w+|(?:collections(?:\.abc)?|typing|enum)\.\w+)$/;

export function lookUpMember(resolver: Resolver, owner: InferredValue, name: string): MemberLookup {
  if (owner.kind === "module") return lookUpModuleMember(resolver, owner.module, name);
  return owner.kind === "class" || owner.kind === "instance"
    ? lookUpClassMember(resolver, owner, name)
    : { state: "unknown" };
}

function lookUpModuleMember(resolver: Resolver, module: Module, name: string): MemberLookup {
  const declaredValues = findDeclaredName(resolver, module, name);
  const submoduleValues = findSubmodule(resolver, module, name) ?? [];
  const resolveValues = (): InferredValue[] => findModuleMember(resolver, module, name) ?? [UNKNOWN];
  const isOnlyForTypeChecking =
    declaredValues &&
    module
      .getScope()
      .bindings.get(name)
      ?.every(({ identifier }) => isTypeCheckingOnly(identifier));
  if ((declaredValues && !isOnlyForTypeChecking) || submoduleValues.length > 0) {
    const values = resolveValues();
    return {
      state: "present",
      values: values.some(({ kind }) => kind === "module") ? values : [...values, ...submoduleValues],
    };
  }
  if (/^__\w+__$/.test(name) && !/version/.test(name)) return { state: "unknown" };
  const getattrLookup = lookUpViaGetattr(resolver, findModuleGetattr(resolver, module), name);
  if (getattrLookup.state === "present") return { ...getattrLookup, values: resolveValues() };
  if (getattrLookup.state === "missing" && getattrLookup.message !== undefined) return getattrLookup;
  const undeclared =
    getUndeclaredNameSource(resolver, module) ?? (getattrLookup.state === "unknown" ? "code" : undefined);
  if (!undeclared) return getattrLookup;
  const stub = module.file.stub?.();
  const isAdvertised =
    isOnlyForTypeChecking ||
    isEnumMember(module, name) ||
    getExportList(module).names.has(name) ||
    (stub && findDeclaredName(resolver, stub, name));
  return isAdvertised ? { state: "present", values: resolveValues() } : { state: "unknown", undeclared };
}

/** A module that defines names at run time often copies them from its enums. */
function isEnumMember(module: Module, name: string): boolean {
  const isEnum = (node: SyntaxNode): boolean => /Enum|Flag/.test(node.childForFieldName("superclasses")?.text ?? "");
  return module.root
    .descendantsOfType("class_definition")
    .some((node) => isEnum(node) && module.getScope(node).bindings.has(name));
}

type Getattr = Parameters<typeof traceCall>[1] | "unanalyzed" | undefined;

function findModuleGetattr(resolver: Resolver, module: Module): Getattr {
  const [inferredValue] = module.getScope().bindings.has("__getattr__")
    ? (findDeclaredName(resolver, module, "__getattr__") ?? [])
    : [];
  if (!inferredValue) return undefined;
  const { origin } = inferredValue;
  if (origin?.node.type !== "call") return inferredValue.kind === "function" ? inferredValue : "unanalyzed";
  return (
    (!origin.isPartial &&
      resolveReturnedFunction({ resolver, module: origin.module, variables: new Map(), depth: 0 }, origin.node)) ||
    "unanalyzed"
  );
}

/** Traces `getattr` for `name`. The name counts as handled if the result differs from that for a nonexistent name. */
function lookUpViaGetattr(resolver: Resolver, getattr: Getattr, name: string): MemberLookup {
  if (!getattr || getattr === "unanalyzed") return { state: getattr ? "unknown" : "missing" };
  const traceGetattr = (attributeName: string): CallEffects =>
    traceCall(resolver, getattr, {
      positional: [createConstant(attributeName)],
      keywords: new Map(),
      hasUnknownArguments: false,
    });
  const [{ exit, warning, mayReturnEarly }, controlEffects] = [traceGetattr(name), traceGetattr("no_such_name")];
  const handlesName = exit?.node !== controlEffects.exit?.node;
  if (exit?.kind === "raise" && handlesName) return { state: "missing", message: exit.message ?? "" };
  if (exit?.kind === "raise" && !mayReturnEarly) return { state: "missing" };
  return handlesName || (warning && !controlEffects.warning)
    ? { state: "present", values: [UNKNOWN], warning }
    : { state: "unknown" };
}

/** Code with a parse error may declare any name. */
const hasParseErrors = memoizeWeakly((code: SyntaxNode): boolean =>
  code.descendantsOfType("ERROR").some((error) => !error.closest("function_definition")),
);

const MODULE_LEVEL_WRITE_PATTERN = /\b(?:globals|locals|vars)\(\)|\bexec\(|\bsys\.modules\b(?!\s*[:)])|\b__path__\b/;
const FUNCTION_LEVEL_WRITE_PATTERN =
  /\bglobals\(\)(?:\[.*\]\s*=[^=]|\.update|\.setdefault)|=\s*globals\(\)$|\bexec\(.*globals|setattr\(\s*sys\.modules|\bsys\.modules\[__name__\]/m;

const definesDynamicNames = memoizeWeakly((module: Module): boolean => {
  if (!MODULE_LEVEL_WRITE_PATTERN.test(module.file.text)) return false;
  if (MODULE_LEVEL_WRITE_PATTERN.test(module.root.text.replace(/#.*/g, ""))) return true;
  const functions = module.root.descendantsOfType(["function_definition", "class_definition"]);
  return functions.some(
    (node) =>
      !/^__(?:getattr|dir)__$/.test(getDefinitionName(node)) &&
      FUNCTION_LEVEL_WRITE_PATTERN.test(module.getSourceText(node)),
  );
});

/** Returns the source of a module's undeclared names, or undefined if it has none. */
function getUndeclaredNameSource(
  resolver: Resolver,
  module: Module,
  visitedModules = new Set<Module>(),
): "code" | "unanalyzed" | undefined {
  if (module.file.kind === "compiled") return "unanalyzed";
  if (visitedModules.has(module)) return undefined;
  visitedModules.add(module);
  const sources = module.getScope().starImports.map((statement) => {
    const importedModule = resolveModule(resolver, module, getFromImportModule(statement));
    if (importedModule.kind !== "module") return "unanalyzed";
    return getExportList(importedModule.module).isComplete
      ? undefined
      : getUndeclaredNameSource(resolver, importedModule.module, visitedModules);
  });
  if (sources.includes("unanalyzed") || hasParseErrors(module.root)) return "unanalyzed";
  return definesDynamicNames(module) || sources.includes("code") ? "code" : undefined;
}

function lookUpClassMember(resolver: Resolver, owner: InferredValue & ModuleNode, name: string): MemberLookup {
  const classes = linearizeBases(resolver, owner);
  const values = findDeclaredMember(resolver, owner, classes, name);
  if (values) return { state: "present", values };
  const parsedClasses = classes.filter(
    (classValue): classValue is InferredValue & ModuleNode => classValue.kind === "class",
  );
  const [getattr] = findDeclaredMember(resolver, owner, classes, "__getattr__") ?? [];
  const getattrLookup = lookUpViaGetattr(
    resolver,
    getattr?.kind === "function" ? getattr : getattr && "unanalyzed",
    name,
  );
  if (getattrLookup.state === "present" || (getattrLookup.state === "missing" && getattrLookup.message !== undefined))
    return getattrLookup;
  const externalBases = classes.filter(({ kind }) => kind !== "class");
  if (
    BUILTIN_MEMBER_PATTERN.test(name) &&
    externalBases.some((base) => base.kind === "external" && PLAIN_BASE_PATTERN.test(base.path))
  )
    return { state: "unknown" };
  // An access path omits `await`, so `name` may belong to the awaited result.
  if (isGenericAwaitable(resolver, owner, classes)) return { state: "unknown" };
  const isUnreadable =
    externalBases.some((base) => !isPlainBase(base)) ||
    parsedClasses.some(
      ({ module, node }) =>
        module.file.kind === "stub" ||
        (module.mayContainName(node, name) && hasParseErrors(module.expandDefinition(node))),
    );
  if (isUnreadable || /^__\w+__$/.test(name)) return { state: "unknown", undeclared: "unanalyzed" };
  const forwardsAttributes =
    getattrLookup.state === "unknown" &&
    (getattr?.kind !== "function" || FORWARDING_PATTERN.test(getBodyCode(getattr)));
  if (
    forwardsAttributes ||
    parsedClasses.some(
      (classValue) => mayBeAssignedDynamically(classValue, name) || hasForwardingMetaclass(resolver, classValue, owner),
    )
  ) {
    return { state: "unknown", undeclared: "unanalyzed" };
  }
  return {
    state: "missing",
    hasDynamicAttributes: getattrLookup.state === "unknown" || parsedClasses.some(setsDynamicAttributes),
  };
}

const FORWARDING_PATTERN = /\bgetattr\(|\.__getattr__\(|\blambda\b|\bpartial\(|\bdef\b/;
const SETATTR_CALL_PATTERN = /setattr\([^,()]+,\s*["']([^"'\n]*)["']/g;
const DYNAMIC_ATTRIBUTE_PATTERN =
  /(?:setattr|__setattr__)\(\s*self,\s*[^"'\s]|self\.__dict__(?:\.update|\[.*\]\s*=[^=])/;
const BUILTIN_MEMBER_PATTERN =
  /^(?:append|clear|copy|count|extend|from\w+|get|index|insert|items|keys|pop\w*|remove|reverse|setdefault|sort|update|values|add|discard|args|with_traceback|errno|strerror|filename|move_to_end|name|value|_\w+)$/;

/** Whether awaiting an instance of `owner` gives a value of a type parameter, as with `Awaitable[T]`. */
function isGenericAwaitable(resolver: Resolver, owner: InferredValue & ModuleNode, classes: InferredValue[]): boolean {
  const isGeneric = classes.some(
    (base) => base.kind === "class" && base.node.childForFieldName("superclasses")?.text.includes("["),
  );
  return (
    isGeneric &&
    (classes.some((base) => base.kind === "external" && /\.(?:Awaitable|Coroutine)$/.test(base.path)) ||
      findDeclaredMember(resolver, owner, classes, "__await__") !== undefined)
  );
}

/** Whether `base` is a standard library class whose members all match `BUILTIN_MEMBER_PATTERN`. */
function isPlainBase(base: InferredValue): boolean {
  if (base.kind !== "external" || !PLAIN_BASE_PATTERN.test(base.path)) return false;
  return !/^builtins\.(?:str|bytes|int|float|set|frozenset|type|property)$/.test(base.path);
}

const setsDynamicAttributes = memoizeWeakly(({ module, node }: ModuleNode): boolean =>
  DYNAMIC_ATTRIBUTE_PATTERN.test(module.getSourceText(node)),
);

function getBodyCode({ module, node }: ModuleNode): string {
  return module.getSourceText(node.childForFieldName("body") ?? node).replace(/("""|''')[^]*?\1|#.*/g, "");
}

/** A metaclass with `__getattr__` provides attributes of the class itself. */
function hasForwardingMetaclass(resolver: Resolver, { module, node }: ModuleNode, owner: InferredValue): boolean {
  const keyword = node
    .childForFieldName("superclasses")
    ?.namedChildren.find(({ text }) => text.startsWith("metaclass"));
  const [metaclass] =
    keyword && owner.kind === "class" ? resolver.inferValues(module, keyword.childForFieldName("value")) : [];
  return (
    metaclass?.kind === "class" &&
    getMethods(metaclass).some(
      (method) =>
        getDefinitionName(method) === "__getattr__" &&
        FORWARDING_PATTERN.test(getBodyCode({ ...metaclass, node: method })),
    )
  );
}

/** Whether code outside the class's methods uses `name` in a string, a keyword argument or an attribute assignment. */
function mayBeAssignedDynamically({ module, node }: ModuleNode, name: string): boolean {
  if (collectSetattrNames(module).has(name)) return true;
  const body = module.mayContainName(node, name) ? module.getBody(node) : null;
  return [module.root, ...(body ? [body] : [])].some((code) => collectMentionedNames(code).has(name));
}

const collectSetattrNames = memoizeWeakly(
  ({ file }: Module) => new Set(Array.from(file.text.matchAll(SETATTR_CALL_PATTERN), ([, name]) => name)),
);

const collectMentionedNames = memoizeWeakly((code: SyntaxNode): Set<string> => {
  const names = new Set<string>();
  walk(code, (node) => {
    const text = getStringValue(node) ?? "";
    for (const token of /^[\w ,]+$/.test(text) ? text.split(/\W+/) : []) names.add(token);
    if (node.type === "attribute" && node.field === "left") names.add(getLastName(node));
    if (node.type === "keyword_argument") names.add(node.namedChildren[0]?.text ?? "");
    const isFunction = (node.childForFieldName("definition") ?? node).type === "function_definition";
    const isOtherClass = node !== code && node.parent?.type === "class_definition" && node.field === "body";
    return !isFunction && !isOtherClass && node.type !== "type";
  });
  return names;
});

/** Lists the names that a module or class declares. */
export function listDeclaredNames(
  resolver: Resolver,
  owner: InferredValue,
  visitedModules = new Set<Module>(),
): string[] {
  if (owner.kind === "class" || owner.kind === "instance") {
    return linearizeBases(resolver, owner).flatMap((classValue) =>
      classValue.kind === "class"
        ? [
            ...classValue.module.getScope(classValue.node).bindings.keys(),
            ...indexSelfAssignments(classValue).keys(),
            ...listGetattrNames(classValue),
          ]
        : [],
    );
  }
  if (owner.kind !== "module" || visitedModules.has(owner.module)) return [];
  const { module } = owner;
  visitedModules.add(module);
  const stub = module.file.stub?.();
  const starImportedNames = module.getScope().starImports.flatMap((statement) => {
    const importedModule = resolveModule(resolver, module, getFromImportModule(statement));
    const exportList = importedModule.kind === "module" ? getExportList(importedModule.module) : undefined;
    return exportList?.isComplete ? [...exportList.names] : listDeclaredNames(resolver, importedModule, visitedModules);
  });
  return [
    ...module.getScope().bindings.keys(),
    ...starImportedNames,
    ...(stub ? listDeclaredNames(resolver, { kind: "module", module: stub }, visitedModules) : []),
  ];
}

/** Lists the string literals that the class's `__getattr__` compares with `==`. */
function listGetattrNames(owner: ModuleNode): string[] {
  const getattr = getMethods(owner).find((method) => getDefinitionName(method) === "__getattr__");
  return (getattr && owner.module.getSourceText(getattr).match(/(?<=== ["'])\w+/g)) ?? [];
}
