import * as z from "zod";

const recordedCallSchema = z.object({
  /** `path::symbol`. */
  function: z.string(),
  line: z.int(),
  kind: z.enum(["return", "raise", "response"]),
  /** The value, not redacted. */
  json: z.string(),
  /** `path::name` of each project function on the stack. */
  callers: z.array(z.string()),
  /** A digest of the arguments, as they are when the call ends. */
  inputs: z.string(),
});
export type RecordedCall = z.infer<typeof recordedCallSchema>;

export const valuesEventSchema = z.object({
  id: z.string(),
  /** By function. A digest ends with `!` if a call raised an exception. */
  digests: z.record(z.string(), z.string()),
  calls: z.array(recordedCallSchema),
  skipped: z.int(),
  isSampled: z.boolean(),
});

export const recordingSchema = z.object({
  functions: z.array(z.string()),
  tests: z.array(
    z.object({
      id: z.string(),
      /** Space-separated `index:digest` pairs, where `index` refers to `functions`. One string saves memory. */
      digests: z.string(),
      /** Set if only some functions were recorded, because of a time or size limit. */
      isSampled: z.literal(true).optional(),
      /** In order of completion. Set only in a run that selects functions, which is never stored. */
      calls: z.array(recordedCallSchema).optional(),
    }),
  ),
  /** The number of results that had an unknown type or could not be read. */
  skippedCount: z.int(),
});
export type Recording = z.infer<typeof recordingSchema>;
