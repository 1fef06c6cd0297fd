import * as z from "zod";

/** Valid both in [tool.uv] and in [tool.uv.pip]. */
const COMMON_KEYS = [
  ...["prerelease", "prerelease-package", "exclude-newer", "exclude-newer-package", "dependency-metadata"],
  ...["no-index", "index-strategy", "keyring-provider", "torch-backend"],
  ...["no-build", "no-binary", "no-build-isolation", "no-build-isolation-package", "require-build-hashes"],
  ...["config-settings", "config-settings-package", "extra-build-dependencies", "extra-build-variables"],
];
const TOP_LEVEL_KEYS = [
  ...COMMON_KEYS,
  ...["allow-insecure-host", "system-certs", "tls-ca-store", "offline", "http-proxy", "https-proxy", "no-proxy"],
  ...["exclude-dependencies", "build-constraint-dependencies", "no-build-package", "no-binary-package"],
];
const PIP_KEYS = [...COMMON_KEYS, "only-binary"];

const tableSchema = z.record(z.string(), z.unknown()).catch({});

/** The settings of a [tool.uv] table that affect what uv fetches or how it builds, but not where it writes. */
export function selectUvSettings(table: Record<string, unknown>): Record<string, unknown> {
  const pip = pickKeys(tableSchema.parse(table.pip), PIP_KEYS);
  return { ...pickKeys(table, TOP_LEVEL_KEYS), ...(Object.keys(pip).length > 0 && { pip }) };
}

function pickKeys(table: Record<string, unknown>, keys: readonly string[]): Record<string, unknown> {
  return Object.fromEntries(Object.entries(table).filter(([key]) => keys.includes(key)));
}
