/** How long an aborted job may take to clean up before its process exits. */
export const SHUTDOWN_TIMEOUT_MILLISECONDS = 10_000;

/**
 * The editor's variables differ between windows, which would prevent baseline reuse, and would affect an Electron started
 * by a test.
 */
export function deleteEditorVariables(): void {
  for (const name of Object.keys(process.env)) if (/^(VSCODE|ELECTRON)_/.test(name)) delete process.env[name];
}
