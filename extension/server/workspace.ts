import { fileURLToPath } from "node:url";
import type { Connection, TextDocuments } from "vscode-languageserver/node";
import type { TextDocument } from "vscode-languageserver-textdocument";
import type { DisplayedFinding, ProjectScanConfig } from "../../engine/api/editor/common.js";
import { computeHashKey, toErrorInfo, WatchedProject } from "../../engine/api/editor/watched-project.js";
import { toLspDiagnostic } from "./lsp-conversion.js";
import type { NotebookText } from "./notebook-text.js";
import { COUNTS_NOTIFICATION, type FindingCounts, type ListedFinding } from "./protocol.js";

/** The watched projects and their published diagnostics. */
export class Workspace {
  private projects: WatchedProject[] = [];
  /** A digest of the currently published diagnostics, by URI. */
  private readonly publishedDigests = new Map<string, string>();
  /** The open notebooks, by absolute path. */
  private readonly notebooks = new Map<string, NotebookText>();

  constructor(
    private readonly connection: Connection,
    private readonly documents: TextDocuments<TextDocument>,
  ) {}

  /** Reuses each project whose configuration is unchanged. */
  async setProjects(configs: ProjectScanConfig[]): Promise<void> {
    const nextProjects: WatchedProject[] = [];
    for (const config of configs) {
      const previous = this.findProject(config.directory);
      const project =
        previous && computeHashKey(previous.config) === computeHashKey(config)
          ? previous
          : await this.openProject(config, previous);
      if (project) nextProjects.push(project);
    }
    for (const project of this.projects) if (!nextProjects.includes(project)) project.scanner.dispose();
    const newProjects = nextProjects.filter((project) => !this.projects.includes(project));
    // A file belongs to the innermost project that contains it.
    this.projects = nextProjects.sort((a, b) => b.config.directory.length - a.config.directory.length);
    const openTexts = [
      ...this.documents.all().map((document) => [fileURLToPath(document.uri), document.getText()] as const),
      ...[...this.notebooks].map(([absolutePath, { text }]) => [absolutePath, text] as const),
    ];
    for (const [absolutePath, text] of openTexts) {
      for (const project of newProjects) {
        const file = project.toProjectPath(absolutePath);
        if (file) project.setText(file, text);
      }
    }
    this.scanAll();
  }

  findProject(directory: string): WatchedProject | undefined {
    return this.projects.find(({ config }) => config.directory === directory);
  }

  locateFile(uri: string): { project: WatchedProject; file: string } | undefined {
    for (const project of this.projects) {
      const file = project.toProjectPath(fileURLToPath(uri));
      if (file) return { project, file };
    }
    return undefined;
  }

  /**
   * An undefined `text` reverts to the file on disk. Rescans only this file, so that diagnostics keep up with typing.
   */
  setText(uri: string, text: string | undefined): void {
    const { project, file } = this.locateFile(uri) ?? {};
    if (!project || !file) return;
    project.setText(file, text);
    project.scanEditedFile(file);
    this.publishDiagnostics(project, file);
  }

  /** An undefined `notebook` reverts to the file on disk. Diagnostics are published by the next `scanAll`. */
  setNotebook(uri: string, notebook: NotebookText | undefined): void {
    if (notebook) this.notebooks.set(fileURLToPath(uri), notebook);
    else this.notebooks.delete(fileURLToPath(uri));
    const { project, file } = this.locateFile(uri) ?? {};
    if (!project || !file) return;
    project.setText(file, notebook?.text);
    project.scanEditedFile(file);
  }

  listFindings(directory: string): ListedFinding[] {
    const project = this.findProject(directory);
    if (!project) return [];
    return [...project.findingsByFile].flatMap(([file, findings]) => this.mapToCells(project, file, findings));
  }

  /** Rescans every file, because a change in one may affect name resolution in another. */
  scanAll(): void {
    const publishedUris = new Set<string>();
    for (const project of this.projects) {
      project.scanAll();
      const byLibrary: FindingCounts["byLibrary"] = {};
      for (const [file, findings] of project.findingsByFile) {
        for (const { library } of findings) byLibrary[library] = (byLibrary[library] ?? 0) + 1;
        const owningProject = this.locateFile(project.getFileUri(file))?.project;
        if (owningProject === project) for (const uri of this.publishDiagnostics(project, file)) publishedUris.add(uri);
      }
      const { directory } = project.config;
      const locations = this.listFindings(directory).map((finding) => [
        [finding.path, finding.cell, finding.line, finding.column, finding.endLine, finding.endColumn],
        [finding.symbol, finding.severity, finding.certainty],
      ]);
      this.sendCounts({ directory, byLibrary, digest: computeHashKey(locations) });
    }
    for (const uri of [...this.publishedDigests.keys()].filter((publishedUri) => !publishedUris.has(publishedUri))) {
      this.publishedDigests.delete(uri);
      void this.connection.sendDiagnostics({ uri, diagnostics: [] });
    }
  }

  private async openProject(config: ProjectScanConfig, previous?: WatchedProject): Promise<WatchedProject | undefined> {
    try {
      return await WatchedProject.open(config, previous);
    } catch (error) {
      const errorInfo = toErrorInfo(error);
      if (!errorInfo) this.connection.console.error(error instanceof Error ? String(error.stack) : String(error));
      this.sendCounts({
        directory: config.directory,
        byLibrary: {},
        errorMessage: errorInfo ? `${errorInfo.message} ${errorInfo.next}` : String(error),
      });
      return undefined;
    }
  }

  /** Returns the URIs that it published to: the file's, and those of an open notebook's cells. */
  private publishDiagnostics(project: WatchedProject, file: string): string[] {
    const fileUri = project.getFileUri(file);
    const findings = this.mapToCells(project, file, project.getVisibleFindings(file));
    const findingsByUri = Map.groupBy(findings, ({ cell }) => cell?.uri ?? fileUri);
    const uris = [...new Set([fileUri, ...findingsByUri.keys()])];
    for (const uri of uris) {
      const diagnostics = (findingsByUri.get(uri) ?? []).map((finding) => toLspDiagnostic(project, finding));
      const digest = computeHashKey(diagnostics);
      if (this.publishedDigests.get(uri) !== digest) void this.connection.sendDiagnostics({ uri, diagnostics });
      this.publishedDigests.set(uri, digest);
    }
    return uris;
  }

  private mapToCells(
    project: WatchedProject,
    file: string,
    findings: DisplayedFinding[],
  ): (DisplayedFinding & ListedFinding)[] {
    const notebook = this.notebooks.get(fileURLToPath(project.getFileUri(file)));
    return notebook ? findings.map((finding) => notebook.mapToCell(finding)) : findings;
  }

  private sendCounts(counts: FindingCounts): void {
    void this.connection.sendNotification(COUNTS_NOTIFICATION, counts);
  }
}
