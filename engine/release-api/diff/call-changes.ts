import { hasDecorator, getLastName } from "../../python/syntax/node-queries.js";
import type { ModuleNode, InferredValue } from "../../python/semantics/inferred-value.js";
import {
  findKeywordParameter,
  getPositionalParameters,
  findArgumentMismatches,
  type Arguments,
  type ArgumentMismatch,
  type Parameter,
} from "../../python/semantics/signature.js";
import { formatCount } from "../../system/text-format.js";
import { resolveCallee, getOpaqueDecorators, traceCallEffects } from "../callee.js";
import { findKeywordDecorator, extractDeprecationMessage } from "../deprecations.js";
import type { ApiSymbol } from "../types.js";
import {
  findMovedName,
  getRaisedError,
  getRemovalError,
  REMOVAL_MESSAGE_PATTERN,
  type ReleasePair,
} from "./symbol-changes.js";
import type { UnpackedRelease } from "../unpacked-release.js";
import { takesReceiver, type CallArguments, type CallEffects } from "../call-interpreter.js";

/** How the new version changes one call. `description` follows the callee's name: "no longer accepts `x`". */
export interface CallChange {
  severity: "breaking" | "deprecated";
  isCertain: boolean;
  description: string;
  message?: string;
  keyword?: string;
  renamedTo?: string;
  /** Every call raises, so the callee is effectively removed. */
  rejectsEveryCall?: boolean;
}

interface CallableVersion {
  release: UnpackedRelease;
  api: ApiSymbol;
  callee: ModuleNode;
  parameters: Parameter[];
}

/** Returns how the new version changes a call of `path` with `originalArguments`. */
export function compareCall(releases: ReleasePair, path: string, originalArguments: CallArguments): CallChange[] {
  const newVersion = resolveCallableVersion(releases.to, path);
  const oldVersion = newVersion && resolveCallableVersion(releases.from, path);
  const message = newVersion && getRemovalError(newVersion.release, newVersion.api);
  if (message !== undefined && releases.from.lookUp(path).state === "present") {
    const isNew = !oldVersion || getRaisedError(traceVersion(oldVersion, originalArguments)) === undefined;
    return isNew
      ? [
          {
            severity: "breaking",
            isCertain: true,
            rejectsEveryCall: true,
            description: "only raises an error",
            message,
          },
        ]
      : [];
  }
  if (!newVersion) return [];
  if (!oldVersion) return compareMovedCall(releases, path, newVersion, originalArguments);
  const callArguments = isUnbound(oldVersion)
    ? { ...originalArguments, positional: originalArguments.positional.slice(1) }
    : originalArguments;
  const shape = toArgumentShape(callArguments);
  if (findArgumentMismatches(oldVersion.parameters, shape).length > 0) return [];
  const argumentMismatches = findArgumentMismatches(newVersion.parameters, shape);
  if (argumentMismatches.length > 0)
    return describeMismatches(oldVersion, newVersion, callArguments, argumentMismatches);
  const positionChange = findShiftedPosition(oldVersion, newVersion, shape);
  return positionChange ? [positionChange] : compareCallEffects(oldVersion, newVersion, callArguments);
}

/** Returns the path in the old release of the symbol that moved to `path`, or of the member of such a class. */
export function findPreviousPath({ from, to }: ReleasePair, path: string): string | undefined {
  const dottedName = /^[\w.]*/.exec(path)?.[0] ?? "";
  const previousName =
    from.lookUp(dottedName).state === "missing" ? findMovedName({ from: to, to: from }, dottedName) : undefined;
  return previousName && previousName + path.slice(dottedName.length);
}

/**
 * Returns the keywords that a moved callee no longer accepts. Positions are not compared, because code that has the
 * new name may have the new order too.
 */
function compareMovedCall(
  releases: ReleasePair,
  path: string,
  newVersion: CallableVersion,
  callArguments: CallArguments,
): CallChange[] {
  const mismatches = findArgumentMismatches(newVersion.parameters, toArgumentShape(callArguments)).filter(
    ({ kind }) => kind === "unknown_keyword",
  );
  const previousPath = mismatches.length > 0 ? findPreviousPath(releases, path) : undefined;
  const oldVersion = previousPath && resolveCallableVersion(releases.from, previousPath);
  return oldVersion ? describeMismatches(oldVersion, newVersion, callArguments, mismatches) : [];
}

function resolveCallableVersion(release: UnpackedRelease, path: string): CallableVersion | undefined {
  const lookup = release.lookUp(path);
  if (lookup.state !== "present") return undefined;
  const { api } = lookup;
  const callee =
    resolveCallee(release.resolver, api.values) ??
    api.values.find((value): value is InferredValue & ModuleNode => value.kind === "class");
  return callee && api.parameters && { release, api, callee, parameters: api.parameters };
}

/** `Class.method(instance, ...)` */
function isUnbound({ api, callee }: CallableVersion): boolean {
  const [first] = api.values;
  const isAccessedOnClass = first?.kind === "function" && first.receiver?.kind === "class";
  return isAccessedOnClass && takesReceiver(callee.node) && !hasDecorator(callee.node, /class|hybrid/);
}

function toArgumentShape({ positional, keywords, hasUnknownArguments }: CallArguments): Arguments {
  return {
    positionalCount: positional.length,
    keywords: [...keywords.keys()],
    hasStarArgs: hasUnknownArguments,
    hasStarKwargs: hasUnknownArguments,
  };
}

function traceVersion({ release, api }: CallableVersion, callArguments: CallArguments): CallEffects | undefined {
  return traceCallEffects(release.resolver, api.values, callArguments);
}

/** A decorator added in the new version may accept the old arguments. */
function hasNewDecorator(oldVersion: CallableVersion, newVersion: CallableVersion): boolean {
  const oldDecorators = getOpaqueDecorators(oldVersion.callee.node).map(({ text }) => text);
  return getOpaqueDecorators(newVersion.callee.node).some(({ text }) => !oldDecorators.includes(text));
}

function describeMismatches(
  oldVersion: CallableVersion,
  newVersion: CallableVersion,
  callArguments: CallArguments,
  argumentMismatches: ArgumentMismatch[],
): CallChange[] {
  const breakingFields = { severity: "breaking", isCertain: !hasNewDecorator(oldVersion, newVersion) } as const;
  const keywords = argumentMismatches.flatMap((mismatch) =>
    mismatch.kind === "unknown_keyword" ? [mismatch.name] : [],
  );
  if (keywords.length > 0) {
    return keywords.map((keyword) => {
      const renamedTo = findRenamedParameter(oldVersion, newVersion, keyword);
      const decorator = findKeywordDecorator(newVersion.callee.node, keyword);
      if (decorator)
        return {
          severity: "deprecated",
          isCertain: true,
          keyword,
          renamedTo,
          description: `deprecates \`${keyword}\``,
          message: extractDeprecationMessage(decorator),
        };
      const description = `no longer accepts \`${keyword}\`${renamedTo ? `, which is now \`${renamedTo}\`` : ""}`;
      return {
        ...breakingFields,
        keyword,
        renamedTo,
        description,
        message: getKeywordWarning(oldVersion, callArguments, keyword),
      };
    });
  }
  const [first] = argumentMismatches as [ArgumentMismatch];
  if (first.kind !== "too_many") {
    return [
      {
        ...breakingFields,
        description:
          first.kind === "missing" ? `now requires \`${first.name}\`` : `would receive \`${first.name}\` twice`,
      },
    ];
  }
  const isOnlyDeprecated = hasDecorator(newVersion.callee.node, /positional|nonkeyword|keyword_only/);
  return [
    {
      ...breakingFields,
      ...(isOnlyDeprecated && { severity: "deprecated", isCertain: true }),
      description: `takes at most ${formatCount(first.maxCount, "argument")} by position`,
    },
  ];
}

/** Returns the warning caused by passing `keyword`, as opposed to any other argument. */
function getKeywordWarning(
  version: CallableVersion,
  callArguments: CallArguments,
  keyword: string,
): string | undefined {
  const decorator = findKeywordDecorator(version.callee.node, keyword);
  if (decorator) return extractDeprecationMessage(decorator);
  const warning = traceVersion(version, callArguments)?.warning;
  return warning !== undefined && warning !== traceVersion(version, omitKeyword(callArguments, keyword))?.warning
    ? warning
    : undefined;
}

function omitKeyword(callArguments: CallArguments, keyword: string): CallArguments {
  return { ...callArguments, keywords: new Map([...callArguments.keywords].filter(([name]) => name !== keyword)) };
}

/** Finds the new parameter with the same index, default value and usage in the body as `keyword`. */
function findRenamedParameter(
  oldVersion: CallableVersion,
  newVersion: CallableVersion,
  keyword: string,
): string | undefined {
  const oldParameter = findKeywordParameter(oldVersion.parameters, keyword);
  const newParameter = oldParameter && newVersion.parameters[oldVersion.parameters.indexOf(oldParameter)];
  if (
    !newParameter ||
    newParameter.default !== oldParameter.default ||
    newParameter !== findKeywordParameter(newVersion.parameters, newParameter.name)
  )
    return undefined;
  if (oldVersion.parameters.some(({ name }) => name === newParameter.name)) return undefined;
  const [oldLines = [], newLines = []] = [oldVersion, newVersion].map(({ callee: { module, node } }) =>
    module
      .getSourceText(node.childForFieldName("body") ?? node)
      .split("\n")
      .map((line) => line.trim()),
  );
  const keywordPattern = new RegExp(`\\b${keyword}\\b`, "g");
  const renamedLines = oldLines.map((line) => line.replace(keywordPattern, newParameter.name));
  // Lines that only store, test or forward a parameter match for any parameter, so they do not indicate a rename.
  const trivialLinePattern = new RegExp(
    `^(?:(?:self\\._?)?${newParameter.name} ?[=:] ?)?(?:if (?:not )?)?${newParameter.name}(?: is (?:not )?None)?[:,]?$|^${newParameter.name} ?:`,
  );
  const hasMatchingLine = renamedLines.some(
    (line, index) => line !== oldLines[index] && !trivialLinePattern.test(line) && newLines.includes(line),
  );
  const isStoredUnderOldName =
    newLines.includes(`self.${keyword} = ${newParameter.name}`) ||
    newLines.includes(`self._${keyword} = ${newParameter.name}`);
  return hasMatchingLine || isStoredUnderOldName || renamedLines.join("\n") === newLines.join("\n")
    ? newParameter.name
    : undefined;
}

/** Finds a positional argument that now binds to a different parameter. */
function findShiftedPosition(
  oldVersion: CallableVersion,
  newVersion: CallableVersion,
  shape: Arguments,
): CallChange | undefined {
  const [oldNames = [], newNames = []] = [oldVersion, newVersion].map(({ parameters }) =>
    getPositionalParameters(parameters).map(({ name }) => name.replace(/^_+/, "")),
  );
  const index = oldNames.slice(0, shape.positionalCount).findIndex((name, position) => {
    const newName = newNames[position];
    return newName !== undefined && newName !== name && (newNames.includes(name) || oldNames.includes(newName));
  });
  if (index === -1) return undefined;
  const [oldName = "", newName = ""] = [oldNames[index], newNames[index]];
  // A renamed parameter often keeps its old name at a later index, for callers that pass it by keyword.
  const mayBeAlias =
    !oldNames.includes(newName) &&
    /deprecat/i.test(
      newVersion.callee.module.getSourceText(
        newVersion.callee.node.parent?.type === "decorated_definition"
          ? newVersion.callee.node.parent
          : newVersion.callee.node,
      ),
    );
  const description = `now takes \`${newName}\` as argument ${index + 1}, where it took \`${oldName}\``;
  return { severity: "breaking", isCertain: !mayBeAlias && !hasNewDecorator(oldVersion, newVersion), description };
}

/** Returns the errors and warnings that the new body or a decorator adds for arguments that still bind. */
function compareCallEffects(
  oldVersion: CallableVersion,
  newVersion: CallableVersion,
  callArguments: CallArguments,
): CallChange[] {
  const keywords = [...callArguments.keywords.keys()];
  const newEffects = traceVersion(newVersion, callArguments);
  const errorMessage = getRaisedError(newEffects);
  if (errorMessage !== undefined && getRaisedError(traceVersion(oldVersion, callArguments)) === undefined) {
    const keyword = keywords.find(
      (candidate) => getRaisedError(traceVersion(newVersion, omitKeyword(callArguments, candidate))) !== errorMessage,
    );
    const isCertain =
      REMOVAL_MESSAGE_PATTERN.test(errorMessage) &&
      getOpaqueDecorators(newVersion.callee.node).every((decorator) => /deprecat/i.test(getLastName(decorator)));
    return [
      {
        severity: "breaking",
        isCertain,
        keyword,
        message: errorMessage,
        description: keyword ? `rejects this \`${keyword}\`` : "rejects this call",
      },
    ];
  }
  if (newVersion.api.deprecation !== undefined) return [];
  const deprecatedFields = { severity: "deprecated", isCertain: true } as const;
  const keywordChanges = keywords.flatMap((keyword): CallChange[] => {
    const message = getKeywordWarning(newVersion, callArguments, keyword);
    if (message === undefined || getKeywordWarning(oldVersion, callArguments, keyword) !== undefined) return [];
    return [{ ...deprecatedFields, keyword, message, description: `deprecates \`${keyword}\`` }];
  });
  if (
    keywordChanges.length > 0 ||
    newEffects?.warning === undefined ||
    traceVersion(oldVersion, callArguments)?.warning !== undefined
  )
    return keywordChanges;
  return [{ ...deprecatedFields, message: newEffects.warning, description: "deprecates this call" }];
}

/** Describes why `overrideParameters`, compatible with the old method, are incompatible with the new method. */
export function compareOverride(
  releases: ReleasePair,
  path: string,
  overrideParameters: Parameter[],
): Pick<CallChange, "description" | "isCertain"> | undefined {
  const newVersion = resolveCallableVersion(releases.to, path);
  const oldVersion = newVersion && resolveCallableVersion(releases.from, path);
  if (!oldVersion || !newVersion) return undefined;
  const findMismatch = (version: CallableVersion, includesOptional: boolean): ArgumentMismatch | undefined =>
    findArgumentMismatches(
      overrideParameters,
      createTypicalCall(version.parameters, overrideParameters, includesOptional),
    )[0];
  const requiredMismatch = findMismatch(oldVersion, false) ? undefined : findMismatch(newVersion, false);
  const mismatch = requiredMismatch ?? (findMismatch(oldVersion, true) ? undefined : findMismatch(newVersion, true));
  if (!mismatch) return undefined;
  const addedParameter = newVersion.parameters.find(
    ({ name, kind }) =>
      !/args$/.test(kind) &&
      ![...oldVersion.parameters, ...overrideParameters].some((parameter) => parameter.name === name),
  );
  const description =
    mismatch.kind === "missing"
      ? `is no longer passed \`${mismatch.name}\``
      : `is now passed ${addedParameter ? `\`${addedParameter.name}\`` : "more arguments"}`;
  // The library may still pass a parameter that became optional.
  const mayStillBePassed = mismatch.kind === "missing" && !findMismatch(newVersion, true);
  return mayStillBePassed
    ? undefined
    : { description, isCertain: requiredMismatch !== undefined && !hasNewDecorator(oldVersion, newVersion) };
}

/** Creates a call that passes the required parameters, or all parameters if `includesOptional` is true. */
function createTypicalCall(
  parameters: Parameter[],
  overrideParameters: Parameter[],
  includesOptional: boolean,
): Arguments {
  const passedParameters = parameters.filter((parameter) => includesOptional || parameter.default === undefined);
  const isOverrideParameter = ({ name }: Parameter): boolean =>
    getPositionalParameters(overrideParameters).some((parameter) => parameter.name === name);
  const takesKeywords = overrideParameters.some(({ kind }) => kind === "kwargs");
  const positionalParameters = getPositionalParameters(passedParameters).filter(
    (parameter) => parameter.default === undefined || !takesKeywords || isOverrideParameter(parameter),
  );
  const isVariadic = parameters.some(({ kind }) => kind === "args" || kind === "kwargs");
  const keywords = passedParameters.filter(({ kind }) => kind === "keyword").map(({ name }) => name);
  return { positionalCount: positionalParameters.length, keywords, hasStarArgs: isVariadic, hasStarKwargs: isVariadic };
}
