import { compareVersions } from "../project/requirements/versions.js";
import { getImportTarget } from "../python/semantics/imports.js";
import type { RewriteTarget } from "./fix.js";

/** The first Python version whose `typing` can replace each name of `typing_extensions`. */
const PYTHON_VERSION_BY_NAME = new Map<string, string>(
  Object.entries({
    "3.8": "Final Literal Protocol final runtime_checkable",
    "3.9": "Annotated",
    "3.10": "Concatenate ParamSpec TypeAlias TypeGuard get_args get_origin",
    "3.11": "LiteralString Never NotRequired Required Self Unpack assert_never",
    // pydantic rejects the `TypedDict` of earlier versions.
    "3.12": "TypedDict override",
  }).flatMap(([version, names]) => names.split(" ").map((name) => [`typing_extensions.${name}`, version] as const)),
);

/** Returns the equivalent of `name` in `typing` if the project's oldest Python has it, unless the file imports `name`. */
export function preferTypingName({ imports, oldestPythonVersion }: RewriteTarget, name: string): string {
  const version = PYTHON_VERSION_BY_NAME.get(name);
  const isAvailable = version !== undefined && compareVersions(oldestPythonVersion, version) >= 0;
  return isAvailable && !imports.some((item) => getImportTarget(item) === name)
    ? name.replace("typing_extensions", "typing")
    : name;
}
