import * as z from "zod";

/** A source range affected by a change in the new version. Lines and columns are 1-based. */
export const findingSchema = z.object({
  path: z.string(),
  line: z.number(),
  column: z.number(),
  endLine: z.number(),
  endColumn: z.number(),
  library: z.string(),
  symbol: z.string(),
  severity: z.enum(["breaking", "deprecated"]),
  certainty: z.enum(["certain", "possible"]),
  message: z.string(),
  /** The most similar names added in the new version. */
  closest: z.array(z.string()),
  source: z.enum(["release", "environment", "run", "pack"]),
});

export type FindingRecord = z.infer<typeof findingSchema>;

/** Suppresses the findings on its line. */
export const IGNORE_COMMENT_PATTERN = /#\s*uptrial:\s*ignore\b/i;
