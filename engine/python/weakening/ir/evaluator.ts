import { parseAssertionCall, parseRaisesCall, createRaisesPredicates } from "../assertions/assertion-reader.js";
import { foldConstants, foldVersionCheck } from "./constant-folding.js";
import { getMockGuards, getSkipCallGuards } from "../assertions/marks.js";
import type { SourceLocation } from "../types.js";
import {
  Closure,
  createInputTerm,
  lookUpName,
  Namespace,
  getSourceLocation,
  AssertionTrace,
  type InterpreterScope,
} from "./interpreter-scope.js";
import { createPredicate, parseCondition } from "../assertions/predicates.js";
import {
  findArgumentTerm,
  createAttributeTerm,
  getCalleeName,
  createCallTerm,
  isDisplay,
  isSplat,
  getSequenceItems,
  negateTerm,
  NONE,
  NOTHING,
  getPositionalTerms,
  Term,
} from "./term.js";

const MAX_CALL_DEPTH = 6;
/** After this many calls in one evaluation, helpers are no longer inlined. */
const MAX_CALL_COUNT = 5000;
const MUTATING_METHOD = /^(append|extend|insert|update|add|pop|remove|discard|clear|sort|reverse)$/;

/** Substitutes values for the names in expressions, and inlines calls of functions defined in the test suite. */
export abstract class Evaluator {
  readonly trace = new AssertionTrace();
  readonly #callStack: Term[] = [];
  readonly #visited = new Set<Term>();
  #callCount = 0;

  constructor(private readonly python: string | undefined) {}

  /** Interprets a function's `body` and returns the value that it returns or yields. */
  protected abstract interpretBody(body: Term, scope: InterpreterScope): Term;

  evaluate(term: Term, scope: InterpreterScope): Term {
    switch (term.type) {
      case "name":
        return lookUpName(scope, term.text) ?? new Term("global", term.text);
      case "attribute":
        return this.#evaluateAttribute(this.evaluate(term.at(0), scope), term.text);
      case "call":
        return this.#evaluateCall(term, scope);
      case "assign":
        return this.assign(term.at(0), this.evaluate(term.at(1), scope), scope);
      case "def":
        return new Closure(term, scope, scope.owner, [], []);
      case "list_comprehension":
      case "set_comprehension":
      case "dictionary_comprehension":
      case "generator_expression":
        return this.#evaluateComprehension(term, { ...scope, names: new Map(), parent: scope });
      default:
        if (term.children.length === 0) return term;
        return foldVersionCheck(
          foldConstants(term.with(term.children.map((part) => this.evaluate(part, scope)))),
          this.python,
        );
    }
  }

  assign(target: Term, value: Term, scope: InterpreterScope): Term {
    if (target.type === "name") scope.names.set(target.text, value);
    else if (target.type === "attribute") this.#storeAttribute(this.evaluate(target.at(0), scope), target.text, value);
    else if (target.type === "subscript")
      this.#recordMutation(target.at(0), "set", [this.evaluate(target.at(1), scope), value], scope);
    else if (isSplat(target)) this.assign(target.at(0), new Term("rest", "", [value]), scope);
    else {
      const items = getSequenceItems(value)?.length === target.children.length ? value.children : [];
      const createItemTerm = (index: number): Term =>
        new Term("subscript", "", [value, new Term("number", String(index))]);
      target.children.forEach((part, index) => this.assign(part, items[index] ?? createItemTerm(index), scope));
    }
    return value;
  }

  /** Inlines a call. `supplyArgument` provides values for the parameters that `call` does not pass. */
  invokeClosure(
    closure: Closure,
    call: Term,
    supplyArgument: (name: string) => Term | undefined = () => undefined,
  ): Term | undefined {
    const { definition, scope, owner, self } = closure;
    if (this.#callStack.length >= MAX_CALL_DEPTH || this.#callStack.includes(definition)) return undefined;
    if (++this.#callCount > MAX_CALL_COUNT) return undefined;
    const names = new Map(self ? [[definition.at(1).at(0).text, self]] : []);
    const positional = getPositionalTerms(call).flatMap((argument) =>
      isSplat(argument) ? (getSequenceItems(argument.at(0)) ?? argument) : argument,
    );
    for (const parameter of closure.parameters) {
      const name = parameter.text.replace(/^\*+/, "");
      const collectVariadicArguments = (): Term =>
        parameter.text.startsWith("**")
          ? new Term(
              "keywords",
              "",
              call.children.filter(({ type }) => type === "keyword"),
            )
          : new Term("tuple", "", positional.splice(0));
      const passedValue =
        name === parameter.text
          ? (findArgumentTerm(call, undefined, name) ?? positional.shift())
          : collectVariadicArguments();
      const defaultValue = parameter.children.length > 0 ? this.evaluate(parameter.at(0), scope) : undefined;
      names.set(name, passedValue ?? defaultValue ?? supplyArgument(name) ?? createInputTerm(name));
    }
    this.#visited.add(definition);
    this.#callStack.push(definition);
    const result = this.interpretBody(definition.at(2), { path: scope.path, owner, names, parent: scope });
    this.#callStack.pop();
    return result;
  }

  /** Interprets a function that other code will call, such as a callback, to collect its assertions. */
  protected visitCallback(term: Term): void {
    if (!(term instanceof Closure) || this.#visited.has(term.definition)) return;
    this.invokeClosure(term, NOTHING);
  }

  /**
   * `fail()` under a condition asserts the negated condition. In an `except`, it adds nothing to the exception itself.
   */
  protected recordFailure(location: SourceLocation): void {
    const { guards } = this.trace;
    const lastCondition = guards.findLast(({ kind }) => kind === "condition");
    if (lastCondition?.term.type === "except") return;
    this.trace.guards = guards.filter((guard) => guard !== lastCondition);
    this.trace.recordAssertions(
      lastCondition ? parseCondition(negateTerm(lastCondition.term)) : [createPredicate("other:fail", NONE)],
      location,
    );
    this.trace.guards = guards;
  }

  protected recordSkip(call: Term, location: SourceLocation): void {
    const conditions = this.trace.guards.filter(({ kind }) => kind === "condition").map(({ term }) => term);
    this.trace.persistentGuards.push(...getSkipCallGuards(call, conditions, location));
  }

  #evaluateAttribute(receiver: Term, name: string): Term {
    if (receiver.type === "raised" && (name === "value" || name === "exception")) return receiver;
    const attribute = createAttributeTerm(receiver, name);
    const member =
      this.trace.storedAttributes.get(attribute.key) ??
      (receiver instanceof Namespace ? receiver.getMember(name) : undefined);
    if (!(member instanceof Closure) || this.trace.storedAttributes.has(attribute.key)) return member ?? attribute;
    return receiver.type === "given" || member.hasDecorator("classmethod") ? member.bindTo(receiver) : member;
  }

  #storeAttribute(receiver: Term, name: string, value: Term): void {
    if (receiver instanceof Closure && name === "__test__") receiver.decorators.push(new Term("global", "skip"));
    this.trace.storedAttributes.set(createAttributeTerm(receiver, name).key, value);
  }

  #recordMutation(target: Term, operation: string, args: Term[], scope: InterpreterScope): void {
    const previousValue = target.type === "name" ? lookUpName(scope, target.text) : undefined;
    if (!previousValue || !(isDisplay(previousValue) || previousValue.type === "mutated")) return;
    scope.names.set(target.text, new Term("mutated", operation, [previousValue, ...args]));
  }

  #evaluateCall(term: Term, scope: InterpreterScope): Term {
    const call = term.with(term.children.map((part) => this.evaluate(part, scope)));
    const callee = call.at(0);
    const location = getSourceLocation(scope, term);
    const inlinedResult = callee instanceof Closure ? this.invokeClosure(callee, call) : undefined;
    // The result of a decorated function is unknown.
    if (callee instanceof Closure && inlinedResult)
      return callee.hasTransparentDecorators
        ? inlinedResult
        : createCallTerm(callee.definition.text, ...call.children.slice(1));

    const expectation = parseRaisesCall(call);
    const [callableUnderTest, ...args] = getPositionalTerms(call).slice(expectation?.ownArgumentCount);
    if (expectation) {
      if (!callableUnderTest) return call;
      const innerCall = call.with([
        callableUnderTest,
        ...args,
        ...call.children.filter(({ type }) => type === "keyword"),
      ]);
      const raised = new Term("raised", "", [
        (callableUnderTest instanceof Closure && this.invokeClosure(callableUnderTest, innerCall)) || innerCall,
      ]);
      this.trace.recordAssertions(createRaisesPredicates(call, raised), location);
      return raised;
    }
    for (const argument of call.children.slice(1))
      this.visitCallback(argument.type === "keyword" ? argument.at(0) : argument);
    const predicates = parseAssertionCall(call);
    if (predicates) this.trace.recordAssertions(predicates, location);
    if (isFailure(call)) this.recordFailure(location);
    if (predicates || isFailure(call)) return NONE;
    this.recordSkip(call, location);
    this.trace.persistentGuards.push(...getMockGuards(call, location));
    if (MUTATING_METHOD.test(getCalleeName(call)))
      this.#recordMutation(term.at(0).at(0), getCalleeName(call), call.children.slice(1), scope);
    return callee.text === "pytest.importorskip" ? new Term("global", call.at(1).text) : foldConstants(call);
  }

  #evaluateComprehension(term: Term, scope: InterpreterScope): Term {
    const clauses = term.children.slice(1).map((clause) => {
      if (clause.type !== "for_in_clause") return this.evaluate(clause, scope);
      return this.assign(clause.at(0), new Term("each", "", [this.evaluate(clause.at(1), scope)]), scope);
    });
    const type = term.type === "generator_expression" ? "list_comprehension" : term.type;
    return new Term(type, "", [this.evaluate(term.at(0), scope), ...clauses]);
  }
}

/** Whether a call is `pytest.fail()` or `self.fail()`, before or after its names are replaced. */
export function isFailure(call: Term): boolean {
  return (
    getCalleeName(call) === "fail" &&
    (call.at(0).text === "pytest.fail" || /^(self|pytest)$/.test(call.at(0).at(0).text))
  );
}
