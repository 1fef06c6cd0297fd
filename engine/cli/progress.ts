import { STAGES, toPrintableText, truncateText } from "../api/format.js";
import type { Stage, TrialEvent, TrialEventListener } from "../api/types.js";
import { printToStderr } from "./output.js";

const SPINNER_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const CLEAR_LINE = "\r\u001b[2K";

export interface ProgressRenderer {
  emit: TrialEventListener;
  stop: () => void;
}

/** Prints a line for each finished stage. In a terminal, also shows the running stages on a spinner line. */
export function createProgressRenderer(): ProgressRenderer {
  const isInteractive = process.stderr.isTTY && process.env.CI === undefined && process.env.TERM !== "dumb";
  const runningStages = new Map<Stage, { since: number; counts: string }>();
  let frameIndex = 0;
  const clearLine = (): void => void (isInteractive && process.stderr.write(CLEAR_LINE));
  const drawSpinner = (): void => {
    const stages = [...runningStages].map(([stage, { counts }]) => STAGES[stage] + counts).join(" · ");
    const line = stages && `${SPINNER_FRAMES[frameIndex++ % SPINNER_FRAMES.length]} ${toPrintableText(stages)}`;
    process.stderr.write(CLEAR_LINE + truncateText(line, (process.stderr.columns || 80) - 1));
  };
  const timer = isInteractive ? setInterval(drawSpinner, 100).unref() : undefined;

  function handleEvent(event: TrialEvent): string | undefined {
    if (event.type === "note") return `  ${event.text}`;
    if (event.type === "progress") {
      const stage = runningStages.get(event.stage);
      if (stage) stage.counts = ` ${event.done}${event.total === null ? "" : `/${event.total}`}`;
    }
    if (event.type !== "stage") return undefined;
    if (event.state === "started") {
      runningStages.set(event.stage, { since: Date.now(), counts: "" });
      return isInteractive ? undefined : `… ${STAGES[event.stage]}`;
    }
    const seconds = (Date.now() - (runningStages.get(event.stage)?.since ?? Date.now())) / 1000;
    runningStages.delete(event.stage);
    const detail = event.detail ? `: ${event.detail}` : "";
    return `${event.state === "done" ? "✓" : "✗"} ${STAGES[event.stage]}${detail} (${seconds.toFixed(1)} s)`;
  }

  return {
    emit(event) {
      const line = handleEvent(event);
      if (line === undefined) return;
      clearLine();
      printToStderr(line);
    },
    stop() {
      clearInterval(timer);
      clearLine();
    },
  };
}
