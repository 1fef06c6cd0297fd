import { posix } from "node:path";
import { getMarkGuards } from "./assertions/marks.js";
import type { Assertion, AssertionGuard, SourceLocation, WeakeningOptions } from "./types.js";
import { StatementInterpreter } from "./ir/statement-interpreter.js";
import {
  Closure,
  createInputTerm,
  Namespace,
  type InterpreterScope,
  type AssertionTrace,
} from "./ir/interpreter-scope.js";
import {
  findArgumentTerm,
  createAttributeTerm,
  getCalleeName,
  getSequenceItems,
  getTermName,
  NOTHING,
  getPositionalTerms,
  Term,
  createBooleanTerm,
} from "./ir/term.js";

const SETUP_METHODS = ["setUpClass", "setUpTestData", "setup_class", "setUp", "asyncSetUp", "setup_method", "setup"];
const TEARDOWN_METHODS = ["tearDown", "asyncTearDown", "teardown_method"];

export interface AnalyzedTest {
  /** `path::Class::name`. */
  key: string;
  name: string;
  isHelper?: boolean;
  location: SourceLocation;
  /** The function's text, with its decorators. */
  source: string;
  getAssertions: () => Assertion[];
}

interface InterpretedModule {
  namespace: Namespace;
  trace: AssertionTrace;
}

/** One case of a parametrised test. */
interface ParameterRow {
  values: Map<string, Term>;
  guards: AssertionGuard[];
}

/** The tests of one version of the project, before or after a change. Files are interpreted lazily. */
export class TestSuiteAnalyzer {
  readonly #modules = new Map<string, InterpretedModule>();
  readonly #pathsByModuleName: Map<string, string[]>;

  constructor(
    private readonly paths: ReadonlySet<string>,
    private readonly getSyntax: (path: string) => Term,
    private readonly options: WeakeningOptions,
  ) {
    this.#pathsByModuleName = Map.groupBy(paths, getModuleBasename);
  }

  collectTests(path: string): AnalyzedTest[] {
    if (!this.paths.has(path)) return [];
    const module = this.#loadModule(path);
    const moduleAssertions = module.trace.assertions;
    const location = { path, line: moduleAssertions[0]?.location.line ?? 1, owner: "" };
    const scriptTests =
      moduleAssertions.length > 0
        ? [{ key: path, name: path, location, source: "", getAssertions: () => moduleAssertions }]
        : [];
    return [...scriptTests, ...this.#collectMembers([module.namespace], path, module)];
  }

  #loadModule(path: string): InterpretedModule {
    const cachedModule = this.#modules.get(path);
    if (cachedModule) return cachedModule;
    const scope: InterpreterScope = { path, owner: "", names: new Map() };
    const interpreter = this.#createInterpreter();
    const module = { namespace: new Namespace("global", getModuleBasename(path), scope), trace: interpreter.trace };
    this.#modules.set(path, module);
    interpreter.interpretBody(this.getSyntax(path), scope);
    return module;
  }

  #createInterpreter(): StatementInterpreter {
    return new StatementInterpreter(
      (dottedName, importerPath) => this.#resolveImport(dottedName, importerPath),
      this.options.python,
    );
  }

  #resolveImport(dottedName: string, importerPath: string): Term {
    const [, dots = "", rest = ""] = /^(\.*)(.*)$/.exec(dottedName) ?? [];
    const directory = posix.dirname(importerPath);
    const findNamespace = (parts: string[]): Namespace | undefined => {
      const stem = posix.join(dots ? posix.join(directory, "../".repeat(dots.length - 1)) : "", ...parts);
      const path = this.#pathsByModuleName.get(posix.basename(stem))?.find((candidatePath) => {
        const candidateStem = candidatePath.replace(/(\/__init__)?\.py$/, "");
        // A bare name resolves only in the importer's directory or an ancestor: `tests/unit/json.py` does not shadow
        // `json` elsewhere.
        const isImportable = parts.length > 1 || importerPath.startsWith(candidateStem.slice(0, -stem.length));
        return candidateStem === stem || (!dots && candidateStem.endsWith(`/${stem}`) && isImportable);
      });
      return path && path !== importerPath ? this.#loadModule(path).namespace : undefined;
    };
    const parts = rest.split(".").filter(Boolean);
    return (
      findNamespace(parts) ??
      findNamespace(parts.slice(0, -1))?.getMember(parts.at(-1) ?? "") ??
      new Term("global", rest)
    );
  }

  /** `namespaces` is the module, then the nested classes down to the one whose members are collected. */
  #collectMembers(namespaces: Namespace[], prefix: string, module: InterpretedModule): AnalyzedTest[] {
    const container = namespaces.at(-1) ?? module.namespace;
    if (
      container.getMember("__test__")?.key === createBooleanTerm(false).key ||
      container.scope.names.has("__init__")
    ) {
      if (!isTestCase(container) || container.getMember("__test__")) return [];
    }
    const names = new Set(container.mro.flatMap(({ scope }) => [...scope.names.keys()]));
    return [...names].flatMap((name): AnalyzedTest[] => {
      const member = container.getMember(name);
      const key = `${prefix}::${name}`;
      if (member instanceof Namespace && member.scope.owner && !namespaces.includes(member)) {
        const isTestContainer = name.startsWith("Test") || isTestCase(member) || this.options.readsHelpers;
        return isTestContainer ? this.#collectMembers([...namespaces, member], key, module) : [];
      }
      if (!(member instanceof Closure)) return [];
      const isHelper = !name.startsWith("test") || findFixtureDecorator(member) !== undefined;
      if (isHelper && !this.options.readsHelpers) return [];
      let assertions: Assertion[] | undefined;
      const isRelevant = ({ relation }: Assertion): boolean => !isHelper || relation !== "runs";
      const getAssertions = (): Assertion[] =>
        (assertions ??= this.#collectAssertions(member, namespaces, module).filter(isRelevant));
      return [
        {
          key,
          name,
          isHelper,
          location: member.location,
          source: member.definition.source,
          getAssertions: getAssertions,
        },
      ];
    });
  }

  #collectAssertions(test: Closure, namespaces: Namespace[], module: InterpretedModule): Assertion[] {
    const containers = namespaces.flatMap(({ mro }) => mro);
    const marks = [
      ...containers.flatMap((container) => {
        const site = { path: container.scope.path, line: container.line, owner: container.scope.owner };
        const sharedMarks = container.scope.names.get("pytestmark") ?? NOTHING;
        return [...container.decorators, ...(getSequenceItems(sharedMarks) ?? [sharedMarks])].map((mark) => ({
          mark,
          site,
        }));
      }),
      ...test.decorators.map((mark) => ({ mark, site: test.location })),
    ];
    const guards = [
      ...module.trace.persistentGuards,
      ...[...namespaces, test].flatMap((definition) => definition.guards),
      ...marks.flatMap(({ mark, site }) => getMarkGuards(mark, { ...site, line: mark.line || site.line || 1 })),
    ];
    // Vary one `parametrize` mark at a time, so that the cost is the sum of their row counts, not the product.
    const rows = marks.flatMap(({ mark, site }) =>
      getCalleeName(mark) === "parametrize" ? getParameterRows(mark, site) : [],
    );
    return (rows.length > 0 ? rows : [{ values: new Map<string, Term>(), guards: [] }]).flatMap((row) =>
      this.#interpretTest(test, namespaces, { ...row, guards: [...guards, ...row.guards] }),
    );
  }

  #interpretTest(test: Closure, namespaces: Namespace[], row: ParameterRow): Assertion[] {
    const interpreter = this.#createInterpreter();
    const { trace } = interpreter;
    trace.persistentGuards.push(...row.guards);
    const [module, ...classes] = namespaces;
    this.#loadModule((module ?? test).scope.path).trace.storedAttributes.forEach((value, key) =>
      trace.storedAttributes.set(key, value),
    );
    const self = new Namespace("given", "self", { ...test.scope, names: new Map() }, classes.slice(-1));
    const bindIfMethod = (closure: Closure): Closure => (closure.owner.includes("::") ? closure.bindTo(self) : closure);
    const fixtures = this.#findFixtures(namespaces);
    const values = new Map(row.values);
    const supplyArgument = (name: string): Term | undefined => {
      const fixture = fixtures.get(name);
      if (values.has(name) || !fixture) return values.get(name);
      values.set(name, createInputTerm(name));
      const value = interpreter.invokeClosure(bindIfMethod(fixture), NOTHING, supplyArgument) ?? createInputTerm(name);
      return values.set(name, value).get(name);
    };
    const invokeMethod = (name: string): void => {
      const method = self.getMember(name);
      if (method instanceof Closure) interpreter.invokeClosure(bindIfMethod(method), NOTHING, supplyArgument);
    };
    for (const [name, fixture] of fixtures) {
      if (
        findArgumentTerm(findFixtureDecorator(fixture) ?? NOTHING, undefined, "autouse")?.key ===
        createBooleanTerm(true).key
      )
        supplyArgument(name);
    }
    SETUP_METHODS.forEach(invokeMethod);
    for (const { text } of bindIfMethod(test).parameters) supplyArgument(text);
    const [initialAssertionCount, initialCallCount] = [trace.assertions.length, trace.effectCalls.length];
    trace.isTableDriven = row.values.size > 0;
    interpreter.invokeClosure(bindIfMethod(test), NOTHING, supplyArgument);
    if (trace.assertions.length === initialAssertionCount) {
      // A test without an assertion still asserts that its calls do not raise.
      if (trace.effectCalls.length === initialCallCount)
        trace.recordEffectCall(createAttributeTerm(createInputTerm("test"), "body"), test.location);
      trace.assertions.push(...trace.effectCalls.slice(initialCallCount));
    }
    trace.isTableDriven = false;
    TEARDOWN_METHODS.forEach(invokeMethod);
    return trace.assertions;
  }

  /** The fixtures available to a test. The innermost definition of a name takes precedence. */
  #findFixtures(namespaces: Namespace[]): Map<string, Closure> {
    const pathSegments = (namespaces[0]?.scope.path ?? "").split("/");
    const conftests = pathSegments
      .map((_, depth) => [...pathSegments.slice(0, depth), "conftest.py"].join("/"))
      .filter((path) => this.paths.has(path))
      .map((path) => this.#loadModule(path).namespace);
    const fixtures = new Map<string, Closure>();
    for (const { scope } of [...conftests, ...namespaces.flatMap(({ mro }) => mro.toReversed())]) {
      for (const [name, member] of scope.names) {
        const mark = member instanceof Closure && findFixtureDecorator(member);
        if (mark) fixtures.set(findArgumentTerm(mark, undefined, "name")?.text ?? name, member);
      }
    }
    return fixtures;
  }
}

export function getModuleBasename(path: string): string {
  return posix.basename(path.replace(/(\/__init__)?\.py$/, ""));
}

function findFixtureDecorator({ decorators }: Closure): Term | undefined {
  return decorators.find((mark) => (getCalleeName(mark) || getTermName(mark)) === "fixture");
}

/** A base class whose source is unavailable may be a `TestCase` under another name. */
function isTestCase({ mro }: Namespace): boolean {
  return mro.some(({ bases }) =>
    bases.some((base) => !(base instanceof Namespace) && /Test|Case/.test(getTermName(base))),
  );
}

function getParameterRows(mark: Term, location: SourceLocation): ParameterRow[] {
  const argnames = findArgumentTerm(mark, 0, "argnames") ?? NOTHING;
  const names = getSequenceItems(argnames)?.map(({ text }) => text) ?? argnames.text.split(/[\s,]+/).filter(Boolean);
  const table = findArgumentTerm(mark, 1, "argvalues") ?? NOTHING;
  const rows = getSequenceItems(table);
  if (rows?.length === 0) return [{ values: new Map(), guards: getMarkGuards(new Term("global", "skip"), location) }];
  return (rows ?? [new Term("each", "", [table])]).map((row) => {
    const isParam = getCalleeName(row) === "param";
    const isSingleValue = names.length === 1 && argnames.type === "string";
    const cells = isParam ? getPositionalTerms(row) : isSingleValue ? [row] : getSequenceItems(row);
    const getCell = (index: number): Term =>
      cells?.[index] ?? new Term("subscript", "", [row, new Term("number", `${index}`)]);
    const marks = isParam ? findArgumentTerm(row, undefined, "marks") : undefined;
    return {
      values: new Map(names.map((name, index) => [name, getCell(index)])),
      guards: rows
        ? getMarkGuards(marks ?? NOTHING, { ...location, line: row.line })
        : [{ kind: "loop", term: table, location }],
    };
  });
}
