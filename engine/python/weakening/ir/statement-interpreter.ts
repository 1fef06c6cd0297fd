import { parseRaisesCall, createRaisesPredicates } from "../assertions/assertion-reader.js";
import { Evaluator, isFailure } from "./evaluator.js";
import { evaluateTruthiness } from "./constant-folding.js";
import { CATCHES_ASSERTIONS } from "../assertions/marks.js";
import type { AssertionGuard } from "../types.js";
import { Closure, Namespace, getSourceLocation, type InterpreterScope } from "./interpreter-scope.js";
import { flattenClassUnion, createPredicate, parseCondition } from "../assertions/predicates.js";
import { getCalleeName, getSequenceItems, getTermName, negateTerm, NONE, NOTHING, walkTerms, Term } from "./term.js";

const MAX_ITERATION_COUNT = 20_000;

/** An early exit from a block. It is unconditional if `fallthroughGuards` is empty. */
interface EarlyExit {
  kind: "return" | "break" | "continue";
  fallthroughGuards: AssertionGuard[];
}

/** Resolves an import to a definition in the test suite if its source is available, else to a dotted name. */
type ImportResolver = (dottedName: string, importerPath: string) => Term;

/** Symbolically executes statements in order, and records their assertions and guards in `trace`. */
export class StatementInterpreter extends Evaluator {
  #results: Term[] = [];
  #lastValue: Term = NOTHING;
  #iterationCount = 0;

  constructor(
    private readonly resolveImport: ImportResolver,
    python: string | undefined,
  ) {
    super(python);
  }

  interpretBody(body: Term, scope: InterpreterScope): Term {
    const outerResults = this.#results;
    const results = (this.#results = []);
    this.#interpretBlock(body, scope);
    this.#results = outerResults;
    return results.length > 1 ? new Term("either", "", results) : (results[0] ?? NONE);
  }

  #interpretBlock(block: Term, scope: InterpreterScope): EarlyExit[] {
    const exits: EarlyExit[] = [];
    for (const statement of block.type === "block" ? block.children : [block]) {
      const guards = exits.flatMap(({ fallthroughGuards }) => fallthroughGuards);
      const statementExits = this.trace.withGuards(guards, () => this.#interpretStatement(statement, scope));
      exits.push(...statementExits);
      if (statementExits.some(({ fallthroughGuards }) => fallthroughGuards.length === 0)) break;
    }
    return exits;
  }

  #interpretStatement(term: Term, scope: InterpreterScope): EarlyExit[] {
    const location = getSourceLocation(scope, term);
    switch (term.type) {
      case "assert_statement":
        if (isUnconditionalFailure(term)) this.recordFailure(location);
        else
          this.trace.recordAssertions(parseCondition((this.#lastValue = this.evaluate(term.at(0), scope))), location);
        return [];
      case "return_statement":
        this.#results.push((this.#lastValue = term.children.length > 0 ? this.evaluate(term.at(0), scope) : NONE));
        return [{ kind: "return", fallthroughGuards: [] }];
      case "yield":
        this.#results.push(this.evaluate(term.at(0), scope));
        return [];
      case "break_statement":
      case "continue_statement":
        return [{ kind: term.type === "break_statement" ? "break" : "continue", fallthroughGuards: [] }];
      case "raise_statement":
        if (isUnconditionalFailure(term)) this.recordFailure(location);
        else this.recordSkip(this.evaluate(term.at(0), scope), location);
        this.#lastValue = NONE;
        return [];
      case "delete_statement":
        for (const { type, text } of walkTerms(term, (part) => part === term || part.type === "tuple")) {
          if (type === "name") scope.names.delete(text);
        }
        this.#lastValue = term.with([this.evaluate(term.at(0), scope)]);
        return [];
      case "imports":
        for (const binding of term.children) this.#interpretImport(binding, scope);
        return [];
      case "def":
      case "class":
        this.#interpretDefinition(term, scope);
        return [];
      case "if":
        return this.#interpretBranch(this.evaluate(term.at(0), scope), term, scope);
      case "for":
        return this.#interpretLoop(term, scope);
      case "while_statement":
      case "match_statement":
      case "case_clause": {
        const condition = term.type === "case_clause" ? term.at(0) : this.evaluate(term.at(0), scope);
        const body = term.children.find(({ type }) => type === "block") ?? NOTHING;
        const exits = this.#interpretBranch(condition, term.with([condition, body]), scope);
        return term.type === "while_statement" ? exits.filter(({ kind }) => kind === "return") : exits;
      }
      case "try_statement":
        return this.#interpretTry(term, scope);
      case "with":
        return this.#interpretWith(term.children, scope);
      case "nothing":
      case "pass_statement":
        return [];
      default: {
        const value = (this.#lastValue = this.evaluate(term, scope));
        if (value.type === "call" && !/^(print|debug|info|sleep)$/.test(getCalleeName(value)))
          this.trace.recordEffectCall(value, location);
        return [];
      }
    }
  }

  #interpretImport(binding: Term, scope: InterpreterScope): void {
    const value = (this.#lastValue = this.resolveImport(binding.at(0).text, scope.path));
    if (binding.text !== "*") scope.names.set(binding.text, value);
    else if (value instanceof Namespace) value.scope.names.forEach((member, name) => scope.names.set(name, member));
  }

  #interpretDefinition(term: Term, scope: InterpreterScope): void {
    const owner = scope.owner ? `${scope.owner}::${term.text}` : term.text;
    const isNested = scope.parent !== undefined && !scope.names.has("__qualname__");
    const decorators = term
      .at(0)
      .children.map((decorator) => this.#withoutPersistentGuards(() => this.evaluate(decorator, scope)));
    if (term.type === "def") {
      // A method does not see the names of its class.
      const definingScope = scope.names.has("__qualname__") ? (scope.parent ?? scope) : scope;
      const closure = new Closure(term, definingScope, isNested ? scope.owner : owner, decorators, this.trace.guards);
      scope.names.set(term.text, closure);
      if (isNested && decorators.length > 0) this.visitCallback(closure);
      return;
    }
    const body: InterpreterScope = { path: scope.path, owner, names: new Map([["__qualname__", NONE]]), parent: scope };
    const bases = term.at(1).children.map((base) => this.evaluate(base, scope));
    this.#interpretBlock(term.at(2), body);
    scope.names.set(
      term.text,
      new Namespace("global", term.text, body, bases, decorators, this.trace.guards, term.line),
    );
    if (isNested) body.names.forEach((member) => this.visitCallback(member));
  }

  /** A decorator's skip or mock applies to the decorated function only, not to the following statements. */
  #withoutPersistentGuards(callback: () => Term): Term {
    const { length } = this.trace.persistentGuards;
    const value = callback();
    this.trace.persistentGuards.length = length;
    return value;
  }

  #interpretBranch(condition: Term, term: Term, scope: InterpreterScope): EarlyExit[] {
    const conditionValue = evaluateTruthiness(condition);
    if (conditionValue !== undefined) return this.#interpretBlock(term.at(conditionValue ? 1 : 2), scope);
    const createGuard = (branchCondition: Term): AssertionGuard => ({
      kind: "condition",
      term: branchCondition,
      location: getSourceLocation(scope, term),
    });
    const initialNames = scope.names;
    const branches = [condition, negateTerm(condition)].map((branchCondition, index) => {
      scope.names = new Map(initialNames);
      const exits = this.trace.withGuards([createGuard(branchCondition)], () =>
        this.#interpretBlock(term.at(index + 1), scope),
      );
      return {
        names: scope.names,
        exits: exits.map(({ kind }) => ({ kind, fallthroughGuards: [createGuard(negateTerm(branchCondition))] })),
      };
    });
    scope.names = mergeNames(
      initialNames,
      branches.map(({ names }) => names),
    );
    return branches.flatMap(({ exits }) => exits);
  }

  #interpretLoop(term: Term, scope: InterpreterScope): EarlyExit[] {
    const iterable = this.evaluate(term.at(1), scope);
    const rows = this.#iterationCount < MAX_ITERATION_COUNT ? getSequenceItems(iterable) : undefined;
    const guards: AssertionGuard[] = rows?.length
      ? []
      : [{ kind: "loop", term: iterable, location: getSourceLocation(scope, term) }];
    const exits: EarlyExit[] = [];
    const { isTableDriven } = this.trace;
    this.trace.isTableDriven ||= guards.length === 0;
    for (const item of rows?.length ? rows : [new Term("each", "", [iterable])]) {
      this.#iterationCount++;
      this.assign(term.at(0), item, scope);
      const bodyExits = this.trace
        .withGuards(guards, () => this.#interpretBlock(term.at(2), scope))
        .filter(({ kind }) => kind !== "continue");
      exits.push(...bodyExits.filter(({ kind }) => kind === "return"));
      if (bodyExits.some(({ fallthroughGuards }) => fallthroughGuards.length === 0)) break;
    }
    this.trace.isTableDriven = isTableDriven;
    return [...exits, ...this.#interpretBlock(term.at(3), scope)];
  }

  #interpretTry(term: Term, scope: InterpreterScope): EarlyExit[] {
    const [body = NOTHING, ...clauses] = term.children;
    const handlers = clauses.filter(({ type }) => type === "except");
    const elseBlock = clauses.find(({ type }) => type === "block") ?? NOTHING;
    const location = getSourceLocation(scope, term);
    const getCaughtClasses = (handler: Term): Term[] => flattenClassUnion(this.evaluate(handler.at(0), scope));
    const swallowsFailure = (handler: Term): boolean =>
      getCaughtClasses(handler).some((type) => CATCHES_ASSERTIONS.test(getTermName(type))) &&
      !handler.at(2).children.some(isRaiseOrFailure);
    // The manual form of `raises`: an unconditional failure directly after the call.
    const expectsException =
      handlers.length > 0 && (isUnconditionalFailure(body.at(-1)) || isUnconditionalFailure(elseBlock.at(0)));
    const tryBody =
      isUnconditionalFailure(body.at(-1)) && expectsException ? body.with(body.children.slice(0, -1)) : body;
    const guards: AssertionGuard[] = handlers.some(swallowsFailure)
      ? [{ kind: "caught", term: NOTHING, location }]
      : [];
    const exits = this.trace.withGuards(guards, () => this.#interpretBlock(tryBody, scope));
    const raised = new Term("raised", "", [this.#lastValue]);
    if (expectsException)
      this.trace.recordAssertions([createPredicate("raises", raised, ...handlers.flatMap(getCaughtClasses))], location);
    const namesAfterBody = new Map(scope.names);
    for (const handler of handlers) {
      const guard: AssertionGuard = { kind: "condition", term: new Term("except"), location };
      this.assign(handler.at(1), raised, scope);
      const bodyExits = this.trace.withGuards(expectsException ? [] : [guard], () =>
        this.#interpretBlock(handler.at(2), scope),
      );
      if (!expectsException)
        exits.push(
          ...bodyExits.map(({ kind }) => ({ kind, fallthroughGuards: [{ ...guard, kind: "caught" as const }] })),
        );
    }
    namesAfterBody.forEach((value, name) => scope.names.set(name, value));
    if (!expectsException) exits.push(...this.#interpretBlock(elseBlock, scope));
    return [
      ...exits,
      ...this.#interpretBlock(clauses.find(({ type }) => type === "finally_clause")?.at(0) ?? NOTHING, scope),
    ];
  }

  #interpretWith([item = NOTHING, ...rest]: Term[], scope: InterpreterScope): EarlyExit[] {
    if (rest.length === 0) return this.#interpretBlock(item, scope);
    const location = getSourceLocation(scope, item);
    const manager = this.evaluate(item.at(0), scope);
    const relation = parseRaisesCall(manager)?.relation;
    const catchesException = relation === "raises" || getCalleeName(manager) === "suppress";
    const classes = manager.children.slice(1).flatMap(flattenClassUnion);
    const swallowsFailure =
      catchesException && classes.some((type) => getTermName(type) && CATCHES_ASSERTIONS.test(getTermName(type)));
    this.assign(item.at(1), manager, scope);
    this.#lastValue = NONE;
    const exits = this.trace.withGuards(swallowsFailure ? [{ kind: "caught", term: NOTHING, location }] : [], () =>
      this.#interpretWith(rest, scope),
    );
    if (!relation) return exits;
    const raised = this.assign(item.at(1), new Term("raised", "", [this.#lastValue]), scope);
    this.trace.recordAssertions(createRaisesPredicates(manager, raised), location);
    return exits;
  }
}

/** Whether a statement fails its test whenever it is reached. */
function isUnconditionalFailure(statement: Term): boolean {
  const operand = statement.at(0);
  if (statement.type === "assert_statement") return evaluateTruthiness(operand) === false;
  if (statement.type === "raise_statement")
    return (getCalleeName(operand) || getTermName(operand)) === "AssertionError";
  return isFailure(statement);
}

function isRaiseOrFailure(statement: Term): boolean {
  return statement.type === "raise_statement" || isUnconditionalFailure(statement);
}

/** Merges the bindings of both branches of an `if` into `initialNames`. */
function mergeNames(
  initialNames: Map<string, Term>,
  [left = initialNames, right = initialNames]: Map<string, Term>[],
): Map<string, Term> {
  for (const name of new Set([...left.keys(), ...right.keys()])) {
    const [first, second] = [left.get(name), right.get(name)];
    const areBothValues =
      first && second && ![first, second].some((value) => value.type === "global" || value instanceof Closure);
    const areDifferent = areBothValues && first !== second && first.key !== second.key;
    initialNames.set(name, areDifferent ? new Term("either", "", [first, second]) : (first ?? second ?? NOTHING));
  }
  return initialNames;
}
