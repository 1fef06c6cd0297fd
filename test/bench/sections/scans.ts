import {
  withTempDirectory,
  measureMedians,
  runObelize,
  findPython,
  formatSeconds,
  createTablePrinter,
  runUptrialTimed,
  type Section,
} from "../utilities.js";
import { createUpgradeRepository, UPGRADES } from "../upgrades.js";

const CASES = [
  "bump-my-version-0.6.0+pydantic",
  "zope.sqlalchemy-1.6+sqlalchemy",
  "pandas-schema-0.3.6+pandas",
  "django-enumfields-2.1.1+django",
];
/** Applies to Uptrial only: obelize is slow enough to be timed once. */
const ROUND_COUNT = 3;

export default {
  title: "a first scan beside obelize's dry run, each with an empty cache of its own and uv's downloads cached",
  async run(matchesFilter) {
    const printRow = createTablePrinter({ upgrade: 34, Uptrial: 9, obelize: 9, faster: 0 });
    for (const upgrade of UPGRADES.filter(({ name }) => CASES.includes(name) && matchesFilter(name))) {
      const { library, from, to } = upgrade;
      const args = ["scan", `${library}==${to}`, "--from", from, "--python", await findPython(upgrade.python)];
      await withTempDirectory(async (directory) => {
        const repository = await createUpgradeRepository(upgrade, directory);
        const measureUptrial = async () => {
          const { json, seconds } = await withTempDirectory((stateDirectory) =>
            runUptrialTimed(repository, stateDirectory, args),
          );
          if (json.error) throw new Error(json.error.message);
          return seconds;
        };
        const measureObelize = async () =>
          (
            await withTempDirectory((stateDirectory) =>
              runObelize(repository, stateDirectory, ["upgrade", library, "--from", from, "--to", to]),
            )
          ).seconds;
        await measureUptrial();
        const durations = {
          ...(await measureMedians(ROUND_COUNT, { ours: measureUptrial })),
          peer: await measureObelize(),
        };
        printRow(
          upgrade.name,
          formatSeconds(durations.ours),
          formatSeconds(durations.peer),
          `${(durations.peer / durations.ours).toFixed(1)} times`,
        );
      });
    }
  },
} satisfies Section;
