import { catchRejection } from "../../../engine/agent/guard/types.js";
import { validateFileEdits } from "../../../engine/agent/guard/validate-edit.js";
import { SAFE_MODULES } from "../../../engine/agent/guard/policy.js";
import { createFixRequest } from "../../../engine/agent/fix-request.js";
import { loadSyntaxParser } from "../../../engine/python/syntax/syntax-node.js";
import { createRedactor } from "../../../engine/system/redaction/redactor.js";
import { applyEdits } from "../../../engine/system/text-edits.js";
import { dedent } from "../../support/repository.js";

const parse = await loadSyntaxParser();

/** Creates a context whose request targets the last line that contains `old`. The new `lib` lacks only that name. */
export function createValidationContext(
  source: string,
  { path = "app.py", passedOn: importedElsewhere = [], complaint: compileError = undefined } = {},
) {
  const root = parse(dedent(source));
  const line = root.text.split("\n").findLastIndex((text) => /\bold\b/.test(text)) + 1;
  const metadata = { path, line, symbol: "lib.old", note: "", modules: ["lib", ...SAFE_MODULES] };
  return {
    ...{ path, root, read: parse, upgradedModules: ["lib"], symbols: ["lib.old"] },
    request: createFixRequest(metadata, root, createRedactor(["very-secret"], {})),
    lookUp: (name) => (/^lib\.old\b/.test(name) ? { state: "missing", name: "lib.old" } : { state: "unknown" }),
    isImportedElsewhere: (name) => importedElsewhere.includes(name),
    compile: async () => compileError,
  };
}

/** Returns the edited text, or the rejection reason. */
export async function proposeEdit(context, replacement: string, { before = 0, after = 0, imports = [] } = {}) {
  const { line } = context.request;
  const proposal = { startLine: line - before, endLine: line + after, replacement, imports };
  const validation = await catchRejection(() => validateFileEdits(context, [proposal]));
  return "refusal" in validation ? validation : { text: applyEdits(context.root.text, validation.edits) };
}
