import { execa } from "execa";
import path from "node:path";

export const CLI_PATH = path.join(import.meta.dirname, "../../dist/cli.js");

/** Runs the built CLI in `directory`. */
export async function runUptrial(directory: string, args: string[], env: NodeJS.ProcessEnv = {}) {
  const { exitCode, stdout, stderr } = await execa(process.execPath, [CLI_PATH, ...args], {
    cwd: directory,
    env: { VIRTUAL_ENV: undefined, ...env },
    input: "",
    reject: false,
  });
  return {
    exit: exitCode,
    stdout,
    stderr,
    text: `${stdout}\n${stderr}`,
    get json() {
      if (!stdout.startsWith("{")) throw new Error(`No JSON (exit ${exitCode}): ${stderr}`);
      return JSON.parse(stdout);
    },
  };
}
