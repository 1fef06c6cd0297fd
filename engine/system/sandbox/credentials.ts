import { existsSync, readFileSync, statSync } from "node:fs";
import { homedir, userInfo } from "node:os";
import path from "node:path";
import { isSecretName } from "../redaction/secrets.js";
import { resolveRealPath } from "./paths.js";

/** Relative to the home directory. */
const CREDENTIAL_PATHS = [
  ...[
    ".ssh",
    ".gnupg",
    ".password-store",
    ".pki",
    ".local/share/keyrings",
    ".local/share/kwalletd",
    "Library/Keychains",
  ],
  ...[".aws", ".azure", ".oci", ".kube", ".boto", ".s3cfg", ".config/gcloud", ".config/doctl", ".config/rclone"],
  ...[".git-credentials", ".config/git/credentials", ".config/gh", ".config/glab-cli", ".config/hub"],
  ...[".docker/config.json", ".config/containers/auth.json", ".terraform.d/credentials.tfrc.json", ".vault-token"],
  ...[".pypirc", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".m2/settings.xml"],
  ...[".pgpass", ".my.cnf", ".mylogin.cnf", ".databrickscfg", ".kaggle", ".config/op", ".config/sops"],
  ...[".huggingface/token", ".cache/huggingface/token", ".cache/huggingface/stored_tokens"],
  ...[".claude", ".claude.json", ".codex", ".gemini", ".config/github-copilot"],
  ...[".bash_history", ".zsh_history", ".python_history", ".psql_history", ".local/share/fish/fish_history"],
  ...[".mozilla", ".config/google-chrome", ".config/chromium", ".config/BraveSoftware", "Library/Cookies"],
  ...["Library/Application Support/Google/Chrome", "Library/Application Support/Firefox"],
];
const INDEX_CREDENTIAL_PATHS = [
  ...[".netrc", ".local/share/uv/credentials", ".local/share/python_keyring", ".config/pypoetry/auth.toml"],
  "Library/Application Support/pypoetry/auth.toml",
];
/** Hidden only if they contain a credential, because they also select the package index. */
const INDEX_CONFIGURATION_PATHS = [
  ...[".config/pip/pip.conf", ".pip/pip.conf", "Library/Application Support/pip/pip.conf"],
  ...[".config/uv/uv.toml", ".config/pdm/config.toml", ".npmrc", ".yarnrc.yml", ".condarc"],
];
/** Relative to `XDG_RUNTIME_DIR`. Through these sockets a process can read secrets or start an unconfined process. */
const SESSION_SOCKET_PATHS = ["bus", "systemd", "keyring", "gnupg", "gcr"];
const CREDENTIAL_PATH_VARIABLES = [
  ...["SSH_AUTH_SOCK", "GNUPGHOME", "GOOGLE_APPLICATION_CREDENTIALS", "AWS_SHARED_CREDENTIALS_FILE"],
  ...["AWS_WEB_IDENTITY_TOKEN_FILE", "KUBECONFIG", "PGPASSFILE"],
];

const EMBEDDED_CREDENTIAL = /https?:\/\/[^\s/@]+@|_auth|authToken|password\s*[=:]|extraheader/i;
const INDEX_VARIABLE = /^(?:UV|PIP|POETRY|PDM|PIPENV)_/i;
/** `GIT_CONFIG_KEY_0` contains the name of a setting, and git fails without it. */
const NON_SECRET_NAME = /^GIT_CONFIG_KEY_\d+$/;
const FLAG_VALUE = /^(?:|[01]|true|false|yes|no|on|off)$/i;

/** Whether project code receives the user's variable `name` only if `pass-env` or the project's `.env` lists it. */
export function isSecretVariable(name: string, value = ""): boolean {
  if (name.startsWith("UPTRIAL_") || NON_SECRET_NAME.test(name) || FLAG_VALUE.test(value)) return false;
  return isSecretName(name) || name === "SSH_AUTH_SOCK" || (isIndexVariable(name) && EMBEDDED_CREDENTIAL.test(value));
}

export function isIndexVariable(name: string): boolean {
  return INDEX_VARIABLE.test(name);
}

/** The real paths of the existing credential files, directories and sockets. */
export function listCredentialPaths(
  { checkoutRoot, passedVariables }: { checkoutRoot: string; passedVariables: readonly string[] },
  includesIndexCredentials = true,
): string[] {
  const { XDG_RUNTIME_DIR: runtimeDirectory, XDG_CONFIG_HOME: configDirectory } = process.env;
  const toAbsolutePaths = (names: readonly string[]): string[] =>
    names.flatMap((name) => [
      ...listHomeDirectories().map((directory) => path.join(directory, name)),
      ...(configDirectory && name.startsWith(".config/") ? [path.join(configDirectory, name.slice(8))] : []),
    ]);
  const paths = [
    ...toAbsolutePaths([...CREDENTIAL_PATHS, ...(includesIndexCredentials ? INDEX_CREDENTIAL_PATHS : [])]),
    ...toAbsolutePaths(includesIndexCredentials ? INDEX_CONFIGURATION_PATHS : []).filter(containsCredential),
    // A CI checkout stores its token here.
    ...[path.join(checkoutRoot, ".git", "config")].filter(containsCredential),
    ...(runtimeDirectory ? SESSION_SOCKET_PATHS.map((name) => path.join(runtimeDirectory, name)) : []),
    ...CREDENTIAL_PATH_VARIABLES.flatMap((name) => process.env[name] ?? []),
  ];
  const passedPaths = passedVariables.map((name) => process.env[name]);
  const realPaths = paths
    .filter((file) => path.isAbsolute(file) && !passedPaths.includes(file) && existsSync(file))
    .map(resolveRealPath);
  // A history file is often a link to /dev/null.
  return [...new Set(realPaths)].filter((file) => !statSync(file).isCharacterDevice());
}

/** `HOME`, and the account's home directory if that differs. */
function listHomeDirectories(): string[] {
  try {
    return [...new Set([homedir(), userInfo().homedir])];
  } catch {
    // The user has no entry in the password database, as in many containers.
    return [homedir()];
  }
}

function containsCredential(file: string): boolean {
  try {
    return EMBEDDED_CREDENTIAL.test(readFileSync(file, "latin1"));
  } catch {
    return false;
  }
}
