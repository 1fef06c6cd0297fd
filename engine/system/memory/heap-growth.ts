import { setFlagsFromString } from "node:v8";

const activeLimits = new Set<{ percent: number }>();

/**
 * Makes V8 collect garbage when the heap has grown by `percent`, until the returned function is called. By default it
 * waits for up to four times the live size, which adds 100 MB or more to the peak memory of a large scan or trial.
 */
export function limitHeapGrowth(percent: number): () => void {
  // Chromium can freeze V8's flags, and changing a frozen flag aborts the process.
  if (process.versions.electron) return () => undefined;
  const limit = { percent };
  activeLimits.add(limit);
  applyLowestLimit();
  return () => {
    activeLimits.delete(limit);
    applyLowestLimit();
  };
}

/** 0 is the default. The compile cache that Node writes at exit is valid only for the flags that it was written with. */
function applyLowestLimit(): void {
  const [percent = 0] = [...activeLimits].map((limit) => limit.percent).sort((a, b) => a - b);
  setFlagsFromString(`--heap-growing-percent=${percent}`);
}
