import * as z from "zod";
import { Manifest } from "../manifest.js";
import { createRequirement, parseRequirement, parseSpecifier } from "../requirements/requirement.js";
import { Toml } from "../syntax/toml.js";
import type { Declaration } from "../types.js";

const METADATA_BLOCK_PATTERN = /^# \/\/\/ script[ \t]*\n((?:#(?: .*)?\n)*?)# \/\/\/[ \t]*$/m;
const metadataSchema = z.object({
  dependencies: z.array(z.string()).default([]),
  "requires-python": z.string().optional(),
});

/** Reads the inline metadata of a script (PEP 723). Its environment is never tested, so no pin is editable. */
export function readScriptMetadata(file: Manifest): Declaration[] {
  const block = METADATA_BLOCK_PATTERN.exec(file.text.replace(/\r\n?/g, "\n"));
  if (!block) return [];
  // Padding preserves the line numbers.
  const padding = "\n".repeat(block.input.slice(0, block.index).split("\n").length);
  const tomlText = padding + (block[1] ?? "").replace(/^#/gm, "");
  const tomlFile = new Manifest(file.path, file.directory, tomlText);
  const metadata = new Toml(tomlFile).get([], metadataSchema);
  const findLine = (text: string): number => tomlFile.getLineNumber(Math.max(tomlText.indexOf(text), 0));
  const requirements = (metadata?.dependencies ?? []).map((text) => {
    const requirement = parseRequirement(text)?.requirement;
    if (!requirement) throw file.createSyntaxError(findLine(text), "a dependency is not a requirement");
    return { ...requirement, line: findLine(text) };
  });
  const pythonRequirement = createRequirement("python", parseSpecifier(metadata?.["requires-python"] ?? ""));
  return [...requirements, { ...pythonRequirement, line: findLine("requires-python") }].map((requirement) => ({
    ...requirement,
    path: file.path,
    role: "requirement",
  }));
}
