import { isProperty, linearizeBases } from "../python/semantics/classes.js";
import { findExportedName } from "../python/semantics/module-members.js";
import { splitAccessPath, UNKNOWN, excludeNone, type InferredValue } from "../python/semantics/inferred-value.js";
import { lazy, memoize } from "../python/syntax/memoize.js";
import { Resolver } from "../python/semantics/resolver.js";
import type { SyntaxParser } from "../python/syntax/syntax-node.js";
import { createApiSymbol, getQualifiedDefinitionName } from "./api-symbol.js";
import { sourcesMentionName, buildSymbolIndex } from "./symbol-index.js";
import { readDistribution, type DistributionFiles } from "./distribution.js";
import { createDirectoryModuleProvider } from "./module-loader.js";
import type { SymbolLookup, ReleaseApi } from "./types.js";
import { listDeclaredNames, lookUpMember, type MemberLookup } from "./member-lookup.js";

const DYNAMIC_MODULE_PATTERN =
  /sys\.modules(?:\[.*\]\s*=[^=]|\.update|\.setdefault)|\b__path__\s*(?:=[^=]|\.)|meta_path|declare_namespace/;

/**
 * A release unpacked in a directory with its dist-info. Base classes and re-exports resolve into other packages there.
 */
export class UnpackedRelease implements ReleaseApi {
  readonly modules: string[];
  readonly resolver: Resolver;
  readonly lookUp = memoize((name: string): SymbolLookup => this.resolveName(name));
  readonly getSymbolIndex = lazy(() => buildSymbolIndex(this.directory, this.distribution.sources));
  /** Whether any source file binds or quotes `name`. */
  readonly mentionsName = memoize((name: string) =>
    sourcesMentionName(this.directory, this.distribution.sources, name),
  );
  readonly distribution: DistributionFiles;

  constructor(
    private readonly directory: string,
    name: string,
    parseSyntax: SyntaxParser,
  ) {
    this.distribution = readDistribution(directory, name);
    this.modules = this.distribution.modules;
    this.resolver = new Resolver(createDirectoryModuleProvider(directory, parseSyntax));
  }

  listPublicNames(name: string): string[] {
    const owners = this.getValues(name);
    const names = owners.flatMap((owner) => listDeclaredNames(this.resolver, owner));
    const prefix = owners[0]?.kind === "module" ? `${owners[0].module.file.base}/` : undefined;
    const files = prefix ? this.distribution.sources.filter((file) => file.startsWith(prefix)) : [];
    const children = files.map((file) => /^\w*/.exec(file.slice(prefix?.length))?.[0] ?? "");
    return [...new Set([...names, ...children])].filter((memberName) => !memberName.startsWith("_"));
  }

  /** Returns the possible values of `name`; for a property, its return values. */
  getValues(name: string): InferredValue[] {
    const lookup = this.lookUp(name);
    if (lookup.state !== "present") return [UNKNOWN];
    return excludeNone(
      lookup.api.values.flatMap((value) => (isProperty(value) ? this.resolver.inferCall([value]) : [value])),
    );
  }

  /**
   * Returns the definition names of a class (or an instance's class) and its ancestors; undefined for an unknown class.
   */
  getAncestorNames(inferredValue: InferredValue): (string | undefined)[] {
    return inferredValue.kind === "class" || inferredValue.kind === "instance"
      ? linearizeBases(this.resolver, inferredValue).map(getQualifiedDefinitionName)
      : [undefined];
  }

  /** Whether `from module import *` binds the name. */
  exportsName(module: string, name: string): boolean | undefined {
    const [moduleValue] = this.getValues(module);
    if (moduleValue?.kind !== "module") return undefined;
    if (findExportedName(this.resolver, moduleValue.module, name)) return true;
    return this.lookUp(`${module}.${name}`).state === "unknown" ? undefined : false;
  }

  /** Whether `import name` finds a module. Undefined if a parent package may provide modules dynamically. */
  hasModule(name: string): boolean | undefined {
    const modules = name
      .split(".")
      .map((_, index, parts) => this.resolver.modules.findByBasePath(parts.slice(0, index + 1).join("/")));
    if (modules.at(-1)) return true;
    const mayCreateModules = modules.some(
      (module) => module && (module.file.kind === "compiled" || DYNAMIC_MODULE_PATTERN.test(module.file.text)),
    );
    return mayCreateModules || this.modules.length === 0 ? undefined : false;
  }

  /** Returns the shortest name under which a parent package re-exports the symbol defined at `name`. */
  getPublicName(name: string): string {
    const parts = name.split(".");
    const definition = this.lookUp(name);
    const shorterNames = parts.slice(0, -1).map((_, index) => [...parts.slice(0, index + 1), parts.at(-1)].join("."));
    const isSameSymbol = (lookup: SymbolLookup): boolean =>
      lookup.state === "present" &&
      definition.state === "present" &&
      isSameDefinition(lookup.api.values[0], definition.api.values[0]);
    return shorterNames.find((candidate) => isSameSymbol(this.lookUp(candidate))) ?? name;
  }

  private resolveName(name: string): SymbolLookup {
    const { before, step } = splitAccessPath(name);
    if (!before) return this.lookUpTopLevel(name);
    const owner = this.lookUp(before);
    if (owner.state !== "present") return owner.state === "missing" ? owner : { state: "unknown" };
    const ownerValues = this.getValues(before);
    if (step === "()")
      return this.createPresentLookup(
        name,
        this.resolver.inferCall(ownerValues.filter(({ kind }) => kind !== "module")),
      );
    if (step === "[]") return this.createPresentLookup(name, this.resolver.inferSubscript(ownerValues));
    if (step === "__enter__") return this.createPresentLookup(name, this.resolver.inferAttribute(ownerValues, step));
    // A package may bind a function or an import under the name of one of its modules.
    const owners = ownerValues.some(({ kind }) => kind === "module")
      ? ownerValues.filter(({ kind }) => kind !== "function" && kind !== "external")
      : ownerValues;
    return this.mergeLookups(
      name,
      owners.map((value) => lookUpMember(this.resolver, value, step)),
    );
  }

  private lookUpTopLevel(name: string): SymbolLookup {
    const module = this.resolver.modules.findTopLevel(name);
    if (module) return this.createPresentLookup(name, [{ kind: "module", module }]);
    // A metapackage has no code and gets its modules from its dependencies.
    return this.modules.length === 0 ? { state: "unknown" } : { state: "missing", name };
  }

  private createPresentLookup(name: string, values: InferredValue[], warning?: string): SymbolLookup {
    return {
      state: "present",
      api: createApiSymbol(this.resolver, name, values.length > 0 ? values : [UNKNOWN], warning),
    };
  }

  /** Combines the `lookups` of `name` in each possible value of its owner. */
  private mergeLookups(name: string, lookups: MemberLookup[]): SymbolLookup {
    const presentLookups = lookups.filter((lookup) => lookup.state === "present");
    const unknownLookups = lookups.filter((lookup) => lookup.state === "unknown");
    const [missingLookup] = lookups.filter((lookup) => lookup.state === "missing");
    if (presentLookups.length > 0) {
      const values = [
        ...presentLookups.flatMap((lookup) => lookup.values),
        ...(unknownLookups.length > 0 ? [UNKNOWN] : []),
      ];
      return this.createPresentLookup(name, values, presentLookups[0]?.warning);
    }
    if (missingLookup && unknownLookups.length === 0)
      return { ...missingLookup, name, message: missingLookup.message || undefined };
    return {
      state: "unknown",
      undeclared: missingLookup ? "unanalyzed" : unknownLookups.find((lookup) => lookup.undeclared)?.undeclared,
    };
  }
}

function isSameDefinition(left: InferredValue | undefined, right: InferredValue | undefined): boolean {
  const getIdentity = (value: InferredValue | undefined): unknown =>
    value && (getQualifiedDefinitionName(value) ?? ("node" in value ? value.node : value.origin?.node));
  return getIdentity(left) !== undefined && getIdentity(left) === getIdentity(right);
}
