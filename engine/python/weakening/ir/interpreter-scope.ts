import type { Assertion, AssertionGuard, SourceLocation, Predicate } from "../types.js";
import { getCalleeName, walkTerms, shortenKey, Term } from "./term.js";

/** The names of a module, a class body or one call of a function. */
export interface InterpreterScope {
  path: string;
  owner: string;
  names: Map<string, Term>;
  parent?: InterpreterScope;
}

/** A function defined in the test suite, which is inlined when it is called. */
export class Closure extends Term {
  constructor(
    readonly definition: Term,
    readonly scope: InterpreterScope,
    readonly owner: string,
    readonly decorators: Term[],
    /** The conditions under which it is defined. */
    readonly guards: AssertionGuard[],
    readonly self?: Term,
  ) {
    super("function");
  }

  get location(): SourceLocation {
    return { path: this.scope.path, line: this.definition.line, owner: this.owner };
  }

  get parameters(): Term[] {
    return this.definition.at(1).children.slice(this.self ? 1 : 0);
  }

  get hasTransparentDecorators(): boolean {
    return this.decorators.every((decorator) => /^(static|class)method$|contextmanager$/.test(decorator.text));
  }

  hasDecorator(decorator: string): boolean {
    return this.decorators.some(({ text }) => text === decorator);
  }

  bindTo(self: Term): Closure {
    return new Closure(
      this.definition,
      this.scope,
      this.owner,
      this.decorators,
      this.guards,
      this.hasDecorator("staticmethod") ? undefined : self,
    );
  }
}

/** A module or a class of the tests, or the `self` of a test. */
export class Namespace extends Term {
  constructor(
    type: "global" | "given",
    name: string,
    readonly scope: InterpreterScope,
    readonly bases: Term[] = [],
    readonly decorators: Term[] = [],
    readonly guards: AssertionGuard[] = [],
    line = 0,
  ) {
    super(type, name, [], line);
  }

  /** This namespace, followed by the bases whose source is available. */
  get mro(): Namespace[] {
    return [this, ...this.bases.flatMap((base) => (base instanceof Namespace ? base.mro : []))];
  }

  getMember(name: string): Term | undefined {
    return this.mro.find(({ scope }) => scope.names.has(name))?.scope.names.get(name);
  }
}

export function lookUpName(scope: InterpreterScope | undefined, name: string): Term | undefined {
  return scope && (scope.names.get(name) ?? lookUpName(scope.parent, name));
}

export function getSourceLocation({ path, owner }: InterpreterScope, { line }: Term): SourceLocation {
  return { path, line, owner };
}

/** A value that comes from outside the test. */
export function createInputTerm(name: string): Term {
  return new Term("given", name);
}

/** The results of interpreting one test or one module from top to bottom. */
export class AssertionTrace {
  readonly assertions: Assertion[] = [];
  /** The calls made for their side effects. */
  readonly effectCalls: Assertion[] = [];
  /** What has been assigned to attributes, by the attribute's key. */
  readonly storedAttributes = new Map<string, Term>();
  /** The skips and mocks encountered so far, which apply until the end of the test. */
  readonly persistentGuards: AssertionGuard[] = [];
  /** The guards that enclose the current statement. */
  guards: AssertionGuard[] = [];
  isTableDriven = false;
  #stateKey = "";

  recordAssertions(predicates: readonly Predicate[], location: SourceLocation): void {
    for (const predicate of predicates) this.assertions.push(this.#createAssertion(predicate, location));
  }

  recordEffectCall(call: Term, location: SourceLocation): void {
    this.effectCalls.push(this.#createAssertion({ relation: "runs", subject: call, expected: [] }, location));
    this.#stateKey = shortenKey(this.#stateKey + call.key);
  }

  withGuards<T>(guards: readonly AssertionGuard[], callback: () => T): T {
    const outerGuards = this.guards;
    this.guards = [...outerGuards, ...guards];
    const result = callback();
    this.guards = outerGuards;
    return result;
  }

  #createAssertion(predicate: Predicate, location: SourceLocation): Assertion {
    const isApplicable = ({ kind, term }: AssertionGuard): boolean =>
      kind !== "mock" || [...walkTerms(predicate.subject)].some((part) => getCalleeName(part) === term.text);
    const guards = [...this.persistentGuards.filter(isApplicable), ...this.guards];
    return { ...predicate, guards, location, stateKey: this.#stateKey, isTableDriven: this.isTableDriven };
  }
}
