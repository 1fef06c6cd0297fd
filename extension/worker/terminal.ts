// The process of an editor terminal: runs a shell or pdb in one side of a trial.
import { once } from "node:events";
import { toErrorInfo } from "../../engine/api/editor/jobs.js";
import { runTerminalJob, type TerminalInput } from "../../engine/api/editor/side-jobs.js";
import { formatNextStep } from "../message-format.js";
import { deleteEditorVariables, SHUTDOWN_TIMEOUT_MILLISECONDS } from "./process-setup.js";

deleteEditorVariables();
const input = JSON.parse(process.argv[2] ?? "") as TerminalInput;
const abortController = new AbortController();
for (const signalName of ["SIGHUP", "SIGTERM"]) {
  process.on(signalName, () => {
    abortController.abort();
    setTimeout(() => process.exit(), SHUTDOWN_TIMEOUT_MILLISECONDS).unref();
  });
}
// The terminal sends Ctrl+C to the shell or pdb too, which handles it without exiting.
process.on("SIGINT", () => undefined);

console.log(`Preparing a temporary copy for trial ${input.id}. Edits in the copy are discarded.`);
try {
  await runTerminalJob(input, abortController.signal);
  if (input.testIds) await waitForEnter();
} catch (error) {
  if (!abortController.signal.aborted) {
    const errorInfo = toErrorInfo(error);
    console.error(errorInfo ? `${errorInfo.message} ${formatNextStep(errorInfo)}` : error);
    await waitForEnter();
  }
}
process.exit();

/** The editor closes a terminal, with its output, when its process exits. */
async function waitForEnter(): Promise<void> {
  console.log("Press Enter to close this terminal.");
  await once(process.stdin, "data", { signal: abortController.signal }).catch(() => undefined);
}
