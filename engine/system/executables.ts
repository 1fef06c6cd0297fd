import path from "node:path";
import which from "which";

/**
 * The absolute paths of the executables called `name`, in PATH order. The current directory may be an untrusted
 * repository, and Windows, `which`, execa and any empty or relative PATH entry would search it.
 */
export function findExecutables(name: string, env: NodeJS.ProcessEnv = process.env): string[] {
  const isPathVariable = (key: string): boolean => (process.platform === "win32" ? key.toUpperCase() : key) === "PATH";
  const searchPath = env[Object.keys(env).findLast(isPathVariable) ?? "PATH"] ?? process.env.PATH ?? "";
  return searchPath
    .split(path.delimiter)
    .map((entry) => entry.replace(/^"(.*)"$/, "$1"))
    .filter((directory) => path.isAbsolute(directory))
    .flatMap((directory) => which.sync(path.join(directory, name), { nothrow: true }) ?? []);
}
