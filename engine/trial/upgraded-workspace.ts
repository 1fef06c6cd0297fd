import { readFile } from "node:fs/promises";
import path from "node:path";
import {
  prepareUpgradedEnvironment,
  type UpgradedEnvironment,
  type UpgradedEnvironmentOptions,
} from "../environments/upgraded-environment.js";
import type { BaselineEnvironment } from "../environments/baseline-environment.js";
import type { EnvironmentContext } from "../environments/environment-context.js";
import { summarizeUvError } from "../environments/uv/uv-errors.js";
import { findInterpreter } from "../environments/interpreters/selection.js";
import type { VersionChange, UpgradeTarget } from "../environments/types.js";
import { computeHashKey } from "../system/files.js";
import { formatCount, formatList } from "../system/text-format.js";
import { addRequiredBy } from "../environments/resolution/required-by.js";
import { UptrialError } from "../system/errors.js";
import type { TrialBase } from "./continuation/base.js";
import { diffBaseVersions, installCandidate, listRemainingTargets } from "./continuation/candidate-environment.js";
import type { EditSet } from "./edits/edit-set.js";
import type { EditedFile } from "./storage/trial-store.js";
import { isPythonTarget } from "./plan.js";
import type { TrialContext } from "./trial-context.js";

export type UpgradeResult = Awaited<ReturnType<typeof prepareUpgradedEnvironment>>;
export type PreparationFailure = Extract<UpgradeResult, { ok: false }>;

/**
 * Keeps the upgraded copy, its requirements and its environment in sync with an edit set, repeating only the steps
 * whose inputs changed.
 */
export class UpgradedWorkspace {
  private lastPreparation: { key: string; result: UpgradeResult } | undefined;
  private writtenFiles: EditSet["files"] | undefined;

  constructor(
    private readonly context: TrialContext,
    private readonly before: BaselineEnvironment,
    private readonly targets: readonly UpgradeTarget[],
    private readonly skipsRelock: boolean,
  ) {}

  async synchronize(editSet: EditSet): Promise<UpgradeResult> {
    const upgradeOptions = {
      targets: this.targets.filter((target) => !isPythonTarget(target)),
      dependentUpgrades: [...editSet.dependentUpgrades],
      add: [...editSet.requirements],
      dropExtras: editSet.replacedExtras.map(({ name, extra }) => ({ name, extra })),
      // The edited code is tested only on the new version, and the old version of a dependent package fails with it.
      raiseLowerBounds: [
        ...new Set([
          ...editSet.resolvedFindings
            .filter(({ outcome }) => outcome !== "unchanged")
            .map(({ finding }) => finding.library),
          ...editSet.dependentUpgrades.map(({ name }) => name),
        ]),
      ].sort(),
    };
    const buildEdits = [...editSet.files]
      .filter(([file]) => isBuildScript(file))
      .map(([file, { text }]) => [file, text]);
    const key = computeHashKey(upgradeOptions, buildEdits);
    if (this.lastPreparation?.key !== key) {
      this.lastPreparation = undefined;
      const result = await this.context.reporter.runStage(
        "environmentAfter",
        () => this.prepareEnvironment(editSet, upgradeOptions, buildEdits),
        (preparation) =>
          preparation.ok
            ? `${formatCount(preparation.moves.length, "package")} changed${formatRequestedVersions(preparation.moves)}`
            : {
                failed: `${preparation.reason.replace("_", " ")}${formatRequestedVersions(preparation.moves) || formatTargets([...this.targets, ...editSet.dependentUpgrades])}`,
              },
      );
      this.lastPreparation = { key, result };
      this.writtenFiles = undefined;
    }
    return this.lastPreparation.result;
  }

  /** Writes the files of `editSet` for the next test run. Call `synchronize` with it first. */
  async writeEdits(editSet: EditSet): Promise<void> {
    const { newCopy } = this.context;
    if (this.writtenFiles === editSet.files) return;
    for (const file of new Set([...(this.writtenFiles?.keys() ?? []), ...editSet.files.keys()])) {
      const editedText = editSet.files.get(file);
      if (isBuildScript(file) || editedText === this.writtenFiles?.get(file)) continue;
      await newCopy.write(file, editedText?.bytes ?? (await newCopy.readOriginal(file)) ?? null);
    }
    this.writtenFiles = editSet.files;
  }

  /** Returns the changed files, with the bytes that every run of `editSet` started from. */
  async readEditedFiles(editSet: EditSet, after: UpgradedEnvironment): Promise<EditedFile[]> {
    const { newCopy } = this.context;
    await this.writeEdits(editSet);
    const paths = [...new Set([...editSet.files.keys(), ...after.edited])].sort();
    const files = await Promise.all(
      paths.map(async (file) => ({
        path: file,
        before: (await newCopy.readOriginal(file)) ?? null,
        after: await readFile(path.join(newCopy.root, file)),
      })),
    );
    return files.filter((file) => !file.before?.equals(file.after));
  }

  private async prepareEnvironment(
    editSet: EditSet,
    upgradeOptions: UpgradedEnvironmentOptions,
    buildEdits: unknown,
  ): Promise<UpgradeResult> {
    const { context, before } = this;
    const { newCopy, plan, reporter } = context;
    await newCopy.reset();
    // A build script may contain both requirements and code edits, so write the edits before the requirements are
    // updated.
    for (const [file, { bytes }] of editSet.files) if (isBuildScript(file)) await newCopy.write(file, bytes);

    const pythonTarget = this.targets.find(isPythonTarget);
    const interpreter = pythonTarget
      ? await findInterpreter(plan.project, pythonTarget.version)
      : (plan.base?.candidateInterpreter ?? plan.interpreter);
    const isInterpreterChanged = interpreter.version !== plan.interpreter.version;
    const interpreterChanges: VersionChange[] = isInterpreterChanged
      ? [{ name: "python", from: plan.interpreter.version, to: interpreter.version, why: "asked" }]
      : [];
    if (!plan.base && pythonTarget && !isInterpreterChanged && upgradeOptions.targets.length === 0) {
      const message = `The project already runs on Python ${interpreter.version}.`;
      return {
        ok: false,
        reason: "same_release",
        message,
        next: { code: "chooseOlderPython" },
        detail: "",
        moves: [],
      };
    }
    const environmentContext = await context.candidate.createEnvironmentContext(interpreter, buildEdits);
    const reportVersionChanges = (versionChanges: VersionChange[]): void =>
      reporter.reportVersionChanges([...interpreterChanges, ...versionChanges]);
    const options = { ...upgradeOptions, skipLockfile: this.skipsRelock };
    const preparation = plan.base
      ? await this.prepareCandidateEnvironment(plan.base, environmentContext, options)
      : await prepareUpgradedEnvironment(environmentContext, before, { ...options, onResolved: reportVersionChanges });
    await newCopy.saveCheckpoint();
    if (!preparation.ok) return { ...preparation, moves: [...interpreterChanges, ...preparation.moves] };
    if (plan.base) reportVersionChanges(preparation.moves);
    const moves = [...interpreterChanges, ...(await addRequiredBy(preparation.moves, preparation.environment))];
    if (plan.base && moves.length === 0) {
      const message = `The base ${plan.base.commit.slice(0, 12)} has the same dependencies, so there is no upgrade to test.`;
      throw new UptrialError("usage", message, "Specify a base from before the upgrade, or a package to upgrade.");
    }
    return { ...preparation, moves };
  }

  /** Installs the tested tree's own versions, then applies the upgrades in `options` that it does not have yet. */
  private async prepareCandidateEnvironment(
    base: TrialBase,
    environmentContext: EnvironmentContext,
    options: UpgradedEnvironmentOptions,
  ): Promise<UpgradeResult> {
    const { context, before } = this;
    const candidate = await installCandidate(context, base, before);
    if (!candidate.ok) {
      const message = `The changed requirements could not be installed: ${summarizeUvError(candidate.detail)}`;
      const reason = candidate.detail.includes("No solution found") ? "conflict" : "install_failed";
      return { ...candidate, reason, message, next: "Fix the requirements, then try again.", moves: [] };
    }
    const { environment } = candidate;
    const notes = candidate.notes.filter((note) => !before.notes.includes(note));
    const targets = listRemainingTargets(options.targets, before.environment, environment);
    const hasUpgrades =
      environmentContext.interpreter.version !== environment.pythonVersion ||
      [targets, options.dependentUpgrades, options.add, options.dropExtras ?? []].some((items) => items.length > 0);
    const preparation: UpgradeResult = hasUpgrades
      ? await prepareUpgradedEnvironment(environmentContext, candidate, { ...options, targets })
      : { ok: true, environment, moves: [], edited: [], unwritten: [], removedExtras: [], notes: [] };
    if (!preparation.ok) return preparation;
    const moves = await diffBaseVersions(context, before, candidate, preparation);
    return { ...preparation, moves, notes: [...notes, ...preparation.notes] };
  }
}

/** Distinguishes the repetitions of a stage, each of which installs other versions. */
function formatRequestedVersions(versionChanges: readonly VersionChange[]): string {
  return formatTargets(
    versionChanges.flatMap(({ name, to, why }) => (why !== "required" && to ? { name, version: to } : [])),
  );
}

function formatTargets(targets: readonly UpgradeTarget[]): string {
  const labels = targets.map(({ name, version }) => (version ? `${name} ${version}` : name));
  return labels.length > 0 ? `, for ${formatList(labels, 3)}` : "";
}

function isBuildScript(file: string): boolean {
  return path.posix.basename(file) === "setup.py";
}
