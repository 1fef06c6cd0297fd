import { realpath } from "node:fs/promises";
import path from "node:path";
import type { Environment } from "../../environments/types.js";
import { readIndexSettings } from "../../environments/uv/indexes.js";
import { installTool, runInstalledTool, type ToolInstallation } from "../../environments/uv/tools.js";
import { getExactVersion, isVersion, satisfiesSpecifier } from "../../project/requirements/versions.js";
import { findEditedLines, mergeFormattedLines } from "../../python/editing/formatting.js";
import { detectLineEnding } from "../../python/editing/whitespace.js";
import { lazy, memoize } from "../../python/syntax/memoize.js";
import { computeEdits, splitLines } from "../../system/diffs.js";
import type { TextEdit } from "../../system/text-edits.js";
import { getFirstLine, truncateText } from "../../system/text-format.js";
import type { TrialContext } from "../trial-context.js";
import { findStyleTools, type StyleTool } from "./style-tools.js";

const TOOL_TIMEOUT_SECONDS = 120;
const MAX_ERROR_LENGTH = 200;
const IMPORT_LINE_PATTERN = /^\s*(?:from|import)\s.*|^\s*\w+(?: as \w+)?,\s*$/gm;

/** Runs the project's import sorter and formatter on edited lines. A tool that fails changes nothing. */
export class ProjectFormatter {
  private readonly failedTools = new Set<string>();
  private readonly getIndexSettings = lazy(() => readIndexSettings(this.context.plan.project));
  private readonly getTools = memoize(async (directory: string): Promise<StyleTool[]> => {
    const root = await realpath(this.context.newCopy.root);
    return findStyleTools(root, directory).catch((error: Error) => {
      this.reportFailure("its configuration could not be read", error.message);
      return [];
    });
  });
  private readonly getInstallation = memoize(async (requirement: string): Promise<ToolInstallation> => {
    const { newCopy, plan, signal } = this.context;
    // Current tool versions do not run on Python older than 3.10.
    const python = satisfiesSpecifier(">=3.10", plan.interpreter.version) ? ["--python", plan.interpreter.path] : [];
    return installTool(["--isolated", "--no-build", ...python, "--from", requirement], {
      cwd: newCopy.directory,
      env: (await this.getIndexSettings()).env,
      timeoutSeconds: TOOL_TIMEOUT_SECONDS,
      signal,
    });
  });

  constructor(
    private readonly context: TrialContext,
    private readonly baselineEnvironment: Environment,
  ) {}

  /** Returns the edits of `editedText` that the project's tool for `role` makes because it differs from `previousText`. */
  async formatEdits(
    role: StyleTool["role"],
    file: string,
    previousText: string,
    editedText: string,
  ): Promise<TextEdit[]> {
    const tool = (await this.getTools(path.posix.dirname(file))).find((candidate) => candidate.role === role);
    const joinImports = (text: string): string | undefined => text.match(IMPORT_LINE_PATTERN)?.join();
    if (!tool || (role === "sorter" && joinImports(previousText) === joinImports(editedText))) return [];
    const formattedText = await this.runTool(tool, file, editedText);
    if (formattedText === undefined || formattedText === editedText) return [];
    // If the tool accepted the file before the edit, then the edit causes everything that it changes now.
    const wasFormatted = (await this.runTool(tool, file, previousText)) === previousText;
    if (role === "sorter") return wasFormatted ? computeEdits(splitLines(editedText), splitLines(formattedText)) : [];
    const text = wasFormatted
      ? formattedText
      : mergeFormattedLines(editedText, formattedText, findEditedLines(previousText, editedText));
    // Edits of tokens keep each part of a wrapped statement mapped to its original line.
    return computeEdits(splitTokens(editedText), splitTokens(text));
  }

  private async runTool(tool: StyleTool, file: string, text: string): Promise<string | undefined> {
    const { newCopy, plan, signal } = this.context;
    const requirement = tool.name + this.getSpecifier(tool);
    const toolKey = `${requirement} ${tool.role}`;
    if (this.failedTools.has(toolKey)) return undefined;
    const argv = [tool.name, ...tool.args, path.join(newCopy.root, file), "-"];
    const { exitCode, stdout, stderr } = await runInstalledTool(await this.getInstallation(requirement), argv, {
      policy: { sandbox: plan.sandbox, writablePaths: [] },
      cwd: path.join(newCopy.root, tool.directory),
      env: { PYTHONUTF8: "1" },
      input: text.replaceAll("\r\n", "\n"),
      timeoutSeconds: TOOL_TIMEOUT_SECONDS,
      signal,
    });
    // For a file that its configuration excludes, a tool may print nothing.
    if (exitCode === 0) return stdout.replace(/\r?\n/g, detectLineEnding(text)) || undefined;
    this.failedTools.add(toolKey);
    if (!tool.isOptional) this.reportFailure(`${requirement} failed`, stderr.replace(/^Traceback[^]*\n(?=\S)/, ""));
    return undefined;
  }

  private getSpecifier({ name, specifier }: StyleTool): string {
    if (specifier && getExactVersion(specifier)) return specifier;
    const { locks, declarations } = this.context.plan.project;
    const version =
      this.baselineEnvironment.freeze[name] ?? locks[0]?.entries.find((entry) => entry.name === name)?.version;
    if (version && isVersion(version) && satisfiesSpecifier(specifier ?? "", version)) return `==${version}`;
    return specifier ?? declarations.find((declaration) => declaration.name === name)?.specifier ?? "";
  }

  private reportFailure(cause: string, output: string): void {
    const { reporter } = this.context;
    const detail = truncateText(reporter.redact(getFirstLine(output.trim())), MAX_ERROR_LENGTH);
    reporter.addNotes(`Run your formatter on the edited lines. The trial did not, because ${cause}: ${detail}`);
  }
}

function splitTokens(text: string): string[] {
  return text.match(/\w+|\s+|[^]/gu) ?? [];
}
