import * as z from "zod";
import { SANDBOX_PREFERENCES } from "../system/sandbox/types.js";
import type { ProjectDirectory } from "./manifest.js";
import { readToml } from "./syntax/toml.js";

export const obligationSchema = z.strictObject({
  id: z.string().min(1),
  kind: z.enum(["acceptance", "regression", "check"]),
  mandatory: z.boolean().default(true),
  command: z.array(z.string()).min(1),
  protected: z.string().optional(),
});

const settingsSchema = z.strictObject({
  "test-command": z.string().trim().min(1).optional(),
  "setup-command": z.string().trim().min(1).optional(),
  "compare-values": z.boolean().optional(),
  python: z.string().min(1).optional(),
  timeout: z.number().positive().max(1_000_000).optional(),
  copy: z.array(z.string()).default([]),
  requirements: z.array(z.string().min(1)).optional(),
  packs: z.array(z.string()).default([]),
  sandbox: z.enum(SANDBOX_PREFERENCES).optional(),
  writable: z.array(z.string().min(1)).optional(),
  "pass-env": z.array(z.string().regex(/^[\w*]+$/, "Expected a variable name, in which * matches any text")).optional(),
  obligations: z.array(obligationSchema).default([]),
});

export type Obligation = z.infer<typeof obligationSchema>;
export type Settings = Omit<
  z.infer<typeof settingsSchema>,
  "test-command" | "setup-command" | "pass-env" | "compare-values"
> & {
  testCommand?: string;
  setupCommand?: string;
  compareValues?: boolean;
  passEnv?: string[];
};

/** Reads uptrial.toml if it exists, else [tool.uptrial] of pyproject.toml. */
export async function readSettings(directory: ProjectDirectory): Promise<Settings> {
  const uptrialToml = await readToml(directory, "uptrial.toml");
  const toml = uptrialToml ?? (await readToml(directory, "pyproject.toml"));
  const keys = uptrialToml && !uptrialToml.has(["tool", "uptrial"]) ? [] : ["tool", "uptrial"];
  const {
    "test-command": testCommand,
    "setup-command": setupCommand,
    "compare-values": compareValues,
    "pass-env": passEnv,
    ...rest
  } = toml?.get(keys, settingsSchema) ?? settingsSchema.parse({});
  return { testCommand, setupCommand, compareValues, ...(passEnv && { passEnv }), ...rest };
}
