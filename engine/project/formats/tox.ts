import { UptrialError } from "../../system/errors.js";
import { parseIni } from "../syntax/ini.js";
import type { ProjectDirectory } from "../manifest.js";
import type { ManifestData } from "../types.js";
import { readRequirementLines } from "./requirements.js";

/** Reads the `deps` common to all tox.ini environments. Skips factor-conditional lines (`py38: mock`). */
export async function readTox(directory: ProjectDirectory): Promise<ManifestData> {
  const file = await directory.read("tox.ini");
  if (!file) return {};
  try {
    const lines = (parseIni(file).get("testenv")?.get("deps") ?? [])
      .map((line) => ({ ...line, text: line.text.replace("{toxinidir}", ".") }))
      .filter(({ text }) => !/^[\w{},!. -]+:\s|[{}]/.test(text));
    const { declarations } = await readRequirementLines(directory, file, lines);
    return { groups: [{ kind: "runner", name: "tox.ini", declarations }] };
  } catch (error) {
    // tox has its own syntax, and the project can be installed without tox.ini, so parse errors are ignored.
    if (error instanceof UptrialError) return {};
    throw error;
  }
}
