import { validRange } from "@renovatebot/pep440";
import os from "node:os";
import { normalizeName } from "./package-name.js";
import { satisfiesSpecifier, isVersion, truncateVersion } from "./versions.js";

const TOKEN_PATTERN = /"[^"]*"|'[^']*'|===|[=!<>~]=|[<>()]|not\s+in\b|[\w.]+|\S/g;
const OPERATOR_PATTERN = /^(?:===|[=!<>~]=|[<>]|in|not\s+in)$/;

/** Evaluates an environment marker (PEP 508) for this machine and `pythonVersion`. An undefined `marker` is true. */
export function isMarkerTrue(marker: string | undefined, pythonVersion: string, extra = ""): boolean {
  return marker === undefined || evaluateMarker(marker, getMarkerVariables(pythonVersion, extra)) === true;
}

export function isValidMarker(text: string): boolean {
  return evaluateMarker(text, getMarkerVariables("3.8.0", "")) !== undefined;
}

/** Replaces each test of `extra`, `extras` or `dependency_groups` in `marker` with its result for `selection`. */
export function bindMarker(
  marker: string | undefined,
  selection: { extras: readonly string[]; groups?: readonly string[] },
): string | undefined {
  const { extras, groups = [] } = selection;
  const formatResult = (names: readonly string[], name: string, isNegated: boolean): string =>
    names.includes(normalizeName(name)) === isNegated ? "'a' != 'a'" : "'a' == 'a'";
  return marker
    ?.replace(/\bextra\s*([=!])=\s*["']([^"']*)["']/g, (_, operator: string, name: string) =>
      formatResult(extras, name, operator === "!"),
    )
    .replace(
      /["']([\w.-]*)["']\s*(not\s+)?in\s+(extras|dependency_groups)\b/g,
      (_, name: string, negation: string | undefined, variable: string) =>
        formatResult(variable === "extras" ? extras : groups, name, negation !== undefined),
    );
}

/** Joins `markers` with `operator`, skipping undefined ones. */
export function joinMarkers(operator: "and" | "or", markers: readonly (string | undefined)[]): string | undefined {
  const definedMarkers = markers.filter(Boolean);
  return definedMarkers.length > 1
    ? definedMarkers.map((marker) => `(${marker})`).join(` ${operator} `)
    : definedMarkers[0];
}

function getMarkerVariables(version: string, extra: string): Map<string, string> {
  const isWindows = process.platform === "win32";
  return new Map(
    Object.entries({
      python_version: truncateVersion(version, 2),
      python_full_version: version,
      implementation_version: version,
      implementation_name: "cpython",
      platform_python_implementation: "CPython",
      python_implementation: "CPython",
      os_name: isWindows ? "nt" : "posix",
      sys_platform: process.platform,
      platform_system: isWindows ? "Windows" : os.type(),
      platform_machine: isWindows ? os.machine().replace("x86_64", "AMD64").toUpperCase() : os.machine(),
      platform_release: os.release(),
      platform_version: os.version(),
      extra,
      extras: extra,
      dependency_groups: "default",
    }),
  );
}

/** Returns undefined if `marker` is malformed. */
function evaluateMarker(marker: string, variables: Map<string, string>): boolean | undefined {
  const tokens = (marker.match(TOKEN_PATTERN) ?? []).toReversed();
  let isWellFormed = true;
  const consumeToken = (expectedToken: string): boolean =>
    tokens.at(-1) === expectedToken && tokens.pop() !== undefined;

  function resolveOperand(token: string): string {
    const value = /^(["']).*\1$/s.test(token) ? token.slice(1, -1) : variables.get(token.replaceAll(".", "_"));
    isWellFormed &&= value !== undefined;
    return value ?? "";
  }
  function evaluateAtom(): boolean {
    if (consumeToken("(")) {
      const value = evaluateOr();
      isWellFormed &&= consumeToken(")");
      return value;
    }
    const [left = "", operator = "", right = ""] = [tokens.pop(), tokens.pop(), tokens.pop()];
    isWellFormed &&= OPERATOR_PATTERN.test(operator);
    const normalizeOperand = left === "extra" || right === "extra" ? normalizeName : String;
    return evaluateComparison(
      normalizeOperand(resolveOperand(left)),
      operator,
      normalizeOperand(resolveOperand(right)),
    );
  }
  function evaluateAnd(): boolean {
    const operands = [evaluateAtom()];
    while (consumeToken("and")) operands.push(evaluateAtom());
    return operands.every(Boolean);
  }
  function evaluateOr(): boolean {
    const operands = [evaluateAnd()];
    while (consumeToken("or")) operands.push(evaluateAnd());
    return operands.some(Boolean);
  }

  const result = evaluateOr();
  return isWellFormed && tokens.length === 0 ? result : undefined;
}

function evaluateComparison(left: string, operator: string, right: string): boolean {
  if (operator.endsWith("in")) return right.includes(left) === (operator === "in");
  if (isVersion(left) && validRange(operator + right)) return satisfiesSpecifier(operator + right, left);
  if (operator === "!=") return left !== right;
  if (left === right) return operator.endsWith("=");
  return operator.startsWith(left < right ? "<" : ">");
}
