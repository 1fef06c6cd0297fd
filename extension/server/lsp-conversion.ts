// Converts findings to LSP diagnostics, CodeLenses and quick fixes.
import {
  CodeActionKind,
  DiagnosticSeverity,
  DiagnosticTag,
  Range,
  type CodeAction,
  type CodeLens,
  type Command,
  type Diagnostic,
} from "vscode-languageserver/node";
import {
  formatCount,
  formatList,
  formatLocation,
  getSuggestedNames,
  type DisplayedFinding,
  type FixScope,
} from "../../engine/api/editor/common.js";
import { canAppendComment } from "../../engine/api/editor/fixes.js";
import { getFixTitle, hasOverlappingRange, type WatchedProject } from "../../engine/api/editor/watched-project.js";
import type { CommandArguments } from "../services.js";
import type { Preferences, ShowChangeArguments, ShowTestsArguments } from "./protocol.js";

/** The code works with the installed version, so the highest severity is Warning. */
export function toLspDiagnostic(project: WatchedProject, finding: DisplayedFinding): Diagnostic {
  const isCertain = finding.certainty === "certain";
  const suggestedNames = getSuggestedNames(finding);
  const closestNamesHint = suggestedNames.length > 0 ? ` Closest new names: ${formatList(suggestedNames)}.` : "";
  return {
    range: Range.create(finding.line - 1, finding.column - 1, finding.endLine - 1, finding.endColumn - 1),
    severity:
      isCertain && finding.severity === "breaking" ? DiagnosticSeverity.Warning : DiagnosticSeverity.Information,
    tags: isCertain && finding.severity === "deprecated" ? [DiagnosticTag.Deprecated] : undefined,
    source: "Uptrial",
    code: `${finding.library} ${project.getTargetVersion(finding.library)}`,
    message: `${isCertain ? "" : `If this is ${finding.symbol}: `}${finding.message}${closestNamesHint}`,
  };
}

export function getCodeLenses(project: WatchedProject, file: string, preferences: Preferences): CodeLens[] {
  const findingsByLine = new Map<number, DisplayedFinding[]>();
  for (const finding of project.getVisibleFindings(file))
    findingsByLine.set(finding.line - 1, [...(findingsByLine.get(finding.line - 1) ?? []), finding]);
  return [...findingsByLine].flatMap(([line, findings]) => {
    const titles = findings.flatMap((finding) => findFixTitle(project, finding) ?? []);
    const title = new Set(titles).size > 1 ? `Fix ${formatCount(titles.length, "finding")}` : titles[0];
    const fixes = title === undefined ? [] : [createFixCommand(project, title, { path: file, line })];
    const commands = [...fixes, ...getTrialCommands(project, findings, preferences)];
    return commands.map((command) => ({ range: Range.create(line, 0, line, 0), command }));
  });
}

/** Includes every CodeLens command, because a CodeLens needs a mouse. */
export function getCodeActions(
  project: WatchedProject,
  file: string,
  range: Range,
  preferences: Preferences,
): CodeAction[] {
  const findings = project
    .getVisibleFindings(file)
    .filter(({ line, endLine }) => line - 1 <= range.end.line && range.start.line < endLine);
  const [firstFinding] = findings;
  if (!firstFinding) return [];
  const createAction = (command: Command, resolvedFindings: DisplayedFinding[] = findings): CodeAction => ({
    title: command.title,
    kind: CodeActionKind.QuickFix,
    diagnostics: resolvedFindings.map((finding) => toLspDiagnostic(project, finding)),
    command,
  });

  const singleFixActions = findings.flatMap((finding) => {
    const title = findFixTitle(project, finding);
    const command =
      title && createFixCommand(project, title, { path: file, line: finding.line - 1, column: finding.column - 1 });
    return command ? [{ ...createAction(command, [finding]), isPreferred: true }] : [];
  });
  const bulkFixCommands = [
    project.getVisibleFindings(file).length > 1 &&
      createFixCommand(project, "Fix all upgrade findings in this file", { path: file }),
    project.findingsByFile.size > 1 && createFixCommand(project, "Fix all upgrade findings in the project", {}),
  ];
  const hideCommand = createCommand(
    `Hide the findings for ${firstFinding.library}`,
    "hidePlaces",
    toCommandArguments(project, firstFinding),
  );
  return [
    ...singleFixActions,
    ...(singleFixActions.length > 0 ? bulkFixCommands : []).flatMap((bulkCommand) =>
      bulkCommand ? [createAction(bulkCommand)] : [],
    ),
    ...getTrialCommands(project, findings, preferences).map((trialCommand) => createAction(trialCommand)),
    ...getIgnoreActions(project, firstFinding),
    createAction(hideCommand),
  ];
}

function getTrialCommands(project: WatchedProject, findings: DisplayedFinding[], { trusted }: Preferences): Command[] {
  const [firstFinding] = findings;
  if (!trusted || !firstFinding) return [];
  const changeCommands = findings.flatMap((finding) => {
    const change = finding.behaviorChange;
    if (!change) return [];
    if (change.isHeldBack) {
      // Only a trial of this package alone has the change to review.
      const heldBack = toCommandArguments(project, finding);
      const title = `Result changed: ${change.description}. Try ${heldBack.name} ${heldBack.version}`;
      return [createCommand(title, "tryUpgrade", heldBack)];
    }
    const argument = { directory: project.config.directory, id: change.trial, changeId: change.id };
    return [createCommand(`Result changed: ${change.description}`, "showChange", argument)];
  });
  if (changeCommands.length === findings.length) return changeCommands;
  const upgrade = toCommandArguments(project, firstFinding);
  const commands = [...changeCommands, createCommand(`Try ${upgrade.name} ${upgrade.version}`, "tryUpgrade", upgrade)];
  const fixableFindings = findings.filter((finding) => findFixTitle(project, finding) !== undefined);
  const isRewritten = (finding: DisplayedFinding): boolean =>
    fixableFindings.some((fixableFinding) => hasOverlappingRange(fixableFinding, finding));
  if (!findings.every(isRewritten)) commands.push(createCommand("Fix with a model", "askAgent", upgrade));
  const id = findings.find(({ regression }) => regression)?.regression?.trial;
  if (id === undefined) return commands;
  const tests = [...new Set(findings.flatMap(({ regression }) => (regression?.trial === id ? regression.tests : [])))];
  const showTestsArguments: ShowTestsArguments = {
    directory: project.config.directory,
    id,
    at: formatLocation(firstFinding),
    tests,
  };
  return [
    ...commands,
    createCommand(`${formatCount(tests.length, "test")} regressed here`, "showTests", showTestsArguments),
  ];
}

function getIgnoreActions(project: WatchedProject, finding: DisplayedFinding): CodeAction[] {
  // The comment has no effect on a behavior change.
  if (finding.behaviorChange) return [];
  const line = finding.line - 1;
  if (!canAppendComment(finding.path, project.scanner.getText(finding.path)?.split("\n")[line])) return [];
  const command = createFixCommand(project, "Ignore this line's findings", { path: finding.path, line, ignore: true });
  return [
    { title: command.title, kind: CodeActionKind.QuickFix, diagnostics: [toLspDiagnostic(project, finding)], command },
  ];
}

function findFixTitle({ scanner }: WatchedProject, { finding }: DisplayedFinding): string | undefined {
  return finding && getFixTitle(scanner, finding);
}

function toCommandArguments(project: WatchedProject, { library }: DisplayedFinding): CommandArguments {
  return { directory: project.config.directory, name: library, version: project.getTargetVersion(library) };
}

function createFixCommand(project: WatchedProject, title: string, scope: Omit<FixScope, "directory">): Command {
  return createCommand(title, "fix", { directory: project.config.directory, ...scope });
}

function createCommand(
  title: string,
  name: string,
  argument: CommandArguments | FixScope | ShowChangeArguments | ShowTestsArguments,
): Command {
  return { title, command: `uptrial.${name}`, arguments: [argument] };
}
