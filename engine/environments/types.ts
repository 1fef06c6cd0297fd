export interface Interpreter {
  path: string;
  /** The full version, such as 3.11.7. */
  version: string;
  /** The virtual environment that the user specified, if any. `path` is its base interpreter. */
  environment?: string;
}

/**
 * A requested upgrade. `version` defaults to the latest that supports the interpreter. The name `python` means the
 * interpreter.
 */
export interface UpgradeTarget {
  name: string;
  version?: string;
  /** The package that this one replaces in the declarations. */
  replaces?: string;
}

export interface VersionChange {
  /** Normalized (PEP 503). */
  name: string;
  /** Null for an added package. */
  from: string | null;
  /** Null for a removed package. */
  to: string | null;
  why: "asked" | "required" | "companion";
  /** For a change that was not requested: the changed packages whose requirements forced it. */
  requiredBy?: string[];
}

export interface Environment {
  /** The path of the environment's interpreter. */
  python: string;
  /** The interpreter that the environment was created from, if project code can write to the environment. */
  basePython?: string;
  pythonVersion: string;
  scriptsDirectory: string;
  sitePackages: string;
  /** Versions by normalized name, excluding the project's local packages. */
  freeze: Record<string, string>;
  /** Absolute directories in the working copy to add to the import path, for local packages that failed to install. */
  importPaths: string[];
}

/** A line of a manifest. The path is relative to the repository's root. */
export interface ManifestLine {
  path: string;
  line: number;
}
