import type { ProjectDirectory } from "../manifest.js";
import type { ManifestData } from "../types.js";
import { readHatch } from "./hatch.js";
import { readPdm } from "./pdm.js";
import { readPipenv } from "./pipenv.js";
import { readPoetry } from "./poetry.js";
import { readPylock } from "./pylock.js";
import { readPyproject } from "./pyproject.js";
import { readPythonVersion } from "./python-version.js";
import { readRequirementsFiles } from "./requirements.js";
import { readSetupCfg } from "./setup-cfg.js";
import { readSetupPy } from "./setup-py.js";
import { readTox } from "./tox.js";
import { readUv } from "./uv.js";

interface ManifestFormat {
  read: (directory: ProjectDirectory) => Promise<ManifestData>;
  /** Whether the format can contain package metadata. Only these formats are read for path dependencies. */
  hasPackageMetadata?: boolean;
}

/** In order of precedence: if two formats set the same field (`lock`, `name`, `installable`), the earlier one wins. */
export const MANIFEST_FORMATS: ManifestFormat[] = [
  { read: readPythonVersion },
  { read: readUv, hasPackageMetadata: true },
  { read: readPoetry, hasPackageMetadata: true },
  { read: readPdm },
  { read: readPipenv },
  { read: readPylock },
  { read: readPyproject, hasPackageMetadata: true },
  { read: readSetupPy, hasPackageMetadata: true },
  { read: readSetupCfg, hasPackageMetadata: true },
  { read: readRequirementsFiles },
  { read: readTox },
  { read: readHatch },
];
