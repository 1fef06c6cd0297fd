import { readFile, writeFile } from "node:fs/promises";
import { isMarkerTrue } from "../../project/requirements/markers.js";
import type { Lockfile } from "../../project/types.js";
import { normalizeName } from "../../project/requirements/package-name.js";
import { getNewVersions, listRemovedPackages, listAddedPackages } from "./resolved-upgrade.js";
import { toPinnedRequirements } from "../resolution/baseline-resolution.js";
import { getLockfilePath, type LockUpdateContext } from "./lock-tool.js";

const MARKER_LINE_PATTERN = /^marker = (["'])(.*)\1\n/m;

/** pylock.toml does not record its inputs, so it cannot be regenerated. uv generates only the changed entries. */
export async function updatePylockFile(updateContext: LockUpdateContext): Promise<string | undefined> {
  const { versionChanges, resolution, pip, lock, context } = updateContext;
  const text = (await readFile(getLockfilePath(updateContext), "utf8")).replaceAll("\r\n", "\n");
  const lockedNames = lock.entries.map(({ name }) => name);
  const addedNames = listAddedPackages(updateContext, lockedNames);
  const requirements = toPinnedRequirements(resolution.versions).filter(
    ({ name }) => addedNames.includes(name) || (lockedNames.includes(name) && name in getNewVersions(updateContext)),
  );
  const flags = ["--no-deps", "--universal", "--format=pylock.toml"];
  // Include the wheels for every Python that the lockfile supports, unless the new versions exclude the oldest.
  const lowerBound = /^requires-python = ["']>=\s*([\d.]+)/m.exec(text)?.[1] ?? context.interpreter.version;
  const lowerBoundResult = await pip.compile({ requirements, flags: [...flags, `--python-version=${lowerBound}`] });
  const result = lowerBoundResult.ok ? lowerBoundResult : await pip.compile({ requirements, flags });
  if (!result.ok) return result.detail;
  const newBlockByName = new Map(splitBlocks(result.stdout).map((block) => [parseBlockName(block), block]));

  // A secondary lockfile may list unresolved packages that still depend on a removed one.
  const isPrimary = lock.path === context.project.locks[0]?.path;
  const removedNames = isPrimary
    ? versionChanges.filter(({ to }) => to === null).map(({ name }) => name)
    : listRemovedPackages(updateContext, lockedNames);
  const blocks = splitBlocks(text).flatMap((block) => {
    const [markerLine = ""] = MARKER_LINE_PATTERN.exec(block) ?? [];
    const name = parseBlockName(block);
    const version = /^version = ["'](.*)["']/m.exec(block)?.[1];
    // The markers of `lock.entries` have the selected groups and extras applied.
    const isSelected = lock.entries.some(
      (entry) =>
        entry.name === name && entry.version === version && isMarkerTrue(entry.marker, context.interpreter.version),
    );
    if (!isSelected) return [block];
    if (removedNames.includes(name)) return [];
    return [newBlockByName.get(name)?.replace(/^version = .*\n/m, (versionLine) => versionLine + markerLine) ?? block];
  });
  for (const name of addedNames) {
    const previousIndex = blocks.findLastIndex(
      (block, index) => index === 0 || (parseBlockName(block) !== "" && parseBlockName(block) < name),
    );
    blocks.splice(previousIndex + 1, 0, newBlockByName.get(name) ?? "");
  }
  await writeFile(getLockfilePath(updateContext), blocks.join("\n"));
  return undefined;
}

/** The other pylock files that list an upgraded package, and only at its baseline version. */
export function listMatchingPylocks({ project, lock: primary, versionChanges }: LockUpdateContext): Lockfile[] {
  return project.locks.filter(({ tool, path, entries }) => {
    const matches = entries.flatMap(({ name, version }) =>
      versionChanges
        .filter((versionChange) => versionChange.name === name && versionChange.to !== null)
        .map(({ from }) => from === version),
    );
    const isSibling = primary.tool === "pylock" && tool === "pylock" && path !== primary.path;
    return isSibling && matches.length > 0 && matches.every(Boolean);
  });
}

/** Splits `text` into its header, `[[packages]]` entries and `[tool]` tables. Each block ends with one newline. */
function splitBlocks(text: string): string[] {
  return text.split(/^(?=\[\[packages\]\]|\[tool[.\]])/m).map((block) => `${block.trimEnd()}\n`);
}

function parseBlockName(block: string): string {
  return normalizeName(/^\[\[packages\]\]\nname = ["'](.*)["']/.exec(block)?.[1] ?? "");
}
