import * as z from "zod";
import { joinSourceFragments, type MappedSource } from "./syntax-node.js";

const notebookSchema = z.object({
  cells: z.array(z.object({ cell_type: z.string(), source: z.union([z.string(), z.array(z.string())]) })),
  metadata: z.object({ language_info: z.object({ name: z.string().optional() }).optional() }).optional(),
});

const SOURCE_KEY = /(?<!\\)"source"\s*:\s*/g;
const NEXT_STRING = /[\s,[]*"([^"\\]*(?:\\.[^"\\]*)*)"/y;
const RUN_OR_ESCAPE = /[^\\]+|\\u....|\\./g;
const PYTHON_CELL_MAGIC = /^%%(?:time|timeit|capture|prun)\b/;

/** A notebook's code cells as one module, at their offsets in its JSON. Undefined when it is not a notebook. */
export function extractNotebookCode(json: string): MappedSource | undefined {
  const notebook = notebookSchema.safeParse(parseJson(json)).data;
  if (!notebook) return undefined;
  const isPython = /python/i.test(notebook.metadata?.language_info?.name ?? "python");
  const keys = json.matchAll(SOURCE_KEY);
  const fragments = notebook.cells.flatMap(({ cell_type: type, source }) => {
    const parts = [source].flat();
    const text = parts.join("");
    const cellFragments = findNextSource(json, keys, parts.length, text);
    const isCode = isPython && type === "code" && (!text.startsWith("%%") || PYTHON_CELL_MAGIC.test(text));
    const lastFragment = cellFragments.at(-1);
    return isCode && lastFragment
      ? [...cellFragments, { text: "\n", offset: lastFragment.offset + lastFragment.text.length }]
      : [];
  });
  const code = joinSourceFragments(fragments);
  return { ...code, text: stripMagics(code.text) };
}

function parseJson(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

/**
 * The fragments of the next `source` key whose value equals `text`. Outputs and metadata may also have a `source` key.
 */
function findNextSource(
  json: string,
  keys: Iterator<RegExpExecArray>,
  partCount: number,
  text: string,
): { text: string; offset: number }[] {
  for (let key = keys.next(); !key.done; key = keys.next()) {
    const fragments = [];
    NEXT_STRING.lastIndex = key.value.index + key.value[0].length;
    for (let partIndex = 0; partIndex < partCount; partIndex++) {
      const content = NEXT_STRING.exec(json)?.[1];
      if (content === undefined) break;
      const start = NEXT_STRING.lastIndex - 1 - content.length;
      for (const run of content.matchAll(RUN_OR_ESCAPE)) {
        fragments.push({ text: JSON.parse(`"${run[0]}"`) as string, offset: start + run.index });
      }
    }
    if (fragments.map((fragment) => fragment.text).join("") === text) return fragments;
  }
  return [];
}

/** Replaces IPython magics and shell commands with no-op statements of the same length. */
function stripMagics(code: string): string {
  return code.replace(
    /^([ \t]*(?:\w+ *= *)?)((?:%%?[a-z]|![^=]|\?).*|[\w.]+\?\??$)/gm,
    (_, start: string, magic: string) => start + "0".padEnd(magic.length),
  );
}
