import { existsSync, readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { parse } from "smol-toml";
import { withTempDirectory, runOrThrow, findPython, getScriptPath, runTimed } from "./utilities.js";

type PipfileLock = Record<"default" | "develop", Record<string, { version: string }>>;

/**
 * Returns the ids of the tests that pass at `revision` in a fresh environment, using only uv and pytest. The tests run
 * once per requirement source (requirements files, each lockfile), whose name prefixes the id.
 */
export function findPassingTests(repository: string, revision: string, pythonVersion: string) {
  return withTempDirectory(async (directory) => {
    const cwd = path.join(directory, "tree");
    await runOrThrow(["git", "clone", "-q", "--no-checkout", repository, cwd]);
    await runOrThrow(["git", "checkout", "-q", await runOrThrow(["git", "rev-parse", revision], { cwd: repository })], {
      cwd,
    });
    const passedIds = new Set<string>();
    for (const [source, lines] of Object.entries(readRequirementSources(cwd))) {
      const prefix = path.join(directory, source);
      const interpreter = getScriptPath(prefix, "python");
      await runOrThrow(["git", "clean", "-qfdx"], { cwd });
      await runOrThrow(["uv", "venv", "-q", "--no-project", "-p", await findPython(pythonVersion), prefix]);
      const input = [...lines, "pytest"].join("\n");
      const installResult = await runTimed(["uv", "pip", "install", "-q", "-p", interpreter, "-r", "-"], {
        cwd,
        input,
      });
      if (installResult.exitCode !== 0)
        console.log(`  ${source} at ${revision} does not install: ${installResult.stderr}`);
      const flags = ["-q", "-rp", "--continue-on-collection-errors", "-o", "python_files=test*.py *_test.py"];
      const { stdout } = await runTimed([interpreter, "-m", "pytest", ...flags], { cwd });
      for (const id of stdout.match(/(?<=^PASSED ).+/gm) ?? []) passedIds.add(`${source} ${id}`);
    }
    return passedIds;
  });
}

function readRequirementSources(directory: string) {
  const readText = (name: string) => readFileSync(path.join(directory, name), "utf8");
  const sources: Record<string, string[]> = {};
  const requirements = readdirSync(directory).filter((name) => /requirements.*\.txt$/.test(name));
  if (requirements.length > 0) sources.requirements = requirements.map((name) => `-r ${name}`);
  for (const lock of ["poetry.lock", "pdm.lock", "uv.lock"].filter((name) => existsSync(path.join(directory, name)))) {
    const packages = parse(readText(lock)).package as { name: string; version: string; source?: object }[];
    sources[lock] = packages
      .filter(({ source }) => !source || "registry" in source)
      .map(({ name, version }) => `${name}==${version}`);
  }
  if (existsSync(path.join(directory, "Pipfile.lock"))) {
    const lock = JSON.parse(readText("Pipfile.lock")) as PipfileLock;
    sources["Pipfile.lock"] = Object.entries({ ...lock.develop, ...lock.default }).map(
      ([name, { version }]) => name + version,
    );
  }
  return sources;
}
