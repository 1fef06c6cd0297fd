import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import type { HostMessage, PanelMessage, Screen } from "../../webview/protocol.js";
import type { Notifier } from "../notifications.js";

export const PANEL_TYPE = "uptrial.panel";

/** Content that the panel can display. */
export interface Page {
  getScreen(): Screen;
  /** A returned message is posted to the webview. */
  handleMessage(message: PanelMessage): Promise<HostMessage | void>;
  /** Reloads any external state that the page displays. */
  refresh?(): Promise<void>;
}

/** Manages the single webview, independently of the content of its pages. */
export class Panel {
  private view: vscode.WebviewPanel | undefined;
  private currentPage: Page | undefined;
  /** VS Code destroys a hidden webview's content, which sends "ready" when it has loaded again. */
  private isReady = false;
  private pendingMessage: HostMessage | undefined;

  constructor(
    private readonly extensionUri: vscode.Uri,
    private readonly notices: Notifier,
  ) {}

  get page(): Page | undefined {
    return this.currentPage;
  }

  get isVisible(): boolean {
    return this.view?.visible ?? false;
  }

  /** The column in which a file opens without covering the panel. */
  get adjacentColumn(): vscode.ViewColumn {
    const otherGroup = vscode.window.tabGroups.all.find((group) => group.viewColumn !== this.view?.viewColumn);
    return otherGroup?.viewColumn ?? vscode.ViewColumn.Beside;
  }

  /** Reveals the panel with `page`. `followUpMessage` is posted after the page's screen. */
  show(page: Page, followUpMessage?: HostMessage): void {
    this.pendingMessage = followUpMessage;
    if (this.view) this.view.reveal();
    else this.attachWebview(vscode.window.createWebviewPanel(PANEL_TYPE, "Uptrial", vscode.ViewColumn.Active));
    this.setPage(page);
  }

  /** Replaces the page without revealing the panel or moving the focus. */
  setPage(page: Page): void {
    this.currentPage = page;
    this.redraw(page);
    this.refresh();
  }

  redraw(page: Page): void {
    if (!this.view || page !== this.currentPage) return;
    const screen = page.getScreen();
    this.view.title = `Uptrial: ${screen.header.title}`;
    if (!this.isReady) return;
    this.postMessage({ type: "screen", screen });
    if (this.pendingMessage) this.postMessage(this.pendingMessage);
    this.pendingMessage = undefined;
  }

  refresh(): void {
    if (this.isVisible) this.currentPage?.refresh?.().catch((error: unknown) => this.notices.log.error(String(error)));
  }

  /** Initializes a new webview, or one that VS Code restored after a reload. */
  attachWebview(view: vscode.WebviewPanel): void {
    this.view?.dispose();
    this.view = view;
    const assetDirectory = vscode.Uri.joinPath(this.extensionUri, "dist", "webview");
    view.iconPath = vscode.Uri.joinPath(this.extensionUri, "media", "icon.png");
    view.webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [assetDirectory] };
    view.webview.html = renderHtml(view.webview, assetDirectory);
    view.webview.onDidReceiveMessage((message) =>
      this.notices.runWithErrorHandling(() => this.dispatchMessage(message)),
    );
    view.onDidChangeViewState(() => {
      this.isReady &&= view.visible;
      this.refresh();
    });
    view.onDidDispose(() => {
      this.view = this.currentPage = undefined;
      this.isReady = false;
    });
  }

  private async dispatchMessage(data: unknown): Promise<void> {
    const page = this.currentPage;
    const message = (await import("../../webview/protocol.js")).panelMessageSchema.parse(data);
    if (message.type === "ready") {
      this.isReady = true;
      if (this.currentPage) this.redraw(this.currentPage);
      return;
    }
    const reply = await page?.handleMessage(message);
    if (reply && page === this.currentPage) this.postMessage(reply);
  }

  private postMessage(message: HostMessage): void {
    void this.view?.webview.postMessage(message);
  }
}

function renderHtml(webview: vscode.Webview, assetDirectory: vscode.Uri): string {
  const getAssetUrl = (name: string): string =>
    webview.asWebviewUri(vscode.Uri.joinPath(assetDirectory, name)).toString();
  const nonce = randomUUID();
  const policy = `default-src 'none'; style-src ${webview.cspSource}; font-src ${webview.cspSource}; script-src 'nonce-${nonce}'`;
  return `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8" />
    <meta http-equiv="Content-Security-Policy" content="${policy}" />
    <meta name="viewport" content="width=device-width, initial-scale=1" />
    <title>Uptrial</title>
    <link rel="stylesheet" href="${getAssetUrl("panel.css")}" />
    <script defer nonce="${nonce}" src="${getAssetUrl("panel.js")}"></script>
  </head>
  <body></body>
</html>`;
}
