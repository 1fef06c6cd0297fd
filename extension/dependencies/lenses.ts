import * as vscode from "vscode";
import { MANIFEST_GLOB } from "../../engine/api/editor/discovery.js";
import { toFileUri } from "../projects/project-registry.js";
import type { CommandArguments, Services } from "../services.js";
import { findLatestTrial } from "../trials/history.js";

const CODE_LENS_SETTING = "uptrial.codeLens.manifests";

/** Adds CodeLenses to each manifest line that declares an outdated dependency. */
export function registerManifestLenses(services: Services): void {
  const { context, dependencies, history, upgradeSelection } = services;
  const changeEmitter = new vscode.EventEmitter<void>();
  const provider: vscode.CodeLensProvider = {
    onDidChangeCodeLenses: changeEmitter.event,
    provideCodeLenses: (document) => getManifestLenses(services, document),
  };
  context.subscriptions.push(
    vscode.languages.registerCodeLensProvider({ scheme: "file", pattern: MANIFEST_GLOB }, provider),
    vscode.workspace.onDidChangeConfiguration(
      (event) => event.affectsConfiguration(CODE_LENS_SETTING) && changeEmitter.fire(),
    ),
    ...[dependencies, history, upgradeSelection].map((source) => source.onDidChange(() => changeEmitter.fire())),
  );
}

async function getManifestLenses(services: Services, document: vscode.TextDocument): Promise<vscode.CodeLens[]> {
  const { projects, dependencies, history, upgradeSelection } = services;
  if (!vscode.workspace.isTrusted || !vscode.workspace.getConfiguration(undefined, document).get(CODE_LENS_SETTING))
    return [];
  const project = await projects.findContaining(document.uri.fsPath);
  // The Dependencies view reports the error.
  const outdated = project && (await dependencies.get(project).catch(() => undefined));
  if (!project || !outdated) return [];
  const [trials, upgrades] = await Promise.all([history.get(project), upgradeSelection.get(project)]);

  return outdated.flatMap(({ name, to, declarations = [] }) => {
    const lastTrial = findLatestTrial(trials, name, to);
    const isShown = upgrades.some((upgrade) => upgrade.name === name);
    const commandArguments: CommandArguments = { directory: project.directory, name, version: to, id: lastTrial?.id };
    const commands = [
      { title: `Try ${name} ${to}`, command: "uptrial.tryUpgrade" },
      {
        title: isShown ? "Hide findings" : "Show findings",
        command: isShown ? "uptrial.hidePlaces" : "uptrial.showPlaces",
      },
      ...(lastTrial
        ? [
            {
              title: `${lastTrial.verdict} ${lastTrial.relativeTime}`,
              tooltip: lastTrial.summary,
              command: "uptrial.showTrial",
            },
          ]
        : []),
    ];
    return declarations
      .filter(({ path }) => toFileUri(project, path).toString() === document.uri.toString())
      .flatMap(({ line }) => findDeclarationRange(document, name, line) ?? [])
      .flatMap((range) =>
        commands.map((command) => new vscode.CodeLens(range, { ...command, arguments: [commandArguments] })),
      );
  });
}

/** `line` refers to the saved file, so a modified document is searched for the nearest line that contains `name`. */
export function findDeclarationRange(
  document: vscode.TextDocument,
  name: string,
  line: number,
): vscode.Range | undefined {
  const namePattern = new RegExp(`(?<![\\w.-])${name.replace(/\W/g, "[-_.]+")}(?![\\w.-])`, "i");
  for (let distance = 0; distance < (document.isDirty ? document.lineCount : 1); distance++) {
    const matchingLine = [line - 1 + distance, line - 1 - distance]
      .filter((index) => index >= 0 && index < document.lineCount)
      .map((index) => document.lineAt(index))
      .find(({ text }) => namePattern.test(text));
    if (matchingLine) return matchingLine.range;
  }
  return undefined;
}
