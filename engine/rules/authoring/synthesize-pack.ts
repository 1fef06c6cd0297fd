import { stringify } from "smol-toml";
import type { ScanFinding, ReleaseApiPair, Upgrade } from "../../scan/types.js";
import { getLastSegment, getParentName } from "../../scan/patterns/name-resolution.js";
import { openEmptyScanner } from "../../scan/scanner-setup.js";
import { hasPathPrefix } from "../../python/semantics/inferred-value.js";
import { findKeywordParameter } from "../../python/semantics/signature.js";
import type { ReleaseApi } from "../../release-api/types.js";
import { parseReplacementName } from "../derived/deprecation-message.js";
import { findApiSymbol, findReplacementName } from "../derived/replacement-symbol.js";

const PLACEHOLDER_HINT = "Describe the replacement here.";

/** Generates a pack by comparing two releases: removed or deprecated names, and removed keywords. */
export async function synthesizePack(upgrade: Upgrade, pythonVersion: string): Promise<string> {
  const scanner = await openEmptyScanner(upgrade, [], pythonVersion);
  const releases = scanner.getReleases(upgrade.name) as ReleaseApiPair;
  // Scan generated code that uses every possibly changed name, so that the findings equal those of a project scan.
  const findings = [...collectPublicNames(releases.from)].flatMap(([module, names]) => {
    const usages = names.flatMap((name) => generateUsages(releases, name));
    if (usages.length === 0) return [];
    scanner.update("uses.py", `import ${module}\n${usages.join("\n")}\n`);
    return scanner.scanFile("uses.py").filter(({ certainty }) => certainty === "certain");
  });
  scanner.dispose();
  const createChanges = (severity: ScanFinding["severity"], key: string): object[] => {
    const tables = createRuleTables(
      releases,
      findings.filter((finding) => finding.severity === severity),
    );
    return Object.keys(tables).length > 0 ? [{ [key]: upgrade.to, ...tables }] : [];
  };
  return stringify({
    library: upgrade.name,
    modules: releases.from.modules,
    source: `The source of ${upgrade.name} ${upgrade.from} and ${upgrade.to}`,
    change: [...createChanges("breaking", "removed"), ...createChanges("deprecated", "deprecated")],
  });
}

/** Returns each module's public names and class members. A class is listed once, under its shortest name. */
function collectPublicNames(release: ReleaseApi): Map<string, string[]> {
  const names = new Map(release.modules.map((module): [string, string[]] => [module, [module]]));
  const classes = new Set<string>();
  for (const [module, moduleNames] of names) {
    for (const name of release.listPublicNames(module).map((exportedName) => `${module}.${exportedName}`)) {
      const api = findApiSymbol(release, name);
      if (!api || /\.(?:tests?|conftest)$/.test(name)) continue;
      if (api.kind === "module" && api.name === name) names.set(name, [name]);
      const isExported = hasPathPrefix(api.name, module) || api.name.includes("._") || release.modules.includes(module);
      if (
        api.kind === "module" ||
        !isExported ||
        !release.modules.some((topLevelModule) => hasPathPrefix(api.name, topLevelModule))
      )
        continue;
      moduleNames.push(name);
      if (api.kind !== "class" || classes.has(api.name)) continue;
      classes.add(api.name);
      const members = release.listPublicNames(name).map((member) => `${name}.${member}`);
      moduleNames.push(
        ...members.filter((member) => getParentName(findApiSymbol(release, member)?.name ?? "") === api.name),
      );
    }
  }
  return names;
}

function generateUsages({ from, to }: ReleaseApiPair, name: string): string[] {
  const newSymbol = findApiSymbol(to, name);
  if (!newSymbol || newSymbol.deprecation !== undefined) return [name];
  const newParameters = newSymbol.parameters;
  const removedParameters = (findApiSymbol(from, name)?.parameters ?? []).filter(
    (parameter) =>
      newParameters &&
      findKeywordParameter([parameter], parameter.name) &&
      !findKeywordParameter(newParameters, parameter.name),
  );
  const callee =
    findApiSymbol(to, getParentName(name))?.kind === "class"
      ? `${getParentName(name)}().${getLastSegment(name)}`
      : name;
  return removedParameters.map((parameter) => `${callee}(${parameter.name}=value, **others)`);
}

type RuleTable = Record<string, string>;

interface RuleGroup {
  of: string;
  methods?: string;
  rename?: RuleTable;
  flag?: RuleTable;
}

function createRuleTables(releases: ReleaseApiPair, findings: ScanFinding[]): object {
  const names: Omit<RuleGroup, "of"> = {};
  const [members, keywords] = [new Map<string, RuleGroup>(), new Map<string, RuleGroup>()];
  const getOrCreateGroup = (groups: Map<string, RuleGroup>, key: string, initialGroup: RuleGroup): RuleGroup =>
    groups.get(key) ?? (groups.set(key, initialGroup).get(key) as RuleGroup);
  const addEntry = (
    group: Omit<RuleGroup, "of">,
    oldName: string,
    replacement: string | undefined,
    hint = PLACEHOLDER_HINT,
  ): void => {
    if (replacement) group.rename = { ...group.rename, [oldName]: replacement };
    else group.flag = { ...group.flag, [oldName]: hint };
  };
  for (const { change } of findings) {
    if (!change) continue;
    const [owner, memberName] = [getParentName(change.name), getLastSegment(change.name)];
    const isClassMember = findApiSymbol(releases.from, owner)?.kind === "class";
    if (change.kind === "keyword") {
      const parameters = findApiSymbol(releases.to, change.name)?.parameters ?? [];
      const replacement = [parseReplacementName(change.libraryMessage ?? ""), change.renamedTo].find(
        (candidate) => candidate && findKeywordParameter(parameters, candidate),
      );
      const group = getOrCreateGroup(
        keywords,
        change.name,
        isClassMember ? { of: owner, methods: memberName } : { of: change.name },
      );
      addEntry(group, change.keyword, replacement, change.libraryMessage);
    } else if (isClassMember) {
      const replacement = findReplacementName(releases, { ...change, isMember: true });
      addEntry(
        getOrCreateGroup(members, owner, { of: owner }),
        memberName,
        replacement && getLastSegment(replacement),
        change.libraryMessage,
      );
    } else {
      addEntry(names, change.name, findReplacementName(releases, change), change.libraryMessage);
    }
  }
  const toTableArray = (key: string, groups: Map<string, RuleGroup>): object =>
    groups.size > 0 ? { [key]: [...groups.values()] } : {};
  return { ...names, ...toTableArray("member", members), ...toTableArray("keyword", keywords) };
}
