import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import path from "node:path";
import { runGit } from "../../engine/system/git/git.js";
import { createExample } from "../../extension/example.js";
import { ROOT } from "../../scripts/support/project.js";
import { createTempDirectory } from "../support/repository.js";
import { openEditor, useSharedEditor } from "./support/editor.js";
import { storeTrial } from "./support/sample-workspace.js";
import { waitUntil, type Workbench } from "./support/workbench.js";

const FINDING_COUNT = 6;
const TRIAL_ARGUMENTS = { pass: ["marshmallow"], fail: ["marshmallow", "--no-fix"] };

type Verdict = keyof typeof TRIAL_ARGUMENTS;

const templateDirectories = new Map<Verdict | undefined, Promise<string>>();

/** Returns a new copy of the example. With `verdict`, it contains a stored trial, which runs once per process. */
async function copyExample(verdict?: Verdict) {
  const templateDirectory = await templateDirectories.getOrInsertComputed(verdict, async () => {
    const directory = path.join(createTempDirectory(), "weather");
    await createExample(ROOT, directory);
    if (verdict) await storeTrial(directory, TRIAL_ARGUMENTS[verdict], verdict);
    return directory;
  });
  const directory = path.join(createTempDirectory(), "weather");
  // The editor hides a trial's findings in files that were modified after it started.
  cpSync(templateDirectory, directory, { recursive: true, preserveTimestamps: true });
  return directory;
}

describe("example project in Restricted Mode", () => {
  let editor: Awaited<ReturnType<typeof openEditor>>;
  before(async () => (editor = await openEditor(await copyExample())));
  after(() => editor?.close());

  it("shows pack findings, and rejects a trial until the workspace is trusted", async () => {
    const { workbench } = editor;
    await workbench.clickDialogButton("Do you trust", "No, I don't");
    await workbench.openFile("weather/readings.py");
    await workbench.getCodeLens("parsedate_to_datetime").waitFor();
    await workbench.expectWarnings(FINDING_COUNT);
    assert.equal(await workbench.getCodeLens("Try marshmallow").count(), 0);

    await workbench.showSideBar();
    await workbench.runCommand("Uptrial: Try upgrade");
    const errorNotification = workbench.getNotification("Restricted Mode");
    await errorNotification.waitFor();
    await workbench.saveScreenshot("untrusted");
    await errorNotification.getByRole("button", { name: "Manage workspace trust" }).click();
    await workbench.page.locator(".workspace-trust-editor").getByRole("button", { name: "Trust" }).first().click();
    await workbench.page.getByText("You trust this folder").waitFor();
    await workbench.page.keyboard.press("Escape");
    await workbench.getCodeLens("Try marshmallow").waitFor();
    await workbench.expectWarnings(FINDING_COUNT);
    await workbench.expectText(workbench.getTreeRow("marshmallow"), /3\.26\.1 → 4\./);
  });
});

describe("end-to-end upgrade of the example project", () => {
  const openWorkspace = useSharedEditor();
  let projectDirectory: string;
  let workbench: Workbench;

  async function openExample(verdict?: Verdict) {
    projectDirectory = await copyExample(verdict);
    workbench = await openWorkspace({ weather: projectDirectory });
    await workbench.showSideBar();
    await workbench.getTreeRow("marshmallow").waitFor();
  }

  /** VS Code displays the previous test's rows, which have the same labels, until the next project's have loaded. */
  async function closeExample() {
    workbench = await openWorkspace({});
    await workbench.getTreeRow("marshmallow").waitFor({ state: "detached" });
  }

  async function openStoredTrial(verdict: Verdict) {
    await openExample(verdict);
    await workbench.runCommand("Uptrial: Show the last trial");
    await workbench.expectVerdict(new RegExp(`^${verdict}`, "i"));
  }

  it("runs a trial from the Command Palette using only the keyboard", async () => {
    await openExample();
    const { page } = workbench;
    await page.keyboard.press("F1");
    await page.keyboard.type("Uptrial: Try upgrade");
    for (const choice of ["Uptrial: Try upgrade", /marshmallow.*3\.26\.1 → 4\./, "latest"]) {
      await page.locator(".quick-input-list .monaco-list-row.focused", { hasText: choice }).waitFor();
      await page.keyboard.press("Enter");
    }
    await workbench.expectText(
      workbench.dialog,
      /Try marshmallow 4\.[\d.]+ in weather\?[^]*Interpreter: Python 3[^]*Tests: .*pytest/,
    );
    await workbench.saveScreenshot("consent");
    await page.keyboard.press("Enter");
    await workbench.expectVerdict(/^Pass .*\b10\b.* tests/);
    await workbench.expectText(workbench.getTreeRow("marshmallow"), new RegExp(`${FINDING_COUNT} findings`));
    assert.equal(await runGit(projectDirectory, ["status", "--porcelain"]), "");
  });

  it("shows each edit, and opens it in the diff editor", async () => {
    await openStoredTrial("pass");
    await workbench.expectText(
      workbench.panel.locator(".detail"),
      /weather\/readings\.py[^]*A rule[^]*Tests ran[^]*parsedate_to_datetime/,
    );
    await workbench.saveScreenshot("trial-pass");
    await workbench.clickPanelButton("Open diff");
    await workbench.page.locator(".monaco-diff-editor .line-insert").first().waitFor();
    await workbench.expectText(
      workbench.page.locator(".monaco-diff-editor .modified .view-lines").first(),
      /parsedate_to_datetime/,
    );
    await workbench.saveScreenshot("diff");
  });

  it("reruns the trial without a rejected edit, and shows the per-test comparison @slow", async () => {
    await openStoredTrial("pass");
    const { panel } = workbench;
    await workbench.clickPanelButton("Reject");
    await workbench.expectHeader(/You rejected the edits to 1 file/);
    assert.equal(await panel.getByRole("button", { name: "Accept" }).count(), 0);
    await workbench.clickPanelButton("Try again without the rejected edits");
    await workbench.clickDialogButton("Try marshmallow", "Always run here");
    await workbench.expectVerdict(/^Fail .*5 tests regressed/);

    await workbench.expectText(panel.getByRole("tree"), /AttributeError[^]*test_parses_upload_time[^]*passed → failed/);
    await panel.getByRole("treeitem", { name: "test_parses_upload_time[gmt]" }).click();
    await workbench.expectText(
      panel.locator(".detail"),
      /no attribute 'from_rfc'[^]*Before\s+passed[^]*After\s+failed[^]*Traceback/,
    );
    await workbench.saveScreenshot("trial-fail");
  });

  it("applies the color theme to the panel @slow", async () => {
    await openStoredTrial("pass");
    const themes = {
      "Light Modern": "vscode-light",
      "Dark High Contrast": "vscode-high-contrast",
      "Dark Modern": "vscode-dark",
    };
    const backgrounds = new Set();
    for (const [name, className] of Object.entries(themes)) {
      await workbench.chooseTheme(name, className);
      backgrounds.add(await workbench.panel.locator("body").evaluate((body) => getComputedStyle(body).backgroundColor));
      await workbench.saveScreenshot(className);
    }
    assert.equal(backgrounds.size, 3);
  });

  it("navigates from a stack frame to its line, and from the line to its regressed tests @slow", async () => {
    await openStoredTrial("fail");
    await workbench.panel.getByRole("treeitem", { name: "test_parses_upload_time[gmt]" }).click();
    const traceback = workbench.panel.getByRole("list", { name: "Traceback" });
    await traceback.getByRole("button", { name: "weather/readings.py:19" }).click();
    await workbench.getStatusItem("Ln 19, Col 1").waitFor();
    await workbench.getCodeLens("2 tests regressed here").click();
    await workbench.expectText(
      workbench.panel.getByRole("tree"),
      /^(?![^]*test_serializes_one_day)[^]*test_parses_upload_time/,
    );
    await workbench.saveScreenshot("narrow");
  });

  it("fixes one finding from its CodeLens, and reports it again after a revert", async () => {
    // The failing trial adds a runtime finding at each of the two tests that call the validator.
    const warningCount = FINDING_COUNT + 2;
    await closeExample();
    await openExample("fail");
    await workbench.expectWarnings(warningCount);
    await workbench.expandTreeRow("marshmallow");
    await workbench.getTreeRow("from_rfc").click();
    await workbench.getStatusItem("Ln 19").waitFor();
    await workbench.getCodeLens("2 tests regressed here").waitFor();
    await workbench.page.locator(".squiggly-warning").nth(1).waitFor();
    await workbench.saveScreenshot("findings");
    await workbench.getCodeLens("parsedate_to_datetime").click();
    await workbench.expectWarnings(warningCount - 1);
    await workbench.runCommand("File: Revert File");
    await workbench.expectWarnings(warningCount);
  });

  it("runs a trial from a CodeLens, and commits the tested edits to a branch on Accept", async () => {
    await openExample("fail");
    await workbench.openFile("weather/readings.py");
    await workbench.getCodeLens("Try marshmallow").click();
    await workbench.clickDialogButton("Try marshmallow", "Always run here");
    await workbench.expectVerdict(/^Pass/);
    await workbench.clickPanelButton("Accept");
    await workbench.expectHeader(/Committed/);

    assert.match(await runGit(projectDirectory, ["branch", "--show-current"]), /^uptrial\/marshmallow-4\./);
    assert.equal(await runGit(projectDirectory, ["status", "--porcelain"]), "");
    assert.equal(await runGit(projectDirectory, ["rev-list", "--count", "HEAD"]), "2");
    assert.deepEqual((await runGit(projectDirectory, ["diff", "--name-only", "HEAD~"])).split("\n"), [
      "pyproject.toml",
      "weather/readings.py",
      "weather/summary.py",
    ]);
    assert.match(await runGit(projectDirectory, ["show", "HEAD:weather/readings.py"]), /upload_time\.isoformat\(\)/);
    await workbench.expectWarnings(0);
    await workbench.getTreeRow("up to date").waitFor();
    await waitUntil(async () => assert.equal(await workbench.page.locator(".tab.dirty").count(), 0));
  });
});
