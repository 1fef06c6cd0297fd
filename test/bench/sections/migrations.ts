import path from "node:path";
import { getFirstLine } from "../../../engine/system/text-format.js";
import { ManualUpgrade, getUpgradedRequirements } from "../manual-upgrade.js";
import {
  withTempDirectory,
  runObelize,
  findPython,
  formatShare,
  createTablePrinter,
  runUptrialTimed,
  type Section,
} from "../utilities.js";
import { createUpgradeRepository, buildTrialArguments, UPGRADES, type BenchmarkUpgrade } from "../upgrades.js";

/**
 * Verifies a tool's result independently: every test that passed in the original must pass in a plain pytest run of
 * `migratedRepository`.
 */
async function verifyMigration(
  upgrade: BenchmarkUpgrade,
  migratedRepository: string,
  pins: string[],
  directory: string,
) {
  const manualUpgrade = new ManualUpgrade(upgrade, directory);
  const before = await (
    await manualUpgrade.installBaseline(await createUpgradeRepository(upgrade, path.join(directory, "original")))
  ).runTests();
  const after = await (await manualUpgrade.installUpgrade(migratedRepository, pins)).runTests();
  if (before.passed.size === 0) return "unchecked";
  return [...before.passed].every((id) => after.passed.has(id)) ? "migrated" : "FALSE PASS";
}

async function migrateWithUptrial(upgrade: BenchmarkUpgrade, repository: string, directory: string) {
  const { json: trial } = await runUptrialTimed(repository, directory, [
    ...(await buildTrialArguments(upgrade)),
    "--apply",
  ]);
  return trial.verdict === "pass"
    ? verifyMigration(upgrade, repository, getUpgradedRequirements(trial), directory)
    : `left (${trial.reason ?? trial.verdict})`;
}

async function migrateWithObelize(upgrade: BenchmarkUpgrade, repository: string, directory: string) {
  const { library, from, to, pytestArgs = "" } = upgrade;
  const testArguments = [
    "--python",
    await findPython(upgrade.python),
    "--test-command",
    `python -m pytest ${pytestArgs}`,
  ];
  const { exitCode } = await runObelize(repository, directory, [
    "upgrade",
    library,
    "--from",
    from,
    "--to",
    to,
    "--apply",
    "--yes",
    ...testArguments,
  ]);
  return exitCode === 0
    ? verifyMigration(upgrade, repository, [`${library}==${to}`], directory)
    : `left (exit ${exitCode})`;
}

export default {
  title: "real upgrades that break tests, migrated with no model, beside obelize",
  async run(matchesFilter) {
    const printRow = createTablePrinter({ upgrade: 46, Uptrial: 28, obelize: 0 });
    const results: string[][] = [];
    for (const upgrade of UPGRADES.filter(({ name, truth }) => truth === "breaks" && matchesFilter(name))) {
      const runMigration = (tool: typeof migrateWithUptrial) =>
        withTempDirectory(async (directory) =>
          tool(upgrade, await createUpgradeRepository(upgrade, directory), directory),
        ).catch((error) => `error: ${getFirstLine(String(error))}`);
      results.push([await runMigration(migrateWithUptrial), await runMigration(migrateWithObelize)]);
      printRow(upgrade.name, ...results.at(-1)!);
    }
    console.log();
    for (const [column, tool] of ["Uptrial", "obelize"].entries()) {
      const countResults = (expected: string) => results.filter((result) => result[column] === expected).length;
      console.log(
        `${tool} migrated ${formatShare(countResults("migrated"), results.length)}. False passes: ${countResults("FALSE PASS")}.`,
      );
    }
    if (results.some(([uptrialResult]) => uptrialResult === "FALSE PASS")) process.exitCode = 1;
  },
} satisfies Section;
