import path from "node:path";
import { pathToFileURL } from "node:url";
import type { ScanFinding, Scanner, Upgrade } from "../../scan/types.js";
import { openScanner, type ScannerOptions } from "../../scan/scanner.js";
import { getRelativePath } from "../../system/files.js";
import {
  TrialFindingsOverlay,
  type DisplayedFinding,
  type TrialFindings,
} from "../../trial/reports/trial-findings-overlay.js";

export { getFixTitle } from "../../rules/apply-rules.js";
export { hasOverlappingRange } from "../../trial/reports/trial-findings-overlay.js";
export { formatReleaseNotesMarkdown, readReleaseNotes } from "../../environments/planning/release-notes.js";
export { toErrorInfo } from "../../system/errors.js";
export { computeHashKey } from "../../system/files.js";

/** Everything that is needed to scan a project without spawning a process. */
export interface ProjectScanConfig extends Pick<
  ScannerOptions,
  "root" | "projectDirectory" | "files" | "pythonVersion" | "packFiles"
> {
  directory: string;
  /** The absolute directories of the projects inside this one. Their files are not flagged or fixed for it. */
  nestedDirectories: string[];
  shownUpgrades: Upgrade[];
  /** Upgrades whose findings are counted for the Dependencies view, but get no diagnostics. */
  countedUpgrades: Upgrade[];
  trialFindings: TrialFindings[];
}

/** One project's findings, synchronized with the open documents. */
export class WatchedProject {
  private readonly files: Set<string>;
  /** The texts of open documents, which override the files on disk. */
  private readonly documentTexts = new Map<string, string>();
  /** Omits files without findings. Includes the findings of `config.countedUpgrades`. */
  readonly findingsByFile = new Map<string, DisplayedFinding[]>();

  private constructor(
    readonly config: ProjectScanConfig,
    readonly scanner: Scanner,
    private readonly trialOverlay: TrialFindingsOverlay,
  ) {
    this.files = new Set(config.files);
  }

  static async open(config: ProjectScanConfig, previous?: WatchedProject): Promise<WatchedProject> {
    const scanner = await openScanner({ ...config, upgrades: [...config.shownUpgrades, ...config.countedUpgrades] });
    return new WatchedProject(
      config,
      scanner,
      new TrialFindingsOverlay(scanner, config.root, config.trialFindings, previous?.trialOverlay),
    );
  }

  /** Returns `file` relative to the root, or undefined if it is ignored or outside this project. */
  toProjectPath(file: string): string | undefined {
    const relativePath = getRelativePath(this.config.root, file);
    return relativePath !== undefined &&
      this.files.has(relativePath) &&
      getRelativePath(this.config.directory, file) &&
      !this.isInNestedProject(relativePath)
      ? relativePath
      : undefined;
  }

  getFileUri(file: string): string {
    return pathToFileURL(path.join(this.config.root, file)).href;
  }

  /** An undefined `text` reverts to the file on disk. */
  setText(file: string, text: string | undefined): void {
    if (text === undefined) this.documentTexts.delete(file);
    else this.documentTexts.set(file, text);
    this.scanner.update(file, text);
  }

  /** Reads the file again, from the editor if it is open there. */
  reloadFile(file: string): void {
    this.scanner.update(file, this.documentTexts.get(file));
  }

  scanEditedFile(file: string): void {
    this.storeFindings(file, this.scanner.scanIncrementally(file));
  }

  scanAll(): void {
    const scannedByFile = Map.groupBy(this.scanner.scan().findings, (finding) => finding.path);
    this.findingsByFile.clear();
    for (const file of new Set([...this.trialOverlay.files, ...scannedByFile.keys()]))
      this.storeFindings(file, scannedByFile.get(file) ?? []);
  }

  /** Returns the findings in `file` that belong to `config.shownUpgrades`. */
  getVisibleFindings(file: string, displayedFindings = this.findingsByFile.get(file) ?? []): DisplayedFinding[] {
    return displayedFindings.filter((finding) => this.getTargetVersion(finding.library) !== undefined);
  }

  getTargetVersion(library: string): string | undefined {
    return this.config.shownUpgrades.find(({ name }) => name === library)?.to;
  }

  mergeTrialFindings(file: string, findings: readonly ScanFinding[]): DisplayedFinding[] {
    return this.trialOverlay.getDisplayedFindings(file, () => this.scanner.getText(file) ?? "", findings);
  }

  private isInNestedProject(file: string): boolean {
    const { root, nestedDirectories } = this.config;
    return nestedDirectories.some((directory) => getRelativePath(directory, path.join(root, file)) !== undefined);
  }

  private storeFindings(file: string, findings: readonly ScanFinding[]): void {
    const displayedFindings = this.isInNestedProject(file) ? [] : this.mergeTrialFindings(file, findings);
    if (displayedFindings.length > 0) this.findingsByFile.set(file, displayedFindings);
    else this.findingsByFile.delete(file);
  }
}
