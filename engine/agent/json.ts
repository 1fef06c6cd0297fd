import type { ZodType } from "zod";

/** Returns undefined if `text` is not JSON that matches `schema`. */
export function parseJson<T>(text: string, schema: ZodType<T>): T | undefined {
  try {
    return schema.safeParse(JSON.parse(text)).data;
  } catch {
    return undefined;
  }
}
