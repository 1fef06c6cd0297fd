import type { Pack } from "../packs/types.js";
import { BUILTIN_CLASSES, SELF_CONTAINED_MODULES } from "../python/semantics/builtins.js";
import {
  isDottedName,
  hasPathPrefix,
  getExternalPath,
  splitAccessPath,
  type InferredValue,
} from "../python/semantics/inferred-value.js";
import { memoize } from "../python/syntax/memoize.js";
import type { SyntaxParser } from "../python/syntax/syntax-node.js";
import { getQualifiedDefinitionName } from "../release-api/api-symbol.js";
import type { ReleasePair } from "../release-api/diff/symbol-changes.js";
import { UnpackedRelease } from "../release-api/unpacked-release.js";
import type { Upgrade } from "./types.js";

export interface UpgradedLibrary extends Upgrade {
  modules: string[];
  releases?: ReleasePair;
}

const CONTAINER_PATTERN =
  /^(?:builtins\.(?:dict|list|set|tuple|map|filter|zip|enumerate|reversed)|collections|queue|argparse|threading)\b/;

/** The upgraded libraries, with type information from their old releases and their packs. */
export class UpgradedLibraries {
  readonly all: UpgradedLibrary[];
  /** The dotted name of the class of the value at a path. */
  readonly getClassName = memoize((path: string): string | undefined => this.inferClassName(this.resolveAlias(path)));
  /** Finds the library that `path` belongs to. */
  readonly findLibrary = memoize((path: string): UpgradedLibrary | undefined => {
    const unaliasedPath = this.resolveAlias(path);
    return this.all.find(({ modules }) => modules.some((module) => hasPathPrefix(unaliasedPath, module)));
  });
  private readonly getInheritanceCache = memoize((name: string) =>
    memoize((ancestor: string) => this.computeInheritance(name, ancestor)),
  );
  private readonly aliases: [string, string][];
  /** Keyed by the trailing attribute or subscript of a pack's type key, including any call or subscript after it. */
  private readonly typeHints = new Map<string, { owner: string; type: string }[]>();

  constructor(upgrades: readonly Upgrade[], packs: readonly Pack[], parseSyntax: SyntaxParser) {
    this.all = upgrades.map((upgrade) => createUpgradedLibrary(upgrade, packs, parseSyntax));
    this.aliases = packs.flatMap(({ aliases }) => Object.entries(aliases));
    for (const [key, type] of packs.flatMap(({ types }) => Object.entries(types))) {
      for (const { owner, suffix } of key.endsWith("=") ? [] : splitSuffixes(key)) {
        this.typeHints.set(suffix, [...(this.typeHints.get(suffix) ?? []), { owner, type }]);
      }
    }
  }

  /** Resolves an alias through which one library exposes another, such as `requests.packages`. */
  resolveAlias(path: string): string {
    const [alias, target] = this.aliases.find(
      ([from, to]) => hasPathPrefix(path, from) && getFirstSegment(from) !== getFirstSegment(to),
    ) ?? ["", ""];
    return target + path.slice(alias.length);
  }

  getOldRelease(path: string): UnpackedRelease | undefined {
    return this.findLibrary(path)?.releases?.from;
  }

  /**
   * Whether two dotted names are the same symbol in the old release. Without one, compares the first and last segments.
   */
  isSameSymbol(leftName: string, rightName: string): boolean {
    if (leftName === rightName) return true;
    const [left, right] = [leftName, rightName].map((name) => this.getDefinitionName(name));
    if (left && right) return left === right;
    if (this.getOldRelease(leftName) && !/^[A-Z]/.test(splitAccessPath(leftName).step)) return false;
    return (
      getFirstSegment(leftName) === getFirstSegment(rightName) &&
      splitAccessPath(leftName).step === splitAccessPath(rightName).step &&
      this.findLibrary(leftName)?.name !== "python"
    );
  }

  /** Whether the class `name` is `ancestor` or inherits from it. Undefined if its base classes are unknown. */
  inheritsFrom(name: string, ancestor: string): boolean | undefined {
    return this.getInheritanceCache(name)(ancestor);
  }

  private computeInheritance(name: string, ancestor: string): boolean | undefined {
    if (this.isSameSymbol(name, ancestor)) return true;
    const oldRelease = this.getOldRelease(name);
    const [value] = oldRelease?.getValues(this.resolveAlias(name)) ?? [];
    if (!oldRelease || value?.kind !== "class") return isModuleOrStdlibValue(`${name}()`) ? false : undefined;
    const ancestorNames = oldRelease.getAncestorNames(value);
    if (
      ancestorNames.some(
        (ancestorName) =>
          ancestorName && (ancestorName === ancestor || ancestorName === this.getDefinitionName(ancestor)),
      )
    )
      return true;
    return ancestorNames.includes(undefined) ? undefined : false;
  }

  /** Whether the value at a path is an instance of a class. Undefined when that is unknown. */
  isInstance(path: string, className: string): boolean | undefined {
    const knownClass = this.getClassName(path);
    const classes = knownClass
      ? [knownClass]
      : (this.getOldRelease(path)?.getValues(this.resolveAlias(path)) ?? []).map(getInstanceClassName);
    if (classes.length === 0) return this.isUntyped(path) ? undefined : false;
    const results = classes.map((name) => {
      if (name === undefined || name === null) return name === null ? false : undefined;
      // A value declared as a base class may be an instance of any subclass.
      return (
        this.inheritsFrom(name, className) ||
        (this.inheritsFrom(className, name) ? undefined : this.inheritsFrom(name, className))
      );
    });
    return results.every((result) => result === results[0]) ? results[0] : undefined;
  }

  /** Whether the value at a path could be of any class. */
  isUntyped(path: string): boolean {
    if (isModuleOrStdlibValue(path)) return false;
    const oldRelease = this.getOldRelease(path);
    return (
      !oldRelease ||
      (!this.getClassName(path) &&
        oldRelease.getValues(this.resolveAlias(path)).some((value) => getInstanceClassName(value) === undefined))
    );
  }

  private getDefinitionName(name: string): string | undefined {
    const lookup = this.getOldRelease(name)?.lookUp(this.resolveAlias(name));
    return lookup?.state === "present" && lookup.api.kind !== "value" ? lookup.api.name : undefined;
  }

  private inferClassName(path: string): string | undefined {
    const { before, step } = splitAccessPath(path);
    const library = this.findLibrary(path);
    const hintedClass = this.findTypeHint(path);
    if (hintedClass) return hintedClass;
    if (step === "()" && isDottedName(before)) {
      const lookup = library?.releases?.from.lookUp(before);
      const looksLikeClass = /^_*[A-Z]/.test(splitAccessPath(before).step) || isBuiltinClass(before);
      if (lookup?.state === "present" && lookup.api.kind !== "value" ? lookup.api.kind === "class" : looksLikeClass)
        return before;
    }
    const contextManagerPath = path.endsWith(".__enter__()") ? splitAccessPath(before).before : undefined;
    if (library?.releases) return getUnchangedClass(library.releases, path);
    return contextManagerPath && this.getClassName(contextManagerPath);
  }

  private findTypeHint(path: string): string | undefined {
    for (const { owner, suffix } of splitSuffixes(path)) {
      const hints = this.typeHints.get(suffix) ?? [];
      const ownerClass = hints.length > 0 ? this.getClassName(owner) : undefined;
      const hint =
        hints.find((candidate) => candidate.owner === (ownerClass ?? owner)) ??
        hints.find((candidate) =>
          ownerClass
            ? this.inheritsFrom(ownerClass, candidate.owner)
            : isDottedName(owner) &&
              this.isSameSymbol(owner + suffix.replace(/\W+$/, ""), candidate.owner + suffix.replace(/\W+$/, "")),
        );
      if (hint) return hint.type;
    }
    return path.endsWith(".__enter__()") ? this.findTypeHint(path.slice(0, -".__enter__()".length)) : undefined;
  }
}

function createUpgradedLibrary(upgrade: Upgrade, packs: readonly Pack[], parseSyntax: SyntaxParser): UpgradedLibrary {
  const { name, directories } = upgrade;
  const releases = directories && {
    from: new UnpackedRelease(directories.from, name, parseSyntax),
    to: new UnpackedRelease(directories.to, name, parseSyntax),
  };
  const packModules = packs.filter(({ library }) => library === name).flatMap(({ modules }) => modules);
  const oldModules = releases?.from.modules.length ? releases.from.modules : packModules;
  const modules = [...new Set([...oldModules, ...(releases?.to.modules ?? [])])];
  const guessedModules = name === "python" ? [] : [name.replace(/[-.]/g, "_")];
  return { ...upgrade, releases, modules: modules.length > 0 ? modules : guessedModules };
}

/** Returns each split of `path` into an owner and a suffix: `.name`, `.name()`, `.name[]` or `[]`. */
function splitSuffixes(path: string): { owner: string; suffix: string }[] {
  const suffixes = [/\.\w+(?:\(\)|\[\])?$/.exec(path)?.[0], path.endsWith("[]") ? "[]" : undefined];
  return suffixes.flatMap((suffix) => (suffix ? [{ owner: path.slice(0, -suffix.length), suffix }] : []));
}

/** Returns the class of the value at `path` in the old release, unless it differs in the new release. */
function getUnchangedClass({ from, to }: ReleasePair, path: string): string | undefined {
  const [oldClass, secondClass] = new Set(from.getValues(path).map(getInstanceClassName));
  if (!oldClass || secondClass !== undefined || from.getValues(path).some((value) => !getInstanceClassName(value)))
    return undefined;
  const name = from.getPublicName(oldClass);
  if (isModuleOrStdlibValue(`${name}()`)) return name;
  const newLookup = to.lookUp(name);
  const isSameClass = (newClass: string | null | undefined): boolean =>
    newClass === undefined || (newLookup.state === "present" && newClass === newLookup.api.name);
  return newLookup.state === "present" && to.getValues(path).map(getInstanceClassName).every(isSameClass)
    ? name
    : undefined;
}

/** Returns null for a module, class or function, and undefined if the class is unknown. */
function getInstanceClassName(value: InferredValue): string | null | undefined {
  if (value.kind === "instance") return getQualifiedDefinitionName({ ...value, kind: "class" });
  if (value.kind === "module" || value.kind === "class" || value.kind === "function") return null;
  const path = getExternalPath(value);
  return path?.endsWith("()") && isDottedName(path.slice(0, -2)) && isModuleOrStdlibValue(path)
    ? path.slice(0, -2)
    : undefined;
}

function getFirstSegment(path: string): string {
  return /^\w*/.exec(path)?.[0] ?? "";
}

function isBuiltinClass(name: string): boolean {
  return name.startsWith("builtins.") && BUILTIN_CLASSES.has(name.slice("builtins.".length));
}

/** Whether the value at `path` is definitely a module or a standard library object. */
export function isModuleOrStdlibValue(path: string): boolean {
  if (!path.includes(".")) return isDottedName(path);
  const [callee = "", ...steps] = path.split("()");
  const isStandard =
    SELF_CONTAINED_MODULES.has(getFirstSegment(path)) ||
    isBuiltinClass(callee) ||
    /^builtins\.(?:open|sorted|repr|\w+Error)$/.test(callee);
  return isStandard && !path.includes("[]") && !(CONTAINER_PATTERN.test(path) && steps.join("") !== "");
}
