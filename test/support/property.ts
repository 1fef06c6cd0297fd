/** Returns fast-check options: `numRuns` seeded cases, or random cases for `FUZZ_SECONDS` if it is set. */
export function getPropertyOptions(numRuns: number) {
  const seconds = Number(process.env.FUZZ_SECONDS);
  return seconds ? { numRuns: 1e9, interruptAfterTimeLimit: seconds * 1000 } : { seed: 5, numRuns };
}
