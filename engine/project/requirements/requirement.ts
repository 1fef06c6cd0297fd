import { validRange } from "@renovatebot/pep440";
import { isValidMarker } from "./markers.js";
import type { Requirement, OffsetRange } from "../types.js";
import { normalizeName } from "./package-name.js";

const NAME_AND_EXTRAS_PATTERN = /^\s*([A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?)(?:\s*\[([\w\s,.-]*)\])?/;
const DIRECT_REFERENCE_PATTERN = /^\s*@\s*(\S*[^\s;])\s*(?:;(.*))?$/s;
/** One clause of a specifier. Captures the operator and the version. */
const CLAUSE_PATTERN = /(===|[=!<>~]=|[<>])\s*([\w.*+-]+(?:![\w.*+-]+)?)/g;

/** Parses a requirement (PEP 508). `specifierRange` locates its specifier in `text`, and is empty if it has none. */
export function parseRequirement(text: string): { requirement: Requirement; specifierRange?: OffsetRange } | undefined {
  const [nameAndExtras, name, extras = ""] = NAME_AND_EXTRAS_PATTERN.exec(text) ?? [];
  if (nameAndExtras === undefined || name === undefined) return undefined;
  const baseRequirement = { name: normalizeName(name), extras: parseExtras(extras) };
  const rest = text.slice(nameAndExtras.length);
  const [, url, afterUrl] = DIRECT_REFERENCE_PATTERN.exec(rest) ?? [];
  const [range = "", ...afterRange] = rest.split(";");
  const marker = (url ? afterUrl : afterRange.join(";"))?.trim() || undefined;
  if (marker !== undefined && !isValidMarker(marker)) return undefined;
  if (url) return { requirement: { ...baseRequirement, specifier: "", url, marker } };

  const specifierText = range
    .trim()
    .replace(/^\((.*)\)$/s, "$1")
    .trim();
  const specifier = parseSpecifier(specifierText);
  if (specifier === undefined) return undefined;
  const start = nameAndExtras.length + range.indexOf(specifierText);
  return {
    requirement: { ...baseRequirement, specifier, marker },
    specifierRange: { start, end: start + specifierText.length },
  };
}

/** Returns the normalized specifier. Accepts the legacy forms that old pip versions did: `>=3.6.*` and `>=1<2`. */
export function parseSpecifier(text: string): string | undefined {
  if (/[^\s,]/.test(text.replace(CLAUSE_PATTERN, ""))) return undefined;
  const specifier = [...text.matchAll(CLAUSE_PATTERN)]
    .map(([, operator = "", version = ""]) => operator + (/^[=!]/.test(operator) ? version : stripWildcard(version)))
    .join(",");
  return validRange(specifier) ? specifier : undefined;
}

export function stripWildcard(version: string): string {
  return version.replace(/(?:\.\*)+$/, "");
}

export function parseExtras(text: string): string[] {
  return text
    .split(/[\s,]+/)
    .filter(Boolean)
    .map(normalizeName);
}

/** Formats a requirement for uv, without its marker. */
export function formatRequirement({ name, extras, specifier, url }: Requirement): string {
  const nameAndExtras = extras.length > 0 ? `${name}[${extras.join(",")}]` : name;
  if (!url) return nameAndExtras + specifier;
  return name ? `${nameAndExtras} @ ${url}` : url;
}

export function createRequirement(name: string, specifier = ""): Requirement {
  return { name, extras: [], specifier };
}

/** Formats a git repository URL in pip's `git+URL@revision` syntax. */
export function formatGitUrl(repository: string, revision?: string, subdirectory?: string): string {
  const url = repository.replace(/^git\+/, "").replace(/^([\w.-]+@[\w.-]+):(?!\/)/, "ssh://$1/");
  return `git+${url}${revision ? `@${revision}` : ""}${subdirectory ? `#subdirectory=${subdirectory}` : ""}`;
}
