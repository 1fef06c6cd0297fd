export { joinCommandLine } from "../test-runs/command/argv.js";
export { createFilePatch } from "../system/diffs.js";
export {
  getShellCommand,
  planTrialSide,
  TrialSideSession,
  type SidePlan,
  type TrialSide,
} from "../trial/continuation/exec.js";
export { getSandboxConsentDetails } from "../system/sandbox/sandbox.js";
