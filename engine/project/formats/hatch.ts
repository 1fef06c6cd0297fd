import * as z from "zod";
import type { ProjectDirectory } from "../manifest.js";
import type { DependencyGroup, ManifestData } from "../types.js";
import { parseRequirement } from "../requirements/requirement.js";
import { readToml } from "../syntax/toml.js";

const TEST_ENVIRONMENT_NAMES = ["default", "test", "tests", "hatch-test"];

/** Reads the Hatch environments in which tests run. Skips entries that use Hatch's template syntax. */
export async function readHatch(directory: ProjectDirectory): Promise<ManifestData> {
  const toml = await readToml(directory, "pyproject.toml");
  if (!toml) return {};
  const groups = TEST_ENVIRONMENT_NAMES.map((name): DependencyGroup => {
    const declarations = ["dependencies", "extra-dependencies"].flatMap((key) => {
      const keys = ["tool", "hatch", "envs", name, key];
      return (toml.get(keys, z.array(z.string())) ?? []).flatMap((value, index) =>
        parseRequirement(value) ? [toml.parseDeclaration(value, [...keys, index])] : [],
      );
    });
    return { kind: "runner", name: `hatch ${name}`, declarations };
  });
  return { groups };
}
