import { isProperty } from "../../python/semantics/classes.js";
import { isDottedName, hasPathPrefix, splitAccessPath } from "../../python/semantics/inferred-value.js";
import { getQualifiedDefinitionName } from "../api-symbol.js";
import { resolveCallee, getOpaqueDecorators, traceCallEffects } from "../callee.js";
import type { ApiSymbol, SymbolLookup } from "../types.js";
import type { UnpackedRelease } from "../unpacked-release.js";
import type { CallEffects } from "../call-interpreter.js";

export interface ReleasePair {
  from: UnpackedRelease;
  to: UnpackedRelease;
}

/** How a symbol changed. `message` is the library's error or warning text, or empty if there is none. */
export interface SymbolChange {
  kind: "removed" | "deprecated";
  isCertain: boolean;
  message: string;
  /** The new version still defines the symbol, but only to raise an error. */
  onlyRaises?: boolean;
}

export const REMOVAL_MESSAGE_PATTERN = /remov|deprecat|no longer|not supported|renamed|instead|moved/i;

/** Returns how the last segment of `path` changed, or undefined if it is unchanged or the change is unknown. */
export function compareSymbol(releases: ReleasePair, path: string): SymbolChange | undefined {
  const newLookup = releases.to.lookUp(path);
  if (newLookup.state === "present") return comparePresentSymbol(releases, path, newLookup.api);
  if (newLookup.state === "unknown" && !newLookup.undeclared) return undefined;
  const oldLookup = releases.from.lookUp(path);
  const message =
    (newLookup.state === "missing" && newLookup.message) ||
    (oldLookup.state === "present" && oldLookup.api.deprecation) ||
    "";
  if (oldLookup.state === "present") {
    const isCertain =
      newLookup.state === "missing"
        ? !newLookup.hasDynamicAttributes || oldLookup.api.kind !== "value"
        : isAbsentFromSources(releases, path, newLookup);
    const { before, step } = splitAccessPath(path);
    // Stubs omit many special methods, and `object` provides some.
    if (!isCertain && (step.startsWith("__") || before === "")) return undefined;
    return { kind: "removed", isCertain, message };
  }
  if (oldLookup.state === "missing" || newLookup.state !== "missing" || !isDottedName(path)) return undefined;
  const wasDynamicModule = oldLookup.undeclared !== undefined && isModule(releases.from, splitAccessPath(path).before);
  return newLookup.message || wasDynamicModule
    ? { kind: "removed", isCertain: Boolean(newLookup.message) || newLookup.name !== path, message }
    : undefined;
}

export function isModule(release: UnpackedRelease, name: string): boolean {
  return release.getValues(name).some(({ kind }) => kind === "module");
}

/**
 * Whether the module was already dynamic and no source of the new version mentions the name, so it is not generated.
 */
function isAbsentFromSources(
  { from, to }: ReleasePair,
  path: string,
  newLookup: SymbolLookup & { state: "unknown" },
): boolean {
  const { before, step } = splitAccessPath(path);
  const controlLookup = from.lookUp(`${before}.no_such_name`);
  return newLookup.undeclared === "code" && controlLookup.state === "unknown" && !to.mentionsName(step);
}

function comparePresentSymbol({ from, to }: ReleasePair, path: string, api: ApiSymbol): SymbolChange | undefined {
  const errorMessage = getRemovalError(to, api);
  if (errorMessage === undefined && api.deprecation === undefined) return undefined;
  const oldLookup = from.lookUp(path);
  const oldSymbol = oldLookup.state === "present" ? oldLookup.api : undefined;
  if (oldSymbol && errorMessage !== undefined && getRemovalError(from, oldSymbol) === undefined) {
    // A function or class raises only when it is called.
    return {
      kind: "removed",
      isCertain: api.kind === "property" && REMOVAL_MESSAGE_PATTERN.test(errorMessage),
      message: errorMessage,
      onlyRaises: true,
    };
  }
  if (api.deprecation === undefined || oldSymbol?.deprecation !== undefined) return undefined;
  return { kind: "deprecated", isCertain: true, message: api.deprecation };
}

/** Returns the new kind of a method that became a property, or of a property that became a method. */
export function getChangedMemberKind({ from, to }: ReleasePair, path: string): "function" | "property" | undefined {
  const getMemberKind = (release: UnpackedRelease): "function" | "property" | undefined => {
    const lookup = release.lookUp(path);
    const [first, second] = lookup.state === "present" ? lookup.api.values : [];
    if (first?.kind !== "function" || second || first.receiver?.kind !== "instance") return undefined;
    return isProperty(first) ? "property" : getOpaqueDecorators(first.node).length === 0 ? "function" : undefined;
  };
  const newKind = getMemberKind(to);
  const oldKind = newKind && getMemberKind(from);
  return oldKind && oldKind !== newKind ? newKind : undefined;
}

/** Returns the error message of a symbol that exists only to raise an error. */
export function getRemovalError(release: UnpackedRelease, api: ApiSymbol): string | undefined {
  if (api.kind === "module") return getImportErrorMessage(api);
  const message = getRaisedError(traceCallEffects(release.resolver, api.values));
  return message !== undefined && (api.kind === "property" || REMOVAL_MESSAGE_PATTERN.test(message))
    ? message
    : undefined;
}

/** Returns the message of the error that a call definitely raises. Abstract methods are excluded. */
export function getRaisedError(effects: CallEffects | undefined): string | undefined {
  const exit = effects?.mayReturnEarly ? undefined : effects?.exit;
  const message = exit?.message ?? "";
  const isAbstract = exit?.error === "NotImplementedError" && !/remov|no longer/i.test(message);
  return exit?.kind === "raise" && !isAbstract ? message : undefined;
}

const IMPORT_ERROR_PATTERN =
  /^(?:except (?:ImportError|ModuleNotFoundError).*:\s+)?raise (?:ImportError|ModuleNotFoundError)\(\s*((?:f?["'].*["']\s*)+)/m;

/** Returns the `ImportError` message that a module raises on import, always or when a dependency is missing. */
function getImportErrorMessage({ values: [first] }: ApiSymbol): string | undefined {
  const strings =
    first?.kind === "module" && first.module.name.includes(".")
      ? IMPORT_ERROR_PATTERN.exec(first.module.file.text)?.[1]
      : undefined;
  return strings?.replace(/(?:^f?["']|["']\s*f?["']|["']\s*$)/g, "").replaceAll("\\n", " ");
}

/** Compatibility modules that contain a library's old API. They are not migration targets. */
const LEGACY_MODULE_PATTERN = /\.(?:v\d+|deprecated|legacy)\./;

/** Finds the unique new dotted name of the symbol that the old version had at `name`. */
export function findMovedName(releases: ReleasePair, name: string): string | undefined {
  const { from, to } = releases;
  const oldLookup = from.lookUp(name);
  if (oldLookup.state === "missing" || !isDottedName(name)) return undefined;
  const { before, step } = splitAccessPath(name);
  const api = oldLookup.state === "present" ? oldLookup.api : undefined;
  if (api && !from.modules.some((module) => hasPathPrefix(api.name, module)))
    return findReExportOrigin(from, api, step);
  // When an alias is removed, the symbol remains under its definition name.
  const originalName =
    api && /^(?:class|function)$/.test(api.kind) && splitAccessPath(api.name).step !== step
      ? from.getPublicName(api.name)
      : "._";
  if (
    !originalName.includes("._") &&
    to.lookUp(originalName).state === "present" &&
    isModule(to, splitAccessPath(originalName).before)
  )
    return originalName;
  const candidateNames = (to.getSymbolIndex().modulesByName.get(step) ?? [])
    .slice(0, 6)
    .map((module) => to.getPublicName(`${module}.${step}`));
  const matchingNames = [...new Set(candidateNames)].filter((candidateName) => {
    const [newCandidate, oldCandidate] = [to.lookUp(candidateName), from.lookUp(candidateName)];
    if (
      candidateName === name ||
      newCandidate.state !== "present" ||
      (LEGACY_MODULE_PATTERN.test(candidateName) && !LEGACY_MODULE_PATTERN.test(name))
    )
      return false;
    // For a name served by a forwarding module, only the parent package is known.
    if (!api) return hasPathPrefix(candidateName, splitAccessPath(before).before);
    return (
      (oldCandidate.state !== "present" || oldCandidate.api.name === api.name) &&
      areSymbolsSimilar(releases, api, newCandidate.api, candidateName)
    );
  });
  const isAccessible = (candidateName: string): boolean =>
    name.includes("._") || !candidateName.includes("._") || candidateName.replaceAll("._", ".") === name;
  const [first, second] = matchingNames.filter(isAccessible);
  return second ? undefined : first;
}

/** The Python 2 names that compatibility modules import in a branch that Python 3 does not complete. */
const PYTHON_2_NAME_PATTERN =
  /^(?:(?:urllib2|urlparse|c?StringIO|cPickle|httplib|cookielib|Cookie|Queue|ConfigParser|HTMLParser|__builtin__)\b|urllib\.(?!(?:parse|request|error|response|robotparser)\b)|itertools\.(?:izip|imap|ifilter)|collections\.(?:Mutable\w+|Mapping|Sequence|Set|Iterable|Iterator|Callable|Hashable)$)/;

/** Returns the public name in another library of `api`, which the old release exported as `exportedName`. */
function findReExportOrigin(from: UnpackedRelease, api: ApiSymbol, exportedName: string): string | undefined {
  const names = api.values.map(getQualifiedDefinitionName).filter((name) => !PYTHON_2_NAME_PATTERN.test(name ?? ""));
  const [origin] = names;
  if (!origin || from.modules.some((module) => hasPathPrefix(origin, module))) return undefined;
  const publicName = from.getPublicName(origin);
  if (splitAccessPath(origin).step === exportedName) return publicName;
  const isPublicAlias = names.every((name) => name === origin) && !/^builtins\.|(?:^|\.)_/.test(publicName);
  return isPublicAlias ? publicName : undefined;
}

function areSymbolsSimilar(
  { from, to }: ReleasePair,
  oldSymbol: ApiSymbol,
  newSymbol: ApiSymbol,
  candidateName: string,
): boolean {
  if (oldSymbol.kind !== newSymbol.kind) return false;
  if (oldSymbol.kind === "value")
    return oldSymbol.values[0]?.origin?.node.text === newSymbol.values[0]?.origin?.node.text;
  if (oldSymbol.kind === "class") {
    const [oldMembers, newMembers] = [from.listPublicNames(oldSymbol.name), new Set(to.listPublicNames(candidateName))];
    return oldMembers.filter((member) => newMembers.has(member)).length * 2 >= oldMembers.length;
  }
  const [oldFirstParameter, newFirstParameter] = [oldSymbol, newSymbol].map(({ parameters }) => parameters?.[0]?.name);
  return oldFirstParameter === newFirstParameter && resolveCallee(to.resolver, newSymbol.values) !== undefined;
}

const MAX_SUGGESTION_COUNT = 3;

/** Returns the names added to the module or class of the removed `path`, most similar first. */
export function findClosestNames({ from, to }: ReleasePair, path: string): string[] {
  const { before, step } = splitAccessPath(path);
  if (!before) return [];
  const oldNames = new Set(from.listPublicNames(before));
  const addedNames = to.listPublicNames(before).filter((name) => !oldNames.has(name));
  const isDefinedInLibrary = (name: string): boolean => {
    const lookup = to.lookUp(`${before}.${name}`);
    return lookup.state === "present" && to.modules.some((module) => lookup.api.name.startsWith(module));
  };
  return addedNames
    .map((name) => ({ name, score: computeSimilarity(step, name) }))
    .filter(({ score }) => addedNames.length <= 2 * MAX_SUGGESTION_COUNT || score >= 0.45)
    .toSorted((a, b) => b.score - a.score)
    .slice(0, 2 * MAX_SUGGESTION_COUNT)
    .map(({ name }) => name)
    .filter(isDefinedInLibrary)
    .slice(0, MAX_SUGGESTION_COUNT);
}

/** Returns the Dice coefficient of the character bigrams of two names. */
function computeSimilarity(leftName: string, rightName: string): number {
  const [leftBigrams = [], rightBigrams = []] = [leftName, rightName].map((name) => {
    const letters = name.toLowerCase().replaceAll("_", "");
    return Array.from(letters, (_, index) => letters.slice(index, index + 2));
  });
  return (
    (2 * leftBigrams.filter((bigram) => rightBigrams.includes(bigram)).length) /
    (leftBigrams.length + rightBigrams.length || 1)
  );
}
