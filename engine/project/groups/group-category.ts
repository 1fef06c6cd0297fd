import type { DependencyGroup } from "../types.js";

/** Dependency group categories, in installation order. `tooling` groups are never installed. */
export const GROUP_CATEGORIES = ["main", "test", "development", "feature", "tooling"] as const;
export type GroupCategory = (typeof GROUP_CATEGORIES)[number];

const TEST_NAME_PATTERN = /^(?:(?:unit|py)?test(?:s|ing)?|unit|cov(?:erage)?)$/;
const DEVELOPMENT_NAME_PATTERN = /^(?:dev(?:el(?:op(?:ment|ers?)?)?)?|local|ci)$/;
const MAIN_NAME_PATTERN = /^(?:base|common|core|main|default|app|runtime|lock|frozen|freeze|pinned)$/;
const TOOLING_NAME_PATTERN = new RegExp(
  "^(?:docs?|documentation|sphinx|mkdocs|rtd|readthedocs|lint(?:ers?|ing)?|style|format(?:ting)?|fmt|quality|qa|flake8|" +
    "mypy|pyright|typing|types?|typecheck(?:ing)?|stubs|precommit|commit|tox|nox|build|release|publish|packaging|deploy|" +
    "bench(?:marks?)?|profil(?:e|ing)|examples?|notebooks?|binder|tutorials?|gpu|cuda\\d*|cu\\d+|rocm|tpu|" +
    "apt|system|os|win(?:dows|32)?|mac(?:os)?|osx)$",
);

/** Infers the category from the group's `kind` and the tokens of its `name`. */
export function getGroupCategory({ kind, name }: Pick<DependencyGroup, "kind" | "name">): GroupCategory {
  if (kind === "dependencies" || kind === "main") return "main";
  const tokens = tokenizeGroupName(name);
  if (tokens.some((token) => TOOLING_NAME_PATTERN.test(token))) return "tooling";
  if (kind === "runner" || tokens.some((token) => TEST_NAME_PATTERN.test(token))) return "test";
  if (tokens.some((token) => DEVELOPMENT_NAME_PATTERN.test(token))) return "development";
  return kind === "file" && tokens.every((token) => MAIN_NAME_PATTERN.test(token)) ? "main" : "feature";
}

/** Whether the group is part of the published package metadata. */
export function isPackageMetadataGroup({ kind }: DependencyGroup): boolean {
  return kind === "dependencies" || kind === "extra";
}

/** Whether the file deliberately pins old versions to test against. Such a file is neither installed nor updated. */
export function isMinimumVersionsFile(name: string): boolean {
  return tokenizeGroupName(name).some((token) =>
    /^(?:min|minimum|minimal|oldest|lowest|old|legacy|py2\d?)$/.test(token),
  );
}

function tokenizeGroupName(name: string): string[] {
  const tokens = name.toLowerCase().split(/[^a-z\d]+/);
  return tokens.filter((token) => !/^(?:|requirements?|reqs?|constraints?|txt|in|pip|d)$/.test(token));
}
