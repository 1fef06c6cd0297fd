import type { ErrorInfo } from "../api/errors.js";

export const EXIT_CODES = {
  ok: 0,
  internalError: 1,
  usage: 2,
  failed: 3,
  conflict: 4,
  refused: 5,
  inconclusive: 6,
} as const;

export function getErrorExitCode({ kind }: ErrorInfo): number {
  if (kind === "dirty_tree" || kind === "refused") return EXIT_CODES.refused;
  return kind === "unscannable" ? EXIT_CODES.inconclusive : EXIT_CODES.usage;
}
