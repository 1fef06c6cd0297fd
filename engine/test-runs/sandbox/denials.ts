import { accessSync, constants, existsSync, statSync } from "node:fs";
import path from "node:path";
import { tryRunGit } from "../../system/git/git.js";
import { listProtectedPaths } from "../../system/sandbox/access-rules.js";
import { listCredentialPaths } from "../../system/sandbox/credentials.js";
import {
  abbreviateHomeDirectory,
  getRealHomeDirectory,
  isWithin,
  resolveRealPath,
  TEMPORARY_HOME_PREFIX,
} from "../../system/sandbox/paths.js";
import type { Sandbox } from "../../system/sandbox/types.js";
import type { WorkingCopy } from "../../workspace/working-copy.js";
import { CONNECTION_ERROR } from "../failure-causes.js";
import type { Failure, SandboxDenial, TestResult, TestRun } from "../types.js";

const DENIED_ACCESS = /read-only file system|permission denied|operation not permitted/i;
const DENIED_DATABASE = /attempt to write a readonly database|unable to open database file/;
const CROSS_MOUNT_RENAME = /invalid cross-device link/i;
const AUTHENTICATION_ERROR = /password|authenticat|credential|unauthorized|access denied/i;
const ABSOLUTE_PATH = /'(\/[^'\n]+)'|"(\/[^"\n]+)"|(?<![\w.:/'"‘-])(\/[\w./+@-]+)/g;
const TEMPORARY_HOME = new RegExp(`/[^\\s'"]*${TEMPORARY_HOME_PREFIX}\\w+`);
/** Database clients read these without the project's code naming them. */
const DATABASE_PASSWORD_VARIABLES = ["PGPASSWORD", "MYSQL_PWD"];
const SOURCE_PATTERNS = ["*.py", "*.ini", "*.toml", "*.cfg"];

interface DenialContext {
  sandbox: Sandbox;
  copy: WorkingCopy;
  /** The run's private home directory, which must still exist. */
  homeDirectory: string;
}

type NonPassingResult = Partial<Failure> & Partial<Pick<TestResult, "id" | "outcome">>;

/** Sets `denials` on each test that may not have passed because of the sandbox, and on `run` for all its errors. */
export async function markSandboxDenials(run: TestRun, context: DenialContext): Promise<TestRun> {
  const isNonPassing = ({ outcome }: TestResult): boolean => !["passed", "xfailed", "missing"].includes(outcome);
  const otherFailures: NonPassingResult[] =
    run.tests.length > 0 ? run.failures : [...run.failures, { error: run.output }];
  if (otherFailures.length === 0 && !run.tests.some(isNonPassing)) return run;

  const filesByVariable = await findVariableReferences(context);
  const credentialPaths = context.sandbox.backend ? listCredentialPaths(context.sandbox) : [];
  const denialsByError = new Map<string, SandboxDenial[]>();
  const findDenials = (result: NonPassingResult): SandboxDenial[] => {
    const { error = "" } = result;
    const accessDenials = denialsByError.get(error) ?? findAccessDenials(error, credentialPaths, context);
    denialsByError.set(error, accessDenials);
    return [...accessDenials, ...findVariableDenials(result, filesByVariable, context.sandbox)];
  };
  const tests = run.tests.map((test) => {
    const denials = isNonPassing(test) ? findDenials(test) : [];
    return denials.length > 0 ? { ...test, denials } : test;
  });
  const denials = [...tests.flatMap((test) => test.denials ?? []), ...otherFailures.flatMap(findDenials)];
  const distinctDenials = [...new Map(denials.map((denial) => [denial.kind + denial.name, denial])).values()];
  return denials.length > 0 ? { ...run, tests, denials: distinctDenials } : run;
}

/** Returns the accesses that the sandbox denied to a build, according to the installer's `output`. */
export function findBuildDenials(output: string, context: Omit<DenialContext, "homeDirectory">): SandboxDenial[] {
  const { sandbox } = context;
  const credentialPaths = sandbox.backend ? listCredentialPaths(sandbox) : [];
  return [
    ...output
      .split("\n")
      .filter((line) => DENIED_ACCESS.test(line))
      .flatMap((line) =>
        findAccessDenials(line, credentialPaths, {
          ...context,
          homeDirectory: TEMPORARY_HOME.exec(line)?.[0] ?? getRealHomeDirectory(),
        }),
      ),
    ...findWithheldVariables(output, sandbox),
  ];
}

function findAccessDenials(error: string, credentialPaths: string[], context: DenialContext): SandboxDenial[] {
  const { sandbox, copy, homeDirectory } = context;
  if (!sandbox.backend) return [];
  const passwordFile = credentialPaths.find((file) => path.basename(file) === ".pgpass");
  if (passwordFile && error.includes("no password supplied"))
    return [{ kind: "path", name: abbreviateHomeDirectory(passwordFile) }];
  if (sandbox.mode === "strict" && CONNECTION_ERROR.test(error)) return [{ kind: "network", name: "the network" }];
  if (CROSS_MOUNT_RENAME.test(error)) return [{ kind: "other", name: "a rename between two writable directories" }];
  if (DENIED_DATABASE.test(error)) return [{ kind: "unnamed path", name: "the directory of an SQLite database" }];

  const mentionedPaths = [...error.matchAll(ABSOLUTE_PATH)].map((match) => match[1] ?? match[2] ?? match[3] ?? "");
  return mentionedPaths.flatMap((mentionedPath): SandboxDenial[] => {
    // The private home directory has no link to a credential file.
    const file = resolveRealPath(mentionedPath.replace(homeDirectory, getRealHomeDirectory));
    const credentialPath = credentialPaths.find((directory) => isWithin(directory, file));
    if (credentialPath) return [{ kind: "path", name: abbreviateHomeDirectory(credentialPath) }];
    const isAllowed = [path.dirname(copy.root), ...sandbox.writablePaths].some((allowed) => isWithin(allowed, file));
    if (isAllowed || !DENIED_ACCESS.test(error) || !isWritableByUser(file)) return [];
    if (listProtectedPaths(sandbox).some((directory) => isWithin(directory, file)))
      return [{ kind: "other", name: `writing to ${abbreviateHomeDirectory(file)}` }];
    // A new file needs a writable directory, and so does a journal or a lock beside an existing file.
    const isDirectory = statSync(file, { throwIfNoEntry: false })?.isDirectory();
    const isOwnEntry = isDirectory || path.dirname(file) === getRealHomeDirectory();
    return [{ kind: "path", name: abbreviateHomeDirectory(isOwnEntry ? file : path.dirname(file)) }];
  });
}

/** The withheld variables that the error names, or that the code of the test reads. */
function findVariableDenials(
  { id = "", outcome, error = "", frames = [] }: NonPassingResult,
  filesByVariable: ReadonlyMap<string, string[]>,
  sandbox: Sandbox,
): SandboxDenial[] {
  const isAuthenticationError = AUTHENTICATION_ERROR.test(error);
  const isRelatedFile = (file: string): boolean =>
    isAuthenticationError ||
    frames.some((frame) => frame.path === file) ||
    id.split("::")[0]?.split(".").includes(path.posix.basename(file, ".py")) === true ||
    (outcome === "skipped" && path.posix.basename(file) === "conftest.py");
  const isReadByTest = (name: string): boolean =>
    filesByVariable.get(name)?.some(isRelatedFile) === true ||
    (isAuthenticationError && DATABASE_PASSWORD_VARIABLES.includes(name));
  return findWithheldVariables(error, sandbox, isReadByTest);
}

/** Returns a denial for each withheld variable whose name is a token of `text` or satisfies `isRead`. */
function findWithheldVariables(
  text: string,
  { withheldVariables }: Sandbox,
  isRead?: (name: string) => boolean,
): SandboxDenial[] {
  const tokens = new Set(text.match(/\w+/g));
  return withheldVariables
    .filter((name) => tokens.has(name) || isRead?.(name))
    .map((name) => ({ kind: "variable", name }));
}

/** The project's files that contain the name of each withheld variable. */
async function findVariableReferences({ sandbox, copy }: DenialContext): Promise<Map<string, string[]>> {
  const filesByVariable = new Map<string, string[]>();
  if (sandbox.withheldVariables.length === 0) return filesByVariable;
  const patternArguments = sandbox.withheldVariables.flatMap((name) => ["-e", name]);
  // The copy's git configuration is not used, because project code can write it.
  const args = ["grep", "--no-color", "--no-line-number", "--no-column", "-IFowz", ...patternArguments];
  const { stdout } = await tryRunGit(copy.source.root, [...args, "--", ...SOURCE_PATTERNS]);
  for (const [, file = "", name = ""] of stdout.matchAll(/^(.*)\0(.*)$/gm)) {
    filesByVariable.set(name, [...(filesByVariable.get(name) ?? []), file]);
  }
  return filesByVariable;
}

function isWritableByUser(file: string): boolean {
  if (!existsSync(file)) return isWritableByUser(path.dirname(file));
  try {
    accessSync(file, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
