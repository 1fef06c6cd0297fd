import type { ScanFinding, ProjectFile, ReleaseApiPair, Scanner } from "../scan/types.js";
import { getParentName } from "../scan/patterns/name-resolution.js";
import { getTopLevelModule } from "../python/semantics/inferred-value.js";
import { findImports } from "../python/semantics/imports.js";
import { formatParameters } from "../python/semantics/signature.js";
import type { ApiSymbol, SymbolLookup, ReleaseApi } from "../release-api/types.js";
import type { Redactor } from "../system/redaction/redactor.js";
import { truncateText } from "../system/text-format.js";
import { SAFE_MODULES, isInModules, CONDITIONALLY_ALLOWED_MODULES, UNSAFE_MODULES } from "./guard/policy.js";
import { findEnclosingStatements, type FixRequest } from "./fix-request.js";

const MAX_SIGNATURE_CHARACTERS = 700;
const MAX_MEMBER_COUNT = 12;
const MAX_NAME_COUNT = 40;
const MAX_SIMILAR_NAME_COUNT = 5;
const MAX_NOTE_COUNT = 6;
const MAX_DEFINITION_COUNT = 2;
const MAX_DEFINITION_CHARACTERS = 1000;
const MAX_READ_SYMBOL_CHARACTERS = 8000;

/** Provides API information about the upgraded libraries, for fix requests and for edit validation. */
export class ApiContextBuilder {
  private readonly releases: ReleaseApiPair[];

  /** `installedModules` lists the top-level modules of the new environment. */
  constructor(
    private readonly scanner: Scanner,
    private readonly installedModules: readonly string[],
  ) {
    this.releases = scanner.upgrades.flatMap(({ name }) => scanner.getReleases(name) ?? []);
  }

  /**
   * Returns the libraries' modules in either release. For a library that was not analyzed, they come from `findings`.
   */
  listUpgradedModules(findings: readonly ScanFinding[]): string[] {
    const analyzedModules = this.releases.flatMap(({ from, to }) => [...from.modules, ...to.modules]);
    const unanalyzedFindings = findings.filter(({ library }) => !this.scanner.getReleases(library));
    return [...new Set([...analyzedModules, ...unanalyzedFindings.map(({ symbol }) => getTopLevelModule(symbol))])];
  }

  formatUpgrades(): string[] {
    return this.scanner.upgrades.slice(0, MAX_NAME_COUNT).map(({ name, from, to }) => `${name} ${from} -> ${to}`);
  }

  /**
   * Returns the modules that a response may import: upgraded and safe ones, and those that `file` imports or `findings`
   * mention.
   */
  listImportableModules(file: ProjectFile, findings: readonly ScanFinding[]): string[] {
    const upgradedModules = this.scanner.upgrades.flatMap(
      ({ name }) => this.scanner.getReleases(name)?.to.modules ?? [name],
    );
    const hintText = findings.flatMap(({ message, change }) => [message, change?.libraryMessage]).join(" ");
    const imported = findImports(file.root).map(({ module }) => getTopLevelModule(module));
    const mentionedNames = new Set([...imported, ...(hintText.match(/(?<![\w.])[A-Za-z]\w+/g) ?? [])]);
    const allowedModules = [...CONDITIONALLY_ALLOWED_MODULES, ...this.installedModules].filter(
      (module) => mentionedNames.has(module) && !UNSAFE_MODULES.has(module),
    );
    return [
      ...new Set([...upgradedModules.filter((module) => module !== "python"), ...allowedModules, ...SAFE_MODULES]),
    ];
  }

  lookUp(name: string): SymbolLookup {
    return this.findReleases(name)?.to.lookUp(name) ?? { state: "unknown" };
  }

  /** Returns the library that contains `name`, a dotted name or a path relative to site-packages. */
  findLibraryName(name: string): string | undefined {
    const releases = this.findReleases(name.replaceAll("/", "."));
    return (
      releases &&
      this.scanner.upgrades.find((upgrade) => this.scanner.getReleases(upgrade.name)?.to === releases.to)?.name
    );
  }

  /** Formats the finding's message, the old and new signatures, and the most similar new names. */
  describeFinding(finding: ScanFinding): string {
    const { message, symbol, change, needsEdit } = finding;
    const name = change?.name ?? symbol;
    const replacementOutlines = listReplacementNames(finding).map((similarName) => this.formatOutline(similarName));
    return [
      message,
      change?.libraryMessage !== undefined &&
        !message.includes(change.libraryMessage) &&
        `The library says: ${change.libraryMessage}`,
      this.describeApiChange(name),
      replacementOutlines.length > 0 && `The closest new names: ${replacementOutlines.join("; ")}.`,
      needsEdit && "This place cannot stay as it is.",
    ]
      .filter(Boolean)
      .join("\n");
  }

  /** Returns the source of the finding's symbol in both releases, and of its likeliest replacements in the new one. */
  collectDefinitions(finding: ScanFinding, redact: Redactor): NonNullable<FixRequest["definitions"]> {
    const name = finding.change?.name ?? finding.symbol;
    const releases = this.findReleases(name);
    const getDefinition = (release: "old" | "new", symbolName: string): NonNullable<FixRequest["definitions"]> => {
      const code = getSourceText((release === "old" ? releases?.from : releases?.to)?.lookUp(symbolName));
      return code ? [{ name: symbolName, release, code: truncateText(redact(code), MAX_DEFINITION_CHARACTERS) }] : [];
    };
    const replacements = listReplacementNames(finding).slice(0, MAX_DEFINITION_COUNT);
    return [
      ...getDefinition("old", name),
      ...[name, ...replacements].flatMap((symbolName) => getDefinition("new", symbolName)),
    ];
  }

  /** Returns the source of `name` in each release that has it. For a module, returns its public names. */
  readSymbol(name: string, redact: Redactor): NonNullable<FixRequest["definitions"]> {
    const releases = this.findReleases(name);
    return (["old", "new"] as const).flatMap((release) => {
      const api = release === "old" ? releases?.from : releases?.to;
      const lookup = api?.lookUp(name);
      if (!api || lookup?.state !== "present") return [];
      const code =
        lookup.api.kind === "module"
          ? `# Public names: ${api.listPublicNames(name).join(", ")}`
          : (getSourceText(lookup) ?? formatSignature(name, lookup.api));
      return [{ name, release, code: truncateText(redact(code), MAX_READ_SYMBOL_CHARACTERS) }];
    });
  }

  /** Describes the library symbols in the statement at `line`, and the nearest `findings`. */
  collectNearbyNotes(file: ProjectFile, line: number, findings: readonly ScanFinding[]): string[] {
    const statement = findEnclosingStatements(file.root, line).at(-1);
    const body = statement?.namedChildren.find(({ type }) => type === "block");
    const names = (statement?.descendantsOfType(["identifier", "attribute", "dotted_name"]) ?? [])
      .filter((node) => node.field !== "object" && node.startIndex < (body?.startIndex ?? Infinity))
      .flatMap((node) => file.resolveExternalName(node) ?? []);
    const findingNotes = findings
      .filter((finding) => !finding.ignored)
      .toSorted((a, b) => Math.abs(a.line - line) - Math.abs(b.line - line))
      .map((finding) => `Line ${finding.line} is flagged: ${finding.message}`);
    const comparisons = [...new Set(names)].flatMap((name) => this.describeApiChange(name) ?? []);
    return [...comparisons.slice(0, MAX_NOTE_COUNT), ...[...new Set(findingNotes)].slice(0, MAX_NOTE_COUNT)];
  }

  /** Describes `name` in the old and the new release. Returns undefined if neither has information on it. */
  private describeApiChange(name: string): string | undefined {
    const releases = this.findReleases(name);
    if (!releases) return undefined;
    const [oldLookup, newLookup] = [releases.from.lookUp(name), releases.to.lookUp(name)];
    const oldSignature = oldLookup.state === "present" && formatSignature(name, oldLookup.api);
    if (newLookup.state === "missing") {
      const missingNote = `The new release has no ${newLookup.name}.${this.describeSiblings(releases, getParentName(newLookup.name))}`;
      return oldSignature ? `The old release has ${oldSignature}. ${missingNote}` : missingNote;
    }
    if (newLookup.state === "unknown") return oldSignature ? `The old release has ${oldSignature}.` : undefined;
    if (newLookup.api.kind === "module") return undefined;
    const newSignature = formatSignature(name, newLookup.api);
    if (oldSignature === newSignature) return `Both releases have ${newSignature}.`;
    return `${oldSignature ? `The old release has ${oldSignature}. ` : ""}The new release has ${newSignature}.`;
  }

  private describeSiblings({ from, to }: ReleaseApiPair, parent: string): string {
    if (!parent) return "";
    const isDefinedByLibrary = (name: string): boolean => {
      const lookup = to.lookUp(`${parent}.${name}`);
      return lookup.state === "present" && isInModules(lookup.api.name, to.modules);
    };
    const [oldNames, newNames] = [new Set(from.listPublicNames(parent)), to.listPublicNames(parent)];
    const [verb, candidateNames] =
      newNames.length > MAX_NAME_COUNT
        ? ["gained", newNames.filter((name) => !oldNames.has(name))]
        : ["now holds", newNames];
    // A name that the module only imports from another library is not a replacement.
    const names = candidateNames.slice(0, MAX_NAME_COUNT).filter(isDefinedByLibrary);
    return names.length > 0 ? ` ${parent} ${verb}: ${names.join(", ")}.` : "";
  }

  /** Formats the signature of `name` in the new release and, for a class, those of its members. */
  private formatOutline(name: string): string {
    const release = this.findReleases(name)?.to;
    const lookup = release?.lookUp(name);
    if (!release || lookup?.state !== "present") return name;
    const members = lookup.api.kind === "class" ? formatMembers(release, name) : [];
    return formatSignature(name, lookup.api) + (members.length > 0 ? ` with ${members.join(", ")}` : "");
  }

  private findReleases(name: string): ReleaseApiPair | undefined {
    return this.releases.find(({ from, to }) => isInModules(name, [...from.modules, ...to.modules]));
  }
}

function listReplacementNames({ symbol, change, closest }: ScanFinding): string[] {
  const movedNames = change && "movedTo" in change && change.movedTo ? [change.movedTo] : [];
  return [
    ...movedNames,
    ...closest
      .slice(0, MAX_SIMILAR_NAME_COUNT)
      .map((similarName) => `${getParentName(change?.name ?? symbol)}.${similarName}`),
  ];
}

/** Returns the source of a function or a class, or of the value assigned to a variable. */
function getSourceText(lookup: SymbolLookup | undefined): string | undefined {
  const value = lookup?.state === "present" ? lookup.api.values[0] : undefined;
  const definition = value?.kind === "function" || value?.kind === "class" ? value : value?.origin;
  // `node.text` has its bodies elided.
  return definition?.module.getSourceText(definition.node);
}

function formatMembers(release: ReleaseApi, className: string): string[] {
  const names = release.listPublicNames(className);
  if (names.length > MAX_MEMBER_COUNT) return names.slice(0, MAX_NAME_COUNT).map((name) => `.${name}`);
  return names.map((name) => {
    const lookup = release.lookUp(`${className}.${name}`);
    return lookup.state === "present" ? formatSignature(`.${name}`, lookup.api) : `.${name}`;
  });
}

function formatSignature(name: string, { kind, parameters }: ApiSymbol): string {
  if (!parameters) return `${name} (a ${kind})`;
  const annotated = formatParameters(parameters);
  const unannotated = formatParameters(parameters.map((parameter) => ({ ...parameter, annotation: undefined })));
  return (
    name + truncateText(annotated.length > MAX_SIGNATURE_CHARACTERS ? unannotated : annotated, MAX_SIGNATURE_CHARACTERS)
  );
}
