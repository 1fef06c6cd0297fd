// Formats behavior changes for every front end. The panel bundles this module, so it must not import Node or zod.
import { formatCount, truncateText } from "../../system/text-format.js";
import type { BehaviorChange, ValueDifference } from "../../test-runs/value-changes.js";
import { formatValues } from "../../test-runs/values/value-display.js";
import type { TrialRecord } from "../storage/trial-schema.js";
import { formatLocation } from "./format.js";

export { escapeInvisibleCharacters, formatValueChange, formatValues } from "../../test-runs/values/value-display.js";

export const MAX_CHANGE_ENTRY_COUNT = 20;
const SHORT_VALUE_LENGTH = 36;
const SHORT_CONTEXT_LENGTH = 10;

/** Like `formatValueChange`, but cuts long values to their first difference, for a CodeLens or a list row. */
export function formatShortValueChange(difference: Pick<ValueDifference, "before" | "after">): string {
  const { before, after } = formatValues(difference);
  let index = 0;
  while (index < before.length && before[index] === after[index]) index++;
  const isShort = Math.max(before.length, after.length) <= SHORT_VALUE_LENGTH;
  const start = isShort ? 0 : Math.max(0, index - SHORT_CONTEXT_LENGTH);
  return [before, after]
    .map((value) => truncateText((start > 0 ? "…" : "") + value.slice(start), SHORT_VALUE_LENGTH))
    .join(" → ");
}

/** Example: "app.py:5 compute_total". */
export function formatDifferenceSource(difference: ValueDifference): string {
  return `${formatLocation(difference)} ${difference.symbol}`;
}

export interface ChangeEntry {
  title: string;
  /** The change whose values are shown. */
  example: BehaviorChange;
  /** The tests of every change in the entry. */
  tests: string[];
}

/** Returns one entry for each change or, for more than `MAX_CHANGE_ENTRY_COUNT` changes, one for each file. */
export function groupBehaviorChanges(changes: readonly BehaviorChange[]): ChangeEntry[] {
  const groups = new Map<string | number, [BehaviorChange, ...BehaviorChange[]]>();
  for (const [index, change] of changes.entries()) {
    const key = changes.length > MAX_CHANGE_ENTRY_COUNT ? change.path : index;
    const group = groups.get(key);
    if (group) group.push(change);
    else groups.set(key, [change]);
  }
  return [...groups.values()]
    .sort((a, b) => b.length - a.length)
    .map((group) => {
      const [example] = group;
      const source = formatDifferenceSource(example) + (example.package ? ` (${example.package})` : "");
      return {
        title:
          group.length > 1 ? `${formatCount(group.length, "change")} in ${example.path}, such as ${source}` : source,
        example,
        tests: [...new Set(group.flatMap(({ tests }) => tests))],
      };
    });
}

/** The section titles of the two lists that need the user's acceptance. In a trial that passed, they have it. */
export function getChangeTitles({ verdict }: Pick<TrialRecord, "verdict">): { changes: string; weakening: string } {
  return verdict === "pass"
    ? { changes: "Accepted behavior changes", weakening: "Accepted weakened tests" }
    : { changes: "Behavior changes", weakening: "Weakened tests" };
}

/** Whether accepting the changes of `trial` makes it a pass. A contract's tests cannot be accepted. */
export function canAcceptChanges({ reason, weakening }: Pick<TrialRecord, "reason" | "weakening">): boolean {
  return (
    (reason === "behavior_changed" || reason === "tests_weakened") && !weakening.some(({ isProtected }) => isProtected)
  );
}

/** Returns the ids of the behavior changes and weakened tests of `trial` that are not in `acceptedIds`. */
export function listUnacceptedIds(
  { behaviorChanges, weakening }: Pick<TrialRecord, "behaviorChanges" | "weakening">,
  acceptedIds: readonly string[],
): string[] {
  return [...behaviorChanges, ...weakening].map(({ id }) => id).filter((id) => !acceptedIds.includes(id));
}
