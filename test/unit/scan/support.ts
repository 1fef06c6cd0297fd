import assert from "node:assert/strict";
import type { ScanFinding } from "../../../engine/scan/types.js";
import { openScanner } from "../../../engine/scan/scanner.js";
import { createTempDirectory, writeFiles, type Files } from "../../support/repository.js";

/** A release of the fake library `kiln`: its files, or the text of `kiln/__init__.py`. */
export type ReleaseFiles = string | Files;

export function createReleaseDirectory(release: ReleaseFiles, version: string, name = "kiln") {
  const files = typeof release === "string" ? { [`${name}/__init__.py`]: release } : release;
  const recordLines = Object.keys(files).map((file) => `${file},,\n`);
  const directory = createTempDirectory();
  writeFiles(directory, { ...files, [`${name}-${version}.dist-info/RECORD`]: recordLines.join("") });
  return directory;
}

export function createScannerOptions(oldRelease: ReleaseFiles, newRelease: ReleaseFiles, project: string | Files) {
  const files = typeof project === "string" ? { "app.py": project } : project;
  const root = createTempDirectory();
  writeFiles(root, files);
  const directories = {
    from: createReleaseDirectory(oldRelease, "1.0"),
    to: createReleaseDirectory(newRelease, "2.0"),
  };
  const upgrades = [{ name: "kiln", from: "1.0", to: "2.0", directories: directories }];
  return { root, projectDirectory: "", files: Object.keys(files), upgrades, pythonVersion: "3.11.9", packFiles: [] };
}

export function createTestScanner(oldRelease: ReleaseFiles, newRelease: ReleaseFiles, project: string | Files) {
  return openScanner(createScannerOptions(oldRelease, newRelease, project));
}

export function getFindingLabel({ severity, certainty }: ScanFinding) {
  return certainty === "possible" ? "maybe" : severity === "breaking" ? "breaks" : "warns";
}

/** Scans `project` and asserts that exactly the lines ending in `# breaks`, `# warns` or `# maybe` have findings. */
export async function assertAnnotatedFindings(
  oldRelease: ReleaseFiles,
  newRelease: ReleaseFiles,
  project: string | Files,
) {
  const options = createScannerOptions(oldRelease, newRelease, project);
  const scanner = await openScanner(options);
  const { findings } = scanner.scan();
  const formatLine = (path: string, line: number) => `${path}: ${scanner.getText(path)!.split("\n")[line - 1].trim()}`;
  const expected = options.files.flatMap((path) =>
    (scanner.getText(path) ?? "").split("\n").flatMap((text, index) => {
      const label = /# (breaks|warns|maybe)\s*$/.exec(text)?.[1];
      return label ? [`${label} ${index + 1} ${formatLine(path, index + 1)}`] : [];
    }),
  );
  const actual = findings.map(
    (finding) => `${getFindingLabel(finding)} ${finding.line} ${formatLine(finding.path, finding.line)}`,
  );
  assert.deepEqual([...new Set(actual)].sort(), expected.sort());
  return findings;
}
