import type { Project } from "../../project/project.js";
import { satisfiesSpecifier } from "../../project/requirements/versions.js";
import type { Revision } from "../schema.js";

export type SpecifiersByPackage = Revision["required"];

/** Returns the version specifiers of each package in the manifests and the lockfile. */
export function collectSpecifiers({ declarations, locks }: Project): SpecifiersByPackage {
  const requirements = [
    ...declarations.map(({ name, specifier }) => ({ name, specifier })),
    ...(locks[0]?.entries ?? []).map(({ name, version }) => ({ name, specifier: version ? `==${version}` : "" })),
  ];
  const groups = [...Map.groupBy(requirements, ({ name }) => name)];
  return Object.fromEntries(
    groups.map(([name, packageRequirements]) => [
      name,
      [...new Set(packageRequirements.map(({ specifier }) => specifier))].sort(),
    ]),
  );
}

/** Returns the `names` whose specifiers differ between `before` and `after`. */
export function findChangedRequirements(
  before: SpecifiersByPackage,
  after: SpecifiersByPackage,
  names: readonly string[],
): string[] {
  return names.filter((name) => before[name]?.join() !== after[name]?.join());
}

/** Returns the `installed` packages that do not satisfy a specifier added in `after`. */
export function findOutdatedPackages(
  before: SpecifiersByPackage,
  after: SpecifiersByPackage,
  installed: Record<string, string>,
): string[] {
  return Object.keys(installed).filter((name) =>
    after[name]?.some(
      (specifier) => !before[name]?.includes(specifier) && !satisfiesSpecifier(specifier, installed[name] ?? ""),
    ),
  );
}
