import { readCustomPack } from "../../packs/load.js";
import { formatPackErrors, createInvalidPackError, type PackValidationError } from "../../packs/read.js";
import type { Project } from "../../project/types.js";
import { checkExamples } from "./check-examples.js";

interface PackCheckResult {
  library: string;
  examples: number;
  /** The number of examples that were run on real releases. */
  ran: number;
  /** The versions whose examples could not be run. */
  skipped: string[];
}

/**
 * Throws if the pack is malformed or an example fails. With `runOptions`, also runs the examples on releases from the
 * indexes of `runOptions.project`.
 */
export async function checkPack(
  file: string,
  runOptions?: { project: Project; signal?: AbortSignal },
): Promise<PackCheckResult> {
  const source = await readCustomPack(file);
  const throwIfErrors = async (errors: PackValidationError[]): Promise<void> => {
    if (errors.length > 0) throw createInvalidPackError(await formatPackErrors(source, errors));
  };
  const { library } = source.data;
  const { count, errors, runnableExamples } = await checkExamples(source);
  await throwIfErrors(errors);
  if (!runOptions) return { library, examples: count, ran: 0, skipped: [] };
  const runResult = await (
    await import("./run-examples.js")
  ).runExamples(runOptions.project, library, runnableExamples, runOptions.signal);
  await throwIfErrors(runResult.errors);
  return { library, examples: count, ran: runResult.runCount, skipped: runResult.skippedVersions };
}
