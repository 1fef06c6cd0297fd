import type { ComponentChildren, JSX } from "preact";
import { formatLocation, toPrintableText } from "../../engine/api/editor/common.js";
import { postToHost } from "../host.js";
import type { StatusLevel } from "../protocol.js";

export interface StatusIcon {
  /** A codicon's name. */
  icon: string;
  level?: StatusLevel;
}

export const STATUS_ICONS: Record<StatusLevel, StatusIcon> = {
  good: { icon: "pass-filled", level: "good" },
  bad: { icon: "error", level: "bad" },
  warning: { icon: "warning", level: "warning" },
  busy: { icon: "loading", level: "busy" },
};

export function Icon({ icon, level }: StatusIcon): JSX.Element {
  return <span class={`codicon codicon-${icon} ${level ?? ""}`} aria-hidden="true" />;
}

/** Renders `text`, with its backtick-delimited spans as inline code. */
export function InlineMarkdown({ text }: { text: string }): JSX.Element {
  const parts = toPrintableText(text).split(/`([^`\n]+)`/);
  return <>{parts.map((part, index) => (index % 2 ? <code>{part}</code> : part))}</>;
}

export function Link({ onClick, children }: { onClick: () => void; children: ComponentChildren }): JSX.Element {
  return (
    <button type="button" class="link" onClick={onClick}>
      {children}
    </button>
  );
}

export function FileLink({ path, line, edited }: { path: string; line: number; edited?: boolean }): JSX.Element {
  return (
    <Link onClick={() => postToHost({ type: "open", path, line, edited })}>
      {toPrintableText(formatLocation({ path, line }))}
    </Link>
  );
}

export function Button(props: {
  primary?: boolean;
  disabled?: boolean;
  onClick: () => void;
  children: ComponentChildren;
}): JSX.Element {
  return (
    <button
      type="button"
      class={props.primary ? "button primary" : "button"}
      disabled={props.disabled}
      onClick={props.onClick}
    >
      {props.children}
    </button>
  );
}

/** Process output. It is focusable, so that the keyboard can scroll it. */
export function Output({ label, text }: { label: string; text: string }): JSX.Element {
  return (
    <pre class="output" role="group" aria-label={label} tabIndex={0}>
      {toPrintableText(text)}
    </pre>
  );
}

/** Omits the `entries` that have no value. */
export function DefinitionList({ entries }: { entries: Record<string, ComponentChildren> }): JSX.Element {
  return (
    <dl class="properties">
      {Object.entries(entries).flatMap(([name, value]) => (value ? [<dt>{name}</dt>, <dd>{value}</dd>] : []))}
    </dl>
  );
}
