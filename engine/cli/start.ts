#!/usr/bin/env node
// The imports are dynamic, so that the version check and `--version` run before the program is loaded.
import { version } from "../../package.json";
import { EXIT_CODES } from "./exit.js";

const MIN_NODE_MAJOR_VERSION = 26;

if (Number.parseInt(process.versions.node) < MIN_NODE_MAJOR_VERSION) {
  process.stderr.write(
    `Uptrial requires Node.js ${MIN_NODE_MAJOR_VERSION} or later, but ${process.execPath} is ${process.versions.node}.\nInstall it from https://nodejs.org, then run the command again.\n`,
  );
  process.exitCode = EXIT_CODES.usage;
} else if (process.argv[2] === "--version") {
  process.stdout.write(`${version}\n`);
} else {
  // Node writes the compile cache at exit, which would refill the cache that `clean` has emptied.
  if (process.argv[2] !== "clean") (await import("../api/cache.js")).enablePrivateCompileCache();
  await import("./main.js");
}
