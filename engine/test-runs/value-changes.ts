import * as z from "zod";

/** A value that a project function produced, and that differs between the two sides. Its text is redacted. */
export const valueDifferenceSchema = z.object({
  path: z.string(),
  line: z.int(),
  symbol: z.string(),
  /** Short display strings around the first difference. */
  before: z.string(),
  after: z.string(),
  /** The values as bounded multi-line text, for a diff. */
  beforeDetail: z.string().optional(),
  afterDetail: z.string().optional(),
  /** The syntax of the details. A `table` has one row per line, with tab-separated cells and the header first. */
  format: z.enum(["text", "json", "table"]).optional(),
});
export type ValueDifference = z.infer<typeof valueDifferenceSchema>;

/** A result that changed in tests that pass on both sides. */
export const behaviorChangeSchema = valueDifferenceSchema.extend({
  /** Stable across runs. */
  id: z.string(),
  tests: z.array(z.string()),
  /** The upgraded package that causes it, if known. */
  package: z.string().optional(),
});
export type BehaviorChange = z.infer<typeof behaviorChangeSchema>;
