import { isMap, isPair, isScalar, isSeq, parseAllDocuments, visit } from "yaml";
import { getFirstLine } from "../../system/text-format.js";
import type { Manifest } from "../manifest.js";
import { normalizeName } from "../requirements/package-name.js";
import { createRequirement, parseSpecifier } from "../requirements/requirement.js";
import { isVersion } from "../requirements/versions.js";
import type { Declaration, OffsetRange } from "../types.js";
import { readPipCommands, readVersionedRequirement } from "./pip-commands.js";

interface YamlValue extends OffsetRange {
  text: string;
  /** The keys of the enclosing mappings, outermost first. */
  keys: string[];
  /** The number of items in the sequence that directly contains it, or 1. */
  itemCount: number;
  /** The `repo` of the mapping that directly contains it. */
  repositoryUrl?: string;
}

/** Reads a GitHub Actions workflow or a GitLab CI file. */
export function readWorkflow(file: Manifest): Declaration[] {
  return listValues(file).flatMap((value) => {
    const key = value.keys.at(-1) ?? "";
    if (/^(?:run|(?:before_|after_)?script)$/.test(key)) return readPipCommands(file, value);
    if (/^(?:image|container)$/.test(key)) return readPythonVersion(file, value, /^python:(3\.\d+(?:\.\d+)?)/);
    if (!/^(?:default[-_])?python(?:[-_]versions?)?$/i.test(key)) return [];
    // Replacing one version of a test matrix would drop it from CI.
    const isMatrixEntry = value.itemCount > 1 || value.keys.includes("include") || value.keys.includes("exclude");
    return readPythonVersion(file, value, /^(3\.\d+(?:\.\d+)?)(?:\.x)?$/).map((declaration) => ({
      ...declaration,
      conditional: isMatrixEntry,
    }));
  });
}

export function readPreCommitConfig(file: Manifest): Declaration[] {
  return listValues(file).flatMap((value) => {
    const key = value.keys.at(-1);
    if (key === "additional_dependencies") return readVersionedRequirement(file, value.text, value);
    if (key === "language_version" || key === "python") return readPythonVersion(file, value, /^python(3\.\d+)$/);
    const version = value.text.replace(/^v/, "");
    if (key !== "rev" || !isVersion(version)) return [];
    const name = /([^/]+?)(?:-pre-commit(?:-mirror)?)?(?:\.git)?\/?$/.exec(value.repositoryUrl ?? "")?.[1] ?? "";
    // The hook's repository may have no tag for the new version.
    return [createUneditableDeclaration(file, value, name.replace(/^mirrors-/, ""), `==${version}`)];
  });
}

export function readCondaEnvironment(file: Manifest): Declaration[] {
  return listValues(file).flatMap((value) => {
    const keyPath = value.keys.join(".");
    if (keyPath === "dependencies.pip") return readVersionedRequirement(file, value.text, value);
    if (keyPath !== "dependencies") return [];
    const pythonPins = readPythonVersion(file, value, /^(?:\S+::)?python\s*={0,2}\s*(3\.\d+(?:\.\d+)?)(?:\.\*)?$/);
    if (pythonPins.length > 0) return pythonPins;
    const [, name, range = ""] = /^(?:\S+::)?([\w.-]+)\s*([\s=<>!~].*)$/.exec(value.text) ?? [];
    // In a conda match specification, `=1.2` is a prefix and a build string may follow.
    const [, operator, version] = /^(={0,2})\s*(\d[\w.]*?)(?:\.?\*)?(?:[= ]\S+)?$/.exec(range.trim()) ?? [];
    const isExact = !range.includes("*") && (operator === "==" || (version ?? "").split(".").length > 2);
    const specifier = parseSpecifier(version ? `==${version}${isExact ? "" : ".*"}` : range);
    // The channel may not have the version that was tested.
    return name && specifier ? [createUneditableDeclaration(file, value, name, specifier)] : [];
  });
}

function createUneditableDeclaration(file: Manifest, value: YamlValue, name: string, specifier: string): Declaration {
  const line = file.getLineNumber(value.start);
  return { ...createRequirement(normalizeName(name), specifier), path: file.path, line, role: "requirement" };
}

function readPythonVersion(file: Manifest, { text, start, end }: YamlValue, pattern: RegExp): Declaration[] {
  const version = pattern.exec(text)?.[1];
  const offset = version ? file.text.slice(start, end).indexOf(version) : -1;
  return version && offset !== -1 ? [file.createPythonPin(version, start + offset)] : [];
}

function listValues(file: Manifest): YamlValue[] {
  const values: YamlValue[] = [];
  // The failsafe schema keeps `3.10` a string.
  for (const document of parseAllDocuments(file.text, { schema: "failsafe", prettyErrors: false, uniqueKeys: false })) {
    const [error] = document.errors;
    if (error) throw file.createSyntaxError(file.getLineNumber(error.pos[0]), getFirstLine(error.message));
    visit(document, {
      Scalar(position, { value, range }, ancestors) {
        if (position === "key" || !range) return;
        const [parent, grandparent] = [ancestors.at(-1), ancestors.at(-2)];
        const repositoryUrl = isMap(grandparent) ? grandparent.get("repo") : undefined;
        values.push({
          text: String(value),
          start: range[0],
          end: range[1],
          keys: ancestors.flatMap((node) => (isPair(node) && isScalar(node.key) ? String(node.key.value) : [])),
          itemCount: isSeq(parent) ? parent.items.length : 1,
          repositoryUrl: typeof repositoryUrl === "string" ? repositoryUrl : undefined,
        });
      },
    });
  }
  return values;
}
