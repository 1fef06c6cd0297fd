import { execa } from "execa";
import path from "node:path";
import which from "which";
import {
  findEditor,
  installExtensions,
  packageExtension,
  getProfileArguments,
  startServer,
} from "./support/editors.js";
import { CACHE_DIRECTORY, ensureExample, ensureUv, ROOT, runScript } from "./support/project.js";

const PROFILE_DIRECTORY = path.join(CACHE_DIRECTORY, "profile");

await runScript(async () => {
  await ensureUv();
  const exampleDirectory = await ensureExample();
  // With --prepare, the F5 launch configuration starts the editor.
  if (process.argv.includes("--prepare")) return;

  const configuredEditor = process.env.VSCODE_EXECUTABLE || process.env.CODE_SERVER_PREFIX;
  const installedExecutable = configuredEditor ? null : await which("code", { nothrow: true });
  const editor = installedExecutable
    ? ({ kind: "desktop", executable: installedExecutable } as const)
    : await findEditor();
  if (editor.kind === "desktop") {
    const args = [`--extensionDevelopmentPath=${ROOT}`, ...getProfileArguments(PROFILE_DIRECTORY), exampleDirectory];
    await execa(editor.executable, args, { stdio: "inherit" });
    return;
  }

  await installExtensions(editor, PROFILE_DIRECTORY, [
    await packageExtension(path.join(CACHE_DIRECTORY, "uptrial.vsix")),
  ]);
  const server = await startServer(editor.prefix, PROFILE_DIRECTORY);
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => void server.stop());
  console.log(`Open      ${server.url}/?folder=${encodeURI(exampleDirectory)}\nPassword  ${server.password}`);
  console.log("Trust the workspace, press F1 and run Uptrial: Try upgrade. Ctrl-C here stops the editor.");
});
