import { MarkupKind, type Hover, type Position } from "vscode-languageserver/node";
import {
  formatReleaseNotesMarkdown,
  readReleaseNotes,
  type WatchedProject,
} from "../../engine/api/editor/watched-project.js";

/** Shows the changelog link of the finding at `position`, and the entries that mention its symbol. */
export async function getReleaseNotesHover(
  project: WatchedProject,
  file: string,
  position: Position,
): Promise<Hover | undefined> {
  const [line, column] = [position.line + 1, position.character + 1];
  const finding = project
    .getVisibleFindings(file)
    .find(
      (candidate) =>
        (candidate.line - line || candidate.column - column) <= 0 &&
        (line - candidate.endLine || column - candidate.endColumn) <= 0,
    );
  const upgrade = project.config.shownUpgrades.find(({ name }) => name === finding?.library);
  if (!finding || !upgrade?.directories) return undefined;
  // The package and module names in a qualified symbol would match unrelated entries.
  const usedNames = new Set(finding.symbol.match(/\w+(?![\w.])/g));
  const releaseNotes = await readReleaseNotes(upgrade.directories.to, upgrade, usedNames);
  if (releaseNotes.url === null && releaseNotes.entries.length === 0) return undefined;
  const value = `**Release notes**\n\n${formatReleaseNotesMarkdown(releaseNotes)}`;
  return { contents: { kind: MarkupKind.Markdown, value } };
}
