import { existsSync } from "node:fs";
import * as vscode from "vscode";

export function activate() {
  vscode.debug.registerDebugAdapterDescriptorFactory("debugpy", {
    createDebugAdapterDescriptor: ({ configuration: { connect } }) =>
      new vscode.DebugAdapterServer(connect.port, connect.host),
  });
  // A test selects pdb by deleting the package.
  const packagePath = process.env.TEST_DEBUGPY_PATH;
  return { debug: { getDebuggerPackagePath: async () => (existsSync(packagePath) ? packagePath : undefined) } };
}
