import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { startOsvMock } from "../../support/osv-mock.js";
import { startPackageIndex } from "../../support/package-index.js";
import { createTempDirectory, Repository } from "../../support/repository.js";
import {
  createTablePrinter,
  formatSeconds,
  measureMedians,
  runUptrialTimed,
  withTempDirectory,
  type Section,
} from "../utilities.js";

type PackageIndex = Awaited<ReturnType<typeof startPackageIndex>>;

const DEPENDENCY_COUNT = 100;
const VERSION_COUNT = 32;
/** Each returns the version at `position`. Position 0 is the current version. */
const VERSION_SCHEMES: Record<string, (position: number) => string> = {
  minor: (position) => `1.${position}`,
  patch: (position) => `1.0.${position}`,
  mixed: (position) => `${1 + Math.floor(position / 12)}.${Math.floor((position % 12) / 3)}.${position % 3}`,
};
const FIRST_FAILING_POSITIONS = [2, 19, 32];

export default {
  title: "outdated --security on 100 dependencies, and --bisect over 32 versions, against loopback services",
  async run(matchesFilter) {
    const [index, osv] = await Promise.all([startPackageIndex(), startOsvMock()]);
    const originalEnv = { ...process.env };
    Object.assign(process.env, { UV_INDEX: index.url, UPTRIAL_OSV_URL: osv.url });
    try {
      await withTempDirectory(async (directory) => {
        if (matchesFilter("security")) await measureSecurityCheck(index, osv, directory);
        if (matchesFilter("bisect")) await countBisectionRuns(index, directory);
      });
    } finally {
      process.env = originalEnv;
      for (const server of [index, osv]) server.stop();
    }
  },
} satisfies Section;

/** Every dependency is outdated, one in ten has an advisory, and one in ten must be upgraded with another. */
async function measureSecurityCheck(
  index: PackageIndex,
  osv: Awaited<ReturnType<typeof startOsvMock>>,
  directory: string,
) {
  const names = Array.from({ length: DEPENDENCY_COUNT }, (_, position) => `library-${position}`);
  for (const [position, name] of names.entries()) {
    for (const version of ["1.0", "2.0"])
      index.release(name, version, {}, { requires: position % 10 === 1 ? [`${names[position + 1]}==${version}`] : [] });
    if (position % 10 === 0) osv.addRecord(`GHSA-${position}`, name, ["1.0"], [{ introduced: "0" }, { fixed: "2.0" }]);
  }
  const { root } = new Repository({ "requirements.txt": names.map((name) => `${name}==1.0\n`).join("") });
  const { seconds } = await measureMedians(5, {
    async seconds() {
      const { json, seconds } = await runUptrialTimed(root, directory, ["outdated", "--security", "--yes"]);
      const countEntries = (field: string) => json.outdated.filter((entry) => entry[field].length > 0).length;
      assert.deepEqual([json.outdated.length, countEntries("advisories"), countEntries("upgradeWith")], [100, 10, 20]);
      return seconds;
    },
  });
  console.log(`outdated --security: ${formatSeconds(seconds)}, the median of 5 (target: under 2 s)\n`);
}

/** The project's tests record each run in a file, so that the counts do not depend on Uptrial's own report. */
async function countBisectionRuns(index: PackageIndex, directory: string) {
  console.log("--bisect, after the first attempt (target: at most 7 partial runs and 1 full run)");
  const printRow = createTablePrinter({ versions: 8, "first failing": 13, partial: 7, full: 4, time: 8 });
  // The sandbox lets tests write only to the temporary directory.
  const logPath = path.join(createTempDirectory(), "runs.log");
  for (const [scheme, getVersion] of Object.entries(VERSION_SCHEMES)) {
    for (const firstFailing of FIRST_FAILING_POSITIONS) {
      const name = `tally-${scheme}-${firstFailing}`;
      for (let position = 0; position <= VERSION_COUNT; position++) {
        const source = `POSITION = ${position}\ndef half(n): return n ${position < firstFailing ? "//" : "/"} 2\n`;
        index.release(name, getVersion(position), { "tally.py": source });
      }
      writeFileSync(logPath, "");
      const { root } = new Repository({
        "requirements.txt": `${name}==${getVersion(0)}\n`,
        "test_half.py": `
          import tally

          def test_half():
              assert tally.half(3) == 1

          def test_other():
              assert tally.half(4) == 2
        `,
        "conftest.py": `
          import tally

          def pytest_collection_finish(session):
              with open(${JSON.stringify(logPath)}, "a") as log:
                  print(tally.POSITION, len(session.items), file=log)
        `,
      });
      const { json, seconds } = await runUptrialTimed(root, directory, ["try", name, "--bisect", "--yes"]);
      assert.deepEqual([json.verdict, json.heldBack[0].firstFailing], ["pass", getVersion(firstFailing)]);
      const testCounts = readFileSync(logPath, "utf8")
        .trim()
        .split(/\r?\n/)
        .map((line) => line.split(" ").map(Number))
        .filter(([position]) => position > 0 && position < VERSION_COUNT)
        .map(([, testCount]) => testCount);
      const fullRunCount = testCounts.filter((testCount) => testCount === 2).length;
      printRow(
        scheme,
        getVersion(firstFailing),
        testCounts.length - fullRunCount,
        fullRunCount,
        formatSeconds(seconds),
      );
    }
  }
}
