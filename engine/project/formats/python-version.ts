import { PYTHON_IMAGE_PATTERN } from "../external/dockerfile.js";
import type { ProjectDirectory } from "../manifest.js";
import type { ManifestData } from "../types.js";

const VERSION_PATTERNS_BY_FILE = {
  ".python-version": /^[ \t]*(?:c?python[-@]?)?(3\.\d+(?:\.\d+)?)/gm,
  ".tool-versions": /^python[ \t]+(3\.\d+(?:\.\d+)?)/gm,
  "runtime.txt": /^python-(3\.\d+(?:\.\d+)?)/gm,
  Dockerfile: PYTHON_IMAGE_PATTERN,
};

/** Reads the files that pin one Python version, by precedence. A file with several is a test matrix and is skipped. */
export async function readPythonVersion(directory: ProjectDirectory): Promise<ManifestData> {
  const declarations = await Promise.all(
    Object.entries(VERSION_PATTERNS_BY_FILE).map(async ([name, pattern]) => {
      const file = await directory.read(name);
      if (!file) return [];
      const matches = [...file.text.matchAll(pattern)];
      if (new Set(matches.map(([, version]) => version)).size > 1) return [];
      return matches.map(({ 0: matchText, 1: version = "", index }) =>
        file.createPythonPin(version, index + matchText.length - version.length),
      );
    }),
  );
  return { pythonConstraints: declarations.flat() };
}
