import { existsSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { getAssetPath } from "../paths.js";
import { createAccessRules, listProtectedPaths } from "./access-rules.js";
import { createBubblewrapArguments } from "./bubblewrap.js";
import { isIndexVariable, isSecretVariable } from "./credentials.js";
import { getRealHomeDirectory, TEMPORARY_HOME_PREFIX } from "./paths.js";
import { getPrivateHomeVariables, populatePrivateHome } from "./private-home.js";
import { createSeatbeltArguments } from "./seatbelt.js";
import type { AccessRule, Confinement, SandboxBackend, SandboxPolicy } from "./types.js";

/** The launcher runs programs outside the sandbox to enter it, and these variables would load code into them. */
const LOADER_VARIABLE = /^(?:LD_|DYLD_|GCONV_PATH$)/;

/** `uptrial_build_sandbox.py` replaces these placeholders, because uv chooses the directories of a build. */
const BUILD_RULES: AccessRule[] = [
  ...["{source}", "{results}", "{output}"].map((file) => ({ access: "write" as const, path: file })),
  ...["bin", "lib", "pyvenv.cfg"].map((name) => ({ access: "read" as const, path: `{prefix}/${name}` })),
];

/** How to start a command under a policy. Disposal deletes the temporary home directory. */
export interface SandboxEntry extends Disposable {
  /** The arguments that precede the command. Empty if there is no sandbox. */
  prefixArgv: string[];
  /** The changes to the command's environment. `undefined` removes a variable. */
  variables: NodeJS.ProcessEnv;
}

export function createBackendArgv({ name, executable }: SandboxBackend, confinement: Confinement): string[] {
  if (name === "bubblewrap") return [executable, ...createBubblewrapArguments(confinement)];
  if (name === "seatbelt") return [executable, ...createSeatbeltArguments(confinement)];
  const ruleArguments = confinement.rules.flatMap(({ access, path: file }) => [access, file]);
  return [executable, "-I", "-S", getAssetPath("probe", "uptrial_landlock.py"), ...ruleArguments, "--"];
}

/** Prepares the sandbox for a command whose complete environment is `env`. */
export function prepareSandboxEntry(
  policy: SandboxPolicy,
  env: NodeJS.ProcessEnv,
  monitorSocketPath?: string,
): SandboxEntry {
  const entry = createEntry(policy, [], monitorSocketPath);
  if (entry.prefixArgv.length === 0) return entry;
  const loaderNames = Object.keys(env).filter((name) => LOADER_VARIABLE.test(name) && env[name] !== undefined);
  if (loaderNames.length > 0)
    entry.prefixArgv.push("/usr/bin/env", ...loaderNames.map((name) => `${name}=${env[name]}`));
  for (const name of loaderNames) entry.variables[name] = process.env[name];
  return entry;
}

/**
 * The variables for uv, which downloads outside the sandbox, so that each build backend that it starts enters the
 * sandbox. Python imports the module of a warning filter's category before it runs any `.pth` file of the build.
 */
export function prepareBuildSandbox(
  policy: SandboxPolicy,
  uvVariables: NodeJS.ProcessEnv,
): { variables: NodeJS.ProcessEnv } & Disposable {
  const { prefixArgv, variables, [Symbol.dispose]: dispose } = createEntry(policy, BUILD_RULES);
  const credentialNames = Object.keys(uvVariables).filter(
    (name) => uvVariables[name] !== process.env[name] && isSecretVariable(name, uvVariables[name]),
  );
  const settings = {
    prefixArgv,
    variables: [
      ...Object.entries(variables),
      ...credentialNames.map((name) => [name, null]),
      ["PYTHONWARNINGS", process.env.PYTHONWARNINGS],
    ],
    fixedPaths: [...listProtectedPaths(policy.sandbox), ...policy.writablePaths],
    homeDirectory: getRealHomeDirectory(),
  };
  return {
    variables: {
      PYTHONPATH: getAssetPath("probe"),
      PYTHONWARNINGS: "ignore::uptrial_build_sandbox.EntryWarning",
      UPTRIAL_BUILD_SANDBOX: JSON.stringify(settings),
      UPTRIAL_BYTECODE: policy.sandbox.bytecodeDirectory,
    },
    [Symbol.dispose]: dispose,
  };
}

function createEntry(
  policy: SandboxPolicy,
  additionalRules: readonly AccessRule[],
  monitorSocketPath?: string,
): SandboxEntry {
  const { sandbox, explicitVariables = [], usesPackageIndex = false, isIsolated = false } = policy;
  const { backend } = sandbox;
  if (isIsolated && !backend?.canIsolateNetwork) throw new Error("`isIsolated` requires `backend.canIsolateNetwork`.");
  const withheldNames = [...sandbox.withheldVariables, "UPTRIAL_AGENT_KEY"].filter(
    (name) => !(usesPackageIndex && isIndexVariable(name)),
  );
  const variables: NodeJS.ProcessEnv = Object.fromEntries(withheldNames.map((name) => [name, undefined]));
  const omitExplicitVariables = (changes: NodeJS.ProcessEnv): NodeJS.ProcessEnv =>
    Object.fromEntries(Object.entries(changes).filter(([name]) => !explicitVariables.includes(name)));
  if (!backend)
    return { prefixArgv: [], variables: omitExplicitVariables(variables), [Symbol.dispose]: () => undefined };

  const isNewHome = policy.homeDirectory === undefined || !existsSync(policy.homeDirectory);
  const homeDirectory = policy.homeDirectory ?? mkdtempSync(path.join(tmpdir(), TEMPORARY_HOME_PREFIX));
  mkdirSync(homeDirectory, { recursive: true, mode: 0o700 });
  const rules = createAccessRules(
    { ...policy, writablePaths: [...policy.writablePaths, homeDirectory] },
    backend.canOverlay && !policy.keepsCacheWrites,
  );
  if (isNewHome) populatePrivateHome(homeDirectory, rules);
  // Landlock allows no new entry in a temporary directory that contains a protected path.
  if (backend.name === "landlock" && policy.homeDirectory === undefined)
    variables.TMPDIR = mkdtempSync(path.join(homeDirectory, ".tmp-"));
  const hasNetwork = !isIsolated && (sandbox.mode !== "strict" || usesPackageIndex);
  return {
    prefixArgv: createBackendArgv(backend, { rules: [...rules, ...additionalRules], hasNetwork, monitorSocketPath }),
    variables: omitExplicitVariables({ ...variables, ...getPrivateHomeVariables(homeDirectory, rules) }),
    [Symbol.dispose]() {
      try {
        if (policy.homeDirectory === undefined) rmSync(homeDirectory, { recursive: true, force: true });
      } catch {
        // The command left a read-only directory, which must not replace its result with an error.
      }
    },
  };
}
