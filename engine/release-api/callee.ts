import {
  findDeclaredMember,
  definesMember,
  findKwargsForwardingCall,
  isProperty,
  linearizeBases,
} from "../python/semantics/classes.js";
import { getEnclosingClass, getDecorators, getDefinitionName, getLastName } from "../python/syntax/node-queries.js";
import type { InferredValue } from "../python/semantics/inferred-value.js";
import type { Resolver } from "../python/semantics/resolver.js";
import {
  summarizeArguments,
  getPositionalParameters,
  getParameters,
  type Parameter,
} from "../python/semantics/signature.js";
import type { SyntaxNode } from "../python/syntax/syntax-node.js";
import { getFieldParameters } from "./dataclass-fields.js";
import { UNKNOWN_ARGUMENTS, takesReceiver, traceCall, type CallEffects } from "./call-interpreter.js";

/** Decorators that preserve the signature. */
const TRANSPARENT_DECORATOR_PATTERN =
  /^(?:staticmethod|classmethod|abstractmethod|final|override|lru_cache|cache|wraps|deprecated|(?:async)?contextmanager|total_ordering|runtime_checkable|set_module|doc|Appender|Substitution|no_type_check)$/;

/** Returns the single `def` that a call executes: the function itself, or the class's constructor. */
export function resolveCallee(
  resolver: Resolver,
  values: InferredValue[],
): (InferredValue & { kind: "function" }) | undefined {
  const [first, second] = values.filter(({ kind }) => kind !== "module");
  if (!first || second || isProperty(first)) return undefined;
  if (first.kind === "function") return first.module.file.kind === "stub" ? undefined : first;
  return first.kind === "class" ? findConstructor(resolver, first, linearizeBases(resolver, first)) : undefined;
}

function findConstructor(
  resolver: Resolver,
  owner: InferredValue,
  classes: InferredValue[],
): ReturnType<typeof resolveCallee> {
  const name = classes.some((classValue) => definesMember(classValue, "__init__")) ? "__init__" : "__new__";
  const index = classes.findIndex((classValue) => definesMember(classValue, name));
  // An unresolved base, a `__new__` or a decorator such as `dataclass` may supply its own constructor.
  const isPlainClass = (classValue: InferredValue): boolean =>
    classValue.kind === "class" &&
    getOpaqueDecorators(classValue.node).length === 0 &&
    !definesMember(classValue, "__new__");
  if (index === -1 || !classes.slice(0, index).every(isPlainClass)) return undefined;
  return resolveCallee(resolver, findDeclaredMember(resolver, owner, classes, name) ?? []);
}

export function getOpaqueDecorators(definition: SyntaxNode): SyntaxNode[] {
  return getDecorators(definition).filter((decorator) => !TRANSPARENT_DECORATOR_PATTERN.test(getLastName(decorator)));
}

/** Returns the parameters of a callable, excluding `self` or `cls`. */
export function getCallParameters(resolver: Resolver, values: InferredValue[]): Parameter[] | undefined {
  const callee = resolveCallee(resolver, values);
  const [first, second] = values;
  if (!callee) return first?.kind === "class" && !second ? getFieldParameters(resolver, first) : undefined;
  const allParameters = getParameters(callee.node);
  const declaredParameters =
    takesReceiver(callee.node) && allParameters[0]?.kind !== "args" ? allParameters.slice(1) : allParameters;
  const call = findKwargsForwardingCall(callee);
  const inheritedParameters = call && getSuperParameters(resolver, callee);
  if (!call || !inheritedParameters) return declaredParameters;
  const { positionalCount, keywords, hasStarArgs } = summarizeArguments(call);
  const boundNames = [...getPositionalParameters(inheritedParameters).slice(0, positionalCount), ...declaredParameters]
    .map(({ name }) => name)
    .concat(keywords);
  const forwardedParameters = inheritedParameters
    .filter(
      ({ name, kind }) => kind === "kwargs" || (kind !== "args" && kind !== "positional" && !boundNames.includes(name)),
    )
    .map((parameter): Parameter =>
      parameter.kind === "kwargs"
        ? parameter
        : { ...parameter, kind: "keyword", default: parameter.default ?? (hasStarArgs ? "..." : undefined) },
    );
  return [...declaredParameters.filter(({ kind }) => kind !== "kwargs"), ...forwardedParameters];
}

/** Returns the parameters of the method that `super()` resolves to for the receiver of `callee`. */
function getSuperParameters(resolver: Resolver, callee: InferredValue & { kind: "function" }): Parameter[] | undefined {
  const { receiver, node } = callee;
  const classes = receiver && "node" in receiver ? linearizeBases(resolver, receiver) : [];
  const laterClasses = classes.slice(
    classes.findIndex((classValue) => "node" in classValue && classValue.node === getEnclosingClass(node)) + 1,
  );
  const superMembers =
    receiver &&
    laterClasses.every(({ kind }) => kind === "class") &&
    findDeclaredMember(resolver, receiver, laterClasses, getDefinitionName(node));
  const [superMethod] = superMembers || [];
  if (superMethod?.kind !== "function" || superMethod.node === node || getOpaqueDecorators(superMethod.node).length > 0)
    return undefined;
  return getCallParameters(resolver, [superMethod]);
}

/** Returns the definite effects of calling the value, or of reading it if it is a property. */
export function traceCallEffects(
  resolver: Resolver,
  values: InferredValue[],
  callArguments = UNKNOWN_ARGUMENTS,
): CallEffects | undefined {
  const [first] = values;
  const callee = first?.kind === "function" && isProperty(first) ? first : resolveCallee(resolver, values);
  return callee && /warn|deprec|raise|remov/i.test(callee.module.getSourceText(callee.node))
    ? traceCall(resolver, callee, callArguments)
    : undefined;
}
