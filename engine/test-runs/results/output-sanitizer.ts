import { existsSync } from "node:fs";
import path from "node:path";
import type { Environment } from "../../environments/types.js";
import { getRelativePath } from "../../system/files.js";
import type { Redactor } from "../../system/redaction/redactor.js";
import type { WorkingCopy } from "../../workspace/working-copy.js";
import { getTestFunctionId } from "../test-ids.js";
import type { Failure, StackFrame, RunWarning } from "../types.js";
import type { RawFailure } from "./probe-events.js";

/** A frame as Python prints it, or as pytest does. */
const PRINTED_FRAME = /^[ |]*File "(.{1,1000}?)", line (\d+), in (\S+)|^(\S{1,1000}\.py):(\d+): (?:in (\S+))?/gm;
const MAX_PRINTED_FRAME_COUNT = 60;

/** Removes secrets and run-specific paths from the output of a test run. */
export class OutputSanitizer {
  private readonly locationCache = new Map<string, Pick<StackFrame, "path" | "origin">>();

  constructor(
    private readonly copy: WorkingCopy,
    private readonly environment: Environment,
    private readonly redact: Redactor,
    private readonly directories: { working: string; temporary: string },
  ) {}

  sanitizeText(text: string): string {
    const libraryDirectory = path.dirname(this.environment.sitePackages);
    return this.redact(text.replaceAll(this.copy.root + path.sep, "").replaceAll(libraryDirectory + path.sep, ""));
  }

  sanitizeFailure({ error, frames, output }: RawFailure): Failure {
    const rawFrames = frames.length > 0 ? frames : parsePrintedFrames(output);
    return {
      error: this.sanitizeText(error),
      frames: rawFrames.map(([file, line, name]) => ({ ...this.getLocation(file), line, function: name })),
      output: this.sanitizeText(output),
    };
  }

  sanitizeWarning({ category, message, path, line, issuer, callee }: Required<RunWarning>): RunWarning {
    const [location, calleeLocation] = [this.getLocation(issuer), this.getLocation(callee)];
    return {
      category,
      message: this.sanitizeText(message),
      path,
      line,
      ...(location.origin === "library" && { issuer: location.path }),
      ...(calleeLocation.origin === "library" && { callee: calleeLocation.path }),
    };
  }

  /** Test ids stay unique even if their parameters differed only by a secret. */
  sanitizeTestIds<Test extends { id: string }>(tests: readonly Test[]): Test[] {
    const { root, persistentDirectory } = this.copy;
    const placeholders = Object.entries({
      "<root>": root,
      "<home>": persistentDirectory,
      "<tmp>": this.directories.temporary,
    });
    const replacements = placeholders.flatMap(([name, directory]) => [
      [directory, name] as const,
      [escapeTestId(directory), name] as const,
    ]);
    const idCounts = new Map<string, number>();
    return tests.map((test) => {
      const name = getTestFunctionId(test.id);
      const parameters = test.id.slice(name.length);
      if (!parameters) return test;
      const id = name + this.redact(replacements.reduce((text, [from, to]) => text.replaceAll(from, to), parameters));
      const previousCount = idCounts.get(id) ?? 0;
      idCounts.set(id, previousCount + 1);
      return { ...test, id: previousCount > 0 ? `${id}#${previousCount + 1}` : id };
    });
  }

  private getLocation(file: string): Pick<StackFrame, "path" | "origin"> {
    const location = this.locationCache.get(file) ?? this.resolveLocation(file);
    this.locationCache.set(file, location);
    return location;
  }

  private resolveLocation(file: string): Pick<StackFrame, "path" | "origin"> {
    const libraryPath = /(?:^|.*[\\/])(?:site|dist)-packages[\\/](.+)/.exec(file)?.[1];
    if (libraryPath) return { path: libraryPath.replaceAll("\\", "/"), origin: "library" };
    const absolutePath = path.resolve(this.directories.working, file);
    const relativePath = getRelativePath(this.copy.root, absolutePath);
    if (relativePath && existsSync(absolutePath)) return { path: relativePath, origin: "project" };
    // Compiled modules report the source paths that they had at build time.
    const [topLevelName = "", ...subpath] = file.split(/[\\/]/);
    const isCompiledModule =
      /^\w+$/.test(topLevelName) &&
      subpath.length > 0 &&
      existsSync(path.join(this.environment.sitePackages, topLevelName));
    return isCompiledModule
      ? { path: [topLevelName, ...subpath].join("/"), origin: "library" }
      : { path: file, origin: "other" };
  }
}

function parsePrintedFrames(output: string): RawFailure["frames"] {
  return [...output.matchAll(PRINTED_FRAME)].slice(-MAX_PRINTED_FRAME_COUNT).map((match) => {
    const [file = "", line, name = ""] = match[1] ? match.slice(1, 4) : match.slice(4);
    return [file, Number(line), name];
  });
}

/** Escapes `text` as pytest does in a test id. */
function escapeTestId(text: string): string {
  return text.replace(/[^ -[\]-~]/gu, (character) => {
    const code = character.codePointAt(0) ?? 0;
    const [letter, digits] = code < 0x100 ? ["x", 2] : code < 0x10000 ? ["u", 4] : ["U", 8];
    return character === "\\" ? "\\\\" : `\\${letter}${code.toString(16).padStart(digits, "0")}`;
  });
}
