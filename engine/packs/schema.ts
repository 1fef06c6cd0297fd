import * as z from "zod";
import { isVersion } from "../project/requirements/versions.js";

const NODE_KINDS = [
  "string",
  "fstring",
  "bytes",
  "number",
  "constant",
  "literal",
  "list",
  "tuple",
  "set",
  "dict",
  "comprehension",
  "name",
  "simple",
  "call",
  "lambda",
  "keyword",
  "splat",
  "statement",
  "target",
  "async",
] as const;
export type NodeKind = (typeof NODE_KINDS)[number];

const textSchema = z.string().min(1);
const identifierSchema = z.string().regex(/^[A-Za-z_]\w*$/, "Write one Python name");
const dottedNameSchema = z
  .string()
  .regex(/^[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*$/, "Write a dotted name, such as numpy.float64");
const versionSchema = z.string().refine(isVersion, "Write a version, such as 2.0");
const regexSchema = textSchema.refine(isRegex, "Write a regular expression");
const rewritePairsSchema = z.array(z.tuple([textSchema, z.string()]));

function createOneOrManySchema<T extends z.ZodType>(itemSchema: T): z.ZodUnion<[T, z.ZodArray<T>]> {
  return z.union([itemSchema, z.array(itemSchema)]);
}

function isRegex(source: string): boolean {
  try {
    return Boolean(new RegExp(source));
  } catch {
    return false;
  }
}

const conditionSchema = z.strictObject({
  use: createOneOrManySchema(identifierSchema)
    .optional()
    .describe("The names of entries in the pack's `conditions` that must be true."),
  type: createOneOrManySchema(dottedNameSchema)
    .optional()
    .describe("An instance of one of these classes. An unknown type is possible."),
  known: z.boolean().optional().describe("With `type`: an unknown type does not match."),
  is: createOneOrManySchema(dottedNameSchema).optional().describe("One of these names, or a subclass of one."),
  unused: z.boolean().optional().describe("A variable that nothing reads or imports."),
  kind: createOneOrManySchema(z.enum(NODE_KINDS)).optional().describe("Written in one of these forms."),
  text: regexSchema.optional().describe("Its source text has a match for this."),
  path: regexSchema.optional().describe("The file's path has a match for this."),
  matches: createOneOrManySchema(textSchema).optional().describe("It matches one of these patterns."),
  contains: createOneOrManySchema(textSchema)
    .optional()
    .describe("It, or a descendant node, matches one of these patterns."),
  inside: createOneOrManySchema(textSchema).optional().describe("An ancestor node matches one of these patterns."),
  lacks: createOneOrManySchema(identifierSchema)
    .optional()
    .describe("These arguments pass none of these keywords, and unpack nothing."),
  get value() {
    return conditionSchema.optional().describe("A condition on the only value assigned to the name.");
  },
  get parent() {
    return conditionSchema.optional().describe("A condition on the parent node.");
  },
  get any() {
    return z.array(conditionSchema).optional().describe("At least one of these conditions is true.");
  },
  get all() {
    return z.array(conditionSchema).optional().describe("All of these conditions are true.");
  },
  get not() {
    return z
      .union([conditionSchema, z.array(conditionSchema)])
      .optional()
      .describe("None of these conditions is definitely true.");
  },
  sub: z
    .array(z.tuple([regexSchema, z.string()]))
    .optional()
    .describe("Substitutes in its source text, pair by pair. It matches only if the text changes."),
  each: rewritePairsSchema.optional().describe("Rewrites each item by the first pair that matches it. One must."),
  within: rewritePairsSchema.optional().describe("Rewrites whatever matches one of these pairs within it."),
});

const exampleFields = {
  given: textSchema.optional().describe("Code that goes before `before`, `after` and `keeps`."),
  before: textSchema.optional().describe("Code that is flagged."),
  after: z
    .string()
    .optional()
    .describe("The expected rewrite, ignoring imports. Without it, the code must not change."),
  keeps: createOneOrManySchema(textSchema).optional().describe("Code that is not flagged."),
  run: z.boolean().optional().describe("False when the example cannot be run, as when it needs a server."),
};

const effectFields = {
  message: textSchema.optional().describe("What changed, and what to do."),
  silent: z.boolean().optional().describe("Nothing raises, so a passing test does not resolve the finding."),
  possible: z.boolean().optional().describe("The change may not apply, so the finding never blocks."),
  quiet: z.boolean().optional().describe("A possible finding is listed only after a test run confirms it."),
  error: regexSchema
    .optional()
    .describe("A test run confirms a possible finding only with an error or a warning that matches this."),
  needs: createOneOrManySchema(textSchema).optional().describe("The requirements that the new code needs."),
};

const patternSchema = z.strictObject({
  match: createOneOrManySchema(textSchema).describe("Python with placeholders: $one, $$many."),
  replace: z.string().optional().describe("The replacement template. Without it, the code is only flagged."),
  where: z.record(identifierSchema, conditionSchema).optional().describe("Conditions, by placeholder."),
  symptom: regexSchema
    .optional()
    .describe("An error anywhere that confirms a possible finding. Each capture group must be a token of its code."),
  unless: z
    .strictObject({ scope: regexSchema.optional(), project: regexSchema.optional() })
    .optional()
    .describe("The symptom confirms nothing where the code, before any edit, had a match for this."),
  equivalent: z.boolean().optional().describe("The rewrite keeps every result, so it is made while only deprecated."),
  params: z
    .array(identifierSchema)
    .optional()
    .describe("The call's parameters in order, so that position and keyword are alike."),
  fresh: z.array(identifierSchema).optional().describe("Placeholders that stand for a new variable."),
  at: identifierSchema.optional().describe("The placeholder to underline."),
  symbol: textSchema.optional().describe("The name that the finding is listed under."),
  ...effectFields,
  ...exampleFields,
});

const hintSchema = z.string();

const changeSchema = z.strictObject({
  deprecated: versionSchema.optional().describe("The version that deprecated it."),
  removed: versionSchema.optional().describe("The version that removed it."),
  changed: versionSchema.optional().describe("The version in which it behaves differently."),
  restored: versionSchema.optional().describe("The version in which it works again."),
  source: textSchema.optional().describe("The library's documentation of the change."),
  installs: createOneOrManySchema(textSchema)
    .optional()
    .describe("Requirements that its examples need on both releases, and that the library does not declare."),
  ...effectFields,
  equivalent: z
    .union([z.boolean(), z.array(textSchema)])
    .optional()
    .describe("Its rewrites, or the listed table entries, keep every result, so they are made while only deprecated."),
  where: z
    .record(identifierSchema, conditionSchema)
    .optional()
    .describe("Conditions for every rule here that has the placeholder."),
  extra: z
    .record(textSchema, z.array(textSchema))
    .optional()
    .describe("A removed extra, and the requirements that replace it."),
  dependency: z
    .record(textSchema, regexSchema)
    .optional()
    .describe("A requirement that the library needs and does not install, and the error that its absence causes."),
  rename: z
    .record(dottedNameSchema, dottedNameSchema)
    .optional()
    .describe("Old name to new. Renaming a module also renames its members."),
  move: createOneOrManySchema(
    z.strictObject({ from: dottedNameSchema, to: dottedNameSchema, names: z.array(identifierSchema) }),
  ).optional(),
  flag: z
    .record(dottedNameSchema, hintSchema)
    .optional()
    .describe("A name that has no safe replacement, and what to do."),
  keyword: createOneOrManySchema(
    z.strictObject({
      of: createOneOrManySchema(dottedNameSchema).describe("Functions or classes."),
      methods: createOneOrManySchema(identifierSchema)
        .optional()
        .describe("The methods of those classes that take the keywords."),
      rename: z.record(identifierSchema, identifierSchema).optional(),
      drop: createOneOrManySchema(identifierSchema).optional().describe("Keywords that had no effect."),
      flag: z.record(identifierSchema, hintSchema).optional(),
    }),
  ).optional(),
  member: createOneOrManySchema(
    z.strictObject({
      of: createOneOrManySchema(dottedNameSchema).describe("Classes."),
      known: z.boolean().optional().describe("Skip receivers of unknown type."),
      rename: z.record(identifierSchema, identifierSchema).optional(),
      rewrite: z
        .record(textSchema, textSchema)
        .optional()
        .describe('"old($x)" to a template, in which $self is the receiver.'),
      flag: z.record(identifierSchema, hintSchema).optional(),
    }),
  ).optional(),
  rewrite: z.record(textSchema, z.string()).optional().describe("Patterns that have no condition, to their templates."),
  pattern: z.array(patternSchema).optional(),
  ...exampleFields,
  example: z.array(z.strictObject(exampleFields)).optional(),
});

export const packSchema = z.strictObject({
  library: z
    .string()
    .regex(/^[A-Za-z0-9][\w.-]*$/, "Write the name of a distribution")
    .describe("The distribution, or `python`."),
  modules: z.array(dottedNameSchema).describe("The modules that it installs."),
  replaces: textSchema.optional().describe("The distribution that this one replaces."),
  source: textSchema.optional().describe("The source of the changes that name none."),
  imports: z.array(textSchema).optional().describe("How to import the modules that patterns and templates name."),
  functions: z
    .array(textSchema)
    .optional()
    .describe("Definitions that are added to a file when a template names them."),
  aliases: z
    .record(dottedNameSchema, dottedNameSchema)
    .optional()
    .describe("Another path to a module or a class, to the one used here."),
  types: z
    .record(textSchema, dottedNameSchema)
    .optional()
    .describe('The class of "f()", "C.attribute", "C.method()" or "C[]".'),
  conditions: z
    .record(identifierSchema, conditionSchema)
    .optional()
    .describe("Conditions by name. Each may use those above it."),
  given: textSchema.optional().describe("Code that goes before every example."),
  change: z.array(changeSchema).default([]),
});

export type PackFile = z.infer<typeof packSchema>;
export type PackChange = z.infer<typeof changeSchema>;
export type PackPattern = z.infer<typeof patternSchema>;
export type Condition = z.infer<typeof conditionSchema>;
export type PackExample = z.infer<z.ZodObject<typeof exampleFields>>;

export function toArray<T>(value: T | T[] | undefined): T[] {
  return value === undefined ? [] : Array.isArray(value) ? value : [value];
}

/** Returns the JSON Schema that editors use for completion. */
export function createPackJsonSchema(): object {
  return { ...z.toJSONSchema(packSchema, { io: "input", target: "draft-7", reused: "ref" }) };
}
