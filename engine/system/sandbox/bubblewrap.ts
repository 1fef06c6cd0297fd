import { readdirSync, statSync } from "node:fs";
import { listRenamableAncestors } from "./access-rules.js";
import { listOutsideSockets } from "./isolation.js";
import type { AccessRule, Confinement } from "./types.js";

const ACCELERATOR_DEVICE = /^(?:nvidia.*|dri|kfd|dxg|accel)$/;
/** What root needs to access other users' files and to switch users. None of these bypasses a read-only mount. */
const ROOT_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "SETGID", "SETUID", "NET_BIND_SERVICE"];

/**
 * The command shares the PID namespace, because concurrent runs would otherwise have the same process ids, and a
 * container does not allow a new /proc. The kernel still denies access to the memory and the environment of outside
 * processes, which have more capabilities or another user namespace.
 */
export function createBubblewrapArguments({ rules, hasNetwork, monitorSocketPath }: Confinement): string[] {
  const ancestorRules = listRenamableAncestors(rules).map((path): AccessRule => ({ access: "write", path }));
  // A mount point cannot be renamed. Each ancestor is mounted before the first rule below it.
  const mounts = [...rules];
  for (const ancestorRule of ancestorRules) {
    const index = mounts.findIndex(({ path }) => path.startsWith(`${ancestorRule.path}/`));
    mounts.splice(index, 0, ancestorRule);
  }
  const hiddenDirectories = rules.filter(({ access, path }) => access === "hide" && isDirectory(path));
  const devices = readdirSync("/dev").filter((name) => ACCELERATOR_DEVICE.test(name));
  return [
    ...["--die-with-parent", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"],
    ...devices.flatMap((name) => ["--dev-bind-try", `/dev/${name}`, `/dev/${name}`]),
    ...(process.getuid?.() === 0
      ? ["--cap-drop", "ALL", ...ROOT_CAPABILITIES.flatMap((name) => ["--cap-add", `CAP_${name}`])]
      : []),
    ...(hasNetwork ? [] : ["--unshare-net", "--unshare-ipc"]),
    ...mounts.flatMap(toMountArguments),
    ...(monitorSocketPath ? listOutsideSockets().flatMap((socket) => ["--ro-bind", monitorSocketPath, socket]) : []),
    ...hiddenDirectories.flatMap(({ path }) => ["--remount-ro", path]),
    "--",
  ];
}

function toMountArguments({ access, path }: AccessRule): string[] {
  switch (access) {
    case "write":
      return ["--bind", path, path];
    case "read":
      return ["--ro-bind-try", path, path];
    case "overlay":
      return ["--overlay-src", path, "--tmp-overlay", path];
    case "hide":
      return isDirectory(path) ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path];
  }
}

function isDirectory(file: string): boolean {
  return statSync(file, { throwIfNoEntry: false })?.isDirectory() ?? false;
}
