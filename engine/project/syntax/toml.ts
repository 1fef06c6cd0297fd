import { parse, TomlError } from "smol-toml";
import { parseTOML, type AST } from "toml-eslint-parser";
import * as z from "zod";
import { getFirstLine } from "../../system/text-format.js";
import type { ProjectDirectory, Manifest } from "../manifest.js";
import type { Declaration, OffsetRange } from "../types.js";

export type TomlKeyPath = readonly PropertyKey[];

/** A parsed TOML file, with the source location of each value. */
export class Toml {
  readonly data: Record<string, unknown>;
  private ranges?: Map<string, OffsetRange>;

  constructor(readonly file: Manifest) {
    try {
      this.data = parse(file.text);
    } catch (error) {
      if (!(error instanceof TomlError)) throw error;
      throw file.createSyntaxError(error.line, getFirstLine(error.message));
    }
  }

  /** Returns the value at `keys`, or undefined. Throws with the line number if it does not match `schema`. */
  get<T>(keys: TomlKeyPath, schema: z.ZodType<T>): T | undefined {
    const value = keys.reduce<unknown>((table, key) => (table as Record<PropertyKey, unknown>)?.[key], this.data);
    if (value === undefined) return undefined;
    const { data, error } = schema.safeParse(value);
    const [issue] = error?.issues ?? [];
    if (!issue) return data;
    const issueKeyPath = [
      ...keys,
      ...issue.path,
      ...(issue.code === "unrecognized_keys" ? issue.keys.slice(0, 1) : []),
    ];
    const reason = issue.code === "unrecognized_keys" ? "is not a known setting" : `is not valid (${issue.message})`;
    throw this.file.createSyntaxError(this.getLineNumber(issueKeyPath), `${issueKeyPath.join(".")} ${reason}`);
  }

  has(keys: TomlKeyPath): boolean {
    return this.get(keys, z.unknown()) !== undefined;
  }

  /** Returns the keys of the table at `keys`. */
  listKeys(keys: TomlKeyPath): string[] {
    return Object.keys(this.get(keys, z.record(z.string(), z.unknown())) ?? {});
  }

  /** Returns the range of the value at `keys`, else of the nearest enclosing table. */
  getRange(keys: TomlKeyPath): OffsetRange {
    this.ranges ??= indexValueRanges(this.file.text);
    return (
      this.ranges.get(keys.join("\0")) ?? (keys.length > 0 ? this.getRange(keys.slice(0, -1)) : { start: 0, end: 0 })
    );
  }

  getLineNumber(keys: TomlKeyPath): number {
    return this.file.getLineNumber(this.getRange(keys).start);
  }

  /** Parses the requirement `value`, which is the array item at `keys`. */
  parseDeclaration(value: string, keys: TomlKeyPath): Declaration {
    return this.file.parseDeclaration(value, { ...this.getRange(keys), form: "item" });
  }

  /** Parses the requirements in the array at `keys`. */
  readDeclarations(keys: TomlKeyPath, role: Declaration["role"] = "requirement"): Declaration[] {
    const values = this.get(keys, z.array(z.string())) ?? [];
    return values.map((value, index) => ({ ...this.parseDeclaration(value, [...keys, index]), role }));
  }
}

const tomlCache = new WeakMap<Manifest, Toml>();

export async function readToml(directory: ProjectDirectory, name: string): Promise<Toml | undefined> {
  const file = await directory.read(name);
  if (file && !tomlCache.has(file)) tomlCache.set(file, new Toml(file));
  return file && tomlCache.get(file);
}

function indexValueRanges(text: string): Map<string, OffsetRange> {
  const ranges = new Map<string, OffsetRange>();
  function visitNode(node: AST.TOMLContentNode | AST.TOMLTable | AST.TOMLTopLevelTable, keys: TomlKeyPath): void {
    ranges.set(keys.join("\0"), { start: node.range[0], end: node.range[1] });
    if (node.type === "TOMLValue") return;
    if (node.type === "TOMLArray") return node.elements.forEach((item, index) => visitNode(item, [...keys, index]));
    for (const child of node.body) {
      if (child.type === "TOMLTable") visitNode(child, child.resolvedKey);
      else visitNode(child.value, [...keys, ...child.key.keys.map((key) => ("name" in key ? key.name : key.value))]);
    }
  }
  visitNode(parseTOML(text, { tomlVersion: "1.1" }).body[0], []);
  return ranges;
}
