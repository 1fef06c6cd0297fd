import { selectConflictItems } from "./conflicts.js";
import { bindMarker, isMarkerTrue } from "../requirements/markers.js";
import type { ConflictItem, LockEdge, LockNode, Project } from "../types.js";

/**
 * Returns the versions reachable from the enabled groups in a uv.lock with `conflicts`. Such a lockfile has several
 * versions of a package for one Python version, and only its dependency edges map groups to versions.
 */
export function findReachableVersions(project: Project, pythonVersion: string): Record<string, string> {
  const nodes = project.locks[0]?.graph ?? [];
  if (nodes.length === 0) return {};
  const { enabledItems } = selectConflictItems(project);
  const enabledNames = enabledItems.map(encodeConflictItem);
  const conflictingNames = (project.conflicts ?? []).flat().map(encodeConflictItem);
  const isEnabled = (item: ConflictItem): boolean =>
    enabledNames.includes(encodeConflictItem(item)) || !conflictingNames.includes(encodeConflictItem(item));
  const listEdges = (node: LockNode, kind: ConflictItem["kind"]): LockEdge[] =>
    Object.entries(kind === "extra" ? node.extras : node.groups).flatMap(([name, edges]) =>
      isEnabled({ package: node.name, kind, name }) ? edges : [],
    );

  const roots = nodes.filter(({ isLocal }) => isLocal);
  const queue = new Set(
    roots.flatMap((node) => [...node.dependencies, ...listEdges(node, "group"), ...listEdges(node, "extra")]),
  );
  const nodesByName = Map.groupBy(nodes, ({ name }) => name);
  const versions: Record<string, string> = {};
  for (const edge of queue) {
    if (!isMarkerTrue(bindMarker(edge.marker, { extras: enabledNames }), pythonVersion)) continue;
    const node = nodesByName.get(edge.name)?.find(({ version }) => !edge.version || version === edge.version);
    if (!node || node.isLocal) continue;
    if (node.version) versions[node.name] ??= node.version;
    for (const nextEdge of [...node.dependencies, ...edge.extra.flatMap((name) => node.extras[name] ?? [])])
      queue.add(nextEdge);
  }
  return versions;
}

/** Returns the name of `item` in the lockfile's markers, such as `group-3-app-dev`. */
function encodeConflictItem(item: ConflictItem): string {
  return `${item.kind}-${item.package.length}-${item.package}-${item.name}`;
}
