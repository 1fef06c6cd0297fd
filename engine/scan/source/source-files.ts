import { lstatSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { decodeSource } from "../../python/syntax/source-file.js";
import { computeSha256 } from "../../system/files.js";
import { getErrorCode } from "../../system/errors.js";

const MEBIBYTE = 1024 * 1024;
const MAX_MODULE_BYTES = 2 * MEBIBYTE;
const MAX_NOTEBOOK_BYTES = 64 * MEBIBYTE;

/** A file's content, or the reason it is skipped. */
type ReadResult<T> = { content: T; skipReason?: undefined } | { content?: undefined; skipReason?: string };

/** The Python files and notebooks of a repository, from disk or from editor overrides. Disk contents are not cached. */
export class SourceFiles {
  readonly paths: Set<string>;
  /** The virtual environments that git does not ignore. */
  readonly virtualEnvironments: string[];
  private readonly overrides = new Map<string, string>();

  constructor(
    private readonly root: string,
    private readonly projectDirectory: string,
    files: readonly string[],
  ) {
    const configPaths = files.filter(
      (path) => path.endsWith("/pyvenv.cfg") && !`${projectDirectory}/`.startsWith(`${posix.dirname(path)}/`),
    );
    this.virtualEnvironments = configPaths.map((path) => posix.dirname(path));
    this.paths = new Set(files.filter((path) => this.isSource(path)));
  }

  get hasNoOverrides(): boolean {
    return this.overrides.size === 0;
  }

  isSource(path: string): boolean {
    const isInVirtualEnvironment = this.virtualEnvironments.some((directory) => path.startsWith(`${directory}/`));
    return /\.(?:py|ipynb)$/.test(path) && !isInVirtualEnvironment && !path.includes(".ipynb_checkpoints/");
  }

  isInProject(path: string): boolean {
    return this.projectDirectory === "" || path.startsWith(`${this.projectDirectory}/`);
  }

  setOverride(path: string, text: string | undefined): void {
    if (text === undefined) this.overrides.delete(path);
    else this.overrides.set(path, text);
  }

  readText(path: string): ReadResult<string> {
    const overrideText = this.overrides.get(path);
    if (overrideText !== undefined) return checkSizeLimit(path, overrideText.length) ?? { content: overrideText };
    const { content, skipReason } = this.readBytes(path);
    return content ? { content: decodeSource(content).text } : { skipReason };
  }

  /** Hashes the file's content. */
  computeHash(path: string): string {
    const { content, skipReason } = this.readBytes(path);
    return computeSha256(this.overrides.get(path) ?? content ?? `\0${skipReason}`).slice(0, 16);
  }

  private readBytes(path: string): ReadResult<Buffer> {
    const file = join(this.root, path);
    try {
      // Skip symbolic links: a target inside the project is scanned under its own path.
      const stats = lstatSync(file, { throwIfNoEntry: false });
      return stats?.isFile() ? (checkSizeLimit(path, stats.size) ?? { content: readFileSync(file) }) : {};
    } catch (error) {
      return { skipReason: `It cannot be read (${getErrorCode(error)}).` };
    }
  }
}

function checkSizeLimit(path: string, size: number): { skipReason: string } | undefined {
  const maxBytes = path.endsWith(".ipynb") ? MAX_NOTEBOOK_BYTES : MAX_MODULE_BYTES;
  return size > maxBytes ? { skipReason: `It is larger than ${maxBytes / MEBIBYTE} MiB.` } : undefined;
}
