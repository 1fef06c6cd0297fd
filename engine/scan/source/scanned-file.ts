import { linearizeBases, inferMember } from "../../python/semantics/classes.js";
import { extractDoctests } from "../../python/syntax/doctests.js";
import { resolveModule } from "../../python/semantics/module-members.js";
import { isGuarded } from "../../python/semantics/compatibility-guards.js";
import { getFromImportModule } from "../../python/semantics/imports.js";
import { getLastName } from "../../python/syntax/node-queries.js";
import {
  isDottedName,
  getExternalPath,
  UNKNOWN,
  excludeNone,
  type InferredValue,
} from "../../python/semantics/inferred-value.js";
import { CacheOwner, lazy, memoize } from "../../python/syntax/memoize.js";
import type { Module } from "../../python/semantics/module.js";
import type { Resolver } from "../../python/semantics/resolver.js";
import { isVariableRead, getEnclosingScope, type Binding } from "../../python/semantics/scopes.js";
import { getParameters, type Parameter } from "../../python/semantics/signature.js";
import { compareByPosition, walk, type SyntaxNode } from "../../python/syntax/syntax-node.js";
import type { ProjectFile } from "../types.js";
import type { ProjectModuleProvider } from "./project-modules.js";

/** A parsed project file, with the semantic queries that matchers and rules need. */
export class ScannedFile extends CacheOwner implements ProjectFile {
  readonly text: string;
  readonly root: SyntaxNode;
  readonly resolver: Resolver;
  private readonly getNodesByType = lazy(() => this.indexNodes());
  private readonly getIdentifiersByText = lazy(() =>
    Map.groupBy(this.getNodesByType().get("identifier") ?? [], (node) => node.text),
  );
  private readonly getBoundIdentifiers = memoize((bindings: Binding[]) => bindings.map(({ identifier }) => identifier));

  constructor(
    readonly path: string,
    readonly module: Module,
    readonly modules: ProjectModuleProvider,
    readonly isImportedElsewhere: (name: string) => boolean,
    private readonly focus?: { start: number; end: number },
  ) {
    super();
    this.text = module.file.text;
    this.root = module.root;
    this.resolver = modules.resolver;
  }

  getNodes(...types: string[]): SyntaxNode[] {
    const nodes = ([] as SyntaxNode[]).concat(...types.map((type) => this.getNodesByType().get(type) ?? []));
    return types.length > 1 ? nodes.sort(compareByPosition) : nodes;
  }

  withFocus(start: number, end: number): ScannedFile {
    return new ScannedFile(this.path, this.module, this.modules, this.isImportedElsewhere, { start, end });
  }

  isInFocus(node: SyntaxNode): boolean {
    return !this.focus || (node.startIndex <= this.focus.end && node.endIndex >= this.focus.start);
  }

  getNodesInFocus(...types: string[]): SyntaxNode[] {
    const nodes = this.getNodes(...types);
    return this.focus ? nodes.filter((node) => this.isInFocus(node)) : nodes;
  }

  getIdentifiers(text: string): readonly SyntaxNode[] {
    return this.getIdentifiersByText().get(text) ?? [];
  }

  isPlainCode(node: SyntaxNode): boolean {
    return !this.path.endsWith(".ipynb") && this.root.contains(node);
  }

  /** Infers the possible values of an expression, a class definition or an import's `dotted_name`. */
  inferValues(node: SyntaxNode): InferredValue[] {
    const { module, resolver } = this;
    if (node.type === "class_definition") return [{ kind: "class", module, node }];
    if (node.type === "dotted_name") return this.inferDottedNameValues(node);
    return excludeNone(resolver.inferValues(module, node));
  }

  resolveExternalName(node: SyntaxNode): string | undefined {
    const values = this.inferValues(node);
    const first = values[0];
    if (first?.kind !== "external" || !isDottedName(first.path)) return undefined;
    return values.every((value) => value.kind === "external" && value.path === first.path) ? first.path : undefined;
  }

  refersTo(node: SyntaxNode, name: string): boolean {
    const resolvedName = this.resolveExternalName(node);
    return resolvedName !== undefined && this.modules.libraries.isSameSymbol(resolvedName, name);
  }

  isSubclass(node: SyntaxNode, className: string): boolean {
    return (
      this.isClassCandidate(node) && this.inferClassValues(node).every((value) => this.inheritsFrom(value, className))
    );
  }

  isClassCandidate(node: SyntaxNode): boolean {
    const values = this.inferClassValues(node);
    return (
      values.length > 0 &&
      values.every((value) => value.kind === "class" || (value.kind === "external" && isDottedName(value.path)))
    );
  }

  isInstance(node: SyntaxNode, className: string): boolean | undefined {
    const results = this.inferValues(node).map((value) => {
      const path = getExternalPath(value);
      if (path) return this.modules.libraries.isInstance(path, className);
      return value.kind === "instance"
        ? this.inheritsFrom(value, className)
        : value.kind === "unknown"
          ? undefined
          : false;
    });
    return results.every((result) => result === results[0]) ? results[0] : undefined;
  }

  isProjectMember(attribute: SyntaxNode): boolean {
    const [object] = attribute.namedChildren;
    const isSuper = getLastName(object) === "super";
    const isProjectReceiver =
      isSuper || (object && this.inferValues(object).every(({ kind }) => kind === "instance" || kind === "class"));
    const isInherited = (value: InferredValue): boolean =>
      value.kind === "external" && value.otherBasePaths !== undefined && !value.origin;
    return Boolean(isProjectReceiver) && !this.inferValues(attribute).some(isInherited);
  }

  getAssignedValue(identifier: SyntaxNode): SyntaxNode | undefined {
    const resolution =
      identifier.type === "identifier"
        ? this.resolver.findBindings(this.module, identifier.text, identifier)
        : undefined;
    const [first, second] = resolution?.bindings ?? [];
    return first?.source.kind === "assignment" && !second ? (first.source.value ?? undefined) : undefined;
  }

  findBindings(name: string, at: SyntaxNode): SyntaxNode[] {
    const scopeNode = this.resolver.findBindings(this.module, name, at)?.scope ?? this.root;
    const bindings = this.module.getScope(scopeNode).bindings.get(name);
    return bindings ? this.getBoundIdentifiers(bindings) : [];
  }

  findReferences(binding: SyntaxNode): SyntaxNode[] {
    const name = binding.text;
    return this.getIdentifiers(name).filter(
      (identifier) => isVariableRead(identifier) && this.findBindings(name, identifier).includes(binding),
    );
  }

  getProjectParameters(call: SyntaxNode): Parameter[] | undefined {
    const [callee] = this.resolver.inferValues(this.module, call.childForFieldName("function"));
    const [target] = callee?.kind === "class" ? inferMember(this.resolver, callee, "__init__") : [callee];
    return target?.kind === "function" ? getParameters(target.node) : undefined;
  }

  /** Whether a fallback or a version check prevents a failure at `node`, or at the import it depends on. */
  isGuarded(node: SyntaxNode): boolean {
    const { modules, module } = this;
    if (isGuarded(modules, { module, node })) return true;
    let name: SyntaxNode | null | undefined = node.type === "keyword_argument" ? node.closest("call") : node;
    while (name?.type === "call") name = name.namedChildren[0];
    const values = name && /^(?:identifier|attribute|dotted_name)$/.test(name.type) ? this.inferValues(name) : [];
    const imports = values.flatMap((value) => (value.kind === "external" && value.imported ? [value.imported] : []));
    const isCompatibilityShim = new Set(imports.map(({ path }) => path)).size > 1;
    return imports.some(
      (importSite) =>
        (isCompatibilityShim || modules.exists(importSite.path) !== true) &&
        modules.exists(importSite.path) !== undefined &&
        isGuarded(modules, importSite),
    );
  }

  /** `Base[T]` stands for `Base`. */
  private inferClassValues(node: SyntaxNode): InferredValue[] {
    return this.inferValues(node.type === "subscript" ? (node.namedChildren[0] ?? node) : node);
  }

  private inheritsFrom(inferredValue: InferredValue, className: string): boolean | undefined {
    const classes =
      inferredValue.kind === "class" || inferredValue.kind === "instance"
        ? linearizeBases(this.resolver, inferredValue)
        : [inferredValue];
    const results = classes.map((value) => {
      if (value.kind !== "external") return value.kind === "class" ? false : undefined;
      return isDottedName(value.path) && this.modules.libraries.inheritsFrom(value.path, className);
    });
    return results.includes(true) || (results.includes(undefined) ? undefined : false);
  }

  private inferDottedNameValues(node: SyntaxNode): InferredValue[] {
    const { module, resolver } = this;
    const statement = node.closest("import_statement", "import_from_statement");
    const segments = node.namedChildren.map(({ text }) => text);
    if (!statement) {
      const [head, ...rest] = node.namedChildren;
      return node.parent?.type === "future_import_statement"
        ? [UNKNOWN]
        : rest.reduce((owners, { text }) => resolver.inferAttribute(owners, text), resolver.inferValues(module, head));
    }
    if (statement.type === "import_statement") return [resolveModule(resolver, module, segments.join("."))];
    const moduleName = getFromImportModule(statement);
    if (statement.namedChildren[0]?.contains(node)) return [resolveModule(resolver, module, moduleName)];
    const scope = module.getScope(getEnclosingScope(statement));
    const binding = scope.bindings
      .get(node.parent?.childForFieldName("alias")?.text ?? node.text)
      ?.find(({ source }) => source.kind === "import" && source.imported.nameNode === node);
    return binding ? excludeNone(resolver.inferBinding(module, binding)) : [UNKNOWN];
  }

  private indexNodes(): Map<string, SyntaxNode[]> {
    const nodesByType = new Map<string, SyntaxNode[]>();
    const addNode = (node: SyntaxNode): undefined => {
      const nodes = nodesByType.get(node.type);
      if (nodes) nodes.push(node);
      else nodesByType.set(node.type, [node]);
    };
    const doctests = this.path.endsWith(".py")
      ? extractDoctests(this.root).map((code) => this.modules.parseSyntax(code))
      : [];
    for (const root of [this.root, ...doctests]) walk(root, addNode);
    return nodesByType;
  }
}
