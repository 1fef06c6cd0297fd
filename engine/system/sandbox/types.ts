/** What the user or the project requests, from the least to the most restrictive. */
export const SANDBOX_PREFERENCES = ["off", "auto", "strict"] as const;
export type SandboxPreference = (typeof SANDBOX_PREFERENCES)[number];

/** What is in effect. Stored in trials. */
export const SANDBOX_MODES = ["none", "files", "strict"] as const;
export type SandboxMode = (typeof SANDBOX_MODES)[number];

/** A mechanism that passed the self-test on this machine. */
export interface SandboxBackend {
  name: "bubblewrap" | "landlock" | "seatbelt";
  /** bwrap, the Python that applies the Landlock rules, or sandbox-exec. */
  executable: string;
  /** Whether a command can get a network namespace, which `strict` and `isIsolated` require. */
  canIsolateNetwork: boolean;
  /** Whether the user's cache directory can be mounted copy-on-write. */
  canOverlay: boolean;
}

/** The restrictions on all code of one project. */
export interface Sandbox {
  mode: SandboxMode;
  /** Undefined if `mode` is `none`. */
  backend: SandboxBackend | undefined;
  /** Set if `mode` is `none` although a sandbox was requested: the cause and how to get one. */
  unavailableReason?: string;
  checkoutRoot: string;
  /** The resolved entries of the `writable` setting. */
  writablePaths: string[];
  /** The names of the user's secret variables that project code receives. */
  passedVariables: string[];
  /** The names of the user's secret variables that project code does not receive. */
  withheldVariables: string[];
  /** The only part of the cache that this project's code can write and a later run reads. */
  bytecodeDirectory: string;
}

/** What one command may access, in addition to what `sandbox` allows. */
export interface SandboxPolicy {
  sandbox: Sandbox;
  /** Existing directories. */
  writablePaths: readonly string[];
  /** Exceptions within `writablePaths`. */
  readOnlyPaths?: readonly string[];
  /** The private home directory, which is created if it is missing. Defaults to one that lasts for this command. */
  homeDirectory?: string;
  /** Keeps what the command writes to `~/.cache` in `homeDirectory`, for a later command. */
  keepsCacheWrites?: boolean;
  /** Variables that `env` sets explicitly, so that they are neither withheld nor redirected. */
  explicitVariables?: readonly string[];
  /** For a lock tool: it gets the network and the package index credentials in every mode. */
  usesPackageIndex?: boolean;
  /**
   * Shares nothing with other processes: no network, no outside Unix socket, and no writes to the system's temporary
   * directory or the `writable` setting's paths. Requires `backend.canIsolateNetwork`.
   */
  isIsolated?: boolean;
}

/**
 * The access to a path and its descendants. Everything else is read-only, and a later rule overrides an earlier one.
 * `overlay` is writable, but the writes are discarded.
 */
export interface AccessRule {
  access: "write" | "read" | "hide" | "overlay";
  path: string;
}

export interface Confinement {
  rules: readonly AccessRule[];
  hasNetwork: boolean;
  /** The socket to mount over every outside Unix socket. */
  monitorSocketPath?: string;
}
