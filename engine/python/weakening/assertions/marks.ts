import { evaluateTruthiness } from "../ir/constant-folding.js";
import type { AssertionGuard, SourceLocation } from "../types.js";
import { Closure, createInputTerm } from "../ir/interpreter-scope.js";
import {
  findArgumentTerm,
  walkTerms,
  getCalleeName,
  isSequence,
  getTermName,
  negateTerm,
  NOTHING,
  getPositionalTerms,
  Term,
  createBooleanTerm,
} from "../ir/term.js";

export const CATCHES_ASSERTIONS = /^(|AssertionError|Exception|BaseException|failureException)$/;
const SKIP_MARK = /^(skip\w*|xfail|expectedFailure|flaky|retry)$/;

/** The guards that a decorator or `pytestmark` adds, which can prevent a test from failing. */
export function getMarkGuards(mark: Term, location: SourceLocation): AssertionGuard[] {
  if (isSequence(mark)) return mark.children.flatMap((child) => getMarkGuards(child, location));
  if (mark instanceof Closure) return getWrapperGuards(mark, location);
  const name = getCalleeName(mark) || getTermName(mark);
  if (!SKIP_MARK.test(name)) return getMockGuards(mark, location);
  const conditionArgument =
    mark.type === "call" && name !== "skip" ? findArgumentTerm(mark, 0, "condition") : undefined;
  const condition =
    conditionArgument && name === "skipUnless"
      ? negateTerm(conditionArgument)
      : (conditionArgument ?? createBooleanTerm(true));
  const skipKind = name.startsWith("skip") ? "skip" : name.replace("expectedFailure", "xfail");
  return evaluateTruthiness(condition) === false && condition.line === 0
    ? []
    : [createSkipGuard(skipKind, [condition], location)];
}

/** The guard that a call such as `pytest.skip()` adds to the rest of the test, when reached under `conditions`. */
export function getSkipCallGuards(call: Term, conditions: readonly Term[], location: SourceLocation): AssertionGuard[] {
  const name = call.type === "call" ? call.at(0).text : call.text;
  if (name === "pytest.importorskip") return [createSkipGuard("import", [call.at(1)], location)];
  if (!/^pytest\.(skip|xfail|exit)(\.Exception)?$|(^|\.)[sS]kipTest$|^add_?marker$/.test(name)) return [];
  if (name.startsWith("add")) return getMarkGuards(call.at(1), location);
  return [
    createSkipGuard(
      name === "pytest.xfail" ? "xfail" : "skip",
      conditions.length > 0 ? conditions : [createBooleanTerm(true)],
      location,
    ),
  ];
}

/** A guard for the name that a `patch` or `monkeypatch.setattr` call replaces. */
export function getMockGuards(call: Term, location: SourceLocation): AssertionGuard[] {
  if (!["patch", "object", "setattr"].includes(getCalleeName(call))) return [];
  const { type, text } =
    getPositionalTerms(call)
      .slice(0, 2)
      .find((argument) => argument.type === "string") ?? NOTHING;
  return type === "string" ? [{ kind: "mock", term: new Term("string", text.split(".").at(-1)), location }] : [];
}

/** A decorator defined in the test suite can catch the failure or skip the test. */
function getWrapperGuards({ definition }: Closure, location: SourceLocation): AssertionGuard[] {
  const parts = [...walkTerms(definition)];
  const swallowsFailure = (part: Term): boolean =>
    part.type === "except" &&
    CATCHES_ASSERTIONS.test(getTermName(part.at(0))) &&
    part.at(2).at(-1).type !== "raise_statement";
  if (parts.some(swallowsFailure)) return [{ kind: "caught", term: NOTHING, location }];
  return parts.some((part) => /^(skip\w*|xfail|SkipTest)$/.test(getTermName(part)))
    ? [createSkipGuard("skip", [createInputTerm("wrapper")], location)]
    : [];
}

function createSkipGuard(skipKind: string, conditions: readonly Term[], location: SourceLocation): AssertionGuard {
  return { kind: "skip", term: new Term("skip", skipKind, [...conditions]), location };
}
