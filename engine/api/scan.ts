import { isUtf8 } from "node:buffer";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { ScanFinding, Scanner } from "../scan/types.js";
import { createScanReport, isBlockingFinding, type ScanReport } from "../scan/scan-project.js";
import type { Project } from "../project/types.js";
import { findNestedProjects } from "../project/nested-projects.js";
import { decodeSource } from "../python/syntax/source-file.js";
import { createFilePatch } from "../system/diffs.js";
import { listFiles } from "../system/git/git.js";

export { readProjectWithConsent } from "../environments/uv/index-credentials.js";
export { toSarif } from "../scan/sarif.js";
export { createScanner, createScanReport, isBlockingFinding } from "../scan/scan-project.js";

export interface FixPatch {
  /** One patch for each edited file. */
  patches: Buffer[];
  /** The packages that the edited code imports. */
  requirements: string[];
  /** The number of blocking findings that the patches leave. */
  remainingCount: number;
  skippedDirectories: string[];
  unencodablePaths: string[];
  nonUtf8Paths: string[];
}

/** Applies the rules to the definite findings of `report`, in `scanner` only. `isUtf8Only` omits other encodings. */
export async function createFixPatch(
  scanner: Scanner,
  project: Project,
  report: ScanReport,
  isUtf8Only = false,
): Promise<FixPatch> {
  const { rewriteFile } = await import("../rules/apply-rules.js");
  const isFixable = ({ certainty, ignored }: ScanFinding): boolean => certainty === "certain" && !ignored;
  const patches: Buffer[] = [];
  const requirements = new Set<string>();
  const nestedDirectories = findNestedProjects(project, await listFiles(project.root));
  const skippedDirectories = new Set<string>();
  const unencodablePaths: string[] = [];
  const nonUtf8Paths: string[] = [];
  for (const path of new Set(report.places.map((finding) => finding.path))) {
    const nestedDirectory = nestedDirectories.find((directory) => path.startsWith(`${directory}/`));
    if (nestedDirectory !== undefined) {
      skippedDirectories.add(nestedDirectory);
      continue;
    }
    const before = await readFile(join(project.root, path));
    const { encode } = decodeSource(before);
    const isEncodable = (text: string): boolean => {
      if (encode(text)) return true;
      unencodablePaths.push(path);
      return false;
    };
    const rewrite = rewriteFile(scanner, path, () => scanner.scanFile(path).filter(isFixable), isEncodable);
    const after = rewrite && encode(rewrite.text);
    if (!after) continue;
    for (const requirement of rewrite.requirements) requirements.add(requirement);
    const patch = createBytePatch(path, before, after);
    // A JSON string cannot contain bytes that are not UTF-8: applying it would write U+FFFD or fail.
    if (isUtf8Only && !isUtf8(patch)) {
      nonUtf8Paths.push(path);
      scanner.update(path, undefined);
    } else patches.push(patch);
  }
  const remainingCount = createScanReport(scanner).places.filter(isBlockingFinding).length;
  return {
    patches,
    requirements: [...requirements],
    remainingCount,
    skippedDirectories: [...skippedDirectories],
    unencodablePaths,
    nonUtf8Paths,
  };
}

/** Latin-1 maps each byte to one character, so the patch is correct for any encoding. */
function createBytePatch(path: string, before: Buffer, after: Buffer): Buffer {
  const decodeLatin1 = (bytes: Buffer): string => bytes.toString("latin1");
  return Buffer.from(
    createFilePatch(decodeLatin1(Buffer.from(path)), decodeLatin1(before), decodeLatin1(after)),
    "latin1",
  );
}
