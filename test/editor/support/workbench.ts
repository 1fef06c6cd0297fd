import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import path from "node:path";
import { setTimeout } from "node:timers/promises";
import type { Locator, Page } from "playwright-core";

const TIMEOUT_MILLISECONDS = Number(process.env.EDITOR_TIMEOUT_SECONDS ?? 120) * 1000;

/** Retries `check` until it stops throwing. */
export async function waitUntil<T>(check: () => T | Promise<T>): Promise<T> {
  const deadline = Date.now() + TIMEOUT_MILLISECONDS;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await setTimeout(200);
    }
  }
}

/** A page object for an editor window. */
export class Workbench {
  constructor(readonly page: Page) {
    page.setDefaultTimeout(TIMEOUT_MILLISECONDS);
  }

  get panel() {
    return this.page.frameLocator('iframe.webview.ready[src*="extensionId=uptrial"]').frameLocator("#active-frame");
  }

  get dialog() {
    return this.page.locator(".monaco-dialog-box");
  }

  async runCommand(command: string) {
    await this.quickOpen(`>${command}`, command);
  }

  /** Runs an Uptrial command in a workspace of several projects. */
  async runProjectCommand(project: string, command: string) {
    await this.runCommand(`Uptrial: ${command}`);
    await this.pickItem("Pick a project", project);
  }

  /** Requires the `workspace` helper extension, which labels its status bar item with `id` when it has finished. */
  async replaceWorkspaceFolders(directories: Record<string, string>) {
    const id = randomUUID();
    await this.runCommand("Replace the workspace folders");
    await this.submitInput("Workspace folders", JSON.stringify({ id, directories }));
    await this.page.getByLabel(id).first().waitFor();
  }

  async submitInput(placeholder: string, text: string) {
    await this.page.locator(`.quick-input-box input[placeholder="${placeholder}"]`).fill(text);
    await this.page.keyboard.press("Enter");
  }

  async openFile(file: string) {
    await this.quickOpen(file, path.posix.basename(file));
    await this.page
      .locator(".editor-group-container.active .tab.active", { hasText: path.posix.basename(file) })
      .waitFor();
  }

  /** Selects `label` in the quick pick whose placeholder starts with `placeholder`. */
  async pickItem(placeholder: string, label: string) {
    await this.page.locator(`.quick-input-box input[placeholder^="${placeholder}"]`).waitFor();
    // The hover of the row under the pointer would cover the next row.
    await this.page.mouse.move(0, 0);
    await this.getQuickPickItem(label).click();
  }

  async clickDialogButton(dialogText: string | RegExp, button: string) {
    await this.dialog.filter({ hasText: dialogText }).getByRole("button", { name: button }).first().click();
  }

  async chooseTheme(name: string, className: string) {
    await this.runCommand("Preferences: Color Theme");
    await this.page.locator('.quick-input-box input[placeholder^="Select Color Theme"]').waitFor();
    await this.page.keyboard.type(name);
    await this.page.locator(".quick-input-list .monaco-list-row.focused", { hasText: name }).waitFor();
    await this.page.keyboard.press("Enter");
    await this.panel.locator(`body.${className}`).waitFor();
  }

  getCodeLens(title: string | RegExp) {
    return this.page.locator(".codelens-decoration a:visible", { hasText: title }).first();
  }

  /** Locates a row in any tree view of the side bar. */
  getTreeRow(text: string | RegExp) {
    return this.page.locator(".sidebar .monaco-list-row", { hasText: text }).first();
  }

  async showSideBar() {
    await this.runCommand("Uptrial: Focus on Dependencies View");
  }

  /** Clicks until the row is expanded, since a click has no effect before the row has children. */
  async expandTreeRow(text: string | RegExp) {
    const row = this.getTreeRow(text);
    await waitUntil(async () => {
      const state = await row.getAttribute("aria-expanded");
      if (state === "false") await row.locator(".monaco-tl-twistie").click();
      assert.equal(state, "true");
    });
  }

  getStatusItem(text: string | RegExp) {
    return this.page.locator(".statusbar-item", { hasText: text }).first();
  }

  getNotification(text: string | RegExp) {
    return this.page.locator(".notifications-toasts .notification-list-item", { hasText: text }).first();
  }

  async expectWarnings(expectedCount: number) {
    const problemsItem = this.page.locator('[id="status.problems"]');
    await waitUntil(async () =>
      assert.equal(Number((await problemsItem.innerText()).match(/\d+/g)?.[1]), expectedCount),
    );
  }

  async expectVerdict(pattern: RegExp) {
    await this.expectText(this.panel.locator(".verdict"), pattern);
  }

  async expectHeader(pattern: RegExp) {
    await this.expectText(this.panel.locator("header"), pattern);
  }

  async clickPanelButton(name: string) {
    await this.panel.getByRole("button", { name, exact: true }).click();
  }

  async selectPanelTab(name: string) {
    await this.panel.getByRole("tab", { name }).click();
  }

  async expectText(locator: Locator, pattern: RegExp) {
    await waitUntil(async () => assert.match((await locator.innerText()).replaceAll("\u00a0", " "), pattern));
  }

  /** Does nothing unless `SCREENSHOTS` is set to an output directory. */
  async saveScreenshot(name: string) {
    const outputDirectory = process.env.SCREENSHOTS;
    if (!outputDirectory) return;
    await this.page.mouse.move(0, 0);
    await setTimeout(1200);
    await this.page.screenshot({ path: path.join(outputDirectory, `${name}.png`), animations: "disabled" });
  }

  /** A window that is still starting may miss the key or lack the command, so the search is repeated. */
  private async quickOpen(text: string, label: string) {
    let attemptCount = 0;
    await waitUntil(async () => {
      // An open palette keeps the commands that it was opened with.
      if (attemptCount++ > 0) await this.page.keyboard.press("Escape");
      await this.page.keyboard.press("F1");
      await this.page.locator(".quick-input-box input").fill(text, { timeout: 10_000 });
      await this.getQuickPickItem(label).waitFor({ timeout: 10_000 });
    });
    await this.getQuickPickItem(label).click();
  }

  private getQuickPickItem(label: string) {
    const name = this.page.locator(".label-name").getByText(label, { exact: true });
    return this.page.locator(".quick-input-list .monaco-list-row", { has: name }).first();
  }
}
