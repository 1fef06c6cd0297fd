import type { Pack } from "../packs/types.js";
import { decodeSource } from "../python/syntax/source-file.js";
import type { WorkingCopy } from "../workspace/working-copy.js";
import { openScanner, type ScannerOptions } from "./scanner.js";
import type { Scanner, Upgrade } from "./types.js";

/** Opens a scanner on the project in `copy`. `overrides` replaces or adds file contents, by path. */
export async function openCopyScanner(
  copy: WorkingCopy,
  options: Pick<ScannerOptions, "upgrades" | "pythonVersion" | "oldestPythonVersion" | "packFiles">,
  overrides: ReadonlyMap<string, Buffer> = new Map(),
): Promise<Scanner> {
  const files = [...new Set([...copy.files, ...overrides.keys()])];
  const scanner = await openScanner({ ...options, root: copy.root, projectDirectory: copy.source.folder, files });
  for (const [file, bytes] of overrides) scanner.update(file, decodeSource(bytes).text);
  return scanner;
}

/** Opens a scanner without a project, for code that the caller supplies through `update`. */
export function openEmptyScanner(upgrade: Upgrade, packs: Pack[], pythonVersion: string): Promise<Scanner> {
  const project = { root: ".", projectDirectory: "", files: [], packFiles: [] };
  return openScanner({ ...project, upgrades: [upgrade], packs, pythonVersion });
}

/** Compares the release in `directory` with itself, to find where the project uses it. */
export function createSameVersionUpgrade(name: string, version: string, directory: string): Upgrade {
  return { name, from: version, to: version, directories: { from: directory, to: directory } };
}
