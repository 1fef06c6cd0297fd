import type { Node } from "../../syntax/parser.js";
import type { LocatedDetection } from "./detector.js";

const SUPPRESSION =
  /#\s*(?:(?:ruff|flake8):\s*noqa|noqa|nosec|nosemgrep|(?:type|pyright|ty|pyrefly|uptrial):\s*ignore|pyre-(?:ignore|fixme)[\w-]*|(?:pylint|pytype|ruff):\s*(?:disable|skip-file)|mypy:\s*(?:ignore-errors|disable-error-code)|pyright:\s*report\w+\s*=\s*false)\b(\s*[:[=]\s*["\w])?/gi;

/** Detects comments that silence a linter or a type checker. `detail` includes the code on the same line. */
export function detectSuppressions(path: string, text: string, root: Node): LocatedDetection[] {
  if (text.search(SUPPRESSION) === -1) return [];
  return root.descendantsOfType("comment").flatMap((comment) => {
    const code = text.slice(text.lastIndexOf("\n", comment.startIndex) + 1, comment.startIndex);
    return [...comment.text.matchAll(SUPPRESSION)].map(([match, codes = ""]): LocatedDetection => {
      const tool = match.slice(0, match.length - codes.length).replace(/^#\s*/, "");
      const family = tool.toLowerCase().replace(/\s/g, "");
      const message = `A new "${tool}" comment suppresses a check.`;
      const line = comment.startPosition.row + 1;
      return { kind: "suppression", message, family, detail: family + normalizeCodeLine(code), path, line, owner: "" };
    });
  });
}

/** Removes whitespace and the comment from `line`, and normalizes its quotes. */
export function normalizeCodeLine(line: string): string {
  return line.replace(/#.*|\s/g, "").replaceAll("'", '"');
}
