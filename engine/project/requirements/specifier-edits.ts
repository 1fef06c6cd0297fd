import { applyEdits, type TextEdit } from "../../system/text-edits.js";
import type { SpecifierText } from "../types.js";
import {
  convertClauseToPep440,
  countFixedSegments,
  POETRY_CLAUSE_PATTERN,
  parsePoetryAlternatives,
} from "./poetry-range.js";
import { parseSpecifier, stripWildcard } from "./requirement.js";
import {
  satisfiesSpecifier,
  compareVersions,
  getNextVersion,
  getReleaseSegments,
  truncateVersion,
} from "./versions.js";

export interface SpecifierUpdateOptions {
  /** The version that must be allowed. */
  to: string;
  /** Whether to exclude versions older than `to`. */
  raiseLowerBound: boolean;
  /** Whether others install this package. If so, `~=` and `^` become plain ranges to preserve their lower bound. */
  published: boolean;
}

/** Returns the specifier `text` with the minimal change that allows `options.to`. */
export function updateSpecifier(
  { text, dialect }: Pick<SpecifierText, "text" | "dialect">,
  options: SpecifierUpdateOptions,
): string {
  const { to: targetVersion, raiseLowerBound } = options;
  if (dialect === "bare")
    return satisfiesSpecifier(`==${text}.*`, targetVersion)
      ? text
      : truncateVersion(targetVersion, getReleaseSegments(text).length);
  if (text.includes("|")) {
    if (raiseLowerBound) return `^${targetVersion}`;
    return parsePoetryAlternatives(text)?.some((specifier) => satisfiesSpecifier(specifier, targetVersion))
      ? text
      : `${text} || ^${targetVersion}`;
  }
  if (["", "*"].includes(text.trim())) return raiseLowerBound ? `>=${targetVersion}` : text;

  const separator = /,\s*/.exec(text)?.[0] ?? ",";
  const edits: TextEdit[] = [];
  let hasLowerBound = false;
  for (const { 0: clauseText, 1: operator = "", 2: version = "", index } of text.matchAll(POETRY_CLAUSE_PATTERN)) {
    hasLowerBound ||= !/^[<!]/.test(operator);
    const [newOperator, newVersion] = updateClause(operator, version, options, separator);
    const whitespace = clauseText.slice(operator.length, -version.length);
    edits.push({
      start: index,
      end: index + clauseText.length,
      text: newVersion && newOperator + whitespace + newVersion,
    });
  }
  const updatedText = applyEdits(text, edits);
  const clauses = edits.some((edit) => !edit.text) ? updatedText.split(",").map((part) => part.trim()) : [updatedText];
  const parts = [raiseLowerBound && !hasLowerBound ? `>=${targetVersion}` : "", ...clauses].filter(Boolean);
  return parts.join(separator) || `>=${targetVersion}`;
}

/** Returns the new operator and version for one clause. An empty version removes the clause. */
function updateClause(
  operator: string,
  versionText: string,
  options: SpecifierUpdateOptions,
  separator: string,
): [string, string] {
  const { to: targetVersion, raiseLowerBound, published } = options;
  const version = stripWildcard(versionText);
  const segmentCount = getReleaseSegments(version).length;
  const isAllowed = satisfiesSpecifier(
    parseSpecifier(convertClauseToPep440(operator, versionText)) ?? "",
    targetVersion,
  );
  const isDifferentLowerBound = !/^[<!]/.test(operator) && compareVersions(version, targetVersion) !== 0;
  if (isAllowed && !(raiseLowerBound && isDifferentLowerBound)) return [operator, versionText];

  // Ordered comparisons do not accept a local version label such as +cpu.
  const bound = targetVersion.replace(/\+.*/, "");
  switch (operator) {
    case "!=":
      return ["", ""];
    case "<":
      return [operator, raiseUpperBound(version, bound)];
    case "<=":
      return [operator, bound];
    case ">":
    case ">=":
      return [">=", bound];
    case "^":
    case "~":
    case "~=":
      if (published && !raiseLowerBound && compareVersions(version, targetVersion) < 0) {
        return [">=", `${version}${separator}<${getNextVersion(bound, countFixedSegments(operator, version))}`];
      }
      return [operator, /[a-z]/i.test(bound) || operator === "^" ? bound : truncateVersion(bound, segmentCount)];
    default:
      return [operator, version === versionText ? targetVersion : `${truncateVersion(bound, segmentCount)}.*`];
  }
}

/** Returns the major version after `targetVersion` if `upperBound` is a major version, else the next minor version. */
function raiseUpperBound(upperBound: string, targetVersion: string): string {
  const segments = getReleaseSegments(upperBound);
  const fixedSegmentCount = segments.slice(1).some(Boolean) ? 2 : 1;
  return truncateVersion(getNextVersion(targetVersion, fixedSegmentCount), segments.length);
}
