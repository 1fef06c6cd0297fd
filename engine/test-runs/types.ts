import * as z from "zod";
import { recordingSchema } from "./values/recording-schema.js";

export const TEST_OUTCOMES = [
  "passed",
  "failed",
  "errored",
  "skipped",
  "xfailed",
  "missing",
  "crashed",
  "timed_out",
] as const;
export type TestOutcome = (typeof TEST_OUTCOMES)[number];

/** Line numbers by path, relative to the repository's root. */
export type LinesByPath = Record<string, number[]>;

const outcomeSchema = z.enum(TEST_OUTCOMES);

const stackFrameSchema = z.object({
  /** Relative to the repository root for project code, to site-packages for a library, otherwise as Python reported it. */
  path: z.string(),
  line: z.int(),
  function: z.string(),
  origin: z.enum(["project", "library", "other"]),
});
export type StackFrame = z.infer<typeof stackFrameSchema>;

const failureSchema = z.object({
  /** The exception's type and message, or the reason for a skip. */
  error: z.string(),
  /** Outermost first. The last is where the root cause was raised. */
  frames: z.array(stackFrameSchema),
  /** The traceback and the test's output, truncated. */
  output: z.string(),
});
export type Failure = z.infer<typeof failureSchema>;
const optionalFailureFields = failureSchema.partial().shape;

const subtestResultSchema = z.object({
  ...optionalFailureFields,
  /** The subtest's message and parameters. */
  label: z.string(),
  outcome: outcomeSchema,
});
export type SubtestResult = z.infer<typeof subtestResultSchema>;

/** An access that the sandbox denied. `unnamed path` is one that the error omits, and no setting allows `other`. */
const sandboxDenialSchema = z.object({
  kind: z.enum(["path", "unnamed path", "variable", "network", "other"]),
  name: z.string(),
});
export type SandboxDenial = z.infer<typeof sandboxDenialSchema>;

const testResultSchema = z.object({
  /** `classname::name`, as in JUnit XML. */
  id: z.string(),
  /** `missing` for a test that was collected and never reached. */
  outcome: outcomeSchema,
  /** Set only for a module or class that was skipped or did not load: the number of tests in it. */
  hides: z.int().optional(),
  /** Set when the test ran subtests. The last entry, with an empty label, is the test's code outside them. */
  subtests: z.array(subtestResultSchema).optional(),
  /** A path in `error` that the user's checkout has and the copy lacks, relative to the project. */
  missingPath: z.string().optional(),
  /** Set if the test may not have passed because of the sandbox. */
  denials: z.array(sandboxDenialSchema).optional(),
  ...optionalFailureFields,
});
export type TestResult = z.infer<typeof testResultSchema>;

const warningSchema = z.object({
  category: z.string(),
  message: z.string(),
  /** The innermost project line that led to it. */
  path: z.string(),
  line: z.int(),
  /** The library file that issued it, relative to site-packages. */
  issuer: z.string().optional(),
  /** The library file that the project line called, relative to site-packages. */
  callee: z.string().optional(),
});
export type RunWarning = z.infer<typeof warningSchema>;

/** One run of the tests. Its text fields are already redacted. */
export const testRunSchema = z.object({
  tests: z.array(testResultSchema),
  /** Errors outside any test, such as a conftest or a module that failed to import. */
  failures: z.array(failureSchema),
  ending: z.enum(["finished", "crashed", "timed_out"]),
  /** Absent if a signal or the timeout ended the command. */
  exitCode: z.int().optional(),
  /** Set when the setup command failed, so that no test ran. */
  setupFailed: z.boolean().optional(),
  /** The distinct denials of the tests and of `failures`. Absent if there is none. */
  denials: z.array(sandboxDenialSchema).optional(),
  /** The requested test ids. Absent in a full run. */
  only: z.array(z.string()).optional(),
  /** Deprecation warnings. */
  warnings: z.array(warningSchema),
  /** The project lines executed by passing tests and their imports. Null if the probe reported nothing. */
  lines: z.record(z.string(), z.array(z.int())).nullable(),
  /** By path and test function: the lines that this passing test ran before any other did. */
  firstCoveringTests: z.record(z.string(), z.record(z.string(), z.array(z.int()))).optional(),
  /** The top-level modules loaded by the end of the run. Null if the probe reported nothing. */
  modules: z.array(z.string()).nullable(),
  /** The versions that the test process saw, by normalized package name. Null if the probe reported nothing. */
  installed: z.record(z.string(), z.string()).nullable(),
  /** The recorded results. Absent if recording was not requested. */
  values: recordingSchema.optional(),
  seconds: z.number(),
  junit: z.string(),
  output: z.string(),
});
export type TestRun = z.infer<typeof testRunSchema>;

/** One test before and after the upgrade. A regressed test that never ran has the failure that blocked it. */
export const testChangeSchema = z.object({
  id: z.string(),
  before: outcomeSchema,
  after: outcomeSchema,
  ...optionalFailureFields,
  outputBefore: z.string().optional(),
});
export type TestChange = z.infer<typeof testChangeSchema>;

export interface RunComparison {
  passedBefore: number;
  held: string[];
  broken: TestChange[];
  flaky: TestChange[];
  fixed: TestChange[];
  /** Passed neither before nor after the upgrade, and did not regress. */
  unblamed: TestChange[];
}

/** The result of resolving a dotted name at runtime in an environment. */
export interface NameLookup {
  /** `unknown` if the lookup failed for a reason unrelated to the name. */
  state: "present" | "missing" | "unknown";
  /** The library's error message or deprecation warning. */
  message?: string;
}
