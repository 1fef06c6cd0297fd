import { elideBodies } from "../syntax/body-elision.js";
import { CacheOwner } from "../syntax/memoize.js";
import { getStringValue } from "../syntax/node-queries.js";
import { buildScope, type Scope } from "./scopes.js";
import { walk, type MappedSource, type SyntaxParser, type SyntaxNode } from "../syntax/syntax-node.js";

export interface ModuleFile {
  /** Its path with `/`, without the extension or `/__init__`. */
  base: string;
  isPackage: boolean;
  /** A compiled module and a namespace package have no text. */
  kind: "source" | "stub" | "compiled" | "namespace";
  text: string;
  /** The code to parse. If absent, `text` is parsed with function and class bodies elided until they are needed. */
  code?: MappedSource;
  /** Returns the corresponding `.pyi` stub. */
  stub?: () => Module | undefined;
}

/** A Python module, parsed when first needed. */
export class Module extends CacheOwner {
  private parsedRoot: SyntaxNode | undefined;
  private cachedGlobalNames: Set<string> | undefined;
  private readonly scopes = new Map<SyntaxNode, Scope>();
  private readonly expandedDefinitions = new Set<SyntaxNode>();
  private readonly quotedExpressions = new Map<SyntaxNode, SyntaxNode | undefined>();

  constructor(
    readonly file: ModuleFile,
    private readonly parser: SyntaxParser,
    /** Returns the root of a complete parse, if one is cheaper than parsing `file` here. */
    private readonly findParsedRoot?: () => SyntaxNode | undefined,
  ) {
    super();
  }

  /** The dotted module name, if `base` is relative to a directory on `sys.path`. */
  get name(): string {
    return this.file.base.replaceAll("/", ".");
  }

  get isParsed(): boolean {
    return this.parsedRoot !== undefined;
  }

  get root(): SyntaxNode {
    return (this.parsedRoot ??= this.findParsedRoot?.() ?? this.parser(this.file.code ?? elideBodies(this.file.text)));
  }

  /** The names that some function declares `global`. */
  get globalNames(): Set<string> {
    const findDeclarations = (): string[] => this.file.text.match(/[ \t]global \w+(?:, *\w+)*(?= *(?:#|$))/gm) ?? [];
    return (this.cachedGlobalNames ??= new Set(
      this.file.text.includes("global ") ? findDeclarations().join(",").split(/\W+/) : [],
    ));
  }

  /** The source text of `node`, including elided bodies. */
  getSourceText(node: SyntaxNode): string {
    return this.file.code ? node.text : this.file.text.slice(node.startIndex, node.endIndex);
  }

  getScope(owner: SyntaxNode = this.root): Scope {
    let scope = this.scopes.get(owner);
    if (!scope) {
      if (owner.type.endsWith("_definition")) this.expandDefinition(owner);
      this.scopes.set(owner, (scope = buildScope(owner)));
    }
    return scope;
  }

  /** Parses an elided `def` or class in place. Nested definitions remain elided. */
  expandDefinition(definition: SyntaxNode): SyntaxNode {
    if (!this.isElided(definition)) return definition;
    this.expandedDefinitions.add(definition);
    const start = this.file.text.lastIndexOf("\n", definition.startIndex) + 1;
    const { text, offsetInFile } = elideBodies(this.file.text.slice(start, definition.endIndex), start, 1);
    const indentWrapper = start < definition.startIndex ? "if 1:\n" : "";
    const root = this.parser({
      text: indentWrapper + text,
      offsetInFile: (offset) => offsetInFile?.(offset - indentWrapper.length) ?? offset,
    });
    const firstStatement = root.namedChildren[0];
    const parsedDefinition = indentWrapper
      ? firstStatement?.childForFieldName("consequence")?.namedChildren[0]
      : firstStatement;
    definition.namedChildren =
      parsedDefinition?.type === definition.type
        ? parsedDefinition.namedChildren
        : [...definition.namedChildren, ...root.descendantsOfType("ERROR")];
    for (const child of definition.namedChildren) child.parent = definition;
    return definition;
  }

  getBody(definition: SyntaxNode): SyntaxNode | null {
    return this.expandDefinition(definition).childForFieldName("body");
  }

  /**
   * The nodes of `type` in the body of `definition`. A nested definition is included only if its source matches
   * `pattern`, so that the result does not depend on which definitions have been parsed.
   */
  findInBody(definition: SyntaxNode, type: string, pattern: RegExp | string): SyntaxNode[] {
    const nodes: SyntaxNode[] = [];
    const visit = (node: SyntaxNode): boolean => {
      if (node.type === type) nodes.push(node);
      if (node.type !== "function_definition" && node.type !== "class_definition") return true;
      if (this.getSourceText(node).search(pattern) === -1) return false;
      this.expandDefinition(node);
      return true;
    };
    const body = this.getBody(definition);
    if (body) walk(body, visit);
    return nodes;
  }

  /** Whether a `def` or class may contain `name`. Does not parse the definition. */
  mayContainName(definition: SyntaxNode, name: string): boolean {
    return !this.isElided(definition) || this.getSourceText(definition).includes(name);
  }

  /** Parses the content of `string` as an expression, as in a quoted annotation. */
  parseQuotedExpression(string: SyntaxNode): SyntaxNode | undefined {
    if (!this.quotedExpressions.has(string)) {
      const code = { text: getStringValue(string)?.trim() ?? "", offsetInFile: () => string.startIndex };
      const expression = this.parser(code).namedChildren[0]?.namedChildren[0];
      if (expression) expression.parent = string;
      this.quotedExpressions.set(string, expression);
    }
    return this.quotedExpressions.get(string);
  }

  private isElided(definition: SyntaxNode): boolean {
    return (
      !this.file.code &&
      !this.expandedDefinitions.has(definition) &&
      definition.endIndex - definition.startIndex !== definition.text.length
    );
  }
}
