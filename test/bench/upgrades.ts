import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { appendFile } from "node:fs/promises";
import path from "node:path";
import { normalizeName } from "../../engine/project/requirements/package-name.js";
import { removePath, writeFileAtomically } from "../../engine/system/files.js";
import { runOrThrow, findPython, WORK_DIRECTORY } from "./utilities.js";

/** An upgrade of one library in a published project, with the results of plain pytest runs. */
export interface BenchmarkUpgrade {
  name: string;
  project: string;
  version: string;
  python: string;
  library: string;
  from: string;
  to: string;
  /** The date to resolve versions as of. Defaults to the project's release date. */
  date?: string;
  /** The extras that its tests need. */
  extras?: string[];
  /** Test requirements that the source archive does not declare. */
  extraRequirements?: string[];
  pytestArgs?: string;
  truth: "breaks" | "passes" | "conflict";
  passedBefore: number;
  /** `path:line` of the innermost project line of each new traceback. A few are model-labelled. */
  sites?: string[];
  /** The kind of breaking change. Model-labelled. */
  kind?: string;
  /** The tests pass, but a line that they do not cover breaks. Model-labelled. */
  latent?: boolean;
}

export const UPGRADES: BenchmarkUpgrade[] = readFileSync(path.join(import.meta.dirname, "upgrades.jsonl"), "utf8")
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line))
  .map((record) => ({ name: `${record.project}-${record.version}+${record.library}`, ...record }));

/**
 * Creates a git repository from the project's source archive in `parentDirectory`, committed on the resolution date.
 */
export async function createUpgradeRepository(
  upgrade: Pick<BenchmarkUpgrade, "project" | "version" | "date" | "extraRequirements">,
  parentDirectory: string,
) {
  const { archive, uploaded: uploadDate } = await downloadSourceArchive(upgrade);
  const repository = path.join(parentDirectory, upgrade.project);
  mkdirSync(repository, { recursive: true });
  await runOrThrow(["tar", "-xzf", archive, "--strip-components=1", "--no-same-owner", "-C", repository]);
  const buildArtifacts = readdirSync(repository, { recursive: true, encoding: "utf8" }).filter((name) =>
    /^(?:[^\\/]+[\\/])?[^\\/]+\.egg-info$|__pycache__$/.test(name),
  );
  for (const name of buildArtifacts) await removePath(path.join(repository, name));
  if (upgrade.extraRequirements)
    await appendFile(path.join(repository, "requirements-test.txt"), `\n${upgrade.extraRequirements.join("\n")}\n`);
  await commitAll(repository, upgrade.date ?? uploadDate);
  await runOrThrow(["git", "tag", upgrade.version], { cwd: repository });
  return repository;
}

export async function commitAll(cwd: string, date: string) {
  const env = { GIT_AUTHOR_DATE: `${date}T23:59:00Z`, GIT_COMMITTER_DATE: `${date}T23:59:00Z` };
  const steps = [
    ["init", "-q", "-b", "main"],
    ["config", "user.name", "Bench"],
    ["config", "user.email", "bench@example.invalid"],
    ["add", "--all", "--force"],
    ["commit", "-q", "--no-gpg-sign", "-m", "Release"],
  ];
  for (const args of steps) await runOrThrow(["git", ...args], { cwd, env });
}

/** The arguments of `uptrial try` for this upgrade. */
export async function buildTrialArguments({ library, from, to, python: version, pytestArgs }: BenchmarkUpgrade) {
  const command = pytestArgs ? ["--test-command", `python -m pytest ${pytestArgs}`] : [];
  return ["try", `${library}==${to}`, "--from", from, "--python", await findPython(version), "--yes", ...command];
}

async function downloadSourceArchive({ project, version }: Pick<BenchmarkUpgrade, "project" | "version">) {
  const archive = path.join(WORK_DIRECTORY, "archives", `${project}-${version}.tar.gz`);
  const dateFile = `${archive}.day`;
  if (!existsSync(dateFile)) {
    const indexUrl = (await runOrThrow(["uv", "pip", "compile", "-q", "--emit-index-url", "--no-header", "-"])).split(
      /\s+/,
    )[1];
    const projectUrl = `${indexUrl.replace(/\/$/, "")}/${normalizeName(project)}/`;
    const listing = await fetchOrThrow(projectUrl, "application/vnd.pypi.simple.v1+json");
    const { files } = (await listing.json()) as { files: Record<string, string>[] };
    const file = files.find(({ filename }) => filename.endsWith(`-${version}.tar.gz`));
    if (!file?.["upload-time"]) throw new Error(`The index has no dated source archive of ${project} ${version}.`);
    await writeFileAtomically(
      archive,
      new Uint8Array(await (await fetchOrThrow(new URL(file.url, listing.url).href, "*/*")).arrayBuffer()),
    );
    await writeFileAtomically(dateFile, file["upload-time"].slice(0, 10));
  }
  return { archive, uploaded: readFileSync(dateFile, "utf8") };
}

async function fetchOrThrow(url: string, accept: string) {
  const response = await fetch(url, { headers: { accept } });
  if (!response.ok) throw new Error(`The package index returned HTTP ${response.status} for ${new URL(url).pathname}.`);
  return response;
}
