import { COMMON_MEMBER_NAMES } from "../python/semantics/builtins.js";
import { isDottedName, splitAccessPath } from "../python/semantics/inferred-value.js";
import { memoize, memoizeWeakly } from "../python/syntax/memoize.js";
import {
  findClosestNames,
  compareSymbol,
  isModule,
  findMovedName,
  getChangedMemberKind,
  type SymbolChange,
  type ReleasePair,
} from "../release-api/diff/symbol-changes.js";
import { compareCall, type CallChange } from "../release-api/diff/call-changes.js";
import type { CallArguments } from "../release-api/call-interpreter.js";
import type { NameLookup } from "../test-runs/types.js";
import type { UpgradedLibraries } from "./upgraded-libraries.js";

export interface SourcedSymbolChange extends SymbolChange {
  source: "release" | "environment";
}

/** Python's default messages for a missing name, which add no information. */
const GENERIC_ERROR_PATTERN =
  /^(?:\w+: )?(?:(?:module|type object) '[^']*' has no attribute '\w+'|No module named '[^']*'|cannot import name .*|'?\w+'?)$/;

const MAX_CACHED_CALL_COUNT = 20_000;

/** The change to each library symbol, from comparing the two releases and from recorded environment lookups. */
export class ApiChangeIndex {
  readonly getClosestNames = memoize((path: string): string[] => this.queryReleases(path, findClosestNames) ?? []);
  readonly getMovedName = memoize((path: string): string | undefined => this.queryReleases(path, findMovedName));
  readonly getChangedKind = memoize((path: string) => this.queryReleases(path, getChangedMemberKind));
  /** Returns the members that may have been removed from the class at `path`. */
  readonly getRemovedMembers = memoize((path: string): string[] => {
    const removedMembers = this.queryReleases(path, ({ from, to }) => {
      const remainingMembers = new Set(to.listPublicNames(path));
      return to.getValues(path)[0]?.kind === "class"
        ? from.listPublicNames(path).filter((name) => !remainingMembers.has(name))
        : [];
    });
    return removedMembers ?? [];
  });
  private readonly getStaticChange = memoize((path: string): SymbolChange | undefined =>
    this.queryReleases(path, compareSymbol),
  );
  private readonly callCache = new Map<string, CallChange[]>();
  private lookupsBefore: Record<string, NameLookup> = {};
  private lookupsAfter: Record<string, NameLookup> = {};

  constructor(private readonly libraries: UpgradedLibraries) {}

  recordLookups(before: Record<string, NameLookup>, after: Record<string, NameLookup>): void {
    this.lookupsBefore = { ...this.lookupsBefore, ...before };
    this.lookupsAfter = { ...this.lookupsAfter, ...after };
  }

  getSymbolChange(path: string): SourcedSymbolChange | undefined {
    const change = this.getStaticChange(path);
    const staticChange = change && { ...change, source: "release" as const };
    const name = toLookupName(path) ?? "";
    const [before, after] = [this.lookupsBefore[name], this.lookupsAfter[name]];
    if (!before || !after || after.state === "unknown") return staticChange;
    const message = after.message && !GENERIC_ERROR_PATTERN.test(after.message) ? after.message : undefined;
    if (after.state === "present") {
      if (staticChange?.onlyRaises && staticChange.isCertain) return staticChange;
      if (message && !before.message) return { kind: "deprecated", isCertain: true, message, source: "environment" };
      return staticChange?.kind === "deprecated" ? staticChange : undefined;
    }
    if (before.state === "missing" && this.isInModule(path)) return undefined;
    if (before.state !== "present") return staticChange;
    // An instance attribute need not exist on the class.
    if (!isDottedName(path) && (staticChange?.kind === "removed" || this.exists(path) === true)) return staticChange;
    const source = staticChange?.isCertain && staticChange.kind === "removed" ? "release" : "environment";
    return {
      kind: "removed",
      isCertain: isDottedName(path),
      message: message ?? (staticChange?.message || before.message) ?? "",
      source,
    };
  }

  /** Returns how the new version changes a call of `path`. */
  getCallChanges(path: string, callArguments: CallArguments): CallChange[] {
    const key = JSON.stringify([
      path,
      callArguments.positional,
      [...callArguments.keywords],
      callArguments.hasUnknownArguments,
    ]);
    const changes =
      this.callCache.get(key) ??
      this.queryReleases(path, (releases, unaliasedPath) => compareCall(releases, unaliasedPath, callArguments)) ??
      [];
    if (this.callCache.size >= MAX_CACHED_CALL_COUNT) this.callCache.clear();
    this.callCache.set(key, changes);
    return changes;
  }

  /** Whether the new version has `path`: `"unanalyzed"` if unknown, undefined if `path` is not in an upgraded library. */
  exists(path: string): boolean | "unanalyzed" | undefined {
    const library = this.libraries.findLibrary(path);
    if (!library) return undefined;
    const runtimeState = isDottedName(path) ? this.lookupsAfter[path]?.state : undefined;
    const state =
      runtimeState && runtimeState !== "unknown"
        ? runtimeState
        : library.releases?.to.lookUp(this.libraries.resolveAlias(path)).state;
    if (state === "present" || state === "missing") return state === "present";
    return path.includes(".") || library.name === "python" ? "unanalyzed" : true;
  }

  /** Whether the old release has a module at the path. */
  wasModule(path: string): boolean {
    return this.queryReleases(path, ({ from }, unaliasedPath) => isModule(from, unaliasedPath)) ?? false;
  }

  private isInModule(path: string): boolean {
    return isDottedName(path) && this.wasModule(splitAccessPath(path).before);
  }

  private queryReleases<T>(path: string, query: (releases: ReleasePair, path: string) => T): T | undefined {
    const releases = this.libraries.findLibrary(path)?.releases;
    return releases && query(releases, this.libraries.resolveAlias(path));
  }
}

/** Returns the dotted name used to look up `path` in an environment. Instance members are found under their class. */
export function toLookupName(path: string): string | undefined {
  const name = path.replace(/\(\)(?=\.\w+$)/, "");
  return isDottedName(name) ? name : undefined;
}

/** Maps each distinctive method name that no class defines any more to the old classes that defined it. */
export const getRemovedMethods = memoizeWeakly(({ from, to }: ReleasePair): Map<string, string[]> => {
  const isDistinctive = (name: string): boolean =>
    !name.startsWith("_") && /_|.{8}/.test(name) && !COMMON_MEMBER_NAMES.has(name);
  return new Map(
    [...from.getSymbolIndex().classesByMember].filter(
      ([name]) => isDistinctive(name) && !to.getSymbolIndex().classesByMember.has(name),
    ),
  );
});
