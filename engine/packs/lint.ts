import { compareVersions } from "../project/requirements/versions.js";
import { findImports } from "../python/semantics/imports.js";
import type { SyntaxParser } from "../python/syntax/syntax-node.js";
import { flattenCondition, resolveNamedConditions } from "./conditions.js";
import { expandChange } from "./expand.js";
import { parsePattern, parsePlaceholder, findPlaceholderNames, CONTEXT_PLACEHOLDERS } from "./pattern.js";
import type { PackValidationError } from "./read.js";
import { toArray, type PackChange, type PackFile, type PackPattern } from "./schema.js";

/** Returns the validation errors that the schema cannot detect. */
export function lintPack(parseSource: SyntaxParser, pack: PackFile): PackValidationError[] {
  const importErrors = (pack.imports ?? []).flatMap((line, index) =>
    findImports(parseSource(line)).length > 0
      ? []
      : [{ keys: ["imports", index], cause: `\`${line}\` is not an import statement.` }],
  );
  const changeErrors = pack.change.flatMap((change, index) =>
    lintChange(parseSource, pack, change).map(({ keys, cause }) => ({ keys: ["change", index, ...keys], cause })),
  );
  return [...importErrors, ...changeErrors];
}

function lintChange(parseSource: SyntaxParser, pack: PackFile, change: PackChange): PackValidationError[] {
  const { deprecated, removed, changed } = change;
  const breakingVersion = removed ?? changed;
  const rules = expandChange(change, resolveNamedConditions(pack.conditions));
  const changeErrors = [
    !deprecated && !breakingVersion && "A change needs `deprecated`, `removed` or `changed`.",
    removed && changed && "A change has `removed` or `changed`, not both.",
    deprecated &&
      breakingVersion &&
      compareVersions(deprecated, breakingVersion) >= 0 &&
      "`deprecated` must be an earlier version than `removed` or `changed`.",
    !change.source && !pack.source && "Either the change or the pack needs a `source`.",
    rules.length === 0 && !change.extra && !change.dependency && "This change has no rule.",
  ];
  const ruleErrors = rules.flatMap((rule) => {
    if (!("pattern" in rule))
      return rule.name === rule.to ? [{ keys: rule.keys, cause: "The new name equals the old name." }] : [];
    const lacksMessage = !rule.subject && !rule.pattern.message && !change.message;
    const causes = [
      ...lintPattern(parseSource, rule.pattern),
      ...(lacksMessage ? ["A pattern needs a `message`."] : []),
    ];
    return causes.map((cause) => ({ keys: rule.keys, cause }));
  });
  return [...changeErrors.flatMap((cause) => (cause ? [{ keys: [], cause }] : [])), ...ruleErrors];
}

function lintPattern(parseSource: SyntaxParser, pattern: PackPattern & { match: string }): string[] {
  const { match, replace, where = {}, fresh = [], at } = pattern;
  const conditions = Object.values(where).flatMap(flattenCondition);
  const rewritePairs = conditions.flatMap(({ each = [], within = [] }) => [...each, ...within]);
  const conditionPatterns = conditions.flatMap(({ matches, contains, inside }) =>
    [matches, contains, inside].flatMap(toArray),
  );
  const patterns = [match, ...conditionPatterns, ...rewritePairs.map(([innerPattern]) => innerPattern)];
  const templates = [...toArray(replace), ...rewritePairs.map(([, template]) => template)];
  const boundNames = new Set([...patterns.flatMap(findPlaceholderNames), ...fresh, ...CONTEXT_PLACEHOLDERS]);
  const usedNames = [...templates.flatMap(findPlaceholderNames), ...Object.keys(where), ...toArray(at)];
  const isValidPython = (text: string): boolean =>
    parseSource(text.trim().replaceAll("$", "_")).descendantsOfType("ERROR").length < 1;
  return [
    ...[...patterns, ...templates].filter((text) => !isValidPython(text)).map((text) => `\`${text}\` is not Python.`),
    ...patterns
      .filter((text) => isValidPython(text) && parsePattern(parseSource, text).type === "module")
      .map((text) => `\`${text}\` must be one expression or one statement.`),
    ...(parsePlaceholder(parsePattern(parseSource, match)) ? ["`match` must be more than a placeholder."] : []),
    ...conditions.flatMap(({ use }) => toArray(use)).map((name) => `No condition above is named \`${name}\`.`),
    ...usedNames.filter((name) => !boundNames.has(name)).map((name) => `No pattern here binds $${name}.`),
  ];
}
