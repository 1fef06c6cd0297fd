import { parse } from "smol-toml";
import * as z from "zod";
import type { Requirement } from "../../project/types.js";
import { createRequirement } from "../../project/requirements/requirement.js";
import { UptrialError } from "../../system/errors.js";
import type { UvPip } from "../uv/uv-pip.js";
import { createUvError, findUnsatisfied, isUnsatisfiable, listMissingPackages } from "../uv/uv-errors.js";

const fileSchema = z.object({ "upload-time": z.date().optional() });
const pylockSchema = z.object({
  packages: z
    .array(
      z.object({
        name: z.string(),
        version: z.string(),
        sdist: fileSchema.optional(),
        wheels: z.array(fileSchema).default([]),
      }),
    )
    .default([]),
});

interface ReleaseInfo {
  version: string;
  /** An ISO date. Null if the index has no upload times. */
  releasedAt: string | null;
}

/**
 * The latest version that satisfies each requirement individually and supports the interpreter. Unsatisfiable
 * requirements are omitted. With `--no-deps` uv reads only index listings, so nothing is downloaded or built.
 */
export async function findLatestReleases(
  pip: UvPip,
  requirements: readonly Requirement[],
  flags: readonly string[] = [],
): Promise<Record<string, ReleaseInfo>> {
  if (requirements.length === 0) return {};
  const result = await pip.compile({ requirements, flags: [...flags, "--no-deps", "--format=pylock.toml"] });
  if (!result.ok) {
    const unsatisfied = findUnsatisfied(result.detail, requirements);
    return findLatestReleases(
      pip,
      requirements.filter(({ name }) => !unsatisfied.includes(name)),
      flags,
    );
  }
  const releases = pylockSchema.parse(parse(result.stdout)).packages.map(({ name, version, sdist, wheels }) => {
    const uploadTimes = [sdist, ...wheels].flatMap((file) => file?.["upload-time"]?.getTime() ?? []);
    return [
      name,
      { version, releasedAt: uploadTimes.length > 0 ? new Date(Math.min(...uploadTimes)).toISOString() : null },
    ] as const;
  });
  return Object.fromEntries(releases);
}

/**
 * The latest version that satisfies `specifier` and supports the interpreter. Throws with the cause if there is none.
 */
export async function findLatestVersion(pip: UvPip, name: string, specifier = ""): Promise<string> {
  const result = await pip.resolve({ requirements: [createRequirement(name, specifier)], flags: ["--no-deps"] });
  const version = result.ok ? result.versions[name] : undefined;
  if (version) return version;
  const detail = result.ok ? "" : result.detail;
  if (!result.ok && !isUnsatisfiable(detail)) throw createUvError(`look up ${name}`, detail);
  if (/was not found in the/.test(detail)) {
    throw new UptrialError(
      "unknown_release",
      `No index has a package named ${name}.`,
      "Check the package name and the index settings.",
    );
  }
  const label = `${name} ${specifier.replace(/^==/, "")}`.trim();
  const latestVersion = specifier && (await findLatestReleases(pip, [createRequirement(name)]))[name]?.version;
  throw new UptrialError(
    "unknown_release",
    listMissingPackages(detail).includes(name) && specifier
      ? `No index has ${label}.`
      : `No version of ${label} supports Python ${pip.interpreter.version}.`,
    latestVersion ? `The latest version for this Python is ${latestVersion}.` : { code: "chooseVersionOrPython" },
  );
}
