import { normalizeName } from "../../project/requirements/package-name.js";
import { UptrialError } from "../../system/errors.js";
import { truncateText } from "../../system/text-format.js";

const NETWORK_ERROR_PATTERN =
  /Failed to fetch|Request failed|error sending request|Failed to download `|error decoding response body/;
const NOT_FOUND_PATTERN = /(?<![\w.-])([\w.-]+)(?:\[\S*\])? was not found in the/g;
/** Precedes the build backend's own error, which says only that the compiler failed. */
const COMPILER_ERROR_PATTERN = /(?<=^\s+\S+:\d+(?::\d+)?: )(?:fatal )?error: .*/m;
const BUILD_ERROR_PATTERN = /^\s+(?:[\w.]*(?:Error|Exception)|error|ERROR): .*/gm;
const AUTH_ERROR_PATTERN = /index(?: URL)? \((\S+)\) (?:could not be queried|returned a 40\d).*/;

/** uv's error output without warnings and progress lines, truncated to about 6000 characters. */
export function extractUvErrorDetail(stderr: string): string {
  const filtered = stderr.replace(
    /^(?:warning: .*missing an upload date|Using |Resolved |Downloading |\s*Building ).*\n/gm,
    "",
  );
  return filtered.length > 6000 ? `${filtered.slice(0, 1000)}\n…\n${filtered.slice(-5000)}`.trim() : filtered.trim();
}

/** The cause in one line. For a build failure, includes the compiler's first error or the build's last one. */
export function summarizeUvError(detail: string): string {
  const causes = getUvErrorLines(detail).map((line) => line.replace(/^\s*(?:error:|cause:|[×╰├─▶│]+)\s*/, "").trim());
  const buildError = (COMPILER_ERROR_PATTERN.exec(detail)?.[0] ?? detail.match(BUILD_ERROR_PATTERN)?.at(-1))?.trim();
  const isBuildFailure = /Failed to (?:download and )?build/.test(detail);
  return truncateText(
    isBuildFailure
      ? [causes[0], buildError ?? causes.at(-1)].join(": ")
      : (causes[1] ?? causes[0] ?? detail.split("\n").at(-1) ?? ""),
    400,
  );
}

/** Throws if the failure is a network or disk error rather than a package error. */
export function throwIfOutage(detail: string): void {
  if (/No space left on device|Disk quota exceeded/.test(detail)) {
    throw new UptrialError("storage", "The disk is full.", { code: "freeDiskSpace" });
  }
  const causeText = getUvErrorLines(detail).join("\n");
  if (/because the network was disabled|Network connectivity is disabled/.test(detail)) {
    const next = "Unset UV_OFFLINE and uv's `offline` setting, and try again.";
    throw new UptrialError("index_unreachable", "uv is offline, and its cache lacks a required package.", next);
  }
  const [hint = "", rejectingUrl] = AUTH_ERROR_PATTERN.exec(detail) ?? [];
  const status = /[ (](40\d) /.exec(hint)?.[1] ?? "401";
  if (!rejectingUrl && !NETWORK_ERROR_PATTERN.test(causeText)) return;
  const host = /https?:\/\/(?:[^\s/]*@)?([^\s/`)]+)/.exec(rejectingUrl ?? causeText)?.[1] ?? "the package index";
  throw new UptrialError(
    "index_unreachable",
    rejectingUrl
      ? `${host} rejected the credentials (HTTP ${status}).`
      : `${host} could not be reached (${causeText
          .split(/cause: |─▶ /)
          .at(-1)
          ?.trim()}).`,
    "Check the network, the index settings and their credentials, and try again.",
  );
}

/** Throws when a file does not match the hashes that the project pins for it. */
export function throwIfHashMismatch(detail: string): void {
  const requirement = /Hash mismatch for `([^`\s]+)/.exec(getUvErrorLines(detail).join("\n"))?.[1];
  if (!requirement) return;
  const computed = /Computed:\s+(\S+)/.exec(detail)?.[1] ?? "unknown";
  throw new UptrialError(
    "refused",
    `Hash mismatch for ${requirement}: the downloaded file (${computed}) matches no pinned hash, so it was not installed.`,
    "Check the index settings and who published that file. If it is authentic, regenerate the hashes in the lock or requirements file and commit them.",
  );
}

/** Whether the resolver proved that the requirements have no solution, as opposed to failing to run. */
export function isUnsatisfiable(detail: string): boolean {
  return /No solution found/.test(getUvErrorLines(detail)[0] ?? "");
}

/** The error for a uv failure that no caller can act on. `action` completes "uv could not". */
export function createUvError(action: string, detail: string): UptrialError {
  const cause =
    getUvErrorLines(detail).length > 0
      ? summarizeUvError(detail)
      : truncateText(detail, 400) || "it exited without output.";
  return new UptrialError("unreadable", `uv could not ${action}: ${cause}`, "Check the uv and index settings.");
}

/** The names of the `requirements` that made a `--no-deps` resolution unsatisfiable. Throws for any other failure. */
export function findUnsatisfied(detail: string, requirements: readonly { name: string }[]): string[] {
  const names = requirements.map(({ name }) => name);
  // The explanation is prose, in which a package name such as `build` can also occur as a word.
  const required = matchPackageNames(detail, /(?:you require|depends on) ([\w.-]*\w)/g).filter((name) =>
    names.includes(name),
  );
  const unsatisfied = required.length > 0 ? required : listMentionedPackages(detail, names);
  if (!isUnsatisfiable(detail) || unsatisfied.length === 0) throw createUvError("list the available versions", detail);
  return unsatisfied;
}

/** The package whose build failed. */
export function findFailedBuildPackage(detail: string): string | undefined {
  const name = listFailedBuilds(detail)[0]?.name;
  return name && normalizeName(name);
}

/** The builds that failed, as uv names them. One from a URL or a path has no `version`. */
export function listFailedBuilds(detail: string): { name: string; version: string | undefined }[] {
  const matches = detail.matchAll(/Failed to (?:download and )?build `([\w.-]+)(?:==([^`]+)`)?/g);
  return Array.from(matches, ([, name = "", version]) => ({ name, version }));
}

/** The packages that the indexes lack, either entirely or in the required version. */
export function listMissingPackages(detail: string): string[] {
  return matchPackageNames(detail, NOT_FOUND_PATTERN).concat(matchPackageNames(detail, /no versions? of ([\w.-]+)/g));
}

/** The packages that are missing, or whose available versions are insufficient. */
export function listUnavailablePackages(detail: string): string[] {
  const limitedVersionsPattern = /only (?:the following versions of )?([\w.-]+)\S* (?:is|are) available/g;
  return [...listMissingPackages(detail), ...matchPackageNames(detail, limitedVersionsPattern)];
}

/** The URL of the index that has `name` but no matching version, if uv stopped there and skipped later indexes. */
export function findOwningIndex(detail: string, name: string): string | undefined {
  return [...detail.matchAll(/`([\w.-]+)` was found on (\S+), but not/g)].find(
    ([, packageName]) => packageName === name,
  )?.[2];
}

/** Whether no index has any version of `name`. */
export function isUnknownPackage(detail: string, name: string): boolean {
  return matchPackageNames(detail, NOT_FOUND_PATTERN).includes(name);
}

/** The packages on which `name` sets an upper bound, according to `detail`. */
export function listUpperBoundedPackages(detail: string, name: string): string[] {
  const statements = [...detail.matchAll(/([\w.-]+)\S* depends? on (\S+(?: and \S+(?=,))?)/g)];
  return statements
    .filter(([, parent]) => parent === name)
    .flatMap(([, , requirements = ""]) =>
      requirements.split(" and ").filter((requirement) => /<|==|~=/.test(requirement)),
    )
    .map((requirement) => /^[\w.-]*/.exec(requirement)?.[0] ?? "");
}

/** The packages filtered by `--exclude-newer`, and those on an index without upload dates. */
export function parseDateExclusions(stderr: string): { tooNewNames: string[]; undatedNames: string[] } {
  return {
    tooNewNames: matchPackageNames(stderr, /`([\w.-]+)` was filtered by/g),
    undatedNames: matchPackageNames(stderr, /^warning: `?([\w.-]+?)-\d\S* is missing an upload date/gm),
  };
}

/** The `names` that occur in `detail`, in order of occurrence. */
export function listMentionedPackages(detail: string, names: readonly string[]): string[] {
  const nameSet = new Set(names);
  const prose = findFailedBuildPackage(detail)
    ? (detail.match(/^.*(?:Failed to .*build|was included because).*/gm) ?? []).join("\n")
    : detail;
  const tokens = prose.match(/[A-Za-z\d](?:[\w.-]*[A-Za-z\d])?/g) ?? [];
  return [...new Set(tokens.filter((token) => nameSet.has(token)))];
}

function matchPackageNames(text: string, pattern: RegExp): string[] {
  return [...new Set(Array.from(text.matchAll(pattern), ([, name = ""]) => normalizeName(name)))];
}

/** The lines of uv's error chain, excluding build output. */
function getUvErrorLines(detail: string): string[] {
  return detail.split("\n").filter((line) => /^(?:error:| {2}(?:cause:|Caused by:|[×╰├]))/.test(line));
}
