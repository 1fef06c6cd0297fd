import { getFirstLine } from "../../../engine/system/text-format.js";
import {
  withTempDirectory,
  findPython,
  formatShare,
  createTablePrinter,
  runUptrialTimed,
  type Section,
} from "../utilities.js";
import { createUpgradeRepository, UPGRADES, type BenchmarkUpgrade } from "../upgrades.js";

const MAX_LINE_DISTANCE = 5;

async function scoreScan(upgrade: BenchmarkUpgrade, directory: string) {
  const { library, from, to, truth, sites = [], kind, latent } = upgrade;
  const args = ["scan", `${library}==${to}`, "--from", from, "--python", await findPython(upgrade.python)];
  const { json } = await runUptrialTimed(await createUpgradeRepository(upgrade, directory), directory, args);
  if (json.error) return json.error.kind;
  const hasDefiniteFinding = json.places.some(
    (finding) => finding.severity === "breaking" && finding.certainty === "certain",
  );
  if (truth === "passes") return hasDefiniteFinding && !latent ? "false alarm" : "quiet";
  const hasNearbyFinding = (location: string) => {
    const [path, line] = location.split(":");
    return json.places.some(
      (finding) => finding.path === path && Math.abs(finding.line - Number(line)) <= MAX_LINE_DISTANCE,
    );
  };
  // With several breaking changes, the first exception masks the others.
  return sites.some(hasNearbyFinding) || (kind === "mixed" && hasDefiniteFinding) ? "found" : "missed";
}

export default {
  title: "whether a scan flags a line that really broke, and leaves a safe upgrade alone",
  async run(matchesFilter) {
    const printRow = createTablePrinter({ upgrade: 46, truth: 8, scan: 0 });
    const results = { breaks: [] as string[], passes: [] as string[] };
    for (const upgrade of UPGRADES) {
      if (upgrade.truth === "conflict" || upgrade.kind === "transitive" || !matchesFilter(upgrade.name)) continue;
      const result = await withTempDirectory((directory) => scoreScan(upgrade, directory)).catch(
        (error) => `error: ${getFirstLine(String(error))}`,
      );
      results[upgrade.truth].push(result);
      printRow(upgrade.name, upgrade.truth, result);
    }
    const formatResultShare = (outcomes: string[], expected: string) =>
      formatShare(outcomes.filter((outcome) => outcome === expected).length, outcomes.length);
    console.log(
      `\nFound ${formatResultShare(results.breaks, "found")}. False alarms: ${formatResultShare(results.passes, "false alarm")}.`,
    );
  },
} satisfies Section;
