import type { Node } from "../../python/syntax/parser.js";
import type { ProjectDirectory, Manifest } from "../manifest.js";
import type { Declaration, DependencyGroup, ManifestData } from "../types.js";
import { normalizeName } from "../requirements/package-name.js";
import { parseRequirement, parseSpecifier, createRequirement } from "../requirements/requirement.js";
import { getStringContent, SetupPyDataFlow } from "../syntax/setup-py-dataflow.js";

/**
 * Statically reads the string literals that flow into the arguments of `setup()`. The build metadata is authoritative
 * for the requirements; this result only locates their declarations.
 */
export async function readSetupPy(directory: ProjectDirectory): Promise<ManifestData> {
  const file = await directory.read("setup.py");
  if (!file || !/setuptools|distutils|\bsetup\s*\(/.test(file.text)) return {};
  const { loadParser } = await import("../../python/syntax/parser.js");
  const tree = (await loadParser())(file.text);
  try {
    return { ...readSetupArguments(file, new SetupPyDataFlow(tree.rootNode)), installable: true, dynamic: true };
  } finally {
    tree.delete();
  }
}

function readSetupArguments(file: Manifest, dataFlow: SetupPyDataFlow): ManifestData {
  const parseDeclarations = (values: Node[]): Declaration[] =>
    dataFlow.findStrings(values).flatMap((node) => parseStringDeclarations(file, node));
  const findLiteralArgument = (key: string): Node | undefined =>
    dataFlow.findStrings(dataFlow.getSetupArgument(key)).find(isStandaloneLiteral);
  const [name, version, python] = [
    findLiteralArgument("name"),
    findLiteralArgument("version"),
    findLiteralArgument("python_requires"),
  ];
  const specifier = python && parseSpecifier(getStringContent(python));
  const groups: DependencyGroup[] = [
    {
      kind: "dependencies",
      name: "dependencies",
      declarations: parseDeclarations(dataFlow.getAssignedValues("install_requires")),
    },
    {
      kind: "runner",
      name: "tests_require",
      declarations: parseDeclarations(dataFlow.getAssignedValues("tests_require")),
    },
    ...dataFlow.findEntries(dataFlow.getAssignedValues("extras_require")).map(([key, value]): DependencyGroup => {
      // Legacy marker syntax: `":python_version<'3'": [...]`.
      const [extra = "", marker] = key.split(":");
      const declarations = parseDeclarations([value]).map((declaration) => ({
        ...declaration,
        marker: marker ?? declaration.marker,
      }));
      return { kind: extra ? "extra" : "dependencies", name: normalizeName(extra) || "dependencies", declarations };
    }),
  ];
  return {
    name: name && normalizeName(getStringContent(name)),
    version: version && getStringContent(version),
    groups,
    pythonConstraints: specifier
      ? [file.createPythonConstraint(getStringContent(python), specifier, getNodeRange(python), "pep440")]
      : [],
  };
}

function parseStringDeclarations(file: Manifest, node: Node): Declaration[] {
  const content = getStringContent(node);
  const conditional = isInConditionalBranch(node);
  if (!isStandaloneLiteral(node)) {
    const name = /^([\w.-]+)\s*(?:\[.*\])?\s*[<>=~!]/.exec(content)?.[1];
    const location = {
      path: file.path,
      line: file.getLineNumber(node.startIndex),
      role: "requirement" as const,
      conditional,
    };
    return name ? [{ ...createRequirement(normalizeName(name)), ...location }] : [];
  }
  const start = node.firstChild?.endIndex ?? node.startIndex;
  const isSequenceItem = node.parent?.type === "list" || node.parent?.type === "tuple";
  return [...content.matchAll(/^[ \t]*([^\s#][^\r\n#]*)/gm)].flatMap(({ 0: line, 1: text = "", index }) => {
    const value = text.replace(/\\(["'])/g, "$1");
    if (!parseRequirement(value)) return [];
    const declaration = file.parseDeclaration(value, {
      start: start + index,
      end: start + index + line.length,
      form: "item",
    });
    return [
      {
        ...declaration,
        conditional,
        entry: isSequenceItem ? { ...getNodeRange(node), form: "item" as const } : undefined,
      },
    ];
  });
}

/** Whether the string `node` is neither concatenated nor interpolated. */
function isStandaloneLiteral(node: Node): boolean {
  const isConcatenated = node.parent?.type === "binary_operator" || node.parent?.type === "concatenated_string";
  return !isConcatenated && node.descendantsOfType("interpolation").length === 0;
}

function isInConditionalBranch({ parent }: Node): boolean {
  if (!parent) return false;
  const isCondition = /^(?:if_statement|conditional_expression|except_clause)$/.test(parent.type);
  return (
    (isCondition && !parent.childForFieldName("condition")?.text.includes("__name__")) || isInConditionalBranch(parent)
  );
}

function getNodeRange(node: Node): { start: number; end: number } {
  return { start: node.startIndex, end: node.endIndex };
}
