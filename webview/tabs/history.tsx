import type { JSX } from "preact";
import { postToHost } from "../host.js";
import { Icon, Link, InlineMarkdown, STATUS_ICONS } from "../components/controls.js";
import type { PastTrial } from "../protocol.js";

export function PastTrials({ pastTrials }: { pastTrials: PastTrial[] }): JSX.Element {
  return (
    <div class="page">
      {pastTrials.map(({ id, title, level, verdict, summary, relativeTime }) => (
        <div class="card" key={id}>
          <Icon {...STATUS_ICONS[level]} />
          <div>
            <Link onClick={() => postToHost({ type: "showTrial", id })}>{title}</Link>
            <p class="muted">
              {verdict}. <InlineMarkdown text={summary} />
            </p>
          </div>
          <span class="muted">{relativeTime}</span>
        </div>
      ))}
    </div>
  );
}
