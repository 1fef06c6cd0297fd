import { readdir } from "node:fs/promises";
import path from "node:path";
import { ignoreMissingFile } from "../system/files.js";
import { runUntrustedCode, type LaunchOptions } from "../system/launcher.js";

const DROP_TIMEOUT_SECONDS = 30;

/** Drops the test databases recorded in `recordDirectory`, which a failed, cancelled or timed-out run did not drop. */
export async function dropTestDatabases(
  python: string,
  recordDirectory: string,
  { cwd, env, policy }: Pick<LaunchOptions, "cwd" | "env" | "policy">,
): Promise<void> {
  const records = (await readdir(recordDirectory).catch(ignoreMissingFile([])))
    .filter((name) => name.endsWith(".database"))
    .map((name) => path.join(recordDirectory, name));
  if (records.length === 0) return;
  const options = { policy, cwd, env: { ...env, UPTRIAL_PROBE: undefined }, timeoutSeconds: DROP_TIMEOUT_SECONDS };
  await runUntrustedCode([python, "-m", "uptrial_probe.databases", ...records], options);
}
