import { readFile, writeFile } from "node:fs/promises";
import path from "node:path";
import { decodeSource } from "../python/syntax/source-file.js";
import { applyEdits, type TextEdit } from "../system/text-edits.js";
import type { Declaration, Project, Requirement } from "./types.js";
import { normalizeName } from "./requirements/package-name.js";
import { formatRequirement } from "./requirements/requirement.js";
import { updateSpecifier, type SpecifierUpdateOptions } from "./requirements/specifier-edits.js";
import { getExactVersion } from "./requirements/versions.js";

/** An edit of one manifest. It is computed from the file's text, to preserve the formatting. */
export interface PinEdit {
  declaration: Declaration;
  createEdit: (text: string) => TextEdit;
}

export interface WrittenPins {
  /** The text of each edited file before the edits, by path. */
  originalTexts: Map<string, string>;
  unwritten: Declaration[];
}

/** Makes `declaration` allow `options.to`. Returns no edit if it already does or if its specifier is computed. */
export function updatePin(declaration: Declaration, options: Omit<SpecifierUpdateOptions, "published">): PinEdit[] {
  const { specifierText } = declaration;
  if (!specifierText) return [];
  const isPublished = /(?:^|\/)(?:pyproject\.toml|setup\.(?:py|cfg))$/.test(declaration.path);
  const text = updateSpecifier(specifierText, { ...options, published: isPublished });
  return text === specifierText.text ? [] : [{ declaration, createEdit: () => ({ ...specifierText, text }) }];
}

/**
 * Replaces the package of `declaration` with `name`: `==version` if it was an exact pin, else `>=version`. Changes
 * nothing if the name and the specifier are on different lines.
 */
export function renamePin(declaration: Declaration, name: string, version: string): PinEdit[] {
  const { specifierText, specifier } = declaration;
  if (!specifierText) return [];
  const newSpecifier = getExactVersion(specifier)
    ? updateSpecifier(specifierText, { to: version, raiseLowerBound: true, published: false })
    : `>=${version}`;
  function createEdit(text: string): TextEdit {
    const lineStart = Math.max(text.lastIndexOf("\n", start - 1), text.lastIndexOf("\r", start - 1)) + 1;
    const namePattern = new RegExp(`(?<![\\w-])${declaration.name.replaceAll("-", "[-_.]+")}(?![\\w-])`, "gi");
    const nameMatch = [...text.slice(lineStart, start).matchAll(namePattern)].at(-1);
    if (!nameMatch) return { start, end: start, text: "" };
    const nameStart = lineStart + nameMatch.index;
    return { start: nameStart, end, text: name + text.slice(nameStart + nameMatch[0].length, start) + newSpecifier };
  }
  const { start, end } = specifierText;
  return [{ declaration, createEdit }];
}

/** Removes `extras` from `declaration`, and the brackets if no extra remains. */
export function removeExtras(declaration: Declaration, extras: readonly string[]): PinEdit[] {
  if (!declaration.entry || !declaration.extras.some((extra) => extras.includes(extra))) return [];
  const { start, end, form } = declaration.entry;
  function createEdit(text: string): TextEdit {
    const brackets = /\[([^\][{]*)\]/.exec(text.slice(start, end));
    const [matchText = "", extrasText = ""] = brackets ?? [];
    const index = brackets?.index ?? 0;
    const remainingExtras = extrasText
      .split(",")
      .filter((part) => !extras.includes(normalizeName(part.replace(/[\s"']/g, ""))));
    const remainingText = remainingExtras.join(",").trim();
    return {
      start: start + index,
      end: start + index + matchText.length,
      text: remainingText || form === "key" ? `[${remainingText}]` : "",
    };
  }
  return [{ declaration, createEdit }];
}

/** Replaces the `--hash` options of `declaration`, preserving their formatting. */
export function replaceHashes(declaration: Declaration, hashes: readonly string[]): PinEdit[] {
  const hashRange = declaration.hashOptionsRange;
  return hashRange
    ? [{ declaration, createEdit: (text) => ({ ...hashRange, text: formatHashOptions(text, declaration, hashes) }) }]
    : [];
}

/** Inserts `requirement` after `anchor`, in the same form. `via` lists its dependents, for a compiled file. */
export function addPin(
  anchor: Declaration,
  requirement: Requirement,
  { hashes = [], via = [] }: { hashes?: readonly string[]; via?: readonly string[] } = {},
): PinEdit[] {
  if (!anchor.entry) return [];
  const { start, end, form } = anchor.entry;
  const requirementText = formatRequirement(requirement);
  function createEdit(text: string): TextEdit {
    const createInsertion = (offset: number, insertedText: string): TextEdit => ({
      start: offset,
      end: offset,
      text: insertedText,
    });
    const newline = /\r\n?|\n/.exec(text)?.[0] ?? "\n";
    const linePrefix = text.slice(text.lastIndexOf(newline.slice(-1), start) + 1, start);
    const lineSuffix = matchAtOffset(/.*/y, text, end);
    const insertOnNextLine = (content: string): TextEdit => createInsertion(end + lineSuffix.length, newline + content);

    if (form === "key") return insertOnNextLine(`${/^\s*/.exec(linePrefix)?.[0]}${formatTableEntry(requirement)}`);
    if (form === "item") {
      const quote = text[end - 1] ?? '"';
      const isOnOwnLine = linePrefix.trim() === "" && /^\s*,\s*(?:#.*)?$/.test(lineSuffix);
      return isOnOwnLine
        ? insertOnNextLine(`${linePrefix}${quote}${requirementText}${quote},`)
        : createInsertion(end, `, ${quote}${requirementText}${quote}`);
    }
    const indent = linePrefix.trim() === "" ? linePrefix : "    ";
    const annotation = indent === "" ? matchAtOffset(/(?:\r?\n[ \t]+#.*)*/y, text, end + lineSuffix.length) : "";
    const lines = [
      indent + requirementText + formatHashOptions(text, anchor, hashes),
      ...(annotation ? formatViaComments(via) : []),
    ];
    return createInsertion(end + lineSuffix.length + annotation.length, newline + lines.join(newline));
  }
  return [{ declaration: anchor, createEdit }];
}

/** Removes a line of a compiled requirements file, with its `# via` comment. */
export function removePin(declaration: Declaration): PinEdit[] {
  if (declaration.entry?.form !== "line") return [];
  const { start, end } = declaration.entry;
  const matchTrailingText = (text: string): string => matchAtOffset(/.*(?:\r?\n[ \t]+#.*)*(?:\r?\n)?/y, text, end);
  return [{ declaration, createEdit: (text) => ({ start, end: end + matchTrailingText(text).length, text: "" }) }];
}

/** Writes `edits` in each file's encoding. Skips a file if re-encoding it would change any other bytes. */
export async function writePins({ root }: Project, edits: readonly PinEdit[]): Promise<WrittenPins> {
  const result: WrittenPins = { originalTexts: new Map(), unwritten: [] };
  for (const manifestPath of new Set(edits.map(({ declaration }) => declaration.path))) {
    const fileEdits = edits.filter(({ declaration }) => declaration.path === manifestPath);
    const file = path.join(root, manifestPath);
    const { text, encode } = decodeSource(await readFile(file));
    const bytes = encode(
      applyEdits(
        text,
        fileEdits.map(({ createEdit }) => createEdit(text)),
      ),
    );
    if (bytes) {
      await writeFile(file, bytes);
      result.originalTexts.set(manifestPath, text);
    } else {
      result.unwritten.push(...fileEdits.map(({ declaration }) => declaration));
    }
  }
  return result;
}

function formatHashOptions(
  text: string,
  { hashOptionsRange: hashRange }: Declaration,
  hashes: readonly string[],
): string {
  const optionPrefix = hashRange && /^[\s\\]+--hash[=\s]/.exec(text.slice(hashRange.start, hashRange.end))?.[0];
  return optionPrefix ? hashes.map((hash) => optionPrefix + hash).join("") : "";
}

function formatTableEntry({ name, extras, specifier }: Requirement): string {
  const quotedSpecifier = JSON.stringify(specifier || "*");
  return `${name} = ${extras.length > 0 ? `{ version = ${quotedSpecifier}, extras = ${JSON.stringify(extras)} }` : quotedSpecifier}`;
}

function formatViaComments(via: readonly string[]): string[] {
  return via.length > 1
    ? ["    # via", ...via.map((name) => `    #   ${name}`)]
    : via.map((name) => `    # via ${name}`);
}

function matchAtOffset(stickyPattern: RegExp, text: string, offset: number): string {
  stickyPattern.lastIndex = offset;
  return stickyPattern.exec(text)?.[0] ?? "";
}
