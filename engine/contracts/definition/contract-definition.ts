import { existsSync } from "node:fs";
import { mkdir, readdir, writeFile } from "node:fs/promises";
import path from "node:path";
import { stringify } from "smol-toml";
import * as z from "zod";
import { ProjectDirectory, Manifest } from "../../project/manifest.js";
import type { Project } from "../../project/project.js";
import { obligationSchema, type Obligation } from "../../project/settings.js";
import { Toml } from "../../project/syntax/toml.js";
import { chooseTestCommand, type TestCommand } from "../../test-runs/command/test-command.js";
import { readToxConfiguration } from "../../test-runs/command/tox-configuration.js";
import { computeBlobId } from "../../workspace/git-object-store.js";
import { ignoreMissingFile, getRelativePath } from "../../system/files.js";
import { UptrialError } from "../../system/errors.js";
import { decodeFile } from "../../system/encoding.js";
import { choosePython } from "../interpreter.js";
import type { Revision } from "../schema.js";

const contractSchema = z.strictObject({
  title: z.string().trim().min(1),
  mode: z.enum(["task", "bugfix", "suite"]),
  change_summary: z.string().default(""),
  python: z.string().min(1).optional(),
  obligations: z.array(obligationSchema).default([]),
});

/** A contract before it is accepted. The `protected` path of each obligation is absolute. */
export type ContractDefinition = Pick<
  Revision,
  "mode" | "title" | "changeSummary" | "contract" | "python" | "suite"
> & {
  obligations: Obligation[];
};

/** The inputs that select the interpreter, and with it tox's environments. */
interface PythonSelection {
  contract?: string;
  requested?: string;
  /** The root of the user's checkout, when the project was read from a copy. */
  checkout?: string;
  rev?: string;
}

export interface NewContractOptions {
  title: string;
  summary: string;
  mode: "task" | "bugfix";
  /** Absolute paths. */
  acceptance: string[];
}

/** Defines a contract from the project's test suite and its configured obligations. */
export async function createSuiteDefinition(
  project: Project,
  mode: "suite" | "gate",
  selection: PythonSelection = {},
): Promise<ContractDefinition> {
  const suite = await chooseSuiteCommand(project, selection);
  const obligations = addConfiguredObligations(project, [createSuiteObligation(suite)]);
  return { mode, title: "The test suite", changeSummary: "", contract: null, python: null, suite, obligations };
}

export async function parseContractDefinition(
  project: Project,
  file: string,
  bytes: Buffer,
  selection: PythonSelection = {},
): Promise<ContractDefinition> {
  const { checkout = project.root } = selection;
  const contractPath = getRelativePath(project.root, file) ?? file;
  const manifest = new Manifest(contractPath, "", decodeFile(bytes).text);
  const toml = new Toml(manifest);
  const {
    title,
    mode,
    change_summary: changeSummary,
    python,
    obligations: declaredObligations,
  } = toml.get([], contractSchema) ?? contractSchema.parse({});
  const contractDirectory = path.dirname(file);
  const obligations = addConfiguredObligations(
    project,
    declaredObligations.map((obligation) => resolveProtectedPath(obligation, contractDirectory)),
  );
  const requiredKind = mode === "suite" ? "regression" : "acceptance";
  if (!obligations.some(({ kind, mandatory }) => kind === requiredKind && mandatory)) {
    throw manifest.createSyntaxError(
      toml.getLineNumber(["mode"]),
      `a ${mode} contract needs a mandatory obligation of kind "${requiredKind}"`,
    );
  }
  const interpreter =
    python && /[\\/]/.test(python) ? path.resolve(checkout, path.dirname(contractPath), python) : python;
  const contract = { path: contractPath, id: computeBlobId(bytes) };
  return {
    mode,
    title,
    changeSummary,
    contract,
    python: interpreter ?? null,
    suite: await chooseSuiteCommand(project, { ...selection, contract: interpreter }),
    obligations,
  };
}

/** Writes `contracts/NNNN-<title>.toml` and returns its path. */
export async function writeContract(
  project: Project,
  { title, summary, mode, acceptance }: NewContractOptions,
  selection: PythonSelection = {},
): Promise<string> {
  const missingFile = acceptance.find((file) => !existsSync(file));
  if (missingFile)
    throw new UptrialError("usage", `${missingFile} does not exist.`, "Write the acceptance test first.");
  const directory = path.join(project.root, project.folder);
  const contractDirectory = path.join(directory, "contracts");
  const suite = await chooseSuiteCommand(project, selection);
  const obligations = acceptance.map((file, index) => ({
    id: acceptance.length > 1 ? `acceptance-${index + 1}` : "acceptance",
    kind: "acceptance",
    mandatory: true,
    protected: path.relative(contractDirectory, file).replaceAll(path.sep, "/"),
    command: createAcceptanceCommand(suite, directory, file),
  }));
  const sequenceNumbers = (await readdir(contractDirectory).catch(ignoreMissingFile([]))).map((name) =>
    Number(/^(\d{4,})-/.exec(name)?.[1] ?? 0),
  );
  const slug =
    title
      .toLowerCase()
      .match(/[\p{L}\p{N}]+/gu)
      ?.join("-")
      .slice(0, 50) ?? "contract";
  const file = path.join(
    contractDirectory,
    `${String(Math.max(0, ...sequenceNumbers) + 1).padStart(4, "0")}-${slug}.toml`,
  );
  const text = stringify({
    title,
    mode,
    change_summary: summary,
    obligations: [...obligations, createSuiteObligation(suite)],
  });
  await mkdir(contractDirectory, { recursive: true });
  await writeFile(file, `${text.trimEnd()}\n`, { flag: "wx" });
  return file;
}

async function chooseSuiteCommand(project: Project, selection: PythonSelection): Promise<TestCommand> {
  const { root, folder: projectDirectory, settings } = project;
  const usesTox =
    settings.testCommand === undefined &&
    [...(await readToxConfiguration(new ProjectDirectory(root, projectDirectory))).values()].some(
      (section) => section.size > 0,
    );
  const pythonVersion = usesTox ? await findPythonVersion(project, selection) : undefined;
  return chooseTestCommand(path.join(root, projectDirectory), { commandLine: settings.testCommand, pythonVersion });
}

async function findPythonVersion(
  project: Project,
  { checkout = project.root, rev, ...choices }: PythonSelection,
): Promise<string> {
  const configured = project.settings.python;
  const python = await choosePython(
    { ...project, root: checkout },
    { ...choices, configured },
    rev ? { rev } : undefined,
  );
  return python.projectEnvironment?.pythonVersion ?? (await python.getBaseInterpreter()).version;
}

export function createSuiteObligation({ argv }: TestCommand): Obligation {
  return { id: "suite", kind: "regression", mandatory: true, command: argv };
}

/** Django's test runner identifies a module by its dotted name. */
function createAcceptanceCommand(suite: TestCommand, directory: string, file: string): string[] {
  if (suite.argv[1] !== "manage.py") return ["{python}", "-m", "pytest", "--junitxml", "{junit}", "{protected}"];
  const label = path.relative(path.join(directory, suite.folder), file).replace(/\.py$/, "").replaceAll(path.sep, ".");
  return ["{python}", path.posix.join(suite.folder, "manage.py"), "test", label];
}

function addConfiguredObligations(
  { root, folder: projectDirectory, settings }: Project,
  contractObligations: Obligation[],
): Obligation[] {
  const obligations = [
    ...contractObligations,
    ...settings.obligations.map((obligation) => resolveProtectedPath(obligation, path.join(root, projectDirectory))),
  ];
  for (const [index, { id, command, protected: protectedPath }] of obligations.entries()) {
    if (obligations.findIndex((candidate) => candidate.id === id) < index) {
      throw new UptrialError("usage", `Two obligations have the id "${id}".`, "Give each obligation a unique id.");
    }
    if (protectedPath === undefined && command.some((argument) => argument.includes("{protected}"))) {
      throw new UptrialError(
        "usage",
        `The obligation "${id}" uses {protected} but has no \`protected\` path.`,
        "Set `protected` in the obligation.",
      );
    }
  }
  return obligations;
}

function resolveProtectedPath(obligation: Obligation, baseDirectory: string): Obligation {
  return { ...obligation, protected: obligation.protected && path.resolve(baseDirectory, obligation.protected) };
}
