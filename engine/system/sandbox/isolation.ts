import { once } from "node:events";
import { readFileSync, statSync } from "node:fs";
import { createServer } from "node:net";
import path from "node:path";
import { createTemporaryDirectory } from "../files.js";
import { resolveRealPath } from "./paths.js";

/** The exit code of an isolated command that tried to reach an outside address or socket. */
export const ISOLATION_EXIT_CODE = 125;

/** The C library asks these for users and hosts, and reads its own files if they are missing. */
const SYSTEM_SOCKET = /^\/run\/(?:nscd|systemd)\//;

/** A Unix socket that is mounted over every outside one, to detect a connection that the command then handles. */
export interface MonitorSocket extends AsyncDisposable {
  path: string;
  hasConnection: boolean;
}

export async function openMonitorSocket(): Promise<MonitorSocket> {
  const directory = await createTemporaryDirectory("up");
  const server = createServer((connection) => {
    monitorSocket.hasConnection = true;
    connection.destroy();
  });
  const monitorSocket: MonitorSocket = {
    path: path.join(directory.path, "socket"),
    hasConnection: false,
    async [Symbol.asyncDispose]() {
      server.close();
      await directory[Symbol.asyncDispose]();
    },
  };
  await once(server.listen(monitorSocket.path), "listening");
  return monitorSocket;
}

/** The Unix sockets that have a path, which a network namespace does not hide. */
export function listOutsideSockets(): string[] {
  const files = [...readFileSync("/proc/net/unix", "utf8").matchAll(/ (\/.*)$/gm)].map(([, file = ""]) => file);
  return [...new Set(files)]
    .filter(isSocket)
    .map(resolveRealPath)
    .filter((file) => !SYSTEM_SOCKET.test(file));
}

function isSocket(file: string): boolean {
  try {
    return statSync(file).isSocket();
  } catch {
    // `file` was deleted, or belongs to another user.
    return false;
  }
}
