import { loadParser } from "../../python/syntax/parser.js";
import { findWeakening } from "../../python/weakening/find-weakening.js";
import type { SourceTextsByPath, Weakening } from "../../python/weakening/types.js";
import { computeHashKey } from "../../system/files.js";
import { isPythonFile, type FileChanges } from "./file-changes.js";
import { compareConfiguration, isConfigurationFile } from "./compare-configuration.js";
import { getParentDirectory } from "../definition/protected-files.js";
import { getTestFilePath, TestFileIndex } from "./test-file-index.js";
import { getTestFunctionId } from "../../test-runs/test-ids.js";
import type { WeakeningFinding, Revision } from "../schema.js";
import type { RuleReplay } from "./rule-replay.js";

/** The result of statically analyzing a change, without running tests. */
export interface WeakeningAnalysis {
  findings: WeakeningFinding[];
  /** For each modified locked test, the tests that now contain its assertions. */
  replacementKeys: ReadonlyMap<string, string[]>;
}

export async function analyzeWeakening(
  changes: FileChanges,
  pythonVersion: string,
  replay: RuleReplay | undefined,
): Promise<WeakeningAnalysis> {
  const { protectedFiles, paths, copy, activeRevision } = changes;
  const [before, after] = await changes.readTexts();
  const testDirectories = [
    ...new Set(Object.keys(activeRevision.revision.files).filter(protectedFiles.isCollected).map(getParentDirectory)),
  ];
  const configurationFindings = paths.some(isConfigurationFile)
    ? compareConfiguration(before, after, copy.source.folder, testDirectories)
    : [];
  if (!paths.some(isPythonFile))
    return { findings: configurationFindings.map(toWeakeningFinding), replacementKeys: new Map() };

  const parse = await loadParser();
  const doctestFiles = findDoctestFiles(activeRevision.revision);
  const options = {
    isTest: protectedFiles.isProtected,
    isCollected: protectedFiles.isCollected,
    runsDoctests: (file: string) => doctestFiles.has(file),
    python: pythonVersion,
    replaced: replay?.symbols ?? [],
  };
  const compareWith = (oldTexts: SourceTextsByPath): ReturnType<typeof findWeakening> =>
    findWeakening(parse, filterPythonTexts(oldTexts), filterPythonTexts(after), options);
  const { findings, replacementKeys } = compareWith(before);
  // An edit that the migration rules would also make to a locked test is not a finding.
  const findingsAfterReplay =
    replay?.rewrittenTexts.size && findings.length > 0
      ? compareWith(new Map([...before, ...replay.rewrittenTexts])).findings
      : findings;
  const remainingFindings = findings.filter(({ subject }) =>
    findingsAfterReplay.some((finding) => finding.subject === subject),
  );
  return { findings: [...remainingFindings, ...configurationFindings].map(toWeakeningFinding), replacementKeys };
}

/** The id hashes the subject and its new content, so an approval does not cover later edits. */
export function toWeakeningFinding({
  kind,
  path,
  line,
  message,
  subject,
  tests,
  fingerprint,
}: Weakening): WeakeningFinding {
  return { id: computeHashKey(kind, subject, fingerprint).slice(0, 10), kind, path, line, message, tests };
}

/** A doctest is named after its module, or after the dotted name of the object that it documents. */
function findDoctestFiles({ obligations, files }: Revision): Set<string> {
  const testFileIndex = new TestFileIndex(Object.keys(files));
  const ids = obligations.flatMap(({ baseline }) => baseline?.tests.map(({ id }) => getTestFunctionId(id)) ?? []);
  return new Set(
    ids.filter((id) => !/::test\w*$/.test(id)).map((id) => getTestFilePath(testFileIndex.findTestKey(id) ?? "")),
  );
}

function filterPythonTexts(texts: SourceTextsByPath): SourceTextsByPath {
  return new Map([...texts].filter(([file]) => isPythonFile(file)));
}
