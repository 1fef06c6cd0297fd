/** Replaces each `N` in `code` with the index of the repetition. */
export const repeatCode = (count: number, code: string, separator = "") =>
  Array.from({ length: count }, (_, index) => code.replaceAll("N", String(index))).join(separator);
