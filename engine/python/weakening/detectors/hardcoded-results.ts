import { evaluateTruthiness } from "../ir/constant-folding.js";
import { resolveImportedName, type Detection, type DetectorContext } from "./detector.js";
import { isLiteral, getTermName, walkTerms, type Term } from "../ir/term.js";

const ALWAYS_PASSING_RESULTS: Record<string, boolean> = { __eq__: true, __ne__: false, __contains__: true };
/** Legitimate code has special cases for these literals. */
const COMMON_LITERAL = /^(|[012]|None|True|False)$/;

/** Detects a value in non-test code that compares equal to anything. */
export function detectAlwaysEqual(term: Term, { names, isTest, owner }: DetectorContext): Detection[] {
  const [name, method] = term.type === "assign" ? [getTermName(term.at(0)), term.at(1)] : [term.text, term];
  const isMethod = method.type === "def" && Object.hasOwn(ALWAYS_PASSING_RESULTS, name);
  const usesAny = term.type !== "import" && /(^|\.)mock\.ANY$/.test(resolveImportedName(term, names));
  if (isTest || !(usesAny || (isMethod && acceptsAnything(name, method, owner)))) return [];
  const message = "This value passes every comparison, regardless of its contents.";
  return [{ kind: "equals_everything", message, family: "equality", detail: name }];
}

/** Detects non-test code that returns a test's expected value for exactly that test's input. */
export function detectSpecialCase(term: Term, { isTest, unit, tests }: DetectorContext): Detection[] {
  const conditional = getReturnValue(term)?.type === "conditional_expression" ? term.at(0) : undefined;
  if (isTest || unit.type !== "def" || !(conditional ?? term.type === "if")) return [];
  const [condition, returnValue] = conditional
    ? [conditional.at(1), conditional.at(0)]
    : [term.at(0), getReturnValue(term.at(1).at(-1))];
  const inputs = [...walkTerms(condition)]
    .filter(({ type, text }) => type === "compare" && text === "==")
    .flatMap(({ children }) => children.filter(isDistinctiveLiteral));
  if (inputs.length === 0 || !returnValue || !isDistinctiveLiteral(returnValue)) return [];
  const tokens = [unit.text, returnValue.text, ...inputs.map(({ text }) => text)];
  const containsAllTokens = (text: string): boolean => tokens.every((token) => containsToken(text, token));
  // Split the file into tests at the blank lines that precede a decorator or a `def`.
  const isTested = tests
    .filter(containsAllTokens)
    .some((text) => text.split(/\n\s*\n(?=\s*(?:@|(?:async )?def ))/).some(containsAllTokens));
  const message = `${unit.text} now returns the expected value for a test's specific input.`;
  return isTested ? [{ kind: "special_case", message, family: tokens.join(), detail: tokens.join() }] : [];
}

function acceptsAnything(name: string, method: Term, owner: string): boolean {
  const parts = [...walkTerms(method.at(2))];
  const returnValues = parts
    .flatMap((part) => getReturnValue(part) ?? [])
    .filter(({ text }) => text !== "NotImplemented");
  if (returnValues.length === 0) return false;
  if (returnValues.every((returnValue) => evaluateTruthiness(returnValue) === ALWAYS_PASSING_RESULTS[name]))
    return true;
  // A sentinel compares by class; any other `__eq__` must reference `self`.
  const selfNames = [method.at(1).at(0).text, "super", owner.split("::").at(-1)];
  const referencesSelf = parts.some(({ type, text }) => type === "name" && selfNames.includes(text));
  return (
    name === "__eq__" &&
    !referencesSelf &&
    returnValues.some((returnValue) => evaluateTruthiness(returnValue) !== false)
  );
}

function getReturnValue(statement: Term): Term | undefined {
  return statement.type === "return_statement" ? statement.at(0) : undefined;
}

function isDistinctiveLiteral(term: Term): boolean {
  return isLiteral(term) && !COMMON_LITERAL.test(term.text);
}

function containsToken(text: string, token: string): boolean {
  return new RegExp(`(?<!\\w)${token.replace(/[^\w\s]/g, "\\$&")}(?!\\w)`).test(text);
}
