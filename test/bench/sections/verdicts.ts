import { getFirstLine } from "../../../engine/system/text-format.js";
import type { TrialRecord } from "../../../engine/trial/storage/trial-schema.js";
import { ManualUpgrade, getUpgradedRequirements } from "../manual-upgrade.js";
import {
  withTempDirectory,
  computeMedian,
  formatSeconds,
  formatShare,
  createTablePrinter,
  runUptrialTimed,
  type Section,
} from "../utilities.js";
import { createUpgradeRepository, buildTrialArguments, UPGRADES, type BenchmarkUpgrade } from "../upgrades.js";

const EXPECTED_VERDICTS = { breaks: "fail", passes: "pass", conflict: "conflict" };
/** A verdict counts as correct only if it is based on at least this fraction of the project's passing tests. */
const MIN_TEST_FRACTION = 0.9;

function gradeTrial({ truth, latent, passedBefore }: BenchmarkUpgrade, { verdict, reason, tests }: TrialRecord) {
  if (verdict === "pass" && truth !== "passes") return "FALSE PASS";
  const isExpectedVerdict =
    verdict === EXPECTED_VERDICTS[truth] || (truth === "passes" && latent && reason === "unresolved");
  const hasEnoughTests = truth === "conflict" || tests.passedBefore >= passedBefore * MIN_TEST_FRACTION;
  return isExpectedVerdict && hasEnoughTests ? "right" : "wrong";
}

async function measurePlainRuns(upgrade: BenchmarkUpgrade, trial: TrialRecord, repository: string, directory: string) {
  const manualUpgrade = new ManualUpgrade(upgrade, directory);
  const before = await (await manualUpgrade.installBaseline(repository)).runTests();
  const after = await (await manualUpgrade.installUpgrade(repository, getUpgradedRequirements(trial))).runTests();
  return before.seconds + after.seconds;
}

export default {
  title: "first trials of real upgrades with --no-fix, each beside its two bare test runs",
  async run(matchesFilter) {
    const printRow = createTablePrinter({ upgrade: 46, grade: 10, verdict: 28, trial: 9, "bare runs": 9 });
    const grades: string[] = [];
    const ratios: number[] = [];
    for (const upgrade of UPGRADES.filter(({ name }) => matchesFilter(name))) {
      await withTempDirectory(async (directory) => {
        const repository = await createUpgradeRepository(upgrade, directory);
        const { json: trial, seconds: trialSeconds } = await runUptrialTimed(repository, directory, [
          ...(await buildTrialArguments(upgrade)),
          "--no-fix",
        ]);
        const hasRunBothSides = trial.verdict === "pass" || trial.verdict === "fail";
        const plainSeconds = hasRunBothSides
          ? await measurePlainRuns(upgrade, trial, repository, directory).catch(() => undefined)
          : undefined;
        grades.push(gradeTrial(upgrade, trial));
        if (plainSeconds) ratios.push(trialSeconds / plainSeconds);
        printRow(
          upgrade.name,
          grades.at(-1)!,
          `${trial.verdict} ${trial.reason ?? ""}`,
          formatSeconds(trialSeconds),
          plainSeconds ? formatSeconds(plainSeconds) : "",
        );
      }).catch((error) => {
        grades.push("error");
        printRow(upgrade.name, "error", getFirstLine(String(error)));
      });
    }
    const countGrades = (expected: string) => grades.filter((grade) => grade === expected).length;
    console.log(
      `\nRight: ${formatShare(countGrades("right"), grades.length)}. False passes: ${countGrades("FALSE PASS")}.`,
    );
    if (ratios.length > 0)
      console.log(
        `The median trial, installs included, takes ${computeMedian(ratios).toFixed(1)} times its bare runs.`,
      );
    if (countGrades("FALSE PASS") > 0) process.exitCode = 1;
  },
} satisfies Section;
