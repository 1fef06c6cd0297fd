import { existsSync } from "node:fs";
import { mkdir, utimes } from "node:fs/promises";
import path from "node:path";
import type { Project } from "../project/types.js";
import { normalizeName } from "../project/requirements/package-name.js";
import { createRequirement } from "../project/requirements/requirement.js";
import { getReleaseSegments } from "../project/requirements/versions.js";
import { computeHashKey, removePath, writeFileAtomically } from "../system/files.js";
import { getCachePath } from "../system/paths.js";
import { withDirectoryLock } from "../system/directory-lock.js";
import { UptrialError } from "../system/errors.js";
import { hasAllRecordedFiles } from "./venv/distribution-metadata.js";
import type { Interpreter } from "./types.js";
import { findLatestVersion } from "./resolution/latest-versions.js";
import { UvPip } from "./uv/uv-pip.js";
import { markCacheGrown } from "../system/disk-cache.js";
import { createUvError, isUnsatisfiable, listMissingPackages } from "./uv/uv-errors.js";

const PYTHON_MINOR_VERSIONS = [7, 8, 9, 10, 11, 12, 13, 14, 15];
/** Many packages that expect a compiler elsewhere publish wheels for Windows, as psycopg2 does. */
const OTHER_PLATFORM_FLAG = `--python-platform=${process.platform === "win32" ? "linux" : "windows"}`;

/** Returns a directory with the package's files and dist-info. Only wheels are unpacked, so no code is built or run. */
export async function unpackRelease(
  project: Project,
  interpreter: Interpreter,
  name: string,
  version: string,
): Promise<string> {
  const pip = await UvPip.open(project, interpreter);
  const packageSources = project.sources.filter((source) => source.name === normalizeName(name));
  const entryDirectory = getCachePath(
    "unpacked",
    `${normalizeName(name)}-${computeHashKey(version, interpreter.version, pip.indexes.key, packageSources)}`,
  );
  const [directory, markerFile] = [path.join(entryDirectory, "files"), path.join(entryDirectory, "stamp.json")];
  return withDirectoryLock(entryDirectory, async () => {
    if (existsSync(markerFile) && (await hasAllRecordedFiles(directory))) {
      await utimes(markerFile, new Date(), new Date());
      return directory;
    }
    await Promise.all([markerFile, directory].map(removePath));
    await mkdir(directory);
    await unpackWheel(pip, normalizeName(name), version, directory);
    await writeFileAtomically(markerFile, "{}");
    markCacheGrown(directory);
    return directory;
  });
}

/** Falls back to a wheel for the closest Python version, then for another platform. Either has the same API. */
async function unpackWheel(pip: UvPip, name: string, version: string, directory: string): Promise<void> {
  const [, currentMinor = 0] = getReleaseSegments(pip.interpreter.version);
  const otherMinors = PYTHON_MINOR_VERSIONS.filter((minor) => minor !== currentMinor).sort(
    (a, b) => Math.abs(a - currentMinor) - Math.abs(b - currentMinor),
  );
  const pythonFlagSets = [[], ...otherMinors.map((minor) => [`--python-version=3.${minor}.99`])];
  for (const tagFlags of [...pythonFlagSets, ...pythonFlagSets.map((flags) => [...flags, OTHER_PLATFORM_FLAG])]) {
    const flags = ["--target", directory, "--only-binary=:all:", ...tagFlags];
    const result = await pip.install(pip.interpreter.path, {
      requirements: [createRequirement(name, `==${version}`)],
      flags,
    });
    if (result.ok) return;
    if (!isUnsatisfiable(result.detail)) throw createUvError(`unpack ${name} ${version}`, result.detail);
    if (listMissingPackages(result.detail).includes(name)) await findLatestVersion(pip, name, `==${version}`);
  }
  throw new UptrialError(
    "unscannable",
    `${name} ${version} has no wheel, and reading its source distribution requires running its build backend.`,
    { code: "buildInTrial" },
  );
}
