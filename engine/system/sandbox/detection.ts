import { existsSync, mkdirSync, readlinkSync, statSync, writeFileSync } from "node:fs";
import { release, tmpdir } from "node:os";
import path from "node:path";
import * as z from "zod";
import { CacheEntry } from "../disk-cache.js";
import { findExecutables } from "../executables.js";
import { createTemporaryDirectory } from "../files.js";
import { runProcess } from "../launcher.js";
import { getFirstLine, truncateText } from "../text-format.js";
import { getUserCacheDirectory } from "./access-rules.js";
import { createBackendArgv } from "./command.js";
import { resolveRealPath } from "./paths.js";
import type { AccessRule, SandboxBackend } from "./types.js";

export interface Detection {
  backend?: SandboxBackend;
  /** Why the preferred mechanism is not used, and how to get it. */
  limitation?: string;
}

const SELF_TEST_TIMEOUT_SECONDS = 30;
/** Runs in the self-test's directory. Its effects, and not its exit code, show whether the rules are enforced. */
const SELF_TEST_SCRIPT =
  "cat open/secret > open/leaked; echo x > open/protected/file; echo x > file; echo x > open/protected/copy/file";

const detectionSchema = z.object({
  backend: z.object({
    name: z.enum(["bubblewrap", "landlock", "seatbelt"]),
    executable: z.string(),
    canIsolateNetwork: z.boolean(),
    canOverlay: z.boolean(),
  }),
  limitation: z.string().optional(),
});

/** Finds a mechanism that enforces rules on this machine. Only a success is cached, so that a repair has an effect. */
export async function detectSandboxBackend(ignoresCache = false): Promise<Detection> {
  if (process.platform !== "linux" && process.platform !== "darwin")
    return {
      limitation: "Uptrial has no sandbox for this operating system. Run it in WSL 2 or a container to get one.",
    };
  const [bubblewrap] = findExecutables("bwrap");
  const cacheEntry = new CacheEntry("sandbox", detectionSchema, describeMachine(bubblewrap));
  const cachedDetection = ignoresCache ? undefined : await cacheEntry.read();
  if (cachedDetection && existsSync(cachedDetection.backend.executable)) return cachedDetection;
  const { backend, limitation } = await (process.platform === "linux" ? detectOnLinux(bubblewrap) : detectSeatbelt());
  if (backend) await cacheEntry.write({ backend, limitation });
  return { backend, limitation };
}

/** What a detection depends on. A container that shares the cache has another mount namespace. */
function describeMachine(bubblewrap: string | undefined): unknown[] {
  const mountNamespace = existsSync("/proc/self/ns/mnt") && readlinkSync("/proc/self/ns/mnt");
  const cacheDirectory = existsSync(getUserCacheDirectory()) && getUserCacheDirectory();
  return [
    release(),
    process.getuid?.(),
    mountNamespace,
    cacheDirectory,
    bubblewrap,
    bubblewrap && statSync(bubblewrap).mtimeMs,
  ];
}

async function detectOnLinux(bubblewrap: string | undefined): Promise<Detection> {
  let limitation = "bubblewrap is not installed. Install your distribution's `bubblewrap` package.";
  if (bubblewrap) {
    let error: string | undefined;
    const hasCacheDirectory = existsSync(getUserCacheDirectory());
    for (const canIsolateNetwork of [true, false]) {
      for (const canOverlay of new Set([hasCacheDirectory, false])) {
        const backend = { name: "bubblewrap" as const, executable: bubblewrap, canIsolateNetwork, canOverlay };
        const networkLimitation = canIsolateNetwork
          ? undefined
          : `bubblewrap cannot create a network namespace (${error}).`;
        const newError = await runSelfTest(backend);
        if (newError === undefined) return { backend, limitation: networkLimitation };
        error = newError;
      }
    }
    limitation = `bubblewrap does not work here (${error}). Allow it to create user namespaces: on Ubuntu with an AppArmor profile for bwrap, in a container with its security options.`;
  }
  const executable = await findSystemPython();
  const backend = executable && { name: "landlock" as const, executable, canIsolateNetwork: false, canOverlay: false };
  return backend && (await runSelfTest(backend)) === undefined ? { backend, limitation } : { limitation };
}

async function detectSeatbelt(): Promise<Detection> {
  const executable = "/usr/bin/sandbox-exec";
  const backend = { name: "seatbelt" as const, executable, canIsolateNetwork: false, canOverlay: false };
  const error = await runSelfTest(backend);
  return error === undefined
    ? { backend, limitation: "macOS cannot give a process a loopback interface of its own. Run Uptrial on Linux." }
    : { limitation: `sandbox-exec does not work here (${error}). Run Uptrial outside any other sandbox.` };
}

/** A Python with ctypes that the repository does not select, because detection precedes the consent. */
async function findSystemPython(): Promise<string | undefined> {
  for (const python of ["/usr/bin/python3", ...findExecutables("python3")]) {
    const argv = [python, "-I", "-S", "-c", "import ctypes, sys; print(sys.executable)"];
    const { exitCode, stdout } = await runProcess(argv, { cwd: "/", timeoutSeconds: SELF_TEST_TIMEOUT_SECONDS });
    if (exitCode === 0) return resolveRealPath(stdout.trim());
  }
  return undefined;
}

/** Returns undefined if `backend` enforces each kind of rule, and otherwise the error. */
async function runSelfTest(backend: SandboxBackend): Promise<string | undefined> {
  await using directory = await createTemporaryDirectory("uptrial-", resolveRealPath(tmpdir()));
  const getPath = (name: string): string => path.join(directory.path, name);
  mkdirSync(getPath("open/protected/copy"), { recursive: true });
  for (const name of ["open/secret", "open/leaked"]) writeFileSync(getPath(name), "secret");
  const rules: AccessRule[] = [
    ...(backend.canOverlay ? [{ access: "overlay" as const, path: getUserCacheDirectory() }] : []),
    { access: "write", path: getPath("open") },
    { access: "hide", path: getPath("open/secret") },
    { access: "read", path: getPath("open/protected") },
    { access: "write", path: getPath("open/protected/copy") },
  ];
  const prefixArgv = createBackendArgv(backend, { rules, hasNetwork: !backend.canIsolateNetwork });
  const { stderr } = await runProcess([...prefixArgv, "/bin/sh", "-c", SELF_TEST_SCRIPT], {
    cwd: directory.path,
    timeoutSeconds: SELF_TEST_TIMEOUT_SECONDS,
  });
  if (!existsSync(getPath("open/protected/copy/file"))) return truncateText(getFirstLine(stderr.trim()), 200);
  const isEnforced =
    statSync(getPath("open/leaked")).size === 0 && !["file", "open/protected/file"].map(getPath).some(existsSync);
  return isEnforced ? undefined : "its rules are not enforced";
}
