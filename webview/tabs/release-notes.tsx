import type { JSX } from "preact";
import { toPrintableText, type TrialRecord } from "../../engine/api/editor/common.js";
import { InlineMarkdown } from "../components/controls.js";

export function ReleaseNotes({ releaseNotes = [] }: Pick<TrialRecord, "releaseNotes">): JSX.Element {
  return (
    <div class="page">
      <p class="muted">
        From each package's own files: its changelog link, and the entries that mention a name that your code uses. They
        do not affect the verdict.
      </p>
      {releaseNotes.map(({ name, url, entries }) => (
        <section key={name} class="release-notes" aria-label={name}>
          <h2>{toPrintableText(name)}</h2>
          {url && /^https?:\/\//.test(url) && <a href={url}>{toPrintableText(url)}</a>}
          {entries.map(({ version, text }) => (
            <p>
              <strong>{toPrintableText(version)}</strong> <InlineMarkdown text={text.replaceAll("``", "`")} />
            </p>
          ))}
        </section>
      ))}
    </div>
  );
}
