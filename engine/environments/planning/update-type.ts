import { getReleaseSegments } from "../../project/requirements/versions.js";

/** In descending order of urgency. */
export const UPDATE_TYPES = ["major", "minor", "patch"] as const;
export type UpdateType = (typeof UPDATE_TYPES)[number];

/** Classifies an upgrade by the first release segment that differs. */
export function getUpdateType(from: string, to: string): UpdateType {
  const [fromSegments, toSegments] = [getReleaseSegments(from), getReleaseSegments(to)];
  return UPDATE_TYPES.find((_, index) => (fromSegments[index] ?? 0) !== (toSegments[index] ?? 0)) ?? "patch";
}
