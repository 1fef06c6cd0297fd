import { mergePatternConditions, type ConditionsByPlaceholder } from "./conditions.js";
import type { KeyPath } from "./types.js";
import { toArray, type Condition, type PackChange, type PackPattern } from "./schema.js";

/** A rule reduced to a name rule or a pattern rule. Its message is a sentence about `subject`, followed by `hint`. */
export type ExpandedRule = { keys: KeyPath; subject?: string; hint?: string } & (
  | { name: string; to?: string }
  | { pattern: PackPattern & { match: string }; sample?: string; isMemberRemoved?: boolean }
);

/** Returns the rules of `change`, in matching order. */
export function expandChange(change: PackChange, namedConditions: ConditionsByPlaceholder): ExpandedRule[] {
  return collectRules(change).map((rule) => {
    if (!("pattern" in rule)) return rule;
    const pattern = { ...rule.pattern, where: mergePatternConditions(rule.pattern, change.where, namedConditions) };
    return { ...rule, pattern, sample: change.where ? undefined : rule.sample };
  });
}

function collectRules(change: PackChange): ExpandedRule[] {
  return [
    ...(change.pattern ?? []).flatMap((pattern, index) =>
      toArray(pattern.match).map((match) => ({ keys: ["pattern", index], pattern: { ...pattern, match } })),
    ),
    ...getEntries(change.rewrite).map(([match, replace]) => ({
      keys: ["rewrite", match],
      pattern: { match, replace },
      ...describeRewrite(match, replace),
    })),
    ...toArray(change.keyword).flatMap((table, index) => createKeywordRules(table, ["keyword", index])),
    ...toArray(change.member).flatMap((table, index) => createMemberRules(table, ["member", index])),
    ...getEntries(change.rename).map(([name, to]) => createRenameRule(["rename", name], name, to)),
    ...toArray(change.move).flatMap(({ from, to, names }, index) =>
      names.map((name, nameIndex) =>
        createRenameRule(["move", index, "names", nameIndex], `${from}.${name}`, `${to}.${name}`),
      ),
    ),
    ...getEntries(change.flag).map(([name, hint]) => ({
      keys: ["flag", name],
      name,
      subject: `\`${name}\``,
      hint,
    })),
  ];
}

type RuleTable<Key extends "keyword" | "member"> = Exclude<NonNullable<PackChange[Key]>, unknown[]>;

function createRenameRule(keys: KeyPath, name: string, to: string): ExpandedRule {
  return { keys, name, to, subject: `\`${name}\``, hint: `Use \`${to.replace(/^builtins\./, "")}\`.` };
}

function describeRewrite(match: string, replace: string): { subject: string; hint: string } {
  const formatPattern = (pattern: string): string => `\`${pattern.replace(/\$\$\w+/g, "...").replaceAll("$", "")}\``;
  return { subject: formatPattern(match), hint: replace ? `Use ${formatPattern(replace)}.` : "Remove it." };
}

function createKeywordRules(table: RuleTable<"keyword">, keys: KeyPath): ExpandedRule[] {
  const keywordChanges: { keys: KeyPath; oldKeyword: string; hint: string; replacement?: string }[] = [
    ...getEntries(table.rename).map(([oldKeyword, to]) => ({
      keys: ["rename", oldKeyword],
      oldKeyword: oldKeyword,
      hint: `Use \`${to}\`.`,
      replacement: `${to}=$value, `,
    })),
    ...toArray(table.drop).map((oldKeyword) => ({
      keys: ["drop"],
      oldKeyword: oldKeyword,
      hint: "Remove it.",
      replacement: "",
    })),
    ...getEntries(table.flag).map(([oldKeyword, hint]) => ({
      keys: ["flag", oldKeyword],
      oldKeyword: oldKeyword,
      hint,
    })),
  ];
  return keywordChanges.flatMap(({ oldKeyword: oldKeyword, hint, replacement: replacement, keys: entryKeys }) =>
    createCalleePatterns(table).map(({ callee, where, symbol, sample }) => ({
      keys: [...keys, ...entryKeys],
      subject: `The keyword \`${oldKeyword}\``,
      hint,
      sample: sample && `${sample}(${oldKeyword}=1)\n`,
      pattern: {
        match: `${callee}(${oldKeyword}=$value, $$rest)`,
        replace: replacement === undefined ? undefined : `${callee}(${replacement}$$rest)`,
        where,
        symbol,
      },
    })),
  );
}

interface CalleePattern {
  callee: string;
  where: Record<string, Condition>;
  symbol?: string;
  sample: string;
}

/** Returns the call forms that accept the keyword: a direct call, an instance method, or a subclass's `__init__`. */
function createCalleePatterns(table: RuleTable<"keyword">): CalleePattern[] {
  const ownerNames = toArray(table.of);
  const [firstOwner = ""] = ownerNames;
  if (table.methods) {
    return toArray(table.methods).map((method) => ({
      callee: `$self.${method}`,
      where: { self: createReceiverCondition(ownerNames) },
      symbol: `${firstOwner}.${method}`,
      sample: `${formatSampleReceiver(firstOwner)}.${method}`,
    }));
  }
  return [
    {
      callee: "$callee",
      where: { callee: { is: ownerNames } },
      sample: `${formatRootImport(firstOwner)}${firstOwner}`,
    },
    {
      callee: "$callee.__init__",
      where: { callee: { is: ownerNames } },
      sample: `${formatRootImport(firstOwner)}${firstOwner}.__init__`,
    },
    {
      callee: "super($$_).__init__",
      where: { class: { is: ownerNames } },
      sample: `${formatRootImport(firstOwner)}class Sample(${firstOwner}):\n    def __init__(self):\n        super().__init__`,
    },
  ];
}

function createMemberRules(table: RuleTable<"member">, keys: KeyPath): ExpandedRule[] {
  const ownerNames = toArray(table.of);
  const [firstOwner = ""] = ownerNames;
  const createRule = (kind: string, member: string, replace: string | undefined, hint: string): ExpandedRule => {
    const name = /^\w*/.exec(member)?.[0] ?? "";
    return {
      keys: [...keys, kind, member],
      subject: `\`${firstOwner.split(".").at(-1)}.${name}\``,
      hint,
      isMemberRemoved: kind !== "rewrite",
      sample: kind === "rewrite" ? undefined : `${formatSampleReceiver(firstOwner)}.${member}\n`,
      pattern: {
        match: `$self.${member}`,
        replace,
        where: { self: createReceiverCondition(ownerNames, table.known) },
        symbol: `${firstOwner}.${name}`,
      },
    };
  };
  return [
    ...getEntries(table.rewrite).map(([member, to]) =>
      createRule("rewrite", member, to, describeRewrite(member, to).hint),
    ),
    ...getEntries(table.rename).map(([member, to]) => createRule("rename", member, `$self.${to}`, `Use \`${to}\`.`)),
    ...getEntries(table.flag).map(([member, hint]) => createRule("flag", member, undefined, hint)),
  ];
}

function createReceiverCondition(classes: string[], known?: boolean): Condition {
  return { any: [{ is: classes }, { type: classes, known }] };
}

function formatSampleReceiver(className: string): string {
  return `${formatRootImport(className)}def sample(value: ${className}):\n    value`;
}

function formatRootImport(name: string): string {
  return `import ${name.split(".", 1)[0]}\n`;
}

function getEntries<T>(table: Record<string, T> | undefined): [string, T][] {
  return Object.entries(table ?? {});
}
