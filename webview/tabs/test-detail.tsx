import type { JSX } from "preact";
import {
  formatLocation,
  formatRequirementChain,
  toPrintableText,
  type VersionChange,
  type StackFrame,
  type TestOutcome,
  type TrialSide,
} from "../../engine/api/editor/common.js";
import { postToHost, useReply } from "../host.js";
import { FileLink, Icon, Link, Output, type StatusIcon } from "../components/controls.js";
import type { HostMessage, PanelMessage, TestRow } from "../protocol.js";
import { ValueDiff } from "./value-diff.js";

const MAX_EXPANDED_FRAME_COUNT = 3;

export const OUTCOME_ICONS: Record<TestOutcome, StatusIcon> = {
  passed: { icon: "pass", level: "good" },
  failed: { icon: "error", level: "bad" },
  errored: { icon: "issues", level: "bad" },
  crashed: { icon: "flame", level: "bad" },
  timed_out: { icon: "watch", level: "bad" },
  skipped: { icon: "debug-step-over" },
  xfailed: { icon: "circle-slash" },
  missing: { icon: "circle-large-outline" },
};

export function splitTestId(id: string): { container: string; name: string } {
  const separatorIndex = id.indexOf("::");
  return separatorIndex < 0
    ? { container: "", name: id }
    : { container: id.slice(0, separatorIndex), name: id.slice(separatorIndex + 2) };
}

export function formatOutcomeChange({ before, after }: TestRow): string {
  return `${formatOutcome(before)} → ${formatOutcome(after)}`;
}

export function TestDetail({ row, versionChanges }: { row: TestRow; versionChanges: VersionChange[] }): JSX.Element {
  const { id } = row;
  const isResponse = (message: HostMessage): message is HostMessage & { type: "test" } =>
    message.type === "test" && message.id === id;
  const test = useReply(`${id} ${row.rerunNumber}`, { type: "getTest", id }, isResponse)?.test;
  const { container, name } = splitTestId(id);

  return (
    <>
      <h2>
        {toPrintableText(name)} <span class="muted">{toPrintableText(container)}</span>
      </h2>
      {row.rerunNumber !== undefined && <RegressionActions id={id} />}
      {test?.error && <p class="error">{toPrintableText(test.error)}</p>}
      {test?.package && <p>Caused by {toPrintableText(formatRequirementChain(versionChanges, test.package))}.</p>}
      {test?.difference && (
        <>
          <p>
            First differing value: <FileLink path={test.difference.path} line={test.difference.line} />{" "}
            <span class="muted">in {toPrintableText(test.difference.symbol)}</span>
          </p>
          <ValueDiff difference={test.difference} />
        </>
      )}
      {test?.frames && test.frames.length > 0 && <Traceback frames={test.frames} edited={!row.rerunNumber} />}
      <div class={test?.outputBefore || !test?.output ? "outputs" : "outputs asymmetric"}>
        <RunOutput name="Before" outcome={row.before} output={test?.outputBefore} />
        <RunOutput name="After" outcome={row.after} output={test?.output} />
      </div>
    </>
  );
}

function RegressionActions({ id }: { id: string }): JSX.Element {
  const renderLinks = (name: string, createMessage: (side: TrialSide) => PanelMessage): JSX.Element => (
    <li role="group" aria-label={name}>
      {name}: <Link onClick={() => postToHost(createMessage("after"))}>new version</Link>,{" "}
      <Link onClick={() => postToHost(createMessage("before"))}>old version</Link>
    </li>
  );
  return (
    <ul class="inline">
      {renderLinks("Debug", (side) => ({ type: "debugTest", id, side }))}
      {renderLinks("Open terminal", (side) => ({ type: "openTerminal", side }))}
    </ul>
  );
}

/** Innermost frame first, as in the editor's call stack. A long sequence of non-project frames is collapsed. */
function Traceback({ frames, edited }: { frames: StackFrame[]; edited: boolean }): JSX.Element {
  const renderFrame = (frame: StackFrame): JSX.Element => <Frame frame={frame} edited={edited} />;
  const frameGroups: StackFrame[][] = [];
  for (const frame of frames.toReversed()) {
    const lastGroup = frameGroups.length > 1 ? frameGroups.at(-1) : undefined;
    if (lastGroup && lastGroup[0]?.origin !== "project" && frame.origin !== "project") lastGroup.push(frame);
    else frameGroups.push([frame]);
  }
  return (
    <ol aria-label="Traceback">
      {frameGroups.map((frameGroup) =>
        frameGroup.length > MAX_EXPANDED_FRAME_COUNT ? (
          <li class="muted">
            <details>
              <summary>{frameGroup.length} frames in libraries</summary>
              <ol>{frameGroup.map(renderFrame)}</ol>
            </details>
          </li>
        ) : (
          frameGroup.map(renderFrame)
        ),
      )}
    </ol>
  );
}

function Frame({ frame, edited }: { frame: StackFrame; edited: boolean }): JSX.Element {
  return (
    <li class={frame.origin === "project" ? undefined : "muted"}>
      {frame.origin === "project" ? (
        <FileLink path={frame.path} line={frame.line} edited={edited} />
      ) : (
        toPrintableText(formatLocation(frame))
      )}{" "}
      <span class="muted">in {toPrintableText(frame.function)}</span>
    </li>
  );
}

function RunOutput({ name, outcome, output }: { name: string; outcome: TestOutcome; output?: string }): JSX.Element {
  return (
    <div class="side">
      <h3>
        {name} <Icon {...OUTCOME_ICONS[outcome]} /> <span class="muted">{formatOutcome(outcome)}</span>
      </h3>
      {output ? <Output label={`Output ${name.toLowerCase()}`} text={output} /> : <p class="output muted">No output</p>}
    </div>
  );
}

function formatOutcome(outcome: TestOutcome): string {
  return outcome.replace("_", " ");
}
