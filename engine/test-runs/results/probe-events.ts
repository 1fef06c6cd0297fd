import { closeSync, existsSync, openSync, readdirSync, readSync } from "node:fs";
import path from "node:path";
import * as z from "zod";
import { TEST_OUTCOMES } from "../types.js";

const CHUNK_BYTES = 4 * 1024 * 1024;

const failureSchema = z.object({
  error: z.string(),
  /** The file path as Python reports it, the line number and the function name. */
  frames: z.array(z.tuple([z.string(), z.int(), z.string()])),
  output: z.string(),
});
const outcomeSchema = z.enum(TEST_OUTCOMES);

export const probeEventSchema = z.discriminatedUnion("event", [
  z.object({ event: z.enum(["opened", "closed"]), pid: z.int(), installed: z.array(z.string()) }),
  z.object({ event: z.literal("collected"), ids: z.array(z.string()) }),
  z.object({ event: z.literal("started"), id: z.string() }),
  z.object({
    event: z.literal("finished"),
    id: z.string(),
    key: z.string(),
    outcome: outcomeSchema,
    failure: failureSchema.nullable(),
    subtests: z
      .array(z.object({ label: z.string(), outcome: outcomeSchema, failure: failureSchema.nullable() }))
      .optional(),
  }),
  z.object({
    event: z.literal("blocked"),
    scope: z.string(),
    outcome: outcomeSchema,
    failure: failureSchema,
    hides: z.int(),
  }),
  z.object({ event: z.literal("failed"), failure: failureSchema }),
  z.object({ event: z.literal("modules"), names: z.array(z.string()) }),
  z.object({
    event: z.literal("lines"),
    /** The path, the line, and whether a function ran it. */
    lines: z.array(z.tuple([z.string(), z.int(), z.boolean()])),
    /** The key of the test that started this process. Null for lines that are already attributed to a passing test. */
    during: z.string().nullable(),
  }),
  z.object({
    event: z.literal("warning"),
    category: z.string(),
    message: z.string(),
    path: z.string(),
    line: z.int(),
    issuer: z.string(),
    callee: z.string(),
  }),
]);

export type RawFailure = z.infer<typeof failureSchema>;
export type ProbeEvent = z.infer<typeof probeEventSchema>;

/** Incrementally reads the probe's logs. There is one per Python process: a runner, or a child of a test. */
export class EventReader<Event> {
  private readonly logs = new Map<string, { offset: number; partialLine: string }>();
  private readonly chunk = Buffer.allocUnsafe(CHUNK_BYTES);

  constructor(
    private readonly directory: string,
    private readonly schema: z.ZodType<Event>,
    private readonly onEvent: (process: string, event: Event) => void,
  ) {}

  /** Calls `onEvent` for each event written since the last call. A truncated or malformed line is dropped. */
  readNewEvents(kind: "runner" | "child" | "values"): void {
    // If the logs are missing, no test is reported as passed.
    if (!existsSync(this.directory)) return;
    for (const name of readdirSync(this.directory).filter((file) => file.endsWith(`.${kind}`))) {
      const log = this.logs.get(name) ?? { offset: 0, partialLine: "" };
      this.logs.set(name, log);
      const descriptor = openSync(path.join(this.directory, name), "r");
      for (let size; (size = readSync(descriptor, this.chunk, 0, CHUNK_BYTES, log.offset)) > 0; log.offset += size) {
        // The probe writes ASCII, so a chunk never ends inside a character.
        const lines = (log.partialLine + this.chunk.toString("latin1", 0, size)).split("\n");
        log.partialLine = lines.pop() ?? "";
        for (const event of lines.map((line) => parseEvent(line, this.schema))) if (event) this.onEvent(name, event);
      }
      closeSync(descriptor);
    }
  }
}

function parseEvent<Event>(line: string, schema: z.ZodType<Event>): Event | undefined {
  try {
    return schema.safeParse(JSON.parse(line)).data;
  } catch {
    return undefined;
  }
}
