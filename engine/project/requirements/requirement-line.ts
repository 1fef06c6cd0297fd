import path from "node:path";
import { parseArgsStringToArgv } from "string-argv";
import { truncateText } from "../../system/text-format.js";
import type { ProjectDirectory, Manifest } from "../manifest.js";
import { isValidMarker } from "./markers.js";
import type { Declaration, PackageIndex, OffsetRange } from "../types.js";
import { normalizeName } from "./package-name.js";
import { parsePipOptions, type PipOption } from "../installer/pip-options.js";
import { parseExtras } from "./requirement.js";

/** One logical line in the syntax of pip's requirements files, without its comment. */
export interface RequirementLine extends OffsetRange {
  text: string;
}

interface ParsedLine {
  declaration?: Declaration;
  indexes?: PackageIndex[];
  options?: PipOption[];
  include?: { location: string; isConstraints: boolean };
}

const OPTION_PATTERN = /^(--[a-z-]+|-[a-zA-Z])[\s=]*(.*)$/s;
const INDEX_OPTIONS: Record<string, PackageIndex["use"]> = {
  "-i": "default",
  "--index-url": "default",
  "--extra-index-url": "extra",
  "-f": "flat",
  "--find-links": "flat",
};
const OTHER_OPTION_PATTERN =
  /^(?:-Z|--(?:no-index|pre|prefer-binary|(?:no|only)-binary|(?:no-)?require-hashes|trusted-host|use-feature|always-unzip|no-deps|allow-[\w-]+|(?:no-)?use-wheel|(?:no|only|all)-(?:final|releases)))$/;
const URL_OR_PATH_PATTERN = /^(?:[.~/\\]|[a-z][\w+]*:|\$\{|[^\s@;=<>]*(?:\/|\.(?:whl|zip|tar\.gz)\b))/i;

/** Parses `line`. pip resolves package paths against the project `directory`, and includes against that of `file`. */
export function parseRequirementLine(file: Manifest, line: RequirementLine, directory: ProjectDirectory): ParsedLine {
  const [, option, value = ""] = OPTION_PATTERN.exec(line.text) ?? [];
  if (option === undefined) {
    const digests = line.text.match(/(?<=\s--hash[=\s]\s*["']?)\w+:\w+/g);
    return { declaration: { ...parseLineDeclaration(file, line, directory), ...(digests && { digests }) } };
  }
  if (["-e", "--editable"].includes(option)) return { declaration: parseDirectReference(file, value, line, directory) };
  if (["-r", "--requirement", "-c", "--constraint"].includes(option)) {
    return { include: { location: stripQuotes(value), isConstraints: /^--?c/.test(option) } };
  }
  if (!(option in INDEX_OPTIONS) && !OTHER_OPTION_PATTERN.test(option)) {
    throw file.createSyntaxError(file.getLineNumber(line.start), `pip has no option ${option}`);
  }
  const args = parseArgsStringToArgv(line.text.replace(/(^|\s)(--[a-z-]+)=/g, "$1$2 "));
  const indexes = args.flatMap((argument, index): PackageIndex[] => {
    const [, name = "", attachedValue] = OPTION_PATTERN.exec(argument) ?? [];
    const [use, location] = [INDEX_OPTIONS[name], attachedValue || args[index + 1]];
    if (!use || !location) return [];
    const { url, local = "" } = location.startsWith("$") ? { url: location } : file.resolveSource(location);
    return [{ use, url: url ?? path.join(directory.root, local) }];
  });
  return { indexes, options: parsePipOptions(args) };
}

/** Parses a requirement that is a URL or a path, optionally followed by `[extras]` or `#egg=name`. */
export function parseDirectReference(
  file: Manifest,
  text: string,
  range: OffsetRange,
  directory: ProjectDirectory,
): Declaration {
  const line = file.getLineNumber(range.start);
  const [referenceText = "", marker] = text.replace(/\s--[a-z].*/s, "").split(/\s;\s*|;\s+/);
  const [, name, locationWithExtras = ""] =
    /^(?:([\w.-]+)\s*@\s*(?=[\w+]+:))?(.*)/s.exec(stripQuotes(referenceText.trim())) ?? [];
  const [, location = "", extras = ""] = /^(.*?)(?:\[([\w\s,.-]*)\])?$/s.exec(locationWithExtras) ?? [];
  if (!location || (marker !== undefined && !isValidMarker(marker))) {
    throw file.createSyntaxError(line, `\`${truncateText(text, 80)}\` is not a requirement`);
  }
  const eggName = /[#&]egg=([\w.-]+?)(?:(?:==|-)\d[^&]*)?(?:&|$)/.exec(location)?.[1];
  const source = file.resolveSource(location.replace(/#egg=[^&]*$/, ""), directory.path);
  const requirement = {
    name: normalizeName(name ?? eggName ?? ""),
    extras: parseExtras(extras),
    specifier: "",
    marker,
  };
  return { ...requirement, ...source, path: file.path, line, role: "requirement" };
}

function parseLineDeclaration(file: Manifest, line: RequirementLine, directory: ProjectDirectory): Declaration {
  if (URL_OR_PATH_PATTERN.test(line.text)) return parseDirectReference(file, line.text, line, directory);
  const requirement = line.text.split(/\s--(?=[a-z])/, 1)[0]?.trimEnd() ?? "";
  const declaration = file.parseDeclaration(requirement, { start: line.start, end: line.end, form: "line" });
  const hasOnlyHashOptions = /^(?:\s+--hash[=\s]\S+)+$/.test(line.text.slice(requirement.length));
  return hasOnlyHashOptions
    ? { ...declaration, hashOptionsRange: { start: line.start + requirement.length, end: line.end } }
    : declaration;
}

function stripQuotes(text: string): string {
  return text.replace(/^(["'])(.*)\1$/s, "$2");
}
