import { readFile, writeFile } from "node:fs/promises";
import path from "node:path";
import { normalizeName } from "../../project/requirements/package-name.js";
import { selectConflictItems } from "../../project/groups/conflicts.js";
import { getNewVersions } from "./resolved-upgrade.js";
import { listLockOnlyIndexes } from "../uv/indexes.js";
import { runUv } from "../uv/uv.js";
import {
  getErrorOutput,
  lockExactVersions,
  getLockfilePath,
  ensureTable,
  type LockUpdateContext,
} from "./lock-tool.js";
import { getBuildPolicy } from "../environment-context.js";

/** A uv version that writes each lockfile revision. A newer uv would reformat lines unrelated to the upgrade. */
const UV_VERSION_BY_REVISION = ["0.6.0", "0.6.14", "0.8.3", "0.12.21"];

export async function updateUvLockfile(updateContext: LockUpdateContext): Promise<string | undefined> {
  const { project, context, requiresPythonByName } = updateContext;
  const file = getLockfilePath(updateContext);
  const originalText = await readFile(file, "utf8");
  const indexes = listLockOnlyIndexes(project, project.indexes).filter(
    ({ url }) => !Object.values(process.env).some((value) => value?.includes(url)),
  );

  async function lockVersions(
    uvPrefixArgs: string[],
    getMarker: (name: string) => string,
  ): Promise<string | undefined> {
    const formatPin = ([name, to]: [string, string]): string => `${name}==${to}${getMarker(name)}`;
    const enabledItems = selectConflictItems(project).enabledItems.filter(
      (item) => item.package === (project.packages[0]?.name ?? ""),
    );
    if (enabledItems.length === 0)
      return runLock(uvPrefixArgs, Object.entries(getNewVersions(updateContext)).map(formatPin));
    // `--upgrade-package` would constrain the conflicting groups too, so only the enabled ones get temporary pins.
    function addPins(pyproject: Record<string, unknown>, versions: [string, string][]): void {
      for (const { kind, name } of enabledItems) {
        const keys = kind === "extra" ? ["project", "optional-dependencies"] : ["dependency-groups"];
        const table = ensureTable(pyproject, ...keys);
        const key = Object.keys(table).find((tableKey) => normalizeName(tableKey) === name) ?? name;
        table[key] = [table[key] ?? [], versions.map(formatPin)].flat();
      }
    }
    // An exact pin in a conflicting group does not constrain the enabled groups.
    const unpinnedContext = { ...updateContext, project: { ...project, declarations: [] } };
    return lockExactVersions(unpinnedContext, addPins, () => runLock(uvPrefixArgs, []));
  }

  async function runLock(uvPrefixArgs: string[], pins: readonly string[]): Promise<string | undefined> {
    // uv caches built metadata until pyproject.toml changes, and does not watch the files that it names.
    const dynamicNames = project.packages.flatMap(({ name, dynamic }) => (dynamic && name ? name : []));
    const args = [
      ...uvPrefixArgs,
      "lock",
      "--python",
      context.interpreter.path,
      ...pins.map((pin) => `--upgrade-package=${pin}`),
      ...dynamicNames.map((name) => `--refresh-package=${name}`),
      ...indexes.map(({ url }) => `--index=${url}`),
    ];
    const cwd = path.join(project.root, project.folder);
    return getErrorOutput(await runUv(args, { cwd, buildPolicy: getBuildPolicy(context), signal: context.signal }));
  }

  // With this marker, the lockfile can keep an older version for the Pythons that the new one does not support.
  const formatPythonMarker = (name: string): string => {
    const lowerBound = />=\s*([\d.]*\d)/.exec(requiresPythonByName[name] ?? "")?.[1];
    return lowerBound ? `; python_full_version >= '${lowerBound}'` : "";
  };
  async function lockWithMarkerFallback(uvPrefixArgs: string[]): Promise<string | undefined> {
    const errorOutput = await lockVersions(uvPrefixArgs, () => "");
    return errorOutput?.includes("Python") ? lockVersions(uvPrefixArgs, formatPythonMarker) : errorOutput;
  }

  const errorOutput = await lockWithMarkerFallback([]);
  const updatedText = await readFile(file, "utf8");
  const uvVersion = UV_VERSION_BY_REVISION[parseRevision(originalText)];
  if (errorOutput !== undefined || !uvVersion || parseRevision(updatedText) === parseRevision(originalText))
    return errorOutput;
  await writeFile(file, originalText);
  const retryErrorOutput = await lockWithMarkerFallback([
    "tool",
    "run",
    "--quiet",
    "--python",
    context.interpreter.path,
    `uv@${uvVersion}`,
  ]);
  if (retryErrorOutput) await writeFile(file, updatedText);
  return undefined;
}

function parseRevision(lockfileText: string): number {
  return Number(/^revision = (\d+)/m.exec(lockfileText)?.[1] ?? 0);
}
