/** Partitions `items` into the groups that are connected by shared keys. Preserves the order of `items`. */
export function groupConnected<T>(items: readonly T[], listKeys: (item: T) => readonly string[]): T[][] {
  const remainingItems = new Set(items);
  const groups: T[][] = [];
  for (const firstItem of remainingItems) {
    const members = new Set([firstItem]);
    for (const member of members) {
      remainingItems.delete(member);
      const keys = listKeys(member);
      for (const item of remainingItems) if (listKeys(item).some((key) => keys.includes(key))) members.add(item);
    }
    groups.push(items.filter((item) => members.has(item)));
  }
  return groups;
}
