import * as z from "zod";
import { readUserSettings } from "../system/user-settings.js";

/** Reads the `[agent]` table of the user's configuration. Repository files are never consulted. */
export async function readAgentSettings<Shape extends z.ZodRawShape>(
  shape: Shape,
): Promise<Partial<z.infer<z.ZodObject<Shape>>>> {
  return (await readUserSettings({ agent: z.object(shape).optional() })).agent ?? {};
}
