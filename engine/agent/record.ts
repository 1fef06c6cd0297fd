import * as z from "zod";

/** An inclusive range of whole lines, and their replacement. */
export const proposedEditSchema = z.object({
  startLine: z.int(),
  endLine: z.int(),
  replacement: z.string(),
  imports: z.array(z.string()),
});

export const proposedFileEditSchema = proposedEditSchema.extend({ path: z.string() });

const requestRecordSchema = z.object({
  /** `place` is a scan finding; `repair` is a traceback frame of a broken test. */
  kind: z.enum(["place", "repair"]),
  path: z.string(),
  /** The line number before any edit. */
  line: z.int(),
  symbol: z.string(),
  note: z.string(),
  /** `undone` is an edit that passed validation but that the trial reverted. */
  outcome: z.enum(["edited", "unchanged", "refused", "undone", "unanswered"]),
  /** The reason for each rejected response. */
  refusals: z.array(z.string()),
  /** The last single-edit response. Its line numbers refer to the file at the time of the request. */
  proposal: proposedEditSchema.nullable(),
  /** The last `edits` response. */
  edits: z.array(proposedFileEditSchema).optional(),
  /** Each entry of the `read` responses, with the reason if it was rejected. */
  reads: z.array(z.object({ description: z.string(), refusal: z.string().optional() })).optional(),
  /** The unified diff of the accepted response, for all of its files. */
  diff: z.string().optional(),
  /** The model's explanation, if it responded that no change is needed. */
  unchanged: z.string().nullable(),
  cached: z.boolean(),
});

/** The `agent` field of trial.json. */
export const agentRecordSchema = z.object({
  recipient: z.string(),
  /** The number of requests sent, including follow-ups to reads and retries after a rejection. Cache hits are not counted. */
  asked: z.int(),
  tokens: z.object({ input: z.int(), output: z.int() }),
  /** The endpoint's last failure. */
  failure: z.object({ reason: z.enum(["endpoint_unreachable", "endpoint_refused"]), message: z.string() }).nullable(),
  questions: z.array(requestRecordSchema),
});

export type ProposedEdit = z.infer<typeof proposedEditSchema>;
export type ProposedFileEdit = z.infer<typeof proposedFileEditSchema>;
export type FixRequestRecord = z.infer<typeof requestRecordSchema>;
export type AgentRecord = z.infer<typeof agentRecordSchema>;
