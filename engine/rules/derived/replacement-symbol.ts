import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import type { ApiChange, ReleaseApiPair } from "../../scan/types.js";
import { getLastSegment, getParentName } from "../../scan/patterns/name-resolution.js";
import { hasPathPrefix, type InferredValue } from "../../python/semantics/inferred-value.js";
import type { ApiSymbol, ReleaseApi } from "../../release-api/types.js";
import { parseReplacementName } from "./deprecation-message.js";
import { findForwardingCall, forwardsParameters } from "./forwarding.js";

export type SymbolApiChange = Exclude<ApiChange, { kind: "keyword" }>;

export function findApiSymbol(release: ReleaseApi, name: string): ApiSymbol | undefined {
  const lookup = release.lookUp(name);
  return lookup.state === "present" ? lookup.api : undefined;
}

/** Returns the replacement for `change.name` in the new release: its new location, or the name the library suggests. */
export function findReplacementName(releases: ReleaseApiPair, change: SymbolApiChange): string | undefined {
  const { from, to } = releases;
  const { name, isMember, libraryMessage: message, movedTo } = change;
  const oldSymbol = findApiSymbol(from, name);
  const isValidReplacement = (candidate: string): boolean => {
    const api = candidate === name ? undefined : findApiSymbol(to, candidate);
    if (!api || (isMember && getParentName(candidate) !== getParentName(name))) return false;
    // `numpy.np` exists only because the package imports itself under that name.
    const owner = findApiSymbol(to, getParentName(candidate));
    if (owner?.kind === "module" && getLastSegment(owner.name) !== getLastSegment(getParentName(candidate)))
      return false;
    const isValidOwner = isMember || owner?.kind !== "class" || api.kind === "value";
    const isSameKind = !oldSymbol || oldSymbol.kind === api.kind || (oldSymbol.kind === "value" && !isMember);
    return isSameKind && isValidOwner && (change.kind === "removed" || api.deprecation === undefined);
  };
  const candidates = [
    ...getSuggestedNames(name, message),
    ...(movedTo ? [movedTo] : []),
    ...findAliases(from, name, oldSymbol),
    ...findForwardingTargets(from, change, oldSymbol),
  ];
  // The old release only re-exported this name from another library.
  const isInOtherLibrary =
    movedTo && !movedTo.includes("._") && !to.modules.some((module) => hasPathPrefix(movedTo, module));
  return (
    candidates.find(isValidReplacement) ??
    (isInOtherLibrary ? movedTo : undefined) ??
    (isMember ? undefined : findAliasedBuiltin(oldSymbol))
  );
}

const PYTHON_2_CONDITION_PATTERN =
  /^(?:six\.)?PY2$|^sys\.version_info(?:\[0\]|\.major)? *(?:== *2|< *(?:3|\(3, *0?\)))$/;

/** Returns the builtin that `oldSymbol` aliases on Python 3, as in `text_type = str`. */
function findAliasedBuiltin(oldSymbol: ApiSymbol | undefined): string | undefined {
  const isForPython2 = (value: InferredValue): boolean => {
    const branch = "node" in value ? value.node.closest("block") : undefined;
    return (
      branch?.field === "consequence" &&
      PYTHON_2_CONDITION_PATTERN.test(branch.parent?.childForFieldName("condition")?.text ?? "")
    );
  };
  const [firstValue, secondValue] = oldSymbol?.values.filter((value) => !isForPython2(value)) ?? [];
  return !secondValue && firstValue?.kind === "external" && /^builtins\.\w+$/.test(firstValue.path)
    ? firstValue.path
    : undefined;
}

/**
 * Returns the names that `message` may refer to: a sibling of `name`, a name in an outer scope, or `name` in a new
 * module.
 */
function getSuggestedNames(name: string, message: string | undefined): string[] {
  const suggestedName = message && parseReplacementName(message);
  if (!suggestedName) return [];
  const parts = name.split(".");
  const scopes = parts.map((_, depth) => parts.slice(0, parts.length - 1 - depth));
  const namesUnderRoot = suggestedName.includes(".") ? [suggestedName.replace(/^\w+/, parts[0] ?? "")] : [];
  return [
    ...scopes.map((scope) => [...scope, suggestedName].join(".")),
    `${suggestedName}.${getLastSegment(name)}`,
    ...namesUnderRoot,
  ];
}

/** Returns the public names of the same class or function in the old release. */
function findAliases(from: ReleaseApi, name: string, oldSymbol: ApiSymbol | undefined): string[] {
  if (oldSymbol?.kind !== "class" && oldSymbol?.kind !== "function") return [];
  const names = [`${getParentName(name)}.${getLastSegment(oldSymbol.name)}`, oldSymbol.name];
  return names.filter((alias) => !alias.includes("._") && findApiSymbol(from, alias)?.name === oldSymbol.name);
}

/** Returns the public names of the library function to which `oldSymbol` only forwards its arguments. */
function findForwardingTargets(
  from: ReleaseApi,
  { name, isMember }: SymbolApiChange,
  oldSymbol: ApiSymbol | undefined,
): string[] {
  const forwardingCall = oldSymbol && findForwardingCall(oldSymbol);
  if (!forwardingCall) return [];
  const { call, callee, moduleName } = forwardingCall;
  // A parameter may shadow the module's name.
  if (oldSymbol.parameters?.some((parameter) => hasPathPrefix(callee, parameter.name))) return [];
  if (!(isMember ? /^(?:self|cls)\.\w+$/ : /^[\w.]+$/).test(callee)) return [];
  const siblingName = `${getParentName(name)}.${getLastSegment(callee)}`;
  const target = findApiSymbol(from, isMember ? siblingName : `${moduleName}.${callee}`);
  if (target?.kind !== "function" || !forwardsParameters(call, oldSymbol.parameters, target.parameters)) return [];
  return [siblingName, target.name].filter(
    (candidate) => !candidate.includes("._") && findApiSymbol(from, candidate)?.name === target.name,
  );
}

/**
 * Detects a module that was split into its own distribution: in the new release it only re-exports that distribution's
 * names, and an extra requires that distribution.
 */
export function findSplitPackage(
  to: ReleaseApi,
  directory: string,
  name: string,
): { module: string; requirement: string } | undefined {
  const [value] = findApiSymbol(to, name)?.values ?? [];
  const module = value?.kind === "module" ? /^\s+from (\w+) import \*/m.exec(value.module.file.text)?.[1] : undefined;
  if (!module || to.modules.includes(module)) return undefined;
  const requirement = module.toLowerCase().replaceAll("_", "-");
  const requirementPattern = new RegExp(
    `^Requires-Dist: ${requirement.replaceAll("-", "[-_.]")}\\b[^-_.].*extra ==`,
    "im",
  );
  const declaresRequirement = (entry: string): boolean =>
    entry.endsWith(".dist-info") &&
    requirementPattern.test(readFileSync(path.join(directory, entry, "METADATA"), "utf8"));
  return readdirSync(directory).some(declaresRequirement) ? { module, requirement } : undefined;
}
