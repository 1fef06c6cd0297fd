import type { Context } from "mocha";
import { listInstalledPythons } from "../../engine/environments/interpreters/discovery.js";

/** Skips the running test, and prints a line that `npm test` includes in its report. */
export function skipTest(context: Context, missingPrerequisite: string): never {
  console.log(`\nskipped ${context.test?.fullTitle()} (requires ${missingPrerequisite})`);
  return context.skip();
}

/** Returns an installed Python `minorVersion`, or skips the running test. `.ci/run` must install `minorVersion`. */
export async function requirePython(context: Context, minorVersion: string) {
  const [interpreter] = await listInstalledPythons(`==${minorVersion}.*`);
  return interpreter ?? skipTest(context, `Python ${minorVersion}`);
}
