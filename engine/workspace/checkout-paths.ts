import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import { unescape } from "node:querystring";
import { getRelativePath } from "../system/files.js";
import { getCachePath } from "../system/paths.js";

/** The start of an absolute path: a root, a drive, `~` or a variable. Group 1 or 2 is the variable's name. */
const PATH_START =
  /(?:(?<![\w.~}/\\-])|(?<=(?:^|\s)-[a-z])|(?<=:\/{2,}|file:\/\/localhost))(?:\$\{(\w+)\}|\$(\w+)|~|[a-z]:)?(?=[/\\](?!\/))/gi;
/** In these URLs, the text after the slashes is a database name. */
const SERVER_URL_PREFIX = /\b(?:postg|pg|psql|mysql|maria|mongo)[\w+]*:\/\/$/i;
const SEGMENT = /^[/\\]+([^/\\\r\n]{1,255})/;
const PATH_TERMINATOR = /[\s:;,"'`?#&|)\]}]|$/g;

/**
 * Replaces each absolute path into `checkoutRoot` in `text` with the same path under `copyRoot`. A path may be part of
 * a URL, an option or a list, and may reach the checkout through a symbolic link, `~` or one of `variables`.
 */
export function redirectCheckoutPaths(
  text: string,
  checkoutRoot: string,
  copyRoot: string,
  variables: NodeJS.ProcessEnv = process.env,
): string {
  let result = "";
  let offset = 0;
  for (const { 0: prefix, 1: bracedName, 2: bareName, index } of text.matchAll(PATH_START)) {
    if (index < offset || SERVER_URL_PREFIX.test(text.slice(Math.max(0, index - 40), index))) continue;
    const variableName = bracedName ?? bareName;
    const base = variableName ? variables[variableName] : prefix === "~" ? homedir() : prefix + path.sep;
    // A variable that points into the checkout is redirected itself.
    if (!base || !path.isAbsolute(base) || (variableName && getRelativePath(checkoutRoot, base) !== undefined))
      continue;
    const suffix = text.slice(index + prefix.length);
    // The cache may be inside the checkout.
    if ([copyRoot, getCachePath()].some((directory) => text.startsWith(directory + path.sep, index))) continue;
    const match = matchCheckoutPrefix(base, suffix, checkoutRoot);
    if (!match) continue;
    // Forward slashes need no escaping in a quoted value, and Windows accepts them.
    const target = path.join(copyRoot, match.relativePath).replaceAll(path.sep, "/");
    result += text.slice(offset, index) + (match.isEncoded ? encodeURI(target) : target);
    offset = index + prefix.length + match.length;
  }
  return result + text.slice(offset);
}

interface PrefixMatch {
  length: number;
  relativePath: string;
  isEncoded: boolean;
}

/** Resolves `suffix` from `base`, one segment at a time, until it enters the checkout. */
function matchCheckoutPrefix(base: string, suffix: string, checkoutRoot: string): PrefixMatch | undefined {
  let directory = base;
  let length = 0;
  let isEncoded = false;
  for (let segment; (segment = SEGMENT.exec(suffix.slice(length)));) {
    const [segmentText, name = ""] = segment;
    // A file name may contain a terminator, such as a space, so the longest name that exists is used.
    const candidates = Array.from(name.matchAll(PATH_TERMINATOR), ({ index }) => name.slice(0, index)).reverse();
    const resolveName = (candidate: string): string | undefined => resolveRealPath(path.join(directory, candidate));
    const existingName = candidates.find((text) => text && (resolveName(text) ?? resolveName(unescape(text))));
    if (existingName === undefined) return undefined;
    const literalPath = resolveName(existingName);
    isEncoded ||= literalPath === undefined;
    directory = literalPath ?? resolveName(unescape(existingName)) ?? directory;
    length += segmentText.length - name.length + existingName.length;
    const relativePath = getRelativePath(checkoutRoot, directory);
    const continuesToParent = /^[/\\]+\.\.(?![\w.-])/.test(suffix.slice(length));
    if (relativePath !== undefined && !continuesToParent) return { length, relativePath, isEncoded };
    if (existingName !== name) return undefined;
  }
  return undefined;
}

function resolveRealPath(file: string): string | undefined {
  try {
    return realpathSync.native(file);
  } catch {
    return undefined;
  }
}
