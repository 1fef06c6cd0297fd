import * as vscode from "vscode";
import type { Dependency, UpgradeTarget } from "../../engine/api/editor/common.js";
import { requireSelection } from "../notifications.js";
import type { WorkspaceProject } from "../projects/project-registry.js";
import { getSelectedInterpreter } from "../projects/python-extension.js";
import type { Services } from "../services.js";
import { findLatestTrial } from "../trials/history.js";
import { formatRelativeTime } from "../message-format.js";

type PickerItem<T> = vscode.QuickPickItem & { value?: T };

const PICK_MULTIPLE = Symbol();
const ENTER_MANUALLY = Symbol();
/** Without `ignoreFocusOut`, the panel would take the focus between two steps and dismiss the second. */
const STEP_OPTIONS = { title: "Try upgrade", ignoreFocusOut: true };

/** Prompts for one dependency and its version, or for several dependencies at their latest versions. */
export async function pickTargets(services: Services, project: WorkspaceProject): Promise<UpgradeTarget[]> {
  const outdatedItems = getDependencyItems(services, project);
  const items = outdatedItems.then(
    (loadedItems): PickerItem<Dependency | typeof PICK_MULTIPLE | typeof ENTER_MANUALLY>[] => [
      ...loadedItems,
      { label: loadedItems.length > 0 ? "" : "No dependency is outdated", kind: vscode.QuickPickItemKind.Separator },
      ...(loadedItems.length > 1
        ? [{ label: "$(checklist) Several together…", value: PICK_MULTIPLE, alwaysShow: true } as const]
        : []),
      { label: "$(edit) Another package…", value: ENTER_MANUALLY, alwaysShow: true },
    ],
  );
  const choice = await pickValue(items, "Pick a dependency");
  if (choice === PICK_MULTIPLE) {
    const options = {
      ...STEP_OPTIONS,
      placeHolder: "Pick the dependencies to upgrade together",
      canPickMany: true,
    } as const;
    const picked = await vscode.window.showQuickPick(outdatedItems, options);
    return requireSelection(picked?.length ? picked : undefined).map(({ value }) => ({
      name: value.name,
      version: value.to,
    }));
  }
  const name =
    choice === ENTER_MANUALLY
      ? await promptForText("The name of a package", /^[a-z\d][\w.-]*$/i, "urllib3")
      : choice.name;
  return [await pickRelease(services, project, name)];
}

export async function pickRelease(
  { worker }: Services,
  project: WorkspaceProject,
  name: string,
): Promise<UpgradeTarget> {
  if (name === "python")
    return { name, version: await promptForText("The Python version to upgrade to", /^3\.\d+(\.\d+)?$/, "3.13") };
  const items = getSelectedInterpreter(project).then(async (selected) => {
    const releases = await worker.run("releases", { directory: project.directory, name, selected });
    return [
      ...releases.map((version, index) => ({
        label: version,
        description: index === 0 ? "latest" : "latest of its major version",
        value: version,
      })),
      {
        label: releases.length > 0 ? "" : "No newer version supports this Python",
        kind: vscode.QuickPickItemKind.Separator,
      },
      { label: "$(edit) Another version…", value: ENTER_MANUALLY, alwaysShow: true } as const,
    ];
  });
  const choice = await pickValue<string | typeof ENTER_MANUALLY>(items, `Pick a version of ${name}`);
  return {
    name,
    version:
      choice === ENTER_MANUALLY ? await promptForText(`The version of ${name}`, /^\d[\w.!+-]*$/, "2.1.0") : choice,
  };
}

async function getDependencyItems(
  { dependencies, history }: Services,
  project: WorkspaceProject,
): Promise<(vscode.QuickPickItem & { value: Dependency })[]> {
  const [outdated, trials] = await Promise.all([dependencies.getWithRetry(project), history.get(project)]);
  return outdated.map((dependency) => {
    const lastTrial = findLatestTrial(trials, dependency.name, dependency.to);
    const age = dependency.releasedAt && `released ${formatRelativeTime(dependency.releasedAt)}`;
    const descriptionParts = [
      `${dependency.from} → ${dependency.to}`,
      age,
      dependency.indirect && "indirect",
      lastTrial?.verdict,
    ];
    return { label: dependency.name, description: descriptionParts.filter(Boolean).join(" · "), value: dependency };
  });
}

/** Opens the quick pick immediately, with a busy indicator until `items` resolves. */
async function pickValue<T>(items: Promise<PickerItem<T>[]>, placeHolder: string): Promise<T> {
  return requireSelection((await vscode.window.showQuickPick(items, { ...STEP_OPTIONS, placeHolder }))?.value);
}

async function promptForText(prompt: string, pattern: RegExp, example: string): Promise<string> {
  const validateInput = (text: string): string | undefined =>
    pattern.test(text.trim()) ? undefined : `Enter a value such as ${example}.`;
  return requireSelection(
    await vscode.window.showInputBox({ ...STEP_OPTIONS, prompt, placeHolder: example, validateInput }),
  ).trim();
}
