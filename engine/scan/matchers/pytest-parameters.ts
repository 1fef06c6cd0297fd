import { readFileSync } from "node:fs";
import path from "node:path";
import { isParametrized, requestsFixtures } from "../../python/semantics/fixtures.js";
import { getParameterIdentifier, getParameters } from "../../python/semantics/signature.js";
import { memoizeWeakly } from "../../python/syntax/memoize.js";
import { getDefinitionName } from "../../python/syntax/node-queries.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import type { UnpackedRelease } from "../../release-api/unpacked-release.js";
import { formatList } from "../../system/text-format.js";
import type { ScannedFile } from "../source/scanned-file.js";
import type { UpgradedLibraries, UpgradedLibrary } from "../upgraded-libraries.js";
import { formatTargetVersion, type ReleaseMatch } from "./release-match.js";

const HOOK_MODULE = "_pytest.hookspec";
const PLUGIN_PATH_PATTERN = /^(?!.*(?:\btests?\/|conftest)).*(?:pytest|fixture)/;
const FIXTURE_PATTERN = /^@(?:\w+\.)?(?:yield_)?fixture\b((?:\([^]*?\)$)?).*\s+(?:@.*\s+)*(?:async )?def (\w+)/gm;

/** What a release of pytest or of a plugin no longer passes by parameter name. */
interface ParameterChanges {
  /** The removed parameters of each hook; undefined if the hook itself was removed. */
  hooks: Map<string, string[] | undefined>;
  fixtures: string[];
}

/** Returns the hooks and fixtures that a file can depend on without importing the library that changed them. */
export function listChangedPytestNames({ all }: UpgradedLibraries): string[] {
  return all.map(getParameterChanges).flatMap(({ hooks, fixtures }) => [...hooks.keys(), ...fixtures]);
}

/** Matches a hook implementation, a test or a fixture with a parameter that pytest can no longer provide. */
export function matchPytestParameters(file: ScannedFile): ReleaseMatch[] {
  return file.modules.libraries.all.flatMap((library) => {
    const changes = getParameterChanges(library);
    if (changes.hooks.size + changes.fixtures.length === 0) return [];
    const commonFields = {
      library: library.name,
      source: "release",
      severity: "breaking",
      certainty: "certain",
    } as const;
    return file
      .getNodesInFocus("function_definition")
      .flatMap((definition) => [...matchHook(definition, changes), ...matchFixtures(file, definition, changes)])
      .map(({ node, name, description }) => ({
        ...commonFields,
        node,
        symbol: `${library.name}.${name}`,
        message: `In ${formatTargetVersion(library)}, ${description}.`,
        needsEdit: false,
      }));
  });
}

interface ParameterMatch {
  node: SyntaxNode;
  name: string;
  description: string;
}

function matchHook(definition: SyntaxNode, { hooks }: ParameterChanges): ParameterMatch[] {
  const name = getDefinitionName(definition);
  const node = definition.childForFieldName("name");
  if (
    !node ||
    !hooks.has(name) ||
    /\b(?:optionalhook|specname)\b/.test(definition.parent?.namedChildren[0]?.text ?? "")
  )
    return [];
  const removedParameters = hooks.get(name);
  if (!removedParameters) return [{ node, name, description: `the hook \`${name}\` is removed` }];
  const usedParameters = listRequiredParameters(definition).filter(({ text }) => removedParameters.includes(text));
  const description = `the hook \`${name}\` is no longer passed ${formatList(usedParameters.map(({ text }) => `\`${text}\``))}`;
  return usedParameters.length > 0 ? [{ node, name, description }] : [];
}

function matchFixtures(file: ScannedFile, definition: SyntaxNode, { fixtures }: ParameterChanges): ParameterMatch[] {
  if (!requestsFixtures(definition)) return [];
  const { sources } = file.modules;
  const isProvidedByProject = (name: string): boolean => {
    const definitionPattern = new RegExp(String.raw`\bdef ${name}\(|\bname=["']${name}["']|^${name} = `, "m");
    return (
      isParametrized(file.text, name) ||
      sources.paths.values().some((sourcePath) => definitionPattern.test(sources.readText(sourcePath).content ?? ""))
    );
  };
  return listRequiredParameters(definition)
    .filter(({ text }) => fixtures.includes(text) && !isProvidedByProject(text))
    .map((node) => ({ node, name: node.text, description: `the fixture \`${node.text}\` is removed` }));
}

/** pytest passes nothing to a parameter that has a default. */
function listRequiredParameters(definition: SyntaxNode): SyntaxNode[] {
  const requiredNames = getParameters(definition)
    .filter((parameter) => parameter.default === undefined && !parameter.kind.endsWith("args"))
    .map(({ name }) => name);
  return (definition.childForFieldName("parameters")?.namedChildren ?? [])
    .flatMap((parameter) => getParameterIdentifier(parameter) ?? [])
    .filter(({ text }) => requiredNames.includes(text));
}

const getParameterChanges = memoizeWeakly(({ name, releases, directories }: UpgradedLibrary): ParameterChanges => {
  if (!releases || !directories) return { hooks: new Map(), fixtures: [] };
  const { from, to } = releases;
  const oldFixtures = readPluginSources(from, directories.from).flatMap((text) =>
    Array.from(
      text.matchAll(FIXTURE_PATTERN),
      ([, options = "", functionName = ""]) => /\bname=["'](\w+)/.exec(options)?.[1] ?? functionName,
    ),
  );
  const newSource = oldFixtures.length > 0 ? readPluginSources(to, directories.to).join("\n") : "";
  // A plugin may also create a fixture by a call, as in `mocker = pytest.fixture()(_mocker)`.
  const isDefined = (fixture: string): boolean =>
    new RegExp(String.raw`^\s*(?:async )?def ${fixture}\(|\bname=["']${fixture}["']|^${fixture} = `, "m").test(
      newSource,
    );
  return {
    hooks: name === "pytest" ? compareHooks(from, to) : new Map<string, undefined>(),
    fixtures: oldFixtures.filter((fixture) => newSource !== "" && !isDefined(fixture)),
  };
});

function compareHooks(from: UnpackedRelease, to: UnpackedRelease): ParameterChanges["hooks"] {
  const changedHooks: ParameterChanges["hooks"] = new Map();
  for (const hook of from.listPublicNames(HOOK_MODULE).filter((name) => name.startsWith("pytest_"))) {
    const [oldParameters = [], newParameters] = [from, to].map((release) => {
      const lookup = release.lookUp(`${HOOK_MODULE}.${hook}`);
      return lookup.state === "present" ? lookup.api.parameters?.map(({ name }) => name) : undefined;
    });
    const removedParameters = newParameters && oldParameters.filter((name) => !newParameters.includes(name));
    if (removedParameters?.length || to.lookUp(`${HOOK_MODULE}.${hook}`).state === "missing")
      changedHooks.set(hook, removedParameters);
  }
  return changedHooks;
}

function readPluginSources({ distribution }: UnpackedRelease, directory: string): string[] {
  return distribution.sources
    .filter((file) => PLUGIN_PATH_PATTERN.test(file))
    .map((file) => readFileSync(path.join(directory, file), "latin1"));
}
