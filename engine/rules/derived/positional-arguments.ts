import {
  findKeywordParameter,
  getArgumentNodes,
  getPositionalParameters,
  summarizeArguments,
  type Arguments,
  type Parameter,
} from "../../python/semantics/signature.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import type { TextEdit } from "../../system/text-edits.js";
import { skipFix } from "../fix.js";

/**
 * Passes by keyword each positional argument of `call` from the first one whose parameter moved or became keyword-only.
 * Returns the edits and the resulting arguments. The order of evaluation does not change.
 */
export function convertMovedArguments(
  call: SyntaxNode,
  oldParameters: readonly Parameter[],
  newParameters: readonly Parameter[],
): { edits: TextEdit[]; callArguments: Arguments } {
  const callArguments = summarizeArguments(call);
  const { positionalCount, keywords, hasStarArgs } = callArguments;
  const [oldNames = [], newNames = []] = [oldParameters, newParameters].map((parameters) =>
    getPositionalParameters(parameters).map(({ name }) => name),
  );
  const usedNames = oldNames.slice(0, hasStarArgs ? undefined : positionalCount);
  const firstIndex = usedNames.findIndex(
    (name, index) => newNames[index] !== name && newParameters.some((parameter) => parameter.name === name),
  );
  if (firstIndex === -1) return { edits: [], callArguments };
  const movedNames = usedNames.slice(firstIndex);
  const movedNodes = getArgumentNodes(call).slice(firstIndex, positionalCount);
  if (
    hasStarArgs ||
    usedNames.length < positionalCount ||
    usedNames.slice(0, firstIndex).some((name, index) => newNames[index] !== name) ||
    !movedNames.every((name) => findKeywordParameter(newParameters, name)) ||
    movedNodes.some(({ type, parent }) => type === "named_expression" || parent?.type !== "argument_list")
  )
    skipFix();
  return {
    edits: movedNodes.map(({ startIndex }, index) => ({
      start: startIndex,
      end: startIndex,
      text: `${movedNames[index]}=`,
    })),
    callArguments: { ...callArguments, positionalCount: firstIndex, keywords: [...movedNames, ...keywords] },
  };
}
