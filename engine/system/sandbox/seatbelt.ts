import { listRenamableAncestors } from "./access-rules.js";
import type { Confinement } from "./types.js";

/** A later rule overrides an earlier one. */
const BASE_PROFILE = [
  "(version 1)",
  "(allow default)",
  "(deny file-write*)",
  '(allow file-write* (regex #"^/dev/(null|zero|u?random|dtracehelper|ptmx|tty|ttys[0-9]+|stdout|stderr|fd/[0-9]+)$"))',
  // These would start a process outside the sandbox.
  "(deny appleevent-send)",
  "(deny lsopen)",
  "(deny job-creation)",
];

/** Paths are passed as parameters, so that none is parsed as part of the profile. */
export function createSeatbeltArguments({ rules }: Confinement): string[] {
  const parameters: string[] = [];
  const addParameter = (file: string): string => `(param "PATH_${parameters.push(file) - 1}")`;
  const pathRules = rules.flatMap(({ access, path }) => {
    const filter = `(subpath ${addParameter(path)})`;
    if (access === "hide") return [`(deny file-read-data file-write* ${filter})`, `(deny network-outbound ${filter})`];
    return [`(allow file-read-data ${filter})`, `(${access === "write" ? "allow" : "deny"} file-write* ${filter})`];
  });
  // Rules match paths, so a protected directory would become writable under a renamed ancestor.
  const renameRules = listRenamableAncestors(rules).map(
    (directory) => `(deny file-write-unlink (literal ${addParameter(directory)}))`,
  );
  return [
    ...["-p", [...BASE_PROFILE, ...pathRules, ...renameRules].join("\n")],
    ...parameters.flatMap((file, index) => ["-D", `PATH_${index}=${file}`]),
    "--",
  ];
}
