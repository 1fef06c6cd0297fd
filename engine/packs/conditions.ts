import { findPlaceholderNames, CONTEXT_PLACEHOLDERS } from "./pattern.js";
import { toArray, type Condition, type PackPattern } from "./schema.js";

export type ConditionsByPlaceholder = Record<string, Condition>;

/** Returns `condition` and all conditions nested in it. */
export function flattenCondition(condition: Condition): Condition[] {
  const { value, parent, any, all, not } = condition;
  return [
    condition,
    ...[value, parent, any, all, not].flatMap((child) => toArray<Condition>(child)).flatMap(flattenCondition),
  ];
}

/** Returns a pack's named conditions, with their `use` references inlined. */
export function resolveNamedConditions(definitions: ConditionsByPlaceholder = {}): ConditionsByPlaceholder {
  const namedConditions: ConditionsByPlaceholder = {};
  for (const [name, condition] of Object.entries(definitions))
    namedConditions[name] = inlineNamedConditions(condition, namedConditions);
  return namedConditions;
}

/** Merges the `sharedConditions` of a change with those of `pattern`. Names that remain in `use` are undefined. */
export function mergePatternConditions(
  pattern: PackPattern & { match: string },
  sharedConditions: ConditionsByPlaceholder = {},
  namedConditions: ConditionsByPlaceholder,
): ConditionsByPlaceholder {
  const placeholderNames = new Set([...CONTEXT_PLACEHOLDERS, ...findPlaceholderNames(pattern.match)]);
  const where = Object.fromEntries(Object.entries(sharedConditions).filter(([name]) => placeholderNames.has(name)));
  for (const [name, condition] of Object.entries(pattern.where ?? {})) {
    where[name] = where[name] ? { ...condition, all: [where[name], ...(condition.all ?? [])] } : condition;
  }
  return Object.fromEntries(
    Object.entries(where).map(([name, condition]) => [name, inlineNamedConditions(condition, namedConditions)]),
  );
}

function inlineNamedConditions(condition: Condition, namedConditions: ConditionsByPlaceholder): Condition {
  const { use, value, parent, any, all, not } = condition;
  const inlineChild = (child: Condition): Condition => inlineNamedConditions(child, namedConditions);
  return {
    ...condition,
    use: toArray(use).filter((name) => !Object.hasOwn(namedConditions, name)),
    value: value && inlineChild(value),
    parent: parent && inlineChild(parent),
    any: any?.map(inlineChild),
    all: [...toArray(use).flatMap((name) => namedConditions[name] ?? []), ...(all ?? []).map(inlineChild)],
    not: not && toArray<Condition>(not).map(inlineChild),
  };
}
