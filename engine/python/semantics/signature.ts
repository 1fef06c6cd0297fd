import type { SyntaxNode } from "../syntax/syntax-node.js";

export interface Parameter {
  name: string;
  /** `positional` and `keyword` can be passed in that way only; `args` is `*args` and `kwargs` is `**kwargs`. */
  kind: "positional" | "positional_or_keyword" | "keyword" | "args" | "kwargs";
  /** The text of its default. */
  default?: string;
  annotation?: string;
}

/** The arguments of a call. */
export interface Arguments {
  /** The number of positional arguments before any `*args`. */
  positionalCount: number;
  keywords: string[];
  /** Whether the call unpacks `*args`, and `**kwargs`. */
  hasStarArgs: boolean;
  hasStarKwargs: boolean;
}

export type ArgumentMismatch =
  { kind: "unknown_keyword" | "duplicate" | "missing"; name: string } | { kind: "too_many"; maxCount: number };

/** The parameters of a `def` or a lambda, `self` included. */
export function getParameters(definition: SyntaxNode): Parameter[] {
  const parameters: Parameter[] = [];
  let kind: Parameter["kind"] = "positional_or_keyword";
  for (const node of definition.childForFieldName("parameters")?.namedChildren ?? []) {
    if (node.type === "positional_separator")
      for (const earlierParameter of parameters) earlierParameter.kind = "positional";
    const starCount = /^\**/.exec(node.text)?.[0].length;
    const name = getParameterIdentifier(node)?.text;
    if (name) {
      parameters.push({
        name,
        kind: starCount === 2 ? "kwargs" : starCount === 1 ? "args" : kind,
        default: node.childForFieldName("value")?.text,
        annotation: node.childForFieldName("type")?.text,
      });
    }
    if (starCount === 1) kind = "keyword";
  }
  return parameters;
}

/** The identifier that a child of `parameters` binds. */
export function getParameterIdentifier(parameter: SyntaxNode): SyntaxNode | undefined {
  let node: SyntaxNode | undefined = parameter;
  while (node && node.type !== "identifier") node = node.namedChildren[0];
  return node;
}

/** The argument nodes of a call, in order. */
export function getArgumentNodes(call: SyntaxNode): readonly SyntaxNode[] {
  const list = call.childForFieldName("arguments");
  return !list ? [] : list.type === "argument_list" ? list.namedChildren : [list];
}

export function summarizeArguments(call: SyntaxNode): Arguments {
  const callArguments: Arguments = { positionalCount: 0, keywords: [], hasStarArgs: false, hasStarKwargs: false };
  for (const node of getArgumentNodes(call)) {
    if (node.type === "keyword_argument") callArguments.keywords.push(node.childForFieldName("name")?.text ?? "");
    else if (node.type === "list_splat") callArguments.hasStarArgs = true;
    else if (node.type === "dictionary_splat") callArguments.hasStarKwargs = true;
    else if (!callArguments.hasStarArgs) callArguments.positionalCount++;
  }
  return callArguments;
}

export function getPositionalParameters(parameters: readonly Parameter[]): Parameter[] {
  return parameters.filter(({ kind }) => kind === "positional" || kind === "positional_or_keyword");
}

export function findKeywordParameter(parameters: readonly Parameter[], name: string): Parameter | undefined {
  return parameters.find(
    (candidate) =>
      candidate.name === name && (candidate.kind === "positional_or_keyword" || candidate.kind === "keyword"),
  );
}

/** The reasons why the call definitely raises a TypeError; empty if its arguments may bind. */
export function findArgumentMismatches(parameters: readonly Parameter[], callArguments: Arguments): ArgumentMismatch[] {
  const hasParameterKind = (kind: Parameter["kind"]): boolean =>
    parameters.some((candidate) => candidate.kind === kind);
  const positionalParameters = getPositionalParameters(parameters);
  const boundParameters = new Set(positionalParameters.slice(0, callArguments.positionalCount));
  const mismatches: ArgumentMismatch[] = [];
  if (callArguments.positionalCount > positionalParameters.length && !hasParameterKind("args"))
    mismatches.push({ kind: "too_many", maxCount: positionalParameters.length });
  for (const name of callArguments.keywords) {
    const parameter = findKeywordParameter(parameters, name);
    if (!parameter && !hasParameterKind("kwargs")) mismatches.push({ kind: "unknown_keyword", name });
    if (parameter && boundParameters.has(parameter)) mismatches.push({ kind: "duplicate", name });
    if (parameter) boundParameters.add(parameter);
  }
  for (const parameter of parameters) {
    const { kind, name } = parameter;
    const mayBeUnpacked =
      (callArguments.hasStarArgs && kind !== "keyword") || (callArguments.hasStarKwargs && kind !== "positional");
    const isOptional = parameter.default !== undefined || kind === "args" || kind === "kwargs";
    if (!isOptional && !mayBeUnpacked && !boundParameters.has(parameter)) mismatches.push({ kind: "missing", name });
  }
  return mismatches;
}

/** `(a, /, b=1, *, c)`, as Python shows it. */
export function formatParameters(parameters: readonly Parameter[]): string {
  const parts = parameters.flatMap((parameter, index) => {
    const { kind, name, annotation } = parameter;
    const isFirstKeywordOnly = kind === "keyword" && !["keyword", "args"].includes(parameters[index - 1]?.kind ?? "");
    const isLastPositionalOnly = kind === "positional" && parameters[index + 1]?.kind !== "positional";
    const annotatedName = `${kind === "args" ? "*" : kind === "kwargs" ? "**" : ""}${name}${annotation ? `: ${annotation}` : ""}`;
    const text =
      parameter.default === undefined
        ? annotatedName
        : [annotatedName, parameter.default].join(annotation ? " = " : "=");
    return [...(isFirstKeywordOnly ? ["*"] : []), text, ...(isLastPositionalOnly ? ["/"] : [])];
  });
  return `(${parts.join(", ").replace(/\s+/g, " ")})`;
}
