import { getTestFunctionId } from "../../test-runs/test-ids.js";

/** Maps a test id to its file. Runners name modules relative to different directories, so any path suffix may match. */
export class TestFileIndex {
  readonly #byModule = new Map<string, string>();

  constructor(files: Iterable<string>) {
    const modules = [...files].filter((file) => file.endsWith(".py")).sort((a, b) => b.length - a.length);
    for (const file of modules) {
      const parts = file.replace(/\.py$/, "").split("/");
      parts.forEach((_, start) => this.#byModule.set(parts.slice(start).join("."), file));
    }
  }

  /** Returns `path::Class::name`, the key by which the weakening check identifies a test. */
  findTestKey(id: string): string | undefined {
    const [classname = "", name = ""] = getTestFunctionId(id).split("::");
    const parts = classname.split(".");
    for (let end = parts.length; end > 0; end--) {
      const file = this.#byModule.get(parts.slice(0, end).join("."));
      if (file) return [file, ...parts.slice(end), name].join("::");
    }
    return undefined;
  }
}

export function getTestFilePath(key: string): string {
  return key.split("::", 1)[0] ?? key;
}
