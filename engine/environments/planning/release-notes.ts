import path from "node:path";
import { compareVersions, isVersion } from "../../project/requirements/versions.js";
import { decodeFile } from "../../system/encoding.js";
import { readFileIfExists } from "../../system/files.js";
import { escapeMarkdown, formatCodeSpan, toPrintableText, truncateText } from "../../system/text-format.js";
import { listDistributions, readDistributionRecord } from "../venv/distribution-metadata.js";

const MAX_ENTRY_COUNT = 20;
const MAX_ENTRY_CHARACTERS = 500;
const MAX_CHANGELOG_BYTES = 2_000_000;
/** Matches a changelog at the top level of a package or of its `.dist-info` directory. */
const CHANGELOG_FILE_PATTERN =
  /^(?:[\w][^/]*\/(?:licenses\/)?)?(?:change(?:s|log)|history|news)(?:\.(?:md|rst|txt))?$/i;
const CHANGELOG_LINK_PATTERN =
  /^Project-URL: *(?:change[ _-]?log|changes|release[ _-]?notes|releases|history|what'?s[ _-]?new|news) *, *(https?:\/\/[^\s<>`]+)/im;
const VERSION_HEADING_PATTERN = /^(#* *)(?:[A-Za-z][\w-]* )?[[`*]*v?(\d+(?:\.\d+)+(?:(?:a|b|rc|\.post)\d+)?)(?![\w.])/;
/** Matches a name that is written as code, so that a project's `get` does not match the English verb. */
const CODE_PATTERN = /`[^`]+`|\b\w+(?=\()|\b\w+(?:\.\w+)+|\b\w*(?:_|[a-z][A-Z])\w*/g;

export interface ReleaseNoteEntry {
  version: string;
  /** Third-party text, on one line. */
  text: string;
}

export interface ReleaseNotes {
  name: string;
  /** The changelog link in the package's metadata. */
  url: string | null;
  entries: ReleaseNoteEntry[];
}

/** Reads the installed package's changelog link, and its entries after `from` that mention one of `usedNames`. */
export async function readReleaseNotes(
  sitePackages: string,
  { name, from }: { name: string; from: string },
  usedNames: ReadonlySet<string>,
): Promise<ReleaseNotes> {
  const distribution = (await listDistributions(sitePackages)).find((candidate) => candidate.name === name);
  if (!distribution) return { name, url: null, entries: [] };
  const changelogPaths = (await readDistributionRecord(distribution))
    .filter(({ file }) => CHANGELOG_FILE_PATTERN.test(file) && !file.includes("\\"))
    .map(({ file }) => path.join(sitePackages, file));
  // Many packages append their changelog to the description in METADATA.
  const texts = await Promise.all(
    [path.join(distribution.distInfoDirectory, "METADATA"), ...changelogPaths].map(readText),
  );
  const entries = texts.map((text) => findMatchingEntries(text, [from, distribution.version], usedNames));
  const url = CHANGELOG_LINK_PATTERN.exec(texts[0] ?? "")?.[1];
  return {
    name,
    url: url ? toPrintableText(url) : null,
    entries: entries.findLast((matches) => matches.length > 0) ?? [],
  };
}

/** Formats a Markdown list item. Each entry is a code span, so that its links, images and HTML are not rendered. */
export function formatReleaseNotesMarkdown({ name, url, entries }: ReleaseNotes): string {
  return [
    `- ${escapeMarkdown(name)}${url ? `: <${url.replace(/[\s<>]/g, encodeURIComponent)}>` : ""}`,
    ...entries.map(({ version, text }) => `  - ${escapeMarkdown(version)}: ${formatCodeSpan(text)}`),
  ].join("\n");
}

/** The entries of a Markdown or reStructuredText `changelog`, after `from` and up to `to`, that mention a used name. */
export function findMatchingEntries(
  changelog: string,
  [from, to]: readonly [string, string],
  usedNames: ReadonlySet<string>,
): ReleaseNoteEntry[] {
  const mentionsUsedName = (text: string): boolean =>
    (text.match(CODE_PATTERN)?.join(" ").match(/\w+/g) ?? []).some((token) => usedNames.has(token));
  return parseChangelog(changelog)
    .filter(({ version }) => compareVersions(version, from) > 0 && compareVersions(version, to) <= 0)
    .map(({ version, text }) => ({ version, text: truncateText(toPrintableText(text), MAX_ENTRY_CHARACTERS) }))
    .filter(({ text }) => mentionsUsedName(text))
    .slice(0, MAX_ENTRY_COUNT);
}

/** Each list item or paragraph below a version heading is one entry. */
function parseChangelog(changelog: string): ReleaseNoteEntry[] {
  const lines = changelog.split(/\r?\n/);
  const isUnderline = (line = ""): boolean => /^([=\-~^+*#])\1{2,}\s*$/.test(line);
  const entries: ReleaseNoteEntry[] = [];
  let version: string | undefined;
  let currentEntry: ReleaseNoteEntry | undefined;
  for (const [index, line] of lines.entries()) {
    const isHeading = /^#+ /.test(line) || isUnderline(lines[index + 1]);
    const headingVersion = isHeading ? VERSION_HEADING_PATTERN.exec(line)?.[2] : undefined;
    if (headingVersion && isVersion(headingVersion)) version = headingVersion;
    if (isHeading || isUnderline(line) || line.trim() === "" || version === undefined) currentEntry = undefined;
    else if (currentEntry && !/^\s*[-*+] /.test(line)) currentEntry.text += ` ${line.trim()}`;
    else entries.push((currentEntry = { version, text: line.replace(/^\s*[-*+] /, "").trim() }));
  }
  return entries;
}

/** Release notes never affect a trial, so an unreadable file counts as empty. */
async function readText(file: string): Promise<string> {
  try {
    return decodeFile((await readFileIfExists(file))?.subarray(0, MAX_CHANGELOG_BYTES) ?? Buffer.alloc(0)).text;
  } catch {
    return "";
  }
}
