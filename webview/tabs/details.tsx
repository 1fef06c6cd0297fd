import type { JSX } from "preact";
import { formatList, toPrintableText } from "../../engine/api/editor/common.js";
import { DefinitionList, Icon, Output, InlineMarkdown } from "../components/controls.js";
import type { TrialScreen } from "../protocol.js";

export function Details({ trial }: Pick<TrialScreen, "trial">): JSX.Element {
  return (
    <div class="page">
      {trial.detail && <Output label="What went wrong" text={trial.detail} />}
      <Notes notes={trial.notes} />
      <DefinitionList
        entries={{
          "Requirements to update manually": toPrintableText(formatList(trial.unwritten, Infinity)),
          "Edits rejected": toPrintableText(formatList(trial.request.rejected ?? [], Infinity)),
          Python: toPrintableText(trial.python),
          "Test command": trial.testCommand && <code>{toPrintableText(trial.testCommand)}</code>,
          Commit: trial.commit?.slice(0, 12),
          Branch: trial.branch,
          Trial: trial.id,
        }}
      />
    </div>
  );
}

export function Notes({ notes }: { notes: string[] }): JSX.Element | null {
  if (notes.length === 0) return null;
  return (
    <ul class="steps" aria-label="Notes">
      {notes.map((note) => (
        <li>
          <Icon icon="info" />
          <span>
            <InlineMarkdown text={note} />
          </span>
        </li>
      ))}
    </ul>
  );
}
