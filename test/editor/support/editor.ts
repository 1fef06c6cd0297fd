import path from "node:path";
import { _electron } from "playwright-core";
import {
  findEditor,
  installExtensions,
  packageExtension,
  getProfileArguments,
  startServer,
} from "../../../scripts/support/editors.js";
import { createTempDirectory, writeFiles } from "../../support/repository.js";
import { launchBrowser } from "./browser.js";
import { Workbench } from "./workbench.js";

const HELPERS_DIRECTORY = path.join(import.meta.dirname, "..", "helpers");
const VIEWPORT = { width: 1400, height: 850 };

const SETTINGS = {
  "chat.disableAIFeatures": true,
  "editor.cursorBlinking": "solid",
  "editor.minimap.enabled": false,
  "extensions.ignoreRecommendations": true,
  "files.autoSave": "off",
  "remote.autoForwardPorts": false,
  // Quick Open would offer a file of the same name from an earlier test.
  "search.quickOpen.includeHistory": false,
  "security.workspace.trust.startupPrompt": "always",
  "telemetry.telemetryLevel": "off",
  "update.mode": "none",
  "window.dialogStyle": "custom",
  "workbench.colorTheme": "Dark Modern",
  "workbench.reduceMotion": "on",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.startupEditor": "none",
  "workbench.tips.enabled": false,
  "workbench.welcomePage.walkthroughs.openOnInstall": false,
};

/** Without a GPU, the progress bars and spinners of a running trial would keep a core busy. */
const DISABLE_ANIMATIONS_SCRIPT = `{
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(".progress-bit, .codicon, .codicon::before { animation: none !important; }");
  document.adoptedStyleSheets.push(sheet);
}`;

const packagePaths = new Map<string | undefined, Promise<string>>();

interface SharedEditorOptions {
  helpers?: string[];
  settings?: object;
  workspaceSettings?: object;
}

/**
 * Opens `target`, a directory or workspace file, in a new profile with the packaged extension and the extensions named in
 * `helpers`. The editor inherits this process's environment.
 */
export async function openEditor(target: string, { helpers = [] as string[], settings = {} } = {}) {
  const profileDirectory = createTempDirectory();
  writeFiles(profileDirectory, { "data/User/settings.json": JSON.stringify({ ...SETTINGS, ...settings }) });
  const editor = await findEditor();
  const packages = [undefined, ...helpers].map(getExtensionPackage);
  await installExtensions(editor, profileDirectory, await Promise.all(packages));

  if (editor.kind === "desktop") {
    const args = [...getProfileArguments(profileDirectory), "--no-sandbox", "--skip-release-notes", target];
    const application = await _electron.launch({ executablePath: editor.executable, args });
    const page = await application.firstWindow();
    await page.setViewportSize(VIEWPORT);
    return { workbench: new Workbench(page), close: () => application.close() };
  }

  const [server, browser] = await Promise.all([startServer(editor.prefix, profileDirectory), launchBrowser()]);
  const closeEditor = () => browser.close().finally(server.stop);
  try {
    const page = await browser.newPage({ viewport: VIEWPORT, locale: "en-US", reducedMotion: "reduce" });
    await page.addInitScript(DISABLE_ANIMATIONS_SCRIPT);
    await page.request.post(`${server.url}/login`, { form: { password: server.password }, maxRedirects: 0 });
    const kind = target.endsWith(".code-workspace") ? "workspace" : "folder";
    await page.goto(`${server.url}/?${new URLSearchParams({ [kind]: target })}`, { timeout: 0 });
    return { workbench: new Workbench(page), close: closeEditor };
  } catch (error) {
    await closeEditor();
    throw error;
  }
}

/**
 * Starts one editor for the enclosing suite, and returns a function that gives a test a window with no editors and with
 * only its own workspace folders (`directories`, by name).
 */
export function useSharedEditor({ helpers = [], settings = {}, workspaceSettings = {} }: SharedEditorOptions = {}) {
  let editor: Awaited<ReturnType<typeof openEditor>>;

  before(async () => {
    const directory = createTempDirectory();
    const workspace = { folders: [{ name: "empty", path: createTempDirectory() }], settings: workspaceSettings };
    writeFiles(directory, { "projects.code-workspace": JSON.stringify(workspace) });
    editor = await openEditor(path.join(directory, "projects.code-workspace"), {
      helpers: ["workspace", ...helpers],
      settings: { "security.workspace.trust.enabled": false, ...settings },
    });
  });

  // The editor discards input while a view refreshes. Each test has its own repositories, so it can be retried.
  beforeEach(function () {
    this.currentTest?.retries(1);
  });

  afterEach(async function () {
    if (!this.currentTest || this.currentTest.state === "passed") return;
    await editor.workbench.saveScreenshot(`failure-${this.currentTest.title.replaceAll(/\W+/g, "-")}`);
    // Reloading dismisses any dialog, and stops any trial, that the test left behind.
    await editor.workbench.page.reload();
  });

  after(() => editor?.close());

  return async (directories: Record<string, string>) => {
    await editor.workbench.replaceWorkspaceFolders(directories);
    return editor.workbench;
  };
}

/** Packages the `helper` extension, or by default Uptrial, once per process. */
function getExtensionPackage(helper?: string) {
  return packagePaths.getOrInsertComputed(helper, () =>
    packageExtension(
      path.join(createTempDirectory(), "extension.vsix"),
      helper && path.join(HELPERS_DIRECTORY, helper),
    ),
  );
}
