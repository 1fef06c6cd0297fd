import { isDottedName, splitAccessPath } from "../../python/semantics/inferred-value.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import { getQualifiedDefinitionName } from "../../release-api/api-symbol.js";
import { truncateText } from "../../system/text-format.js";
import type { ScannedFile } from "../source/scanned-file.js";
import type { ScanFinding, Match, Upgrade } from "../types.js";

/** A match with the fields needed to convert it to a finding. */
export interface ReleaseMatch extends Match, Pick<ScanFinding, "library" | "source"> {
  /** The expression that would raise, if it is larger than `node`. */
  enclosingNode?: SyntaxNode;
  /** Set if only the member name matched. The match is dropped if the project defines a member with this name. */
  byName?: string;
}

const MAX_MESSAGE_LENGTH = 600;

export function joinSentences(...parts: (string | undefined)[]): string {
  return truncateText(parts.filter(Boolean).join(" ").replace(/\s+/g, " "), MAX_MESSAGE_LENGTH);
}

export function formatTargetVersion({ name, to }: Upgrade): string {
  return `${name} ${to}`;
}

/** Formats `sourcePath` as a dotted name, with a member under its class. */
export function formatSymbolName({ modules: { libraries } }: ScannedFile, sourcePath: string): string {
  const path = libraries.resolveAlias(sourcePath);
  if (isDottedName(path)) return path;
  const { before, step } = splitAccessPath(path);
  const oldRelease = libraries.getOldRelease(path);
  const owner = oldRelease?.getValues(before).find(({ kind }) => kind === "instance");
  const className = owner?.kind === "instance" ? getQualifiedDefinitionName({ ...owner, kind: "class" }) : undefined;
  const name = libraries.getClassName(before) ?? (className && oldRelease?.getPublicName(className)) ?? before;
  return `${name}.${step}`.replace(/\(\)|\[\]/g, "").replace(/\.$/, "");
}

/** Whether `node` names a class or instance member rather than a module attribute. */
export function isClassMember({ modules }: ScannedFile, node: SyntaxNode, path: string): boolean {
  const { before } = splitAccessPath(path);
  const isInClass = modules.libraries
    .getOldRelease(before)
    ?.getValues(before)
    .some(({ kind }) => kind === "class" || kind === "instance");
  return !isDottedName(path) || (node.type === "attribute" && isInClass === true);
}
