import { homedir } from "node:os";
import path from "node:path";
import * as z from "zod";
import { UptrialError } from "../errors.js";
import { computeHashKey } from "../files.js";
import type { ProjectLocation } from "../git/git.js";
import { getCachePath } from "../paths.js";
import { formatList } from "../text-format.js";
import { readUserSettings } from "../user-settings.js";
import { listProtectedPaths } from "./access-rules.js";
import { isSecretVariable } from "./credentials.js";
import { detectSandboxBackend } from "./detection.js";
import { abbreviateHomeDirectory, isWithin, resolveRealPath } from "./paths.js";
import { SANDBOX_PREFERENCES, type Sandbox, type SandboxMode, type SandboxPreference } from "./types.js";

/** The project settings that affect the sandbox. */
export interface SandboxSettings {
  sandbox?: SandboxPreference;
  writable?: readonly string[];
  passEnv?: readonly string[];
}

const preferenceSchema = z.enum(SANDBOX_PREFERENCES);

const MODE_DESCRIPTIONS: Record<SandboxMode, string> = {
  files: "files (writes stay in the copy, credential files are unreadable, the network works)",
  strict: "strict (writes stay in the copy, credential files are unreadable, no network)",
  none: "none (the code can read and change your files)",
};

/**
 * Selects the sandbox for the checkout at `location`. Runs no project code. `envFileVariables` are the names that the
 * project's `.env` files define.
 */
export async function openSandbox(
  location: ProjectLocation,
  settings: SandboxSettings = {},
  envFileVariables: readonly string[] = [],
): Promise<Sandbox> {
  const preference = getStricterPreference(await readUserPreference(), settings.sandbox);
  let detection = preference === "off" ? {} : await detectSandboxBackend();
  if (preference === "strict" && !detection.backend?.canIsolateNetwork) detection = await detectSandboxBackend(true);
  const { backend, limitation } = detection;
  if (preference === "strict" && !backend?.canIsolateNetwork) {
    throw new UptrialError(
      "usage",
      `The strict sandbox is unavailable: ${limitation}`,
      settings.sandbox === "strict"
        ? 'Make it available, or remove `sandbox = "strict"` from the project\'s settings.'
        : { code: "chooseAutomaticSandbox" },
    );
  }
  const patterns = (settings.passEnv ?? []).map((name) => new RegExp(`^${name.replaceAll("*", ".*")}$`, "i"));
  const isPassed = (name: string): boolean =>
    envFileVariables.includes(name) || patterns.some((pattern) => pattern.test(name));
  const secretNames = Object.keys(process.env)
    .filter((name) => isSecretVariable(name, process.env[name]))
    .map((name) => (process.platform === "win32" ? name.toUpperCase() : name))
    .sort();
  const checkoutRoot = location.root;
  const protectedPaths = listProtectedPaths({ checkoutRoot });
  return {
    mode: backend ? (preference === "strict" ? "strict" : "files") : "none",
    backend,
    unavailableReason: backend ? undefined : limitation,
    checkoutRoot,
    writablePaths: (settings.writable ?? [])
      .map((entry) =>
        resolveRealPath(path.resolve(checkoutRoot, location.folder, entry.replace(/^~(?=$|\/)/, homedir))),
      )
      .filter((file) => !protectedPaths.some((directory) => isWithin(directory, file))),
    passedVariables: secretNames.filter(isPassed),
    withheldVariables: secretNames.filter((name) => !isPassed(name)),
    bytecodeDirectory: getCachePath("bytecode", computeHashKey(checkoutRoot, location.folder)),
  };
}

export function getStricterPreference(...preferences: (SandboxPreference | undefined)[]): SandboxPreference {
  return SANDBOX_PREFERENCES.findLast((preference) => preferences.includes(preference)) ?? "off";
}

/** The lines that a consent prompt shows for `sandbox`. */
export function getSandboxConsentDetails(sandbox: Sandbox): Record<string, string | undefined> {
  const { mode, writablePaths, passedVariables } = sandbox;
  const formatAll = (items: readonly string[]): string | undefined =>
    items.length > 0 ? formatList(items, Infinity) : undefined;
  return {
    Sandbox: mode === "none" ? `${MODE_DESCRIPTIONS.none}. ${explainMissingSandbox(sandbox)}` : MODE_DESCRIPTIONS[mode],
    Writable: mode === "none" ? undefined : formatAll(writablePaths.map(abbreviateHomeDirectory)),
    Secrets: formatAll(passedVariables),
  };
}

/** The note for a report if the code ran without a sandbox. */
export function getSandboxNotes(sandbox: Sandbox): string[] {
  return sandbox.mode === "none" ? [`The code ran without a sandbox. ${explainMissingSandbox(sandbox)}`] : [];
}

function explainMissingSandbox({ unavailableReason }: Sandbox): string {
  return unavailableReason ?? "It is turned off: set the sandbox mode to `auto` to use it.";
}

/** `--sandbox` and the editor's setting set `UPTRIAL_SANDBOX`, which overrides the user's configuration file. */
async function readUserPreference(): Promise<SandboxPreference> {
  const value = process.env.UPTRIAL_SANDBOX;
  if (!value) return (await readUserSettings({ sandbox: preferenceSchema.default("auto") })).sandbox;
  const preference = preferenceSchema.safeParse(value).data;
  if (preference) return preference;
  throw new UptrialError("usage", `UPTRIAL_SANDBOX is "${value}".`, "Set it to auto, strict or off.");
}
