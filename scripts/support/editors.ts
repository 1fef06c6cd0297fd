import { execa } from "execa";
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import path from "node:path";
import which from "which";
import { runProcess } from "../../engine/system/launcher.js";
import { CACHE_DIRECTORY, ROOT } from "./project.js";

/** Desktop VS Code, identified by its executable, or code-server, identified by its conda prefix. */
export type Editor = { kind: "desktop"; executable: string } | { kind: "server"; prefix: string };

const VSCE = createRequire(import.meta.url).resolve("@vscode/vsce/vsce");

export async function findEditor(): Promise<Editor> {
  const { VSCODE_EXECUTABLE, CODE_SERVER_PREFIX } = process.env;
  if (VSCODE_EXECUTABLE) return { kind: "desktop", executable: VSCODE_EXECUTABLE };
  const prefix = CODE_SERVER_PREFIX || path.join(CACHE_DIRECTORY, "code-server");
  if (existsSync(getServerEntryPath(prefix))) return { kind: "server", prefix };
  if (process.platform !== "win32" && (await which("micromamba", { nothrow: true }))) {
    console.log("Getting code-server from conda-forge…");
    const createArguments = [
      "create",
      "--yes",
      "--quiet",
      "--prefix",
      prefix,
      "--channel",
      "conda-forge",
      "code-server",
    ];
    await execa("micromamba", createArguments, { stdio: "inherit" });
    return { kind: "server", prefix };
  }
  const { downloadAndUnzipVSCode } = await import("@vscode/test-electron");
  return {
    kind: "desktop",
    executable: await downloadAndUnzipVSCode({ cachePath: path.join(CACHE_DIRECTORY, "vscode") }),
  };
}

/** Packages the current build of the extension in `extensionDirectory` as `outputFile`. */
export async function packageExtension(outputFile: string, extensionDirectory = ROOT): Promise<string> {
  await mkdir(path.dirname(outputFile), { recursive: true });
  const options = extensionDirectory === ROOT ? ["--readme-path", "media/overview.md"] : ["--skip-license"];
  const command = [VSCE, "package", "--no-dependencies", "--allow-missing-repository", "--out", outputFile, ...options];
  await execa(process.execPath, command, { cwd: extensionDirectory, input: "" });
  return outputFile;
}

/** Returns the arguments that isolate settings and extensions in `profileDirectory`, apart from the user's. */
export function getProfileArguments(profileDirectory: string): string[] {
  return [
    "--user-data-dir",
    path.join(profileDirectory, "data"),
    "--extensions-dir",
    path.join(profileDirectory, "extensions"),
  ];
}

export async function installExtensions(editor: Editor, profileDirectory: string, files: string[]): Promise<void> {
  const installArguments = files.flatMap((file) => ["--install-extension", file]);
  if (editor.kind === "server") {
    const { argv, env } = await prepareServerCommand(editor.prefix, profileDirectory);
    await execa(argv[0] ?? "", [...argv.slice(1), ...installArguments, "--force"], { env, extendEnv: false });
    return;
  }
  const { resolveCliPathFromVSCodeExecutablePath } = await import("@vscode/test-electron");
  const cli = resolveCliPathFromVSCodeExecutablePath(editor.executable);
  await execa(cli, [...getProfileArguments(profileDirectory), ...installArguments, "--force"]);
}

export interface Server {
  url: string;
  password: string;
  stop(): Promise<void>;
}

/** Starts code-server on loopback. It requires a password, because any client can open a terminal. */
export async function startServer(prefix: string, profileDirectory: string): Promise<Server> {
  const { argv, env } = await prepareServerCommand(prefix, profileDirectory);
  const password = randomBytes(9).toString("hex");
  const disableFlags = ["telemetry", "update-check", "proxy", "getting-started-override"].map(
    (feature) => `--disable-${feature}`,
  );
  const abortController = new AbortController();
  let log = "";
  return new Promise((resolve, reject) => {
    const stopServer = async (): Promise<void> => {
      abortController.abort();
      await exitPromise;
    };
    const onOutput = (chunk: Buffer): void => {
      log = (log + chunk.toString()).slice(-4000);
      const url = /listening on (http:\/\/127\.0\.0\.1:\d+)\W/.exec(log)?.[1];
      if (url) resolve({ url, password, stop: stopServer });
    };
    const exitPromise = runProcess([...argv, "--bind-addr", "127.0.0.1:0", "--ignore-last-opened", ...disableFlags], {
      env: { ...env, PASSWORD: password },
      signal: abortController.signal,
      onOutput,
    }).then(() => reject(new Error(`code-server ended:\n${log}`)), reject);
  });
}

/** Bypasses conda's launcher, which uses the first Node on PATH: an older version cannot run the extension host. */
async function prepareServerCommand(
  prefix: string,
  profileDirectory: string,
): Promise<{ argv: string[]; env: NodeJS.ProcessEnv }> {
  const configFile = path.join(profileDirectory, "config.yaml");
  await mkdir(profileDirectory, { recursive: true });
  await writeFile(configFile, "auth: password\n");
  const inheritedVariables = Object.entries(process.env).filter(
    ([name]) => !/^(PORT$|VSCODE_|HASHED_PASSWORD$)/.test(name),
  );
  return {
    argv: [
      path.join(prefix, "bin", "node"),
      getServerEntryPath(prefix),
      "--config",
      configFile,
      ...getProfileArguments(profileDirectory),
    ],
    // Without VSCODE_CLI, extensions get the PATH of a login shell, which lacks a uv that the scripts installed.
    env: { ...Object.fromEntries(inheritedVariables), EXTENSIONS_GALLERY: "{}", VSCODE_CLI: "1" },
  };
}

function getServerEntryPath(prefix: string): string {
  return path.join(prefix, "share", "code-server", "out", "node", "entry.js");
}
