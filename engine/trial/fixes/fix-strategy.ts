import type { EditSet } from "../edits/edit-set.js";
import type { TestedEditSet } from "../upgrade-attempt.js";

/** An edit set to test, which may change any number of files and requirements. */
export interface FixProposal {
  editSet: EditSet;
  /** The result whose regressed tests `editSet` should fix. */
  previous: TestedEditSet;
}

/**
 * Yields proposals, and receives the test result of each: undefined if it failed to install. Returns the result that it
 * accepts, or undefined to have its proposals reverted.
 */
export type FixSearch = AsyncGenerator<FixProposal, TestedEditSet | undefined, TestedEditSet | undefined>;

/** Searches for an edit set that fixes regressed tests. Only the fix loop tests and reverts what it proposes. */
export type FixStrategy = (current: TestedEditSet) => FixSearch;
