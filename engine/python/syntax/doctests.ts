import { joinSourceFragments, type MappedSource, type SyntaxNode } from "./syntax-node.js";

const EXAMPLE = /^[ \t]*>>> .*(?:\r?\n[ \t]*\.\.\.(?: .*)?(?=\r?$))*/gm;
const CODE_AFTER_PROMPT = /(?<=^[ \t]*(?:>>>|\.\.\.) ).*/gm;
const EXPECTED_TO_RAISE = /\s*Traceback \(/y;

/** The doctest examples of each docstring under `root`, as code. Omits those that are skipped or expected to raise. */
export function extractDoctests(root: SyntaxNode): MappedSource[] {
  if (!root.text.includes(">>> ")) return [];
  return root
    .descendantsOfType("string_content")
    .filter(({ parent, text }) => parent?.parent?.type === "expression_statement" && text.includes(">>> "))
    .map(({ text, startIndex }) =>
      joinSourceFragments(
        [...text.matchAll(EXAMPLE)]
          .filter((example) => isExpectedToSucceed(text, example[0], example.index + example[0].length))
          .flatMap((example) =>
            [...example[0].matchAll(CODE_AFTER_PROMPT)].map((line) => ({
              text: `${line[0]}\n`,
              offset: startIndex + example.index + line.index,
            })),
          ),
      ),
    );
}

function isExpectedToSucceed(docstring: string, example: string, end: number): boolean {
  EXPECTED_TO_RAISE.lastIndex = end;
  return !/doctest:.*\+SKIP/.test(example) && !EXPECTED_TO_RAISE.test(docstring);
}
