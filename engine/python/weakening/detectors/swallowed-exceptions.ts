import { evaluateTruthiness } from "../ir/constant-folding.js";
import { resolveDottedName, type Detection, type DetectorContext } from "./detector.js";
import { flattenClassUnion } from "../assertions/predicates.js";
import { getCalleeName, isConstant, getTermName, NOTHING, walkTerms, type Term } from "../ir/term.js";

const BROAD_EXCEPTION = /^(|Exception|BaseException)$/;
/** These exceptions are normally caught for control flow or cleanup. */
const CONTROL_FLOW_EXCEPTION =
  /^(Stop(Async)?Iteration|KeyboardInterrupt|CancelledError|GeneratorExit|Empty|File(NotFound|Exists)Error)$/;
const LOGGING_FUNCTION = /^(print\w*|debug|info|warn|warning|error|exception|critical|log)$/;

/** Detects handlers that swallow an error: any catch-all handler, and a narrower one whose body is a no-op. */
export function detectSwallowedExceptions(term: Term, { names, unit }: DetectorContext): Detection[] {
  if (term.type === "call" && resolveDottedName(term.at(0), names) === "contextlib.suppress") {
    return createDetections(term.children.slice(1).flatMap(flattenClassUnion), true, term.key);
  }
  if (term.type === "finally_clause" && term.at(0).children.some(({ type }) => type === "return_statement")) {
    return createDetections([NOTHING], true, term.key);
  }
  if (term.type === "def" && /^__a?exit__$/.test(term.text)) {
    const lastStatement = term.at(2).at(-1);
    const returnsTrue = lastStatement.type === "return_statement" && evaluateTruthiness(lastStatement.at(0)) === true;
    return returnsTrue && term.at(2).children.every(({ type }) => type !== "if")
      ? createDetections([NOTHING], true, term.key)
      : [];
  }
  if (term.type !== "except") return [];
  const [caughtTypes, alias, body] = [term.at(0), term.at(1), term.at(2)];
  const isUnread = (target: Term): boolean =>
    target.type === "name" &&
    (target.text === "_" || [...walkTerms(unit)].filter(({ key }) => key === target.key).length === 1);
  const hasNoEffect = (part: Term): boolean =>
    LOGGING_FUNCTION.test(getCalleeName(part)) || (part.type === "assign" && isUnread(part.at(0)));
  const effectiveTerms = [...walkTerms(body, (part) => !hasNoEffect(part))];
  const propagatesError = (part: Term): boolean =>
    /^(raise|assert)_statement$/.test(part.type) ||
    /^_?(exit|abort|fail|reraise|exc_info)$/.test(getCalleeName(part)) ||
    (part.type === "name" && part.text === alias.text);
  return effectiveTerms.some(propagatesError)
    ? []
    : createDetections(flattenClassUnion(caughtTypes), body.children.every(isNoOp), term.key);
}

function createDetections(classes: Term[], isNoOpBody: boolean, detail: string): Detection[] {
  const names = classes.map(getTermName).filter((name) => !CONTROL_FLOW_EXCEPTION.test(name));
  const isBroad = classes.some(
    (type) => (type === NOTHING || getTermName(type) !== "") && BROAD_EXCEPTION.test(getTermName(type)),
  );
  if (!isBroad && (!isNoOpBody || names.length === 0)) return [];
  const message = `${isBroad ? "Any exception" : names.join(" or ")} is now caught and dropped.`;
  const family = isBroad ? "broad" : `narrow ${names.length}`;
  return [{ kind: "swallowed_exception", message, family, detail, onlyInOldCode: !isBroad }];
}

function isNoOp(statement: Term): boolean {
  if (statement.type === "assign") return isConstant(statement.at(1));
  if (statement.type === "return_statement") return statement.children.every(isConstant);
  return (
    /^(pass_statement|continue_statement|constant)$/.test(statement.type) ||
    LOGGING_FUNCTION.test(getCalleeName(statement))
  );
}
