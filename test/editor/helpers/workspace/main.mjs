import * as vscode from "vscode";

const { commands, window, workspace } = vscode;

export function activate() {
  const statusItem = window.createStatusBarItem();
  statusItem.text = "$(beaker)";
  statusItem.show();
  commands.registerCommand("test.replaceWorkspaceFolders", async () => {
    const input = await window.showInputBox({ placeHolder: "Workspace folders", ignoreFocusOut: true });
    const { id, directories } = JSON.parse(input);
    for (const document of workspace.textDocuments.filter(({ isDirty }) => isDirty)) {
      await window.showTextDocument(document);
      await commands.executeCommand("workbench.action.revertAndCloseActiveEditor");
    }
    await commands.executeCommand("workbench.action.closeAllEditors");
    await commands.executeCommand("notifications.clearAll");

    const { promise: changed, resolve } = Promise.withResolvers();
    const listener = workspace.onDidChangeWorkspaceFolders(resolve);
    const added = Object.entries(directories).map(([name, directory]) => ({ name, uri: vscode.Uri.file(directory) }));
    // Index 0 stays, because replacing it would restart the extension host.
    if (workspace.updateWorkspaceFolders(1, workspace.workspaceFolders.length - 1, ...added)) await changed;
    listener.dispose();
    statusItem.accessibilityInformation = { label: id };
  });
}
