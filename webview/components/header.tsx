import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { toPrintableText } from "../../engine/api/editor/common.js";
import { postToHost } from "../host.js";
import type { Action, HeaderViewModel } from "../protocol.js";
import { Button, Icon, Link, InlineMarkdown, STATUS_ICONS } from "./controls.js";

const ACTION_LABELS: Record<Action, string> = {
  accept: "Accept",
  branch: "Create branch only",
  continue: "Continue on a branch",
  askAgent: "Fix with a model",
  again: "Try again",
  againWithoutRejected: "Try again without the rejected edits",
  rerun: "Rerun failing tests",
  switchBranch: "Switch to the branch",
  sourceControl: "Open Source Control",
  updateEnvironment: "Update environment",
  lastCommit: "Try the last commit",
  otherRelease: "Try another version",
  otherPython: "Try with another Python",
  newerPython: "Upgrade Python too",
  bisect: "Find the newest passing version",
  testCommand: "Set the test command",
  moreTime: "Try with twice the timeout",
  installUv: "Install uv",
  clean: "Clear the cache",
  cancel: "Cancel",
  report: "Report",
  output: "Test output",
  changes: "All edits",
  log: "Log",
  verify: "Verify again",
  verifyChange: "Verify the change",
  lock: "Lock the test suite",
};

export function Header({ header }: { header: HeaderViewModel }): JSX.Element {
  const { title, metadata, level, verdict, summary, next, actions, links } = header;
  const statusRef = useRef<HTMLDivElement>(null);

  // If the focused button was removed, focuses the verdict. Focusing another button would let a stray key press it.
  useLayoutEffect(() => {
    if (document.hasFocus() && document.activeElement === document.body) statusRef.current?.focus();
  }, [actions.join()]);

  return (
    <header>
      <h1>{toPrintableText(title)}</h1>
      <ul class="inline muted">
        {metadata.map((entry) => (
          <li>{toPrintableText(entry)}</li>
        ))}
      </ul>
      <div class={`verdict ${level}`} role="status" tabIndex={-1} ref={statusRef}>
        <Icon {...STATUS_ICONS[level]} />
        <div>
          <p>
            <strong>{verdict}</strong> <InlineMarkdown text={summary} />
          </p>
          <p class="muted">
            <InlineMarkdown text={next} />
          </p>
        </div>
      </div>
      <div class="actions">
        {actions.map((action, index) => (
          <Button
            key={action}
            primary={index === 0 && level !== "busy"}
            disabled={header.disabledActions?.includes(action)}
            onClick={() => postToHost({ type: "act", action })}
          >
            {ACTION_LABELS[action]}
          </Button>
        ))}
        <span class="links">
          {links.map((action) => (
            <Link key={action} onClick={() => postToHost({ type: "act", action })}>
              {ACTION_LABELS[action]}
            </Link>
          ))}
        </span>
      </div>
    </header>
  );
}
