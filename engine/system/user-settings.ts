import { parse, TomlError } from "smol-toml";
import * as z from "zod";
import { decodeFile } from "./encoding.js";
import { UptrialError } from "./errors.js";
import { readFileIfExists } from "./files.js";
import { getDataPath } from "./paths.js";
import { getFirstLine } from "./text-format.js";

export function getUserSettingsPath(): string {
  return getDataPath("config.toml");
}

/** Reads the keys of `shape` from the user's configuration. Repository files are never consulted. */
export async function readUserSettings<Shape extends z.ZodRawShape>(
  shape: Shape,
): Promise<z.infer<z.ZodObject<Shape>>> {
  const bytes = await readFileIfExists(getUserSettingsPath());
  const parsed = z.object(shape).safeParse(bytes ? parseSettingsToml(decodeFile(bytes).text) : {});
  if (parsed.success) return parsed.data;
  throw createUnreadableError(
    parsed.error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`).join("; "),
  );
}

function parseSettingsToml(text: string): unknown {
  try {
    return parse(text);
  } catch (error) {
    throw error instanceof TomlError
      ? createUnreadableError(`line ${error.line}: ${getFirstLine(error.message)}`)
      : error;
  }
}

function createUnreadableError(reason: string): UptrialError {
  return new UptrialError(
    "unreadable",
    `${getUserSettingsPath()} cannot be read (${reason}).`,
    "Correct the file and try again.",
  );
}
