import * as z from "zod";
import type { Project } from "../../project/types.js";
import { normalizeName } from "../../project/requirements/package-name.js";
import type { PipOption } from "../../project/installer/pip-options.js";

type Table = Record<string, unknown>;

const ALL_PACKAGES = ":all:";
const tableSchema = z.record(z.string(), z.unknown()).catch({});
const listSchema = z.array(z.string()).catch([]);

export interface UvSettings {
  /** For [tool.uv]. It has none of the settings below, which apply to some commands only. */
  table: Table;
  /** The packages to build from source even if they have a wheel, or `:all:`. */
  noBinary: string[];
  /** The packages to build in the environment itself, or `:all:`. */
  noBuildIsolation: string[];
}

/** Merges the project's uv settings with pip's `options`, of which a later one overrides an earlier one. */
export function mergeUvSettings({ uvSettings, locks }: Project, options: readonly PipOption[]): UvSettings {
  const { pip, ...topLevel } = uvSettings;
  // `uv sync` does not read [tool.uv.pip].
  const pipTable = locks[0]?.tool === "uv" ? {} : tableSchema.parse(pip);
  const { "only-binary": pipOnlyBinary, "no-binary": pipNoBinary, ...pipOverrides } = pipTable;
  const {
    "no-binary": noBinaryFlag,
    "no-binary-package": noBinaryPackages,
    "no-build-isolation": noIsolationFlag,
    "no-build-isolation-package": noIsolationPackages,
    ...table
  }: Table = { ...translatePrereleases(options), ...topLevel, ...pipOverrides };
  const [noBinary, onlyBinary] = resolveOpposingOptions(options, "no-binary", "only-binary");
  const trustedHosts = options.filter(({ name }) => name === "trusted-host").map(({ value }) => value);
  const wheelsOnly = [...onlyBinary, ...listPackages(false, pipOnlyBinary)];
  return {
    table: {
      ...table,
      ...(options.some(({ name }) => name === "no-index") && { "no-index": true }),
      ...(wheelsOnly.length > 0 && { pip: { "only-binary": wheelsOnly } }),
      "allow-insecure-host": [...trustedHosts, ...listSchema.parse(table["allow-insecure-host"])],
    },
    noBinary: [...noBinary, ...listPackages(noBinaryFlag, noBinaryPackages), ...listPackages(false, pipNoBinary)],
    noBuildIsolation: listPackages(noIsolationFlag, noIsolationPackages),
  };
}

/**
 * The `--no-binary` arguments for a command with `flags`. In uv a package named there overrides `--no-build`, so a
 * command that must run no code gets none.
 */
export function getNoBinaryFlags(noBinary: readonly string[], flags: readonly string[]): string[] {
  if (flags.includes("--no-build") || flags.includes(`--only-binary=${ALL_PACKAGES}`)) return [];
  return noBinary.map((name) => `--no-binary=${name}`).filter((flag) => !flags.includes(flag.replace("no", "only")));
}

function listPackages(appliesToAll: unknown, names: unknown): string[] {
  return appliesToAll === true ? [ALL_PACKAGES] : listSchema.parse(names).map(normalizeName);
}

function translatePrereleases(options: readonly PipOption[]): Table {
  const [allowed, disallowed] = resolveOpposingOptions(
    options.map((option) => (option.name === "pre" ? { name: "all-releases", value: ALL_PACKAGES } : option)),
    "all-releases",
    "only-final",
  );
  const { [ALL_PACKAGES]: prerelease, ...packages } = Object.fromEntries([
    ...allowed.map((name) => [name, "allow"] as const),
    ...disallowed.map((name) => [name, "disallow"] as const),
  ]);
  return {
    ...(prerelease && { prerelease }),
    ...(Object.keys(packages).length > 0 && { "prerelease-package": packages }),
  };
}

/**
 * pip's rule for two opposing lists: `:all:` clears both, `:none:` clears its own, and a name is removed from the
 * opposite list.
 */
function resolveOpposingOptions(
  options: readonly PipOption[],
  firstName: PipOption["name"],
  secondName: PipOption["name"],
): [string[], string[]] {
  const [first, second] = [new Set<string>(), new Set<string>()];
  for (const { name, value } of options) {
    if (name !== firstName && name !== secondName) continue;
    const [target, opposite] = name === firstName ? [first, second] : [second, first];
    for (const item of (value.match(/[^\s,]+/g) ?? []).map(normalizeName)) {
      if (item === ALL_PACKAGES) opposite.clear();
      if (item === ALL_PACKAGES || item === ":none:") target.clear();
      opposite.delete(item);
      if (item !== ":none:") target.add(item);
    }
  }
  return [[...first], [...second]];
}
