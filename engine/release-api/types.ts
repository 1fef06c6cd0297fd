import type { InferredValue } from "../python/semantics/inferred-value.js";
import type { Parameter } from "../python/semantics/signature.js";

/** The API of one library release, analyzed statically. Each file is parsed on first use. */
export interface ReleaseApi {
  /** Its top-level modules, or modules below a namespace package: `numpy`, `google.cloud.storage`. */
  modules: string[];
  /**
   * Resolves a dotted name through modules, re-exports and base classes. Instance members are found under their class.
   * `name` may include calls and subscripts: `pandas.read_csv()[].append`.
   */
  lookUp(name: string): SymbolLookup;
  /** Lists the public names in a module or class. */
  listPublicNames(name: string): string[];
}

export type SymbolLookup =
  | { state: "present"; api: ApiSymbol }
  /**
   * `name` is the shortest missing prefix of the dotted name, and `message` is the error the library raises for it.
   * With `hasDynamicAttributes`, the class sets attributes at run time, so only a method is definitely missing.
   */
  | { state: "missing"; name: string; message?: string; hasDynamicAttributes?: boolean }
  /**
   * Compiled, generated at import time, or defined in another library. `undeclared` is set if the parsed module or
   * class does not declare the name but gets names from the library's own `code` or from an `unanalyzed` source.
   */
  | { state: "unknown"; undeclared?: "code" | "unanalyzed" };

export interface ApiSymbol {
  /** The definition name: `pandas.core.frame.DataFrame` for `pandas.DataFrame`. */
  name: string;
  kind: "module" | "class" | "function" | "property" | "value";
  /** Its possible values in the modules of the release. */
  values: InferredValue[];
  /** The parameters excluding `self` or `cls`; for a class, those of its constructor. Undefined if unknown. */
  readonly parameters: Parameter[] | undefined;
  /** The library's deprecation message, if every use of the symbol is deprecated. */
  readonly deprecation: string | undefined;
}
