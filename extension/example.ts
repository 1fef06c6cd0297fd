import { cp } from "node:fs/promises";
import path from "node:path";
import { loadEngine } from "./load-engine.js";

const GIT_IDENTITY = { "user.name": "Uptrial example", "user.email": "example@uptrial.invalid" };

/** Copies the example project from `installDirectory` to `targetDirectory`, and commits it in a new repository. */
export async function createExample(installDirectory: string, targetDirectory: string): Promise<void> {
  const { runGit } = await loadEngine();
  await cp(path.join(installDirectory, "media", "example"), targetDirectory, {
    recursive: true,
    force: false,
    errorOnExist: true,
  });
  await runGit(targetDirectory, ["init", "--quiet"]);
  // Accepting a trial commits in this repository, and a new machine may have no git identity.
  for (const [name, value] of Object.entries(GIT_IDENTITY)) await runGit(targetDirectory, ["config", name, value]);
  await runGit(targetDirectory, ["config", "commit.gpgSign", "false"]);
  await runGit(targetDirectory, ["add", "--all"]);
  await runGit(targetDirectory, ["commit", "--quiet", "--no-verify", "--message", "Summarise a day of readings"]);
}
