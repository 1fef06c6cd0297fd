import { InvalidArgumentError, Option, type Command } from "commander";
import type { UpgradeTarget } from "../api/types.js";

export interface CommonOptions {
  repo: string;
  json?: boolean;
}

/** Adds a command with the common options. Its action should import the engine lazily, to keep startup fast. */
export function addCommand(parent: Command, usage: string, description: string): Command {
  return parent
    .command(usage)
    .description(description)
    .option("--repo <dir>", "the project's directory", ".")
    .option("--json", "print the result as JSON");
}

/** Adds `--sandbox`. The engine reads the mode from the environment, so that no stored request can change it. */
export function addSandboxOption(command: Command): Command {
  const description = "confine the project's code; strict also blocks the network (default: auto)";
  return command
    .addOption(new Option("--sandbox <mode>", description).choices(["auto", "strict", "off"]))
    .on("option:sandbox", (mode: string) => (process.env.UPTRIAL_SANDBOX = mode));
}

/** Parses NAME or NAME==VERSION. */
export function parseTarget(text: string): UpgradeTarget {
  const [, name, version] = /^([A-Za-z0-9][\w.-]*)(?:\s*==\s*(\d[\w.!+-]*))?$/.exec(text.trim()) ?? [];
  if (!name) throw new InvalidArgumentError("Expected NAME or NAME==VERSION, such as numpy==2.0.2.");
  return { name, version };
}

export function parseCount(text: string): number {
  if (!/^\d{1,6}$/.test(text)) throw new InvalidArgumentError("Expected an integer from 0 to 999999.");
  return Number(text);
}

export function parseSeconds(text: string): number {
  if (parseCount(text) === 0) throw new InvalidArgumentError("Expected at least 1 second.");
  return Number(text);
}

/** Aborts on SIGINT, SIGTERM or SIGHUP. A second signal exits immediately. */
export function createInterruptSignal(): AbortSignal {
  const controller = new AbortController();
  for (const signalName of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(signalName, () => (controller.signal.aborted ? process.exit(130) : controller.abort()));
  }
  return controller.signal;
}
