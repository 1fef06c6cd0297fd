import type { Requirement } from "../../project/types.js";
import { createRequirement } from "../../project/requirements/requirement.js";
import { satisfiesSpecifier } from "../../project/requirements/versions.js";

/** Upper bounds that old pytest versions need and do not declare. */
const UPPER_BOUNDS = [
  // pytest passes `convert` to `attr.ib`, which attrs 19.2 removed.
  { pytest: "<4.3", name: "attrs", specifier: "<19.2" },
  // setuptools 71 puts its vendored typeguard on `sys.path`, and that plugin registers options of pytest 6.2's types.
  { pytest: "<6.2", name: "setuptools", specifier: "<71" },
];

/** The constraints under which `pytestVersion` starts. */
export function listPytestConstraints(pytestVersion: string | undefined): Requirement[] {
  return UPPER_BOUNDS.filter(({ pytest }) => pytestVersion && satisfiesSpecifier(pytest, pytestVersion)).map(
    ({ name, specifier }) => createRequirement(name, specifier),
  );
}
