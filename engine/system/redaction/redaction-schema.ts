import type { Redactor } from "./redactor.js";

/**
 * How to redact each field of `T`; the schema of an array is that of its elements. An `identifier` is a path, a name,
 * a version or an enum value, and is never changed. A field that is not listed is `text`, so a new one cannot leak.
 */
export type RedactionSchema<T> = "identifier" | "testId" | "text" | FieldSchemas<NonNullable<T>>;

type FieldSchemas<T> = T extends readonly (infer Element)[]
  ? FieldSchemas<NonNullable<Element>>
  : T extends object
    ? { readonly [Field in keyof T]?: RedactionSchema<T[Field]> }
    : never;

type UntypedSchema = string | { readonly [field: string]: UntypedSchema | undefined };

/** A copy of the JSON value `value`, redacted as `schema` specifies. */
export function redactBySchema<T>(value: T, schema: NoInfer<RedactionSchema<T>>, redact: Redactor): T {
  return redactValue(value, schema, redact) as T;
}

function redactValue(value: unknown, schema: UntypedSchema, redact: Redactor): unknown {
  if (schema === "identifier") return value;
  if (typeof value === "string") return schema === "testId" ? (redact.testId ?? redact)(value) : redact(value);
  if (Array.isArray(value)) return value.map((element) => redactValue(element, schema, redact));
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(
    Object.entries(value)
      .filter(([, child]) => child !== undefined)
      .map(([field, child]) => [
        field,
        redactValue(child, typeof schema === "string" ? schema : (schema[field] ?? "text"), redact),
      ]),
  );
}

/** The schema of an object in which `fields` are identifiers. */
export function markIdentifiers<const Field extends string>(...fields: Field[]): Record<Field, "identifier"> {
  return Object.fromEntries(fields.map((field) => [field, "identifier"])) as Record<Field, "identifier">;
}
