import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { formatCount, STAGES, toPrintableText, type Stage } from "../../engine/api/editor/common.js";
import { Icon, type StatusIcon } from "../components/controls.js";
import type { RunningScreen, StageState } from "../protocol.js";
import { Notes } from "../tabs/details.js";
import { VersionChangeTable } from "../tabs/packages.js";

const STAGE_APPEARANCES: Record<StageState["state"] | "waiting", StatusIcon & { label: string }> = {
  waiting: { icon: "circle-large-outline", label: "waiting" },
  started: { icon: "loading", level: "busy", label: "running" },
  done: { icon: "pass", level: "good", label: "done" },
  failed: { icon: "error", level: "bad", label: "failed" },
};

/** Not every trial has these stages, so they are listed only once they start. */
const OPTIONAL_STAGES: Stage[] = ["agent", "confirm"];

export function RunningProgress({ screen }: { screen: RunningScreen }): JSX.Element {
  const { stages } = screen;
  return (
    <div class="body page top-border">
      {stages && (
        <ol class="steps" aria-label="Stages">
          {(Object.keys(STAGES) as Stage[]).map((stage) => {
            const progress = stages.find((stageState) => stageState.stage === stage);
            return (
              (progress || !OPTIONAL_STAGES.includes(stage)) && (
                <StageItem key={stage} stage={stage} progress={progress} />
              )
            );
          })}
        </ol>
      )}
      <ElapsedTime startTime={screen.startedAt} />
      <Notes notes={screen.notes} />
      <VersionChangeTable versionChanges={screen.versionChanges} />
    </div>
  );
}

function StageItem({ stage, progress }: { stage: Stage; progress: StageState | undefined }): JSX.Element {
  const name = STAGES[stage];
  const noun = stage === "agent" ? "question" : "test";
  const { label, ...statusIcon } = STAGE_APPEARANCES[progress?.state ?? "waiting"];
  const { done, total, detail = "" } = progress ?? {};
  const hasCount = progress?.state === "started" && Boolean(done || total);
  const countLabel = total
    ? `${done?.toLocaleString("en-US")} of ${formatCount(total, noun)}`
    : formatCount(done ?? 0, noun);
  return (
    <li class={progress ? undefined : "muted"} aria-label={`${name}: ${label}`}>
      <Icon {...statusIcon} />
      <span>
        {name} <span class="muted note">{hasCount ? countLabel : toPrintableText(detail)}</span>
        {hasCount && total ? <progress max={total} value={done} aria-label={name} /> : null}
      </span>
    </li>
  );
}

function ElapsedTime({ startTime }: { startTime: number }): JSX.Element {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  const seconds = Math.max(0, Math.round((now - startTime) / 1000));
  return (
    <p class="muted" role="timer">
      {Math.floor(seconds / 60)}:{String(seconds % 60).padStart(2, "0")} so far
    </p>
  );
}
