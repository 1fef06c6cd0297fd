import { readFile, writeFile } from "node:fs/promises";
import path from "node:path";
import * as z from "zod";
import type { Declaration, Lockfile, Project } from "../../project/types.js";
import { updatePin, writePins } from "../../project/pins.js";
import { readProject } from "../../project/project.js";
import { compareVersions, getLowerBound } from "../../project/requirements/versions.js";
import { truncateText, formatList } from "../../system/text-format.js";
import { getNewVersions, type ResolvedUpgrade } from "./resolved-upgrade.js";
import { findDistributionMetadata } from "../venv/distribution-metadata.js";
import type { UpgradeFailure } from "../resolution/upgrade-resolver.js";
import { getLockedVersions } from "../resolution/resolver-input.js";
import { getResolutionCacheEntry } from "../environment-context.js";
import { throwIfOutage } from "../uv/uv-errors.js";
import type { LockfileUpdater, LockUpdateContext } from "./lock-tool.js";
import { updatePdmLockfile } from "./pdm.js";
import { updatePipenvLockfile } from "./pipenv.js";
import { updatePoetryLockfile } from "./poetry.js";
import { listMatchingPylocks, updatePylockFile } from "./pylock.js";
import { updateUvLockfile } from "./uv.js";

const LOCKFILE_UPDATERS: Record<Lockfile["tool"], LockfileUpdater> = {
  uv: updateUvLockfile,
  poetry: updatePoetryLockfile,
  pdm: updatePdmLockfile,
  pipenv: updatePipenvLockfile,
  pylock: updatePylockFile,
};

const lockOutcomeSchema = z.object({
  /** Base64 file contents, by path. */
  files: z.record(z.string(), z.string()),
  /** The locked versions that were added or changed, by package name. */
  changed: z.record(z.string(), z.string()),
  raised: z.boolean(),
});
type LockOutcome = z.infer<typeof lockOutcomeSchema>;

export interface LockUpdateResult {
  ok: true;
  edited: string[];
  changed: Record<string, string>;
  notes: string[];
}

/** A new version whose minimum Python is above the lower bound in the project's `declarations`. */
interface PythonBoundMismatch {
  packageLabel: string;
  minPythonVersion: string;
  declarations: Declaration[];
}

/** Updates the project's lockfile, if it has one, to match the updated requirements. */
export async function updateLockfile(
  upgrade: ResolvedUpgrade,
  previousManifests: ReadonlyMap<string, string>,
): Promise<LockUpdateResult | UpgradeFailure> {
  const { context, pip, versionChanges, resolution } = upgrade;
  const [lock] = context.project.locks;
  const requiresPythonByName: Record<string, string> = {};
  for (const name of Object.keys(getNewVersions(upgrade))) {
    requiresPythonByName[name] =
      (await findDistributionMetadata(upgrade.layout.sitePackages, name))?.requiresPython ?? "";
  }
  const boundMismatch = findPythonBoundMismatch(context.project, upgrade, requiresPythonByName);
  if (!lock) return { ok: true, edited: [], changed: {}, notes: formatPythonBoundMismatch(boundMismatch, false) };

  const toAbsolutePath = (file: string): string => path.join(context.project.root, file);
  const manifests = await Promise.all(
    [...previousManifests.keys()].map((file) => readFile(toAbsolutePath(file), "base64")),
  );
  const cacheEntry = getResolutionCacheEntry(
    context,
    lockOutcomeSchema,
    pip.indexes.key,
    resolution,
    versionChanges,
    manifests,
  );
  let outcome = await cacheEntry.read();
  if (!outcome) {
    const generated = await generateLockfile(
      { ...upgrade, project: await readProject(context.project), lock, previousManifests, requiresPythonByName },
      boundMismatch,
    );
    if ("detail" in generated) return createLockFailure(lock, generated, upgrade);
    await cacheEntry.write((outcome = generated));
  }
  for (const [file, content] of Object.entries(outcome.files)) await writeFile(toAbsolutePath(file), content, "base64");
  const untestedNames = Object.keys(outcome.changed).filter((name) => !(name in resolution.versions));
  const notes = [
    ...formatPythonBoundMismatch(boundMismatch, outcome.raised),
    ...(untestedNames.length > 0
      ? [`${lock.path} also changes ${formatList(untestedNames)}, which the test environment does not include.`]
      : []),
  ];
  return { ok: true, edited: Object.keys(outcome.files), changed: outcome.changed, notes };
}

interface LockError {
  /** The error output of the lock tool, or an explanation. */
  detail: string;
  isConflict?: boolean;
}

async function generateLockfile(
  updateContext: LockUpdateContext,
  boundMismatch: PythonBoundMismatch | undefined,
): Promise<LockOutcome | LockError> {
  const { context, lock, project } = updateContext;
  const file = path.join(project.root, lock.path);
  const original = await readFile(file);
  const edited: string[] = [];
  let errorOutput = await LOCKFILE_UPDATERS[lock.tool](updateContext);
  if (errorOutput !== undefined && boundMismatch && /python/i.test(errorOutput)) {
    const declarations =
      findPythonBoundMismatch(project, updateContext, updateContext.requiresPythonByName)?.declarations ?? [];
    const written = await writePins(
      project,
      declarations.flatMap((declaration) =>
        updatePin(declaration, { to: boundMismatch.minPythonVersion, raiseLowerBound: true }),
      ),
    );
    edited.push(...written.originalTexts.keys());
    errorOutput = await LOCKFILE_UPDATERS[lock.tool](updateContext);
  }
  if (errorOutput !== undefined) return { detail: errorOutput };

  const isLowerBoundRaised = edited.length > 0;
  if (await restoreLineEndings(file, original)) edited.push(lock.path);
  for (const secondary of listMatchingPylocks(updateContext)) {
    const secondaryFile = path.join(project.root, secondary.path);
    const originalSecondary = await readFile(secondaryFile);
    const failure = await updatePylockFile({ ...updateContext, lock: secondary });
    if (failure !== undefined) return { detail: failure };
    if (await restoreLineEndings(secondaryFile, originalSecondary)) edited.push(secondary.path);
  }
  const [oldVersions, newVersions] = [context.project, await readProject(project)].map((projectState) =>
    getLockedVersions(projectState, context.interpreter.version),
  );
  const unchangedEntry = Object.entries(getNewVersions(updateContext)).find(
    ([name]) =>
      oldVersions?.[name] &&
      newVersions?.[name] === oldVersions[name] &&
      compareVersions(oldVersions[name], updateContext.resolution.versions[name] ?? "") !== 0,
  );
  if (unchangedEntry)
    return { detail: `${unchangedEntry[0]} is still locked at ${oldVersions?.[unchangedEntry[0]]}.`, isConflict: true };
  const contents = await Promise.all(
    edited.map(async (name) => [name, await readFile(path.join(project.root, name), "base64")] as const),
  );
  const changed = Object.entries(newVersions ?? {}).filter(([name, version]) => oldVersions?.[name] !== version);
  return { files: Object.fromEntries(contents), changed: Object.fromEntries(changed), raised: isLowerBoundRaised };
}

/** Converts `file` to the line endings of `original`, and returns whether their contents differ. */
async function restoreLineEndings(file: string, original: Buffer): Promise<boolean> {
  const text = (await readFile(file, "utf8")).replace(/\r?\n/g, original.includes("\r\n") ? "\r\n" : "\n");
  await writeFile(file, text);
  return !original.equals(Buffer.from(text));
}

function findPythonBoundMismatch(
  project: Project,
  upgrade: ResolvedUpgrade,
  requiresPythonByName: Record<string, string>,
): PythonBoundMismatch | undefined {
  const [highest] = Object.entries(requiresPythonByName)
    .map(([name, specifier]) => ({
      packageLabel: `${name} ${getNewVersions(upgrade)[name]}`,
      minPythonVersion: getLowerBound(specifier) ?? "0",
    }))
    .sort((a, b) => compareVersions(b.minPythonVersion, a.minPythonVersion));
  const declarations = project.pythonConstraints.filter(({ specifierText, specifier }) => {
    return (
      highest &&
      specifierText?.dialect !== "bare" &&
      compareVersions(getLowerBound(specifier) ?? "0", highest.minPythonVersion) < 0
    );
  });
  return highest && declarations.length > 0 ? { ...highest, declarations } : undefined;
}

function formatPythonBoundMismatch(
  boundMismatch: PythonBoundMismatch | undefined,
  isLowerBoundRaised: boolean,
): string[] {
  const [declaration] = boundMismatch?.declarations ?? [];
  if (!boundMismatch || !declaration) return [];
  const location = `${declaration.path}:${declaration.line}`;
  const consequence = isLowerBoundRaised
    ? `so the lower bound in ${location} was raised to regenerate the lockfile`
    : `and ${location} still allows ${declaration.specifier || "any"}`;
  return [`${boundMismatch.packageLabel} needs Python ${boundMismatch.minPythonVersion} or later, ${consequence}.`];
}

function createLockFailure(lock: Lockfile, error: LockError, { versionChanges }: ResolvedUpgrade): UpgradeFailure {
  const { detail } = error;
  throwIfOutage(detail);
  const errorSummary = truncateText(
    detail
      .replace(/^(?:Using |Updating |Resolving |warning|hint).*\n/gim, "")
      .replace(/\s+/g, " ")
      .trim(),
    400,
  );
  const isConflict =
    error.isConflict ?? /No solution|solving failed|Unable to find a resolution|ResolutionImpossible/i.test(detail);
  return {
    ok: false,
    reason: isConflict ? "conflict" : "install_failed",
    message: `${lock.path} could not be regenerated: ${errorSummary}`,
    next: isConflict
      ? "Upgrade the conflicting package in the same trial, or specify an older version."
      : "Check that the lockfile can be regenerated without the upgrade, and try again.",
    detail,
    moves: [...versionChanges],
  };
}
