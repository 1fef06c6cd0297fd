import { existsSync, readdirSync } from "node:fs";
import { loadavg } from "node:os";
import path from "node:path";
import { isBlockingTrialFinding } from "../../../engine/trial/reports/format.js";
import type { TrialRecord } from "../../../engine/trial/storage/trial-schema.js";
import { findPassingTests } from "../plain-run.js";
import {
  withTempDirectory,
  computeMedian,
  runOrThrow,
  formatSeconds,
  createTablePrinter,
  runUptrialTimed,
  WORK_DIRECTORY,
  type Section,
} from "../utilities.js";

/** Applications are not on a package index, so they are given as paths of git repositories. */
const APPLICATIONS = process.env.UPTRIAL_BENCH_APPLICATIONS?.split(path.delimiter) ?? [];
/** A separate cache, so that only this section adds entries to it. */
const UV_CACHE_DIRECTORY = path.join(WORK_DIRECTORY, "uv-everything");

interface TimedTrial {
  trial: TrialRecord;
  seconds: number;
  hasDownloaded: boolean;
  /** The load average when the trial ended. */
  loadAverage: number;
}

export default {
  title: "try --all beside a trial of each dependency, which share one baseline too",
  async run(matchesFilter) {
    if (APPLICATIONS.length === 0) return console.log("List repositories in UPTRIAL_BENCH_APPLICATIONS, as in PATH.");
    const printRow = createTablePrinter({
      application: 24,
      behind: 6,
      verdict: 12,
      taken: 5,
      held: 4,
      agreed: 8,
      "plain run": 9,
      together: 9,
      "one by one": 10,
      ratio: 5,
      loads: 8,
    });
    const originalCacheDirectory = process.env.UV_CACHE_DIR;
    process.env.UV_CACHE_DIR = UV_CACHE_DIRECTORY;
    try {
      for (const application of APPLICATIONS.filter(matchesFilter)) {
        const { cells, remarks } = await withTempDirectory((directory) => measureApplication(application, directory));
        printRow(path.basename(application), ...cells);
        for (const remark of remarks) console.log(`  ${remark}`);
      }
    } finally {
      if (originalCacheDirectory === undefined) delete process.env.UV_CACHE_DIR;
      else process.env.UV_CACHE_DIR = originalCacheDirectory;
    }
  },
} satisfies Section;

async function measureApplication(application: string, directory: string) {
  const repository = path.join(directory, "repository");
  await runOrThrow(["git", "clone", "-q", application, repository]);
  async function runTimedTrial(stateName: string, ...args: string[]): Promise<TimedTrial> {
    const downloadCountBefore = countDownloads();
    const { json, seconds } = await runUptrialTimed(repository, path.join(directory, stateName), [
      "try",
      ...args,
      "--yes",
    ]);
    return { trial: json, seconds, hasDownloaded: countDownloads() > downloadCountBefore, loadAverage: loadavg()[0] };
  }

  const firstTrial = await runTimedTrial("first", "--all", "--branch", "first");
  const combinedTrial = firstTrial.hasDownloaded
    ? await runTimedTrial("second", "--all", "--branch", "second")
    : firstTrial;
  const { verdict, moves: versionChanges, heldBack, branch, python } = combinedTrial.trial;
  const outdatedPackages = [...versionChanges.filter((versionChange) => versionChange.why === "asked"), ...heldBack];
  const individualTrials = new Map<string, TimedTrial>();
  for (const { name, to } of outdatedPackages)
    individualTrials.set(name, await runTimedTrial("apart", `${name}==${to}`));

  const passingBefore = await findPassingTests(repository, "HEAD", python);
  const passingAfter = branch ? await findPassingTests(repository, branch, python) : new Set<string>();
  const regressedIds = [...passingBefore].filter((id) => !passingAfter.has(id));
  const unconfirmedUpgrades = heldBack.filter(
    (upgrade) => !confirmsHoldBackReason(upgrade, individualTrials.get(upgrade.name)?.trial),
  );
  const individualSeconds = sumWarmCacheSeconds([...individualTrials.values()]);
  return {
    cells: [
      outdatedPackages.length,
      verdict,
      versionChanges.filter((versionChange) => versionChange.why === "asked").length,
      heldBack.length,
      `${heldBack.length - unconfirmedUpgrades.length} of ${heldBack.length}`,
      `${passingBefore.size - regressedIds.length} of ${passingBefore.size}`,
      formatSeconds(combinedTrial.seconds),
      formatSeconds(individualSeconds),
      (combinedTrial.seconds / individualSeconds).toFixed(2),
      `${combinedTrial.loadAverage.toFixed(1)}, ${computeMedian([...individualTrials.values()].map(({ loadAverage }) => loadAverage)).toFixed(1)}`,
    ],
    remarks: [
      ...regressedIds.map((id) => `Lost in the plain run: ${id}`),
      ...heldBack
        .filter((upgrade) => upgrade.reason !== "not_exercised" || unconfirmedUpgrades.includes(upgrade))
        .map((upgrade) => {
          const individualTrial = individualTrials.get(upgrade.name)?.trial;
          const errorSummary = individualTrial?.tests.broken[0]?.error?.split("\n")[0] ?? individualTrial?.summary;
          return `${upgrade.summary}\n    ${unconfirmedUpgrades.includes(upgrade) ? "But alone" : "Alone"}: ${errorSummary}`;
        }),
    ],
  };
}

/** Whether `individualTrial` reproduces the reason that the upgrade was held back. */
function confirmsHoldBackReason(
  { verdict, reason, tests }: TrialRecord["heldBack"][number],
  individualTrial: TrialRecord | undefined,
) {
  if (!individualTrial) return false;
  if (verdict === "fail") return individualTrial.tests.broken.some(({ id }) => tests.includes(id));
  // An unresolved finding or missing coverage also applies to an upgrade that fails tests or does not install.
  if (reason === "unresolved") return individualTrial.places.some(isBlockingTrialFinding);
  return reason === "not_exercised" ? individualTrial.verdict !== "pass" : individualTrial.verdict === verdict;
}

/** An individual trial may download a version that --all did not. Its duration is capped at that of a typical trial. */
function sumWarmCacheSeconds(individualTrials: TimedTrial[]) {
  const warmCacheSeconds = individualTrials
    .filter(({ hasDownloaded }) => !hasDownloaded)
    .map((timedTrial) => timedTrial.seconds);
  const typicalSeconds =
    warmCacheSeconds.length > 0
      ? computeMedian(warmCacheSeconds)
      : Math.min(...individualTrials.map((timedTrial) => timedTrial.seconds));
  return individualTrials.reduce(
    (sum, timedTrial) =>
      sum + (timedTrial.hasDownloaded ? Math.min(timedTrial.seconds, typicalSeconds) : timedTrial.seconds),
    0,
  );
}

function countDownloads() {
  const archives = existsSync(UV_CACHE_DIRECTORY)
    ? readdirSync(UV_CACHE_DIRECTORY).filter((name) => name.startsWith("archive-"))
    : [];
  return archives.flatMap((name) => readdirSync(path.join(UV_CACHE_DIRECTORY, name))).length;
}
