import type { ScanFinding, Scanner } from "../../scan/types.js";
import { readProject } from "../../project/project.js";
import { decodeSource } from "../../python/syntax/source-file.js";
import { rewriteFile } from "../../rules/apply-rules.js";
import { ErrorMatcher } from "../../rules/error-matcher.js";
import type { TestChange } from "../../test-runs/types.js";
import { locateReleases, openRevisionScanner } from "./breaking-changes.js";
import { isPythonFile, type FileChanges, type Overlay } from "./file-changes.js";
import type { ContractWorkspace } from "../contract-workspace.js";
import type { ContractReport } from "../schema.js";

/** Applies the migration rules of the upgraded packages to the locked versions of the tests that have since changed. */
export class RuleReplay {
  /** The locked files that the rules rewrote. */
  readonly rewrittenTexts = new Map<string, string>();
  /** The library symbols that the locked tests use and that the upgrade affects. */
  readonly symbols: string[] = [];

  private constructor(
    private readonly scanner: Scanner,
    private readonly lockedFiles: Map<string, Buffer>,
  ) {}

  static async open(
    workspace: ContractWorkspace,
    changes: FileChanges,
    versionChanges: ContractReport["moves"],
  ): Promise<RuleReplay> {
    const overlay = await changes.createLockedOverlay(
      (file) => isPythonFile(file) && changes.protectedFiles.isProtected(file),
    );
    const lockedFiles = new Map([...overlay].flatMap(([file, bytes]) => (bytes ? [[file, bytes] as const] : [])));
    const { copy, environment } = workspace;
    const project = await readProject({ root: copy.root, folder: copy.source.folder });
    const declaredChanges = versionChanges.flatMap(({ name, from, to }) =>
      from && to && project.declarations.some((declaration) => declaration.name === name) ? [{ name, from, to }] : [],
    );
    const upgrades = await Promise.all(
      declaredChanges.map(async (change) => (await locateReleases(project, environment, change)).upgrade),
    );
    const scanner = await openRevisionScanner(workspace, changes.activeRevision.revision, upgrades, lockedFiles);
    const replay = new RuleReplay(scanner, lockedFiles);
    replay.rewrite();
    return replay;
  }

  get overlay(): Overlay {
    return new Map(
      [...this.lockedFiles].flatMap(([file, bytes]) => {
        const rewritten = this.rewrittenTexts.has(file)
          ? decodeSource(bytes).encode(this.rewrittenTexts.get(file) ?? "")
          : undefined;
        return rewritten ? [[file, rewritten] as const] : [];
      }),
    );
  }

  /** A regression can confirm a possible finding. Returns whether the rules made further edits. */
  recordFailures(broken: readonly TestChange[]): boolean {
    const tests = broken.map((test) => ({ ...test, outcome: test.after }));
    this.scanner.recordTestRun("after", { tests, failures: [], warnings: [] });
    return this.rewrite(broken.flatMap(({ error }) => error ?? []));
  }

  close(): void {
    this.scanner.dispose();
  }

  private rewrite(errors: readonly string[] = []): boolean {
    const errorMatcher = new ErrorMatcher(this.scanner, errors);
    let hasEdited = false;
    for (const file of this.lockedFiles.keys()) {
      const collectFindings = (): ScanFinding[] => {
        const findings = [...this.scanner.scanFile(file), ...errorMatcher.getConfirmedFindings(file)];
        this.symbols.push(...findings.map(({ symbol }) => symbol));
        return findings;
      };
      const rewrite = rewriteFile(this.scanner, file, collectFindings);
      if (!rewrite) continue;
      this.rewrittenTexts.set(file, rewrite.text);
      hasEdited = true;
    }
    return hasEdited;
  }
}
