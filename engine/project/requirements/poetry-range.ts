import { joinMarkers } from "./markers.js";
import { parseSpecifier, stripWildcard } from "./requirement.js";
import { compareVersions, getNextVersion, isVersion, getReleaseSegments } from "./versions.js";

/** One clause in Poetry syntax, where the operator is optional. */
export const POETRY_CLAUSE_PATTERN = /(?:(===|[=!<>~]=|[<>^~=])\s*)?([\w.*+-]+(?:![\w.*+-]+)?)/g;

/** Returns each `||` alternative of a Poetry `range` as a PEP 440 specifier, or undefined if `range` is malformed. */
export function parsePoetryAlternatives(range: string): string[] | undefined {
  if (/[^\s,|]/.test(range.replace(POETRY_CLAUSE_PATTERN, ""))) return undefined;
  const alternatives = range.split(/\|\|?/).map((alternative) => {
    const clauses = [...alternative.matchAll(POETRY_CLAUSE_PATTERN)];
    return parseSpecifier(
      clauses.map(([, operator = "", version = ""]) => convertClauseToPep440(operator, version)).join(","),
    );
  });
  return alternatives.every((specifier) => specifier !== undefined) ? alternatives : undefined;
}

/**
 * Converts a Poetry `range` to one PEP 440 specifier. PEP 440 has no `or`, so gaps between alternatives are included.
 */
export function convertPoetryRange(range: string): string | undefined {
  const alternatives = parsePoetryAlternatives(range);
  if (!alternatives || alternatives.length === 1) return alternatives?.[0];
  const findOutermostBound = (boundPattern: RegExp, direction: number): string[] => {
    const clauses = alternatives.flatMap((specifier) => boundPattern.exec(specifier)?.[0] ?? []);
    const getClauseVersion = (clause: string): string => stripWildcard(clause.replace(/^\W+/, ""));
    clauses.sort((a, b) => direction * compareVersions(getClauseVersion(a), getClauseVersion(b)));
    return clauses.length === alternatives.length ? clauses.slice(0, 1) : [];
  };
  const lowerBound = findOutermostBound(/(?:>=?|==|~=)[^,]+/, 1).map((clause) =>
    stripWildcard(clause).replace(/^[=~]/, ">"),
  );
  const upperBound = findOutermostBound(/<=?[^,]+|==[^,*]+$/, -1).map((clause) => clause.replace(/^=/, "<"));
  return [...lowerBound, ...upperBound].join(",");
}

/** Converts a Poetry `range` of Python versions to an environment marker. */
export function toPythonMarker(range: string | undefined): string | undefined {
  const alternatives = parsePoetryAlternatives(range ?? "*") ?? [""];
  if (alternatives.includes("")) return undefined;
  const formatComparison = (clause: string): string =>
    clause.replace(/^(\W+)(.*)/, (_, operator: string, version: string) => {
      const variable = /^\d+\.\d+$/.test(version) ? "python_version" : "python_full_version";
      return `${variable} ${operator} '${version}'`;
    });
  return joinMarkers(
    "or",
    alternatives.map((specifier) => specifier.split(",").map(formatComparison).join(" and ")),
  );
}

export function convertClauseToPep440(operator: string, version: string): string {
  if (version === "*") return "";
  if (!["^", "~"].includes(operator)) return (["", "="].includes(operator) ? "==" : operator) + version;
  const lowerBound = stripWildcard(version);
  return isVersion(lowerBound)
    ? `>=${lowerBound},<${getNextVersion(lowerBound, countFixedSegments(operator, lowerBound))}`
    : operator + version;
}

/** Returns how many leading release segments of `version` the `operator` (`^`, `~` or `~=`) keeps fixed. */
export function countFixedSegments(operator: string, version: string): number {
  const segments = getReleaseSegments(version);
  if (operator === "~=") return segments.length - 1;
  if (operator === "~") return Math.min(segments.length, 2);
  return segments.findIndex((segment) => segment > 0) + 1 || segments.length;
}
