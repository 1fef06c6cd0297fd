import { readFile } from "node:fs/promises";
import path from "node:path";
import * as z from "zod";
import type { Interpreter } from "../../environments/types.js";
import { findLatestReleases } from "../../environments/resolution/latest-versions.js";
import { UvPip } from "../../environments/uv/uv-pip.js";
import { getProbeDirectory } from "../../environments/venv/probe-paths.js";
import { listInstalledPythons, getWheelAvailabilityDate } from "../../environments/interpreters/discovery.js";
import { summarizeUvError } from "../../environments/uv/uv-errors.js";
import type { PackValidationError } from "../../packs/read.js";
import type { Project } from "../../project/types.js";
import { normalizeName } from "../../project/requirements/package-name.js";
import { parseRequirement, createRequirement } from "../../project/requirements/requirement.js";
import { compareVersions, getNextVersion, truncateVersion } from "../../project/requirements/versions.js";
import { createTemporaryDirectory } from "../../system/files.js";
import { UptrialError } from "../../system/errors.js";
import { runUntrustedCode } from "../../system/launcher.js";
import { truncateText } from "../../system/text-format.js";
import type { RunnableExample } from "./check-examples.js";
import { openSandbox } from "../../system/sandbox/sandbox.js";

/** Time allowed after a release for its first patch versions and for compatible versions of its dependencies. */
const STABILIZATION_MILLISECONDS = 60 * 86_400_000;
const TIMEOUT_SECONDS = 600;

const resultsSchema = z.array(
  z.object({ value: z.string().optional(), error: z.string().optional(), warned: z.boolean() }),
);
type ExecutionResult = z.infer<typeof resultsSchema>[number];

/** An interpreter and the requirements to install for it. */
interface EnvironmentSpec {
  python: Interpreter;
  requirements: string[];
  flags: string[];
}

interface ExampleRunResult {
  runCount: number;
  errors: PackValidationError[];
  /** The versions whose release or interpreter is unavailable. */
  skippedVersions: string[];
}

/** Runs `examples` on the releases before and after each change, with dependencies and Python versions of that date. */
export async function runExamples(
  project: Project,
  library: string,
  examples: RunnableExample[],
  signal?: AbortSignal,
): Promise<ExampleRunResult> {
  const interpreters = (await listInstalledPythons(">=3.8")).toSorted((a, b) => compareVersions(a.version, b.version));
  const result: ExampleRunResult = { runCount: 0, errors: [], skippedVersions: [] };
  for (const version of new Set(examples.map((example) => example.version))) {
    const versionExamples = examples.filter((example) => example.version === version);
    const specs =
      library === "python"
        ? selectInterpreterSpecs(interpreters, version)
        : await resolveReleaseSpecs(project, interpreters, library, version);
    if (!specs) {
      result.skippedVersions.push(version);
      continue;
    }
    const setupRequirements = versionExamples.flatMap((example) => example.setupRequirements);
    const baselineSpec = addRequirements(specs.old, setupRequirements);
    const upgradedSpec = addRequirements(specs.next, [
      ...setupRequirements,
      ...versionExamples.flatMap(({ requirements }) => requirements),
    ]);
    const [before, after] = [
      versionExamples.map((example) => example.before),
      versionExamples.map((example) => example.after),
    ];
    const baselineResults = await runSnippets(project, baselineSpec, before, signal);
    const upgradedResults = await runSnippets(project, upgradedSpec, [...before, ...after], signal);
    result.runCount += versionExamples.length;
    versionExamples.forEach((example, index) => {
      const cause = findRunError(
        example,
        baselineResults[index],
        upgradedResults[index],
        upgradedResults[versionExamples.length + index],
      );
      if (cause) result.errors.push({ keys: example.keys, cause });
    });
  }
  return result;
}

function addRequirements(spec: EnvironmentSpec, requirements: string[]): EnvironmentSpec {
  return { ...spec, requirements: [...new Set([...spec.requirements, ...requirements])] };
}

function findRunError(
  example: RunnableExample,
  baseline?: ExecutionResult,
  unmigrated?: ExecutionResult,
  migrated?: ExecutionResult,
): string | undefined {
  const { version, before, after, mustBreak, expectsSameValue } = example;
  const formatOutput = (text = ""): string => truncateText(text.replace(/ at 0x\w+|\s+/g, " "), 300);
  if (baseline?.error) return `Before ${version} this example raises ${formatOutput(baseline.error)}`;
  if (mustBreak && !unmigrated?.error && !unmigrated?.warned && unmigrated?.value === baseline?.value)
    return `On ${version} this example still works.`;
  if (after === before) return undefined;
  if (migrated?.error) return `On ${version} its rewrite raises ${formatOutput(migrated.error)}`;
  const [baselineValue, migratedValue] = [formatOutput(baseline?.value), formatOutput(migrated?.value)];
  return expectsSameValue && baselineValue !== migratedValue
    ? `This example gave ${baselineValue}, and its rewrite gives ${migratedValue}.`
    : undefined;
}

function selectInterpreterSpecs(
  interpreters: Interpreter[],
  version: string,
): { old: EnvironmentSpec; next: EnvironmentSpec } | undefined {
  const baselinePython = interpreters.findLast((python) => compareVersions(python.version, version) < 0);
  const upgradedPython = interpreters.find(
    (python) => truncateVersion(python.version, 2) === truncateVersion(version, 2),
  );
  const emptySpec = { requirements: [], flags: [] };
  return (
    baselinePython &&
    upgradedPython && { old: { ...emptySpec, python: baselinePython }, next: { ...emptySpec, python: upgradedPython } }
  );
}

async function resolveReleaseSpecs(
  project: Project,
  interpreters: Interpreter[],
  library: string,
  version: string,
): Promise<{ old: EnvironmentSpec; next: EnvironmentSpec } | undefined> {
  const [oldest, newest] = [interpreters[0], interpreters.at(-1)];
  if (!oldest || !newest) throw new UptrialError("missing_python", "No Python 3.8 or later was found.", "Install one.");
  const name = normalizeName(library);
  const specifier = `>=${version},<${getNextVersion(version, 2)}`;
  const firstRelease = (
    await findLatestReleases(
      await UvPip.open(project, newest),
      [createRequirement(name, specifier)],
      ["--resolution=lowest"],
    )
  )[name];
  if (!firstRelease) return undefined;
  const cutoffDate =
    firstRelease.releasedAt && new Date(Date.parse(firstRelease.releasedAt) + STABILIZATION_MILLISECONDS).toISOString();
  const python =
    interpreters.findLast(
      (interpreter) => !cutoffDate || getWheelAvailabilityDate(getNextVersion(interpreter.version, 2)) < cutoffDate,
    ) ?? oldest;
  const flags = cutoffDate ? [`--exclude-newer=${cutoffDate}`, "--exclude-newer-package=setuptools=false"] : [];
  return {
    old: { python, flags, requirements: [`${name}<${version}`] },
    next: { python, flags, requirements: [name + specifier] },
  };
}

async function runSnippets(
  project: Project,
  spec: EnvironmentSpec,
  snippets: string[],
  signal?: AbortSignal,
): Promise<ExecutionResult[]> {
  await using directory = await createTemporaryDirectory("uptrial-");
  if (spec.requirements.length > 0)
    await installRequirements(await UvPip.open(project, spec.python, signal), spec, path.join(directory.path, "site"));
  const policy = { sandbox: await openSandbox(project), writablePaths: [directory.path] };
  const options = {
    policy,
    cwd: directory.path,
    input: JSON.stringify(snippets),
    timeoutSeconds: TIMEOUT_SECONDS,
    signal,
  };
  const { exitCode, stderr } = await runUntrustedCode(
    [spec.python.path, "-I", "-S", path.join(getProbeDirectory(), "uptrial_run_examples.py")],
    options,
  );
  if (exitCode === 0)
    return resultsSchema.parse(JSON.parse(await readFile(path.join(directory.path, "results.json"), "utf8")));
  throw new UptrialError(
    "unreadable",
    `An example ended Python. ${truncateText(stderr.trim(), 300)}`,
    "Give it `run = false`.",
  );
}

async function installRequirements(pip: UvPip, spec: EnvironmentSpec, directory: string): Promise<void> {
  const requirements = spec.requirements.flatMap((text) => parseRequirement(text)?.requirement ?? []);
  const resolved = await pip.resolve({ requirements, flags: spec.flags });
  const pins = Object.entries(resolved.ok ? resolved.versions : {}).map(([name, version]) =>
    createRequirement(name, `==${version}`),
  );
  const installResult = resolved.ok
    ? await pip.install(spec.python.path, { requirements: pins, flags: ["--target", directory] })
    : resolved;
  if (installResult.ok) return;
  const message = `${spec.requirements.join(" ")} did not install on Python ${spec.python.version}: ${summarizeUvError(installResult.detail)}`;
  throw new UptrialError("unknown_release", message, "Give that change `run = false`.");
}
