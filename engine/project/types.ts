import type { PipOption } from "./installer/pip-options.js";
import type { Settings } from "./settings.js";

/** Offsets in a file's decoded text. */
export interface OffsetRange {
  start: number;
  end: number;
}

/** The source of a package that does not come from an index. */
export interface DirectSource {
  url?: string;
  /** A directory or an archive, relative to the repository root. */
  local?: string;
}

export interface Requirement extends DirectSource {
  /** Normalized. Empty for a bare URL or path. */
  name: string;
  extras: string[];
  /** PEP 440, without spaces. Empty if any version is allowed. */
  specifier: string;
  marker?: string;
  /** For a scoped uv override: the package whose dependencies it applies to. */
  scope?: { name: string; version?: string };
}

/** A requirement and its location in a manifest. */
export interface Declaration extends Requirement {
  /** Relative to the repository root, with symlinks resolved. */
  path: string;
  line: number;
  role: "requirement" | "constraint" | "override";
  /** Listed only because another package needs it, as in a compiled requirements file. */
  indirect?: boolean;
  /** In a conditional branch of setup.py, or scoped to one package, so it may not apply. */
  conditional?: boolean;
  /** The source text of the specifier. Absent if code computes it. */
  specifierText?: SpecifierText;
  /** The range of the entire entry, used to insert another after it. */
  entry?: OffsetRange & { form: "line" | "item" | "key" };
  /** The range of its `--hash` options, including the preceding whitespace. */
  hashOptionsRange?: OffsetRange;
  /** The values of its `--hash` options, each as `algorithm:digest`. */
  digests?: string[];
}

export interface SpecifierText extends OffsetRange {
  text: string;
  /** `bare` is a version with no operator, as in `.python-version`. */
  dialect: "pep440" | "poetry" | "bare";
}

/** Requirements that are installed together or not at all. */
export interface DependencyGroup {
  /**
   * `dependencies` and `extra` are package metadata, and `main` is anything else that is always required. `file` is a
   * requirements file, and `runner` is what a test runner such as tox installs.
   */
  kind: "dependencies" | "extra" | "main" | "group" | "file" | "runner";
  name: string;
  declarations: Declaration[];
}

/** A repository directory that contains manifests. */
export interface Package {
  directory: string;
  name?: string;
  version?: string;
  /** Whether it is built and installed, as opposed to only listing requirements. */
  installable: boolean;
  /** Whether it must be built to determine all its requirements. */
  dynamic: boolean;
  /** The project itself or a member of its workspace, as opposed to a path dependency. */
  isMember: boolean;
  groups: DependencyGroup[];
}

export interface PackageIndex {
  name?: string;
  url: string;
  /**
   * An `explicit` index serves only the packages that name it; a `supplemental` one also serves those missing from the
   * other indexes. A `flat` one is a page or directory of files.
   */
  use: "default" | "extra" | "explicit" | "supplemental" | "flat";
  username?: string;
  password?: string;
  /** Additional keys of uv's index table. */
  options?: Record<string, unknown>;
}

/** The source of one package. Takes precedence over its declarations. */
export interface PackageSource extends DirectSource {
  name: string;
  marker?: string;
  /** The name of an index. */
  index?: string;
}

export interface LockEntry {
  name: string;
  version?: string;
  /** Set for a package that does not come from an index. */
  url?: string;
  /** The URL of its index, if the lockfile records it. */
  registry?: string;
  marker?: string;
}

export interface Lockfile {
  tool: "uv" | "poetry" | "pdm" | "pipenv" | "pylock";
  path: string;
  entries: LockEntry[];
  /** The dependency graph of a uv.lock that has `conflicts`. */
  graph?: LockNode[];
}

export interface LockEdge {
  name: string;
  /** Absent if the lockfile has only one version of the package. */
  version?: string;
  marker?: string;
  extra: string[];
}

export interface LockNode {
  name: string;
  version?: string;
  /** Whether it is a package of the repository. */
  isLocal: boolean;
  dependencies: LockEdge[];
  extras: Record<string, LockEdge[]>;
  groups: Record<string, LockEdge[]>;
}

/** A group or an extra in uv's `conflicts`. */
export interface ConflictItem {
  package: string;
  kind: "extra" | "group";
  name: string;
}

/** The data that one manifest format provides for one directory. */
export interface ManifestData extends Partial<
  Pick<Package, "name" | "version" | "installable" | "dynamic" | "groups">
> {
  /** The Python version constraints, each named `python`. */
  pythonConstraints?: Declaration[];
  /** The directories of the workspace members. */
  members?: string[];
  indexes?: PackageIndex[];
  sources?: PackageSource[];
  /** Settings of uv that change what it resolves or how it builds. */
  uvSettings?: Record<string, unknown>;
  pipOptions?: PipOption[];
  lock?: Lockfile;
  secondaryLocks?: Lockfile[];
  conflicts?: ConflictItem[][];
  defaultGroups?: string[];
  notes?: string[];
}

export interface Project {
  root: string;
  folder: string;
  settings: Settings;
  /** Every declaration of a package from outside the repository. */
  declarations: Declaration[];
  /** The package in the project directory is first. */
  packages: Package[];
  pythonConstraints: Declaration[];
  /** The exact versions in environment.yml, by package name. */
  condaVersions?: Record<string, string>;
  indexes: PackageIndex[];
  sources: PackageSource[];
  uvSettings: Record<string, unknown>;
  /** The options of the requirements files, in order. */
  pipOptions?: PipOption[];
  /** The first is the active lockfile. */
  locks: Lockfile[];
  /** Sets of groups and extras of which at most one can be installed. */
  conflicts?: ConflictItem[][];
  /** The groups that `uv sync` installs. */
  defaultGroups?: string[];
  /** Messages about files that could not be read and were skipped. */
  notes: string[];
}
