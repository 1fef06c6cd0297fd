import { readdir, readFile, realpath, stat } from "node:fs/promises";
import path from "node:path";
import { decodeSource } from "../python/syntax/source-file.js";
import { ignoreMissingFile, getRelativePath } from "../system/files.js";
import { UptrialError } from "../system/errors.js";
import { truncateText } from "../system/text-format.js";
import type { Declaration, DirectSource, OffsetRange, SpecifierText } from "./types.js";
import { parseRequirement } from "./requirements/requirement.js";

const MAX_FILE_BYTES = 32 * 1024 * 1024;

/** The decoded text of a project file. */
export class Manifest {
  private lineStarts?: number[];

  constructor(
    /** Relative to the repository root, with symlinks resolved. */
    readonly path: string,
    /** The base directory for relative paths in the file. */
    readonly directory: string,
    readonly text: string,
  ) {}

  getLineNumber(offset: number): number {
    const starts = (this.lineStarts ??= [
      0,
      ...Array.from(this.text.matchAll(/\r\n?|\n/g), (lineBreak) => lineBreak.index + 1),
    ]);
    let [low, high] = [0, starts.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      [low, high] = (starts[middle] ?? 0) <= offset ? [middle, high] : [low, middle];
    }
    return low + 1;
  }

  createSyntaxError(line: number, reason: string): UptrialError {
    return new UptrialError(
      "unreadable",
      `${this.path}:${line}: ${reason}.`,
      "Fix that line and run the command again.",
    );
  }

  /** Parses the requirement `value`, located at `entry` in the file. */
  parseDeclaration(value: string, entry: NonNullable<Declaration["entry"]>): Declaration {
    const line = this.getLineNumber(entry.start);
    const parsed = parseRequirement(value);
    if (!parsed) throw this.createSyntaxError(line, `\`${truncateText(value.trim(), 80)}\` is not a requirement`);
    const { requirement, specifierRange } = parsed;
    const source = requirement.url ? this.resolveSource(requirement.url) : {};
    const specifierText = specifierRange && this.locateSpecifier(value, specifierRange, entry, "pep440");
    return {
      ...requirement,
      url: undefined,
      ...source,
      path: this.path,
      line,
      role: "requirement",
      specifierText,
      entry,
    };
  }

  /** Maps `specifierRange` of `value` to file offsets in `literalRange`. Undefined if escapes make the texts differ. */
  locateSpecifier(
    value: string,
    specifierRange: OffsetRange,
    literalRange: OffsetRange,
    dialect: SpecifierText["dialect"],
  ): SpecifierText | undefined {
    const offset = this.text.slice(literalRange.start, literalRange.end).indexOf(value.slice(0, specifierRange.end));
    if (offset === -1 || specifierRange.end === 0) return undefined;
    const start = literalRange.start + offset;
    return {
      start: start + specifierRange.start,
      end: start + specifierRange.end,
      text: value.slice(specifierRange.start, specifierRange.end),
      dialect,
    };
  }

  /** Creates the Python version constraint that is written as `value` within `literalRange`. */
  createPythonConstraint(
    value: string,
    specifier: string,
    literalRange: OffsetRange,
    dialect: SpecifierText["dialect"],
  ): Declaration {
    const specifierText = this.locateSpecifier(value, { start: 0, end: value.length }, literalRange, dialect);
    const line = this.getLineNumber(literalRange.start);
    return { name: "python", extras: [], specifier, path: this.path, line, role: "constraint", specifierText };
  }

  /** Creates the constraint for the bare Python `version` at offset `start`. */
  createPythonPin(version: string, start: number): Declaration {
    return this.createPythonConstraint(version, `==${version}.*`, { start, end: start + version.length }, "bare");
  }

  /** Resolves a relative `location` to a repository path (`local`). A URL or absolute path is returned as `url`. */
  resolveSource(location: string, baseDirectory = this.directory): DirectSource {
    const relativePath = location
      .replace(/^(?:file:\/*\$\{PROJECT_ROOT\}|\{root:uri\})/, ".")
      .replace(/^file:(?!\/)/, "");
    if (/^[a-z][\w+]+:/i.test(relativePath) || path.isAbsolute(relativePath)) return { url: location };
    const local = path.posix.join(baseDirectory, relativePath.replaceAll("\\", "/")).replace(/\/$/, "");
    return { local: local === "." ? "" : local };
  }
}

/** A directory of the repository. Caches files, so each is read once for all manifest formats. */
export class ProjectDirectory {
  private readonly files = new Map<string, Promise<Manifest | undefined>>();

  constructor(
    /** The repository root, with symlinks resolved. */
    readonly root: string,
    readonly path: string,
  ) {}

  /** Returns undefined if the file is missing or outside the repository. */
  read(name: string): Promise<Manifest | undefined> {
    const relativePath = path.posix.join(this.path, name);
    const pendingFile = this.files.get(relativePath) ?? this.loadFile(relativePath);
    this.files.set(relativePath, pendingFile);
    return pendingFile;
  }

  /** Returns the sorted entry names of this directory, or of its subdirectory `name`. */
  async list(name = ""): Promise<string[]> {
    return (await readdir(path.join(this.root, this.path, name)).catch(ignoreMissingFile([]))).sort();
  }

  private async loadFile(relativePath: string): Promise<Manifest | undefined> {
    const realPath = await realpath(path.join(this.root, relativePath)).catch(() => undefined);
    const repositoryPath = realPath && getRelativePath(this.root, realPath);
    const stats = repositoryPath && (await stat(realPath));
    if (!stats || !stats.isFile()) return undefined;
    if (stats.size > MAX_FILE_BYTES) {
      throw new UptrialError("unreadable", `${repositoryPath} is larger than 32 MiB.`, "Check that it is a manifest.");
    }
    return new Manifest(repositoryPath, path.posix.dirname(relativePath), decodeSource(await readFile(realPath)).text);
  }
}
