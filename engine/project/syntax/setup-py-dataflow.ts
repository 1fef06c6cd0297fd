import type { Node } from "../../python/syntax/parser.js";

const COMPOUND_TYPE_PATTERN =
  /^(?:list|tuple|set|dictionary|binary_operator|\w+_splat|parenthesized_expression|concatenated_string)$/;

/** Traces values back through variables, lists, concatenations and conditionals, ignoring scopes and order. */
export class SetupPyDataFlow {
  /** The values assigned to each variable, keyword argument or dictionary key. */
  private readonly valuesByName = new Map<string, Node[]>();
  /** The `name["key"] = value` statements of each variable. */
  private readonly itemsByVariable = new Map<string, [string, Node][]>();

  constructor(private readonly root: Node) {
    for (const node of root.descendantsOfType([
      "assignment",
      "augmented_assignment",
      "keyword_argument",
      "pair",
      "call",
    ])) {
      const [target, value] = parseBinding(node);
      if (!target || !value) continue;
      const key = target.type === "subscript" ? target.childForFieldName("subscript") : target;
      const name = key?.type === "string" ? getStringContent(key) : (key?.text ?? "");
      this.valuesByName.set(name, [...this.getAssignedValues(name), value]);
      const variableName = target.type === "subscript" && target.firstChild?.text;
      if (variableName)
        this.itemsByVariable.set(variableName, [...(this.itemsByVariable.get(variableName) ?? []), [name, value]]);
    }
  }

  getAssignedValues(name: string): Node[] {
    return this.valuesByName.get(name) ?? [];
  }

  /** Returns only the values passed to `setup()`, for a `keyword` that other calls accept too, such as `name`. */
  getSetupArgument(keyword: string): Node[] {
    const isSetupArgument = (value: Node): boolean =>
      /^(?:\w+\.)?setup$/.test(value.parent?.parent?.previousSibling?.text ?? "");
    return this.root.hasError ? [] : this.getAssignedValues(keyword).filter(isSetupArgument);
  }

  findStrings(values: Node[]): Node[] {
    return this.findReachableNodes(values).filter((node) => node.type === "string");
  }

  /** Returns the keys and values of the dictionaries that `values` resolve to. */
  findEntries(values: Node[]): [string, Node][] {
    return this.findReachableNodes(values).flatMap((node): [string, Node][] => {
      if (node.type === "identifier") return this.itemsByVariable.get(node.text) ?? [];
      const [key, value] = parseBinding(node);
      return key && value ? [[key.type === "string" ? getStringContent(key) : key.text, value]] : [];
    });
  }

  private findReachableNodes(values: Node[]): Node[] {
    const nodesById = new Map(values.map((node) => [node.id, node]));
    for (const node of nodesById.values())
      for (const sourceNode of this.getSourceNodes(node)) nodesById.set(sourceNode.id, sourceNode);
    return [...nodesById.values()];
  }

  private getSourceNodes(node: Node): Node[] {
    const children = node.namedChildren;
    switch (node.type) {
      case "identifier":
        return this.getAssignedValues(node.text);
      case "subscript":
        return children[1]?.type === "string" ? this.getAssignedValues(getStringContent(children[1])) : [];
      case "conditional_expression":
        return children.filter((_, index) => index !== 1);
      case "call":
        if (/\.split(?:lines)?$/.test(children[0]?.text ?? "")) return children[0]?.namedChildren.slice(0, 1) ?? [];
        return /^(?:dict|list|tuple|set|sorted)$/.test(children[0]?.text ?? "")
          ? (children[1]?.namedChildren ?? [])
          : [];
      default:
        return COMPOUND_TYPE_PATTERN.test(node.type) ? children : [];
    }
  }
}

/** Returns the target and value of an assignment, keyword argument, dictionary pair or call such as `x.append(y)`. */
function parseBinding(node: Node): (Node | null | undefined)[] {
  const getField = (name: string): Node | null => node.childForFieldName(name);
  if (node.type.endsWith("assignment")) return [getField("left"), getField("right")];
  if (node.type !== "call") return [getField("name") ?? getField("key"), getField("value")];
  const addsItems = /\.(?:append|extend|update|add)$/.test(getField("function")?.text ?? "");
  return addsItems ? [getField("function")?.firstChild, getField("arguments")?.firstNamedChild] : [];
}

export function getStringContent(stringNode: Node): string {
  return stringNode.text.slice(stringNode.firstChild?.text.length, -(stringNode.lastChild?.text.length ?? 0));
}
