import { execa, execaSync } from "execa";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import path from "node:path";
import which from "which";

const DEBIAN_DIRECTORY = "/usr/lib/postgresql";
const NOBODY_ID = 65534;

export interface PostgresServer {
  port: number;
  runQuery(database: string, sql: string): string;
  stop(): void;
}

/** Starts a server on loopback whose superuser `tester` needs no password. Returns undefined if none is installed. */
export async function startPostgres(): Promise<PostgresServer | undefined> {
  const version = existsSync(DEBIAN_DIRECTORY) ? readdirSync(DEBIAN_DIRECTORY).at(-1) : undefined;
  const getExecutable = (name: string) => (version ? path.join(DEBIAN_DIRECTORY, version, "bin", name) : name);
  if (!which.sync(getExecutable("initdb"), { nothrow: true })) return undefined;
  const directory = mkdtempSync(path.join(tmpdir(), "postgres-"));
  // PostgreSQL does not run as root.
  const isRoot = process.getuid?.() === 0;
  if (isRoot) chownSync(directory, NOBODY_ID, NOBODY_ID);
  const options = { cwd: directory, ...(isRoot && { uid: NOBODY_ID, gid: NOBODY_ID }) };
  const port = await findFreePort();
  const serverOptions = `-p ${port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off`;
  await execa(
    getExecutable("initdb"),
    ["-D", "data", "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"],
    options,
  );
  await execa(getExecutable("pg_ctl"), ["start", "-w", "-D", "data", "-l", "log", "-o", serverOptions], options);
  return {
    port,
    runQuery: (database, sql) =>
      execaSync(getExecutable("psql"), [
        "-XAt",
        "-h",
        "127.0.0.1",
        "-p",
        `${port}`,
        "-U",
        "tester",
        "-d",
        database,
        "-c",
        sql,
      ]).stdout,
    stop() {
      execaSync(getExecutable("pg_ctl"), ["stop", "-D", "data", "-m", "immediate"], options);
      rmSync(directory, { recursive: true });
    },
  };
}

async function findFreePort(): Promise<number> {
  const server = createServer();
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return port;
}
