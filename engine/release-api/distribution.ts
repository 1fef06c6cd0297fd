import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { computeHashKey } from "../system/files.js";

/** The files of one installed or unpacked distribution. */
export interface DistributionFiles {
  modules: string[];
  /** Paths of its Python sources and stubs, separated by `/`. */
  sources: string[];
  /** Changes when any of its files changes. */
  fingerprint: string;
}

const MODULE_FILE_PATTERN = /^((?:\w+\/)*\w+)(?:\.pyi?|(?:\.[\w-]+)?\.(?:so|pyd))$/;
const NON_LIBRARY_DIRECTORY_PATTERN = /^(?:tests?|docs?|examples?|bin|scripts|benchmarks?)$/;

const normalizeDistributionName = (name: string): string => name.toLowerCase().replace(/[-_.]+/g, "_");

/** Reads the RECORD file in the dist-info, because `directory` may contain other distributions too. */
export function readDistribution(directory: string, name: string): DistributionFiles {
  const distInfoDirectory = readdirSync(directory).find(
    (entry) =>
      entry.endsWith(".dist-info") &&
      normalizeDistributionName(entry.split("-")[0] ?? "") === normalizeDistributionName(name),
  );
  const record = distInfoDirectory ? readFileSync(path.join(directory, distInfoDirectory, "RECORD"), "utf8") : "";
  const files = (record.match(/^[^,\n]+/gm) ?? [])
    .map((file) => file.replaceAll("\\", "/"))
    .filter((file) => MODULE_FILE_PATTERN.test(file));
  const bases = new Set(files.map((file) => file.replace(MODULE_FILE_PATTERN, "$1")));
  const modules = [...new Set([...bases].map((base) => getTopLevelModule(base, bases)))];
  const libraryModules = modules.filter(
    (module) =>
      !NON_LIBRARY_DIRECTORY_PATTERN.test(module.split(".")[0] ?? "") || module === normalizeDistributionName(name),
  );
  return {
    fingerprint: computeHashKey(directory, record),
    modules: libraryModules,
    sources: files.filter((file) => /\.pyi?$/.test(file)),
  };
}

/** Returns the outermost regular package containing `base`. Its parent directories are namespace packages. */
function getTopLevelModule(base: string, bases: Set<string>): string {
  const parts = base.split("/");
  const depth = parts.findIndex((_, index) => bases.has(`${parts.slice(0, index + 1).join("/")}/__init__`));
  return (depth === -1 ? parts : parts.slice(0, depth + 1)).join(".");
}
