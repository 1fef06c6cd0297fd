import { readdir } from "node:fs/promises";
import pLimit from "p-limit";
import { validateResponseEdits, type SentFile, type ValidatedFileEdit } from "../../agent/guard/validate-response.js";
import type { TestFileScope } from "../../agent/guard/test-edits.js";
import { readEntries, type ReadableSources } from "../../agent/source-reader.js";
import type { ValidationContext } from "../../agent/guard/types.js";
import { ApiContextBuilder } from "../../agent/api-context.js";
import {
  createFixRequest,
  findEnclosingStatements,
  type FixRequest,
  type FixRequestMetadata,
} from "../../agent/fix-request.js";
import type { FixRequestRecord } from "../../agent/record.js";
import type { AgentSession, ResponseEdits } from "../../agent/session.js";
import { findOwningDistribution } from "../../environments/venv/distribution-metadata.js";
import { readReleaseNotes } from "../../environments/planning/release-notes.js";
import type { Environment } from "../../environments/types.js";
import type { ScanFinding, ProjectFile } from "../../scan/types.js";
import { getTopLevelModule } from "../../python/semantics/inferred-value.js";
import { findImports, type Import } from "../../python/semantics/imports.js";
import { findCompileError } from "../../test-runs/runtime-symbol-lookup.js";
import { isTestPath } from "../../python/syntax/source-file.js";
import { isTestModule } from "../../python/weakening/find-weakening.js";
import { createFilePatch } from "../../system/diffs.js";
import { applyEdits, getLineNumber } from "../../system/text-edits.js";
import { listTrackedSourceFiles } from "../../workspace/tracked-sources.js";
import type { FileEdit } from "../edits/edit-set-builder.js";
import { formatCount, truncateText } from "../../system/text-format.js";
import type { UpgradeAttempt } from "../upgrade-attempt.js";
import { createLineFinding } from "./agent-failure-sites.js";
import { getOriginalLine, toOriginalPosition, withResolvedFindings, type EditSet } from "../edits/edit-set.js";

const MAX_CONCURRENT_FILE_COUNT = 4;
const MAX_RELEASE_NOTE_COUNT = 8;
const MAX_PATCH_CHARACTERS = 4000;

/** A location to request a fix for. Its line refers to the file's current text. */
export interface AgentFixTarget extends Omit<FixRequestMetadata, "modules" | "api" | "upgrades"> {
  kind: FixRequestRecord["kind"];
  /** The findings that an accepted edit resolves. */
  findings: ScanFinding[];
}

/** A request, with the state that its line numbers refer to. */
interface SentRequest {
  request: FixRequest;
  findings: ScanFinding[];
  editSet: EditSet;
}

export interface AgentFixResult {
  editSet: EditSet;
  requestRecords: FixRequestRecord[];
}

/** Sends a batch of fix requests to the model, and builds one edit set from the validated responses. */
export class AgentFixSession {
  readonly requestRecords: FixRequestRecord[] = [];
  /** The lines that responses have replaced, as `path:line` in the unedited file. */
  private readonly replacedLineKeys = new Set<string>();
  /** A response may edit any file that it read, so responses are validated and applied one at a time. */
  private readonly runExclusively = pLimit(1);
  private trackedPaths: Promise<string[]> | undefined;

  private constructor(
    private readonly attempt: UpgradeAttempt,
    private readonly agent: AgentSession,
    private readonly environment: Environment,
    readonly apiContext: ApiContextBuilder,
    private accumulatedEditSet: EditSet,
  ) {}

  /** The base edit set with the responses so far. */
  get editSet(): EditSet {
    return this.accumulatedEditSet;
  }

  /** Calls `requestFileFixes` concurrently for the editable files in `paths`, then applies the rules again. */
  static async run(
    attempt: UpgradeAttempt,
    base: EditSet,
    environment: Environment,
    paths: readonly string[],
    requestFileFixes: (fixSession: AgentFixSession, path: string) => Promise<void>,
  ): Promise<AgentFixResult> {
    const { context, builder } = attempt;
    const isEditable = async (path: string): Promise<boolean> =>
      /\.pyi?$/.test(path) && (await builder.readEditableFile(path)) !== undefined;
    const editableFlags = await Promise.all(paths.map(isEditable));
    const files = paths.filter((_, index) => editableFlags[index]).sort();
    if (!context.agent || files.length === 0) return { editSet: base, requestRecords: [] };
    const installedModules = (await readdir(environment.sitePackages))
      .filter((entry) => /^\w+(?:\.py)?$/.test(entry))
      .map(getTopLevelModule);
    const fixSession = new AgentFixSession(
      attempt,
      context.agent,
      environment,
      new ApiContextBuilder(builder.scanner, installedModules),
      base,
    );
    const { requestRecords } = fixSession;
    await context.reporter.runStage(
      "agent",
      () => pLimit(MAX_CONCURRENT_FILE_COUNT).map(files, (path) => requestFileFixes(fixSession, path)),
      () =>
        `${formatCount(requestRecords.length, "request")} sent, ${requestRecords.filter(hasEditedOutcome).length} edited`,
    );
    const editSet = requestRecords.some(hasEditedOutcome)
      ? await builder.applyRules(fixSession.editSet, ({ severity }) => severity === "breaking")
      : fixSession.editSet;
    return { editSet, requestRecords };
  }

  /** Records that, according to the model, `findings` need no edit. */
  markUnchanged(findings: readonly ScanFinding[]): void {
    const originalFindings = findings.map((finding) => toOriginalPosition(this.editSet, finding));
    this.accumulatedEditSet = withResolvedFindings(this.editSet, originalFindings, "unchanged");
  }

  /** Returns the redacted diff from `previousText` to the current text of `path`. Undefined if they are equal. */
  formatEditsSince(path: string, previousText: string): string | undefined {
    const { redact } = this.attempt.context.reporter;
    const text = this.editSet.files.get(path)?.text ?? previousText;
    const patch = text !== previousText && createFilePatch(path, redact(previousText), redact(text));
    return patch ? truncateText(patch, MAX_PATCH_CHARACTERS) : undefined;
  }

  /** Whether an earlier response replaced `line`, which refers to the file's current text. */
  isLineReplaced(path: string, line: number): boolean {
    return this.replacedLineKeys.has(this.getOriginalLineKey(path, line));
  }

  async requestFix({ kind, findings, ...metadata }: AgentFixTarget): Promise<FixRequestRecord | undefined> {
    const { builder, context } = this.attempt;
    const file = builder.scanner.getFile(metadata.path);
    if (!file) return undefined;
    const sentRequest = { request: this.createRequest(file, metadata, findings), findings, editSet: this.editSet };
    sentRequest.request.releaseNotes = await this.findReleaseNotes(file, metadata.line, findings);
    const requestRecord = await this.agent.requestFix({
      kind,
      path: metadata.path,
      line: getOriginalLine(sentRequest.editSet, metadata.path, metadata.line),
      request: sentRequest.request,
      readEntries: async (entries) => readEntries(await this.getReadableSources(sentRequest), entries),
      applyEdits: (edits) => this.runExclusively(() => this.applyResponseEdits(sentRequest, edits)),
      signal: context.signal,
    });
    if (requestRecord) context.reporter.reportProgress("agent", this.requestRecords.push(requestRecord), null);
    return requestRecord;
  }

  private createRequest(
    file: ProjectFile,
    metadata: Omit<AgentFixTarget, "kind" | "findings">,
    findings: ScanFinding[],
  ): FixRequest {
    const { apiContext, attempt } = this;
    const { scanner } = attempt.builder;
    const { path } = file;
    const fileFindings = scanner.scanFile(path);
    const root = scanner.parseSyntax(file.text);
    const { reporter } = attempt.context;
    const baseRequest = createFixRequest({ ...metadata, modules: [] }, root, reporter.redact);
    const nearbyFindings = fileFindings.filter(({ line }) =>
      baseRequest.lines.some((sentLine) => sentLine.line === line),
    );
    const undescribedFindings = nearbyFindings.filter(
      ({ line, source, message }) => line !== metadata.line || (source !== "run" && !metadata.note.includes(message)),
    );
    const api = apiContext
      .collectNearbyNotes(file, metadata.line, undescribedFindings)
      .filter((apiNote) => !metadata.note.includes(apiNote))
      .map(reporter.redact);
    return {
      ...baseRequest,
      api,
      upgrades: apiContext.formatUpgrades(),
      modules: apiContext.listImportableModules(file, [...findings, ...nearbyFindings]),
    };
  }

  /** Returns the changelog entries of the libraries of `findings` that mention a name in the statement at `line`. */
  private async findReleaseNotes(
    file: ProjectFile,
    line: number,
    findings: ScanFinding[],
  ): Promise<string[] | undefined> {
    const { builder, context } = this.attempt;
    const usedNames = new Set(
      findEnclosingStatements(file.root, line)
        .at(-1)
        ?.text.match(/[A-Za-z_]\w+/g),
    );
    const upgrades = builder.scanner.upgrades.filter(({ name }) => findings.some(({ library }) => library === name));
    const releaseNotes = await Promise.all(
      upgrades.map((upgrade) => readReleaseNotes(this.environment.sitePackages, upgrade, usedNames)),
    );
    const notes = releaseNotes.flatMap(({ name, entries }) =>
      entries.map(({ version, text }) => context.reporter.redact(`${name} ${version}: ${text}`)),
    );
    return notes.length > 0 ? notes.slice(0, MAX_RELEASE_NOTE_COUNT) : undefined;
  }

  private async getReadableSources({ request, editSet }: SentRequest): Promise<ReadableSources> {
    const { newCopy, reporter } = this.attempt.context;
    return {
      paths: new Set([request.path, ...(await (this.trackedPaths ??= listTrackedSourceFiles(newCopy)))]),
      readText: (path) => this.readEditableText(editSet, path),
      readSymbol: (name) => this.apiContext.readSymbol(name, reporter.redact),
      redact: reporter.redact,
    };
  }

  /** Returns undefined for a file that the trial must not edit, such as one that the user rejected. */
  private async readEditableText(editSet: EditSet, path: string): Promise<string | undefined> {
    const file = await this.attempt.builder.readEditableFile(path);
    return file && (editSet.files.get(path)?.text ?? file.text);
  }

  private async openSentFile(
    { request, findings, editSet }: SentRequest,
    { isSingleEdit, readResults }: ResponseEdits,
    path: string,
  ): Promise<SentFile | undefined> {
    const { apiContext, environment, attempt } = this;
    const { scanner } = attempt.builder;
    const sentText = await this.readEditableText(editSet, path);
    const file = scanner.getFile(path);
    if (!file || sentText === undefined) return undefined;
    const fileFindings = scanner.scanFile(path);
    const root = scanner.parseSyntax(file.text);
    const reexportedNames = new Set(
      findImports(root).flatMap(({ name, alias = name }) => (alias && file.isImportedElsewhere(alias) ? [alias] : [])),
    );
    // The model may use a name that it saw in any file, such as a function that the same response calls.
    const visibleLines = [request, ...readResults.flatMap(({ excerpts = [] }) => excerpts)].flatMap(
      ({ lines }) => lines,
    );
    const context = [...request.context, ...visibleLines.map(({ text }) => text)];
    const isTestFile = isTestPath(path) || isTestModule(path) || path === request.test?.path;
    return {
      sentText,
      currentText: file.text,
      testScope: isTestFile && !isSingleEdit ? this.getTestFileScope(path, fileFindings) : undefined,
      createContext: (lines) => {
        const nearbyFindings = fileFindings.filter(({ line }) => lines.some((sentLine) => sentLine.line === line));
        const modules = apiContext.listImportableModules(file, [...findings, ...nearbyFindings]);
        return {
          path,
          request: { lines, context, modules: [...modules, ...request.modules] },
          root,
          read: scanner.parseSyntax,
          upgradedModules: apiContext.listUpgradedModules(fileFindings),
          symbols: nearbyFindings.map(({ symbol }) => symbol),
          lookUp: (name) => apiContext.lookUp(name),
          isImportedElsewhere: (name) => reexportedNames.has(name),
          compile: (text) => findCompileError(environment, path, text, attempt.context.signal),
        };
      },
    };
  }

  private getTestFileScope(path: string, fileFindings: readonly ScanFinding[]): TestFileScope {
    const { scanner } = this.attempt.builder;
    return {
      libraryLines: new Set(scanner.upgrades.flatMap(({ name }) => scanner.getLibraryUsage(name).lines[path] ?? [])),
      // A traceback also produces findings, and a failed assertion is no use of the library.
      flaggedLines: new Set(fileFindings.filter(({ source }) => source !== "run").map(({ line }) => line)),
    };
  }

  private async applyResponseEdits(
    sentRequest: SentRequest,
    responseEdits: ResponseEdits,
  ): Promise<{ diff: string } | { refusal: string }> {
    const { builder, context } = this.attempt;
    const { proposals, readResults } = responseEdits;
    const sentExcerpts = [sentRequest.request, ...readResults.flatMap(({ excerpts = [] }) => excerpts)];
    const validatedEdits = await validateResponseEdits(proposals, sentExcerpts, (path) =>
      this.openSentFile(sentRequest, responseEdits, path),
    );
    if ("refusal" in validatedEdits) return validatedEdits;

    const { path: requestedPath, line: requestedLine } = sentRequest.request;
    const includesRequestedLine = proposals.some(
      ({ path, startLine, endLine }) =>
        path === requestedPath && startLine <= requestedLine && requestedLine <= endLine,
    );
    const fileEdits: FileEdit[] = [];
    const replacedLineKeys: string[] = [];
    for (const validatedEdit of validatedEdits) {
      const { path, request } = validatedEdit.context;
      const replacedLines = request.lines
        .map(({ line }) => line)
        .filter((line) =>
          validatedEdit.proposals.some(({ startLine, endLine }) => startLine <= line && line <= endLine),
        );
      replacedLineKeys.push(...replacedLines.map((line) => this.getOriginalLineKey(path, line)));
      const file = await builder.readEditableFile(path);
      if (!file) return { refusal: `${path} cannot be edited.` };
      const requestedFindings = includesRequestedLine && path === requestedPath ? sentRequest.findings : [];
      fileEdits.push({
        file,
        edits: validatedEdit.edits,
        fixedFindings: this.listFixedFindings(sentRequest, validatedEdit, replacedLines, requestedFindings),
        requirements: await this.findUndeclaredDependencies(validatedEdit.imports, validatedEdit.context),
      });
    }
    // `markUnchanged` runs concurrently, so there must be no `await` between reading the edit set and replacing it.
    const editSet = builder.applyFileEdits(this.editSet, fileEdits, "agent");
    if (!editSet) return { refusal: "The file's encoding cannot represent a character of the response." };
    this.accumulatedEditSet = editSet;
    for (const key of replacedLineKeys) this.replacedLineKeys.add(key);
    const { redact } = context.reporter;
    const patches = validatedEdits.map(({ context: { path, root }, edits }) =>
      createFilePatch(path, redact(root.text), redact(applyEdits(root.text, edits))),
    );
    return { diff: patches.join("") };
  }

  /** Never returns an empty list: a resolved finding is what attributes a file's edit to the model. */
  private listFixedFindings(
    { request, findings, editSet }: SentRequest,
    { context: { path, root }, edits }: ValidatedFileEdit,
    replacedLines: readonly number[],
    requestedFindings: readonly ScanFinding[],
  ): ScanFinding[] {
    const isRewritten = (finding: ScanFinding): boolean =>
      replacedLines.includes(finding.line) &&
      edits.some(({ start, end }) => start < finding.end && finding.start < end);
    const toCurrentPosition = (finding: ScanFinding): ScanFinding => {
      const originalLine = getOriginalLine(editSet, path, finding.line);
      const isShifted = getOriginalLine(this.editSet, path, finding.line) !== originalLine;
      const line = isShifted ? (this.editSet.files.get(path)?.lineMap.indexOf(originalLine) ?? -1) + 1 : finding.line;
      return { ...finding, line, endLine: line + finding.endLine - finding.line };
    };
    const fixedFindings = [
      ...requestedFindings.map(toCurrentPosition),
      ...this.attempt.builder.scanner
        .scanFile(path)
        .filter((finding) => finding.certainty === "certain" && isRewritten(finding)),
    ];
    if (fixedFindings.length > 0) return fixedFindings;
    const line = getLineNumber(root.text, edits.at(-1)?.start ?? 0);
    const message = `Edited together with ${request.path}:${request.line}. ${findings[0]?.message ?? ""}`.trim();
    const { library = "", severity = "breaking" } = findings[0] ?? {};
    return [{ ...createLineFinding(root.text, { path, line, message, symbol: request.symbol, library }), severity }];
  }

  /**
   * A package that is installed in the test environment must still be declared before the edited code may import it.
   */
  private async findUndeclaredDependencies(
    imports: Import[],
    { root, upgradedModules }: ValidationContext,
  ): Promise<string[]> {
    const knownModules = [...upgradedModules, ...findImports(root).map(({ module }) => module)].map(getTopLevelModule);
    const topLevelModules = imports
      .map(({ module }) => getTopLevelModule(module))
      .filter((topLevelModule) => !knownModules.includes(topLevelModule));
    const files = topLevelModules.flatMap((topLevelModule) => [
      `${topLevelModule}/__init__.py`,
      `${topLevelModule}.py`,
    ]);
    return (await Promise.all(files.map((file) => findOwningDistribution(this.environment, file)))).filter(
      (name) => name !== undefined,
    );
  }

  private getOriginalLineKey(path: string, line: number): string {
    return `${path}:${getOriginalLine(this.editSet, path, line)}`;
  }
}

export function hasEditedOutcome({ outcome }: FixRequestRecord): boolean {
  return outcome === "edited";
}

/** Records that the edits of `requestRecords` were reverted. */
export function markReverted(requestRecords: readonly FixRequestRecord[]): void {
  for (const requestRecord of requestRecords.filter(hasEditedOutcome)) requestRecord.outcome = "undone";
}
