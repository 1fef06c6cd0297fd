import pLimit from "p-limit";
import type { ScanFinding, Scanner } from "../../scan/types.js";
import { validateEdits } from "../../python/editing/validate.js";
import { decodeSource } from "../../python/syntax/source-file.js";
import { iterateRewrites } from "../../rules/apply-rules.js";
import { ErrorMatcher } from "../../rules/error-matcher.js";
import { applyEdits, type TextEdit } from "../../system/text-edits.js";
import { updateLineMap, createIdentityLineMap } from "../../system/line-map.js";
import type { ProjectFormatter } from "../formatting/project-formatter.js";
import {
  toOriginalPosition,
  EMPTY_EDIT_SET,
  getFindingKey,
  withRequirements,
  withResolvedFindings,
  type EditSource,
  type EditSet,
} from "./edit-set.js";

const MAX_CONCURRENT_FORMAT_COUNT = 4;

/** The unedited content of a file that a trial may edit. */
export type EditableFile = { path: string } & ReturnType<typeof decodeSource>;

export interface FileEdit {
  file: EditableFile;
  /** Offsets refer to the file's text in the base edit set. */
  edits: readonly TextEdit[];
  /** The findings that `edits` fix. */
  fixedFindings: readonly ScanFinding[];
  requirements: readonly string[];
}

/**
 * Derives one edit set from another, and never writes to disk. Each method leaves `scanner` on the texts of the edit set
 * that it returns, or of its argument if it returns none.
 */
export class EditSetBuilder {
  private scannedFiles = EMPTY_EDIT_SET.files;

  constructor(
    public scanner: Scanner,
    /** Returns the unedited content of `path`, or undefined if a trial must not edit that file. */
    private readonly readOriginal: (path: string) => Promise<Buffer | undefined>,
    private readonly formatter?: ProjectFormatter,
  ) {}

  async readEditableFile(path: string): Promise<EditableFile | undefined> {
    const bytes = await this.readOriginal(path);
    return bytes && { path, ...decodeSource(bytes) };
  }

  isScanning({ files }: Pick<EditSet, "files">): boolean {
    return files === this.scannedFiles;
  }

  synchronizeScanner({ files }: Pick<EditSet, "files">): void {
    if (this.isScanning({ files })) return;
    for (const [path, { originalText }] of new Map([...this.scannedFiles, ...files])) {
      const text = files.get(path)?.text ?? originalText;
      if (text !== (this.scannedFiles.get(path)?.text ?? originalText)) this.scanner.update(path, text);
    }
    this.scannedFiles = files;
  }

  /** Switches to a scanner for other versions. `initializeScanner` runs while all of its files are unedited. */
  async replaceScanner(scanner: Scanner, initializeScanner: (scanner: Scanner) => Promise<void>): Promise<void> {
    const files = this.scannedFiles;
    this.scanner.dispose();
    this.scanner = scanner;
    for (const [path, { originalText }] of files) scanner.update(path, originalText);
    this.scannedFiles = EMPTY_EDIT_SET.files;
    await initializeScanner(scanner);
    this.synchronizeScanner({ files });
  }

  /**
   * Returns `base` with all of `fileEdits`, one per file. Atomic: returns undefined if any of them changes nothing, or
   * has a character that its file's encoding cannot represent.
   */
  applyFileEdits(base: EditSet, fileEdits: readonly FileEdit[], by: EditSource): EditSet | undefined {
    this.synchronizeScanner(base);
    const files = new Map(base.files);
    for (const { file, edits } of fileEdits) {
      const previous = files.get(file.path) ?? { text: file.text, lineMap: createIdentityLineMap(file.text) };
      const text = applyEdits(previous.text, edits);
      const bytes = this.scanner.getText(file.path) === previous.text && text !== previous.text && file.encode(text);
      if (!bytes) return undefined;
      const lineMap = updateLineMap(previous.text, previous.lineMap, edits);
      files.set(file.path, { originalText: file.text, text, bytes, lineMap });
    }
    const editSet = withRequirements(
      { ...base, files },
      fileEdits.flatMap(({ requirements }) => requirements),
    );
    const scanEditedFiles = (scannedSet: EditSet): ScanFinding[] => {
      this.synchronizeScanner(scannedSet);
      return fileEdits
        .flatMap(({ file }) => this.scanner.scanFile(file.path))
        .map((finding) => toOriginalPosition(scannedSet, finding));
    };
    const findingsBefore = scanEditedFiles(base);
    const remainingKeys = new Set(scanEditedFiles(editSet).map(getFindingKey));
    const resolvedFindings = [
      ...findingsBefore.filter(
        (finding) => finding.certainty === "certain" && !remainingKeys.has(getFindingKey(finding)),
      ),
      ...fileEdits.flatMap(({ fixedFindings }) => fixedFindings).map((finding) => toOriginalPosition(base, finding)),
    ];
    return withResolvedFindings(editSet, resolvedFindings, by);
  }

  /**
   * Applies rules to definite findings, and to those that `errors` or `isConfirmed` confirm, until no rule matches.
   * Returns `base` itself if no rule applies. `isConfirmed` gets a finding at its line in the unedited file.
   */
  async applyRules(
    base: EditSet,
    filter: (finding: ScanFinding) => boolean = () => true,
    errors: readonly string[] = [],
    isConfirmed: (finding: ScanFinding) => boolean = () => false,
  ): Promise<EditSet> {
    this.synchronizeScanner(base);
    const { scanner } = this;
    const originalTexts = new Map(base.files.entries().map(([path, { originalText }]) => [path, originalText]));
    const errorMatcher = new ErrorMatcher(scanner, errors, originalTexts);
    const isFixable = (finding: ScanFinding): boolean =>
      finding.certainty === "certain" && !finding.ignored && filter(finding);
    let editSet = base;
    const applyConfirmation = (finding: ScanFinding): ScanFinding =>
      isConfirmed(toOriginalPosition(editSet, finding)) ? { ...finding, certainty: "certain" } : finding;
    const fixableFindings = scanner.scan().findings.map(applyConfirmation).filter(isFixable);
    for (const path of new Set([...fixableFindings.map((finding) => finding.path), ...errorMatcher.paths])) {
      const getFixableFindings = (): ScanFinding[] =>
        [...scanner.scanFile(path).map(applyConfirmation), ...errorMatcher.getConfirmedFindings(path)].filter(
          isFixable,
        );
      for (const rewrite of iterateRewrites(scanner, path, getFixableFindings)) {
        const file = await this.readEditableFile(path);
        const rewrittenSet = file && this.applyFileEdits(editSet, [{ ...rewrite, file }], "rule");
        if (!rewrittenSet) break;
        originalTexts.set(path, file.text);
        editSet = rewrittenSet;
      }
    }
    return this.formatEdits(base, editSet);
  }

  /** Sorts and formats the lines in which `editSet` differs from `base`. Returns `editSet` itself if nothing changes. */
  async formatEdits(base: EditSet, editSet: EditSet): Promise<EditSet> {
    const { formatter } = this;
    if (!formatter) return editSet;
    const files = new Map(editSet.files);
    let isChanged = false;
    await pLimit(MAX_CONCURRENT_FORMAT_COUNT).map(editSet.files, async ([path, editedText]) => {
      const previousText = base.files.get(path)?.text ?? editedText.originalText;
      const file = previousText === editedText.text ? undefined : await this.readEditableFile(path);
      if (!file) return;
      for (const role of ["sorter", "formatter"] as const) {
        const { text, lineMap } = files.get(path) ?? editedText;
        const edits = await formatter.formatEdits(role, path, previousText, text);
        const result = edits.length > 0 && validateEdits(this.scanner.parseSyntax, { path, text, edits, by: "rule" });
        const bytes = result && "text" in result && file.encode(result.text);
        if (!bytes) continue;
        files.set(path, { ...editedText, text: result.text, bytes, lineMap: updateLineMap(text, lineMap, edits) });
        isChanged = true;
      }
    });
    const formattedSet = isChanged ? { ...editSet, files } : editSet;
    this.synchronizeScanner(formattedSet);
    return formattedSet;
  }
}
