import assert from "node:assert/strict";
import { execa } from "execa";
import { rmSync } from "node:fs";
import path from "node:path";
import { listInstalledPythons } from "../../engine/environments/interpreters/discovery.js";
import { findUv } from "../../engine/environments/uv/uv.js";
import { createTempDirectory, Repository } from "../support/repository.js";
import { FIXABLE_PROJECT_FILES } from "../support/sample-library.js";
import { useSharedEditor } from "./support/editor.js";
import { storeTrial, useSampleIndex } from "./support/sample-workspace.js";
import type { Workbench } from "./support/workbench.js";

/** A rule edits `stock.py`, and leaves the regression in each of `stock.py` and `pages.py`. */
const PROJECT_FILES = {
  "requirements.txt": "tally==1.0\n",
  ".gitignore": ".venv\n",
  "stock.py":
    "import tally\n\ndef share(n):\n    count = tally.half(n)\n    return list(range(count))\n\ndef pair(n):\n    return tally.twice(n)\n",
  "pages.py": "import tally\n\ndef middle(n):\n    page = tally.half(n)\n    return page\n",
  "test_stock.py":
    "import stock\n\ndef test_share():\n    assert stock.share(5) == [0, 1]\n    assert stock.pair(1) == 2\n",
  "test_pages.py": "import pages\n\ndef test_middle():\n    assert pages.middle(3) == 1\n",
  ...FIXABLE_PROJECT_FILES,
};

async function goToLine(workbench: Workbench, file: string, line: number) {
  await workbench.openFile(file);
  await workbench.page.keyboard.press("Control+g");
  await workbench.page.locator(".quick-input-box input").fill(`:${line}`);
  await workbench.page.keyboard.press("Enter");
}

/** Appends `text` to `line` of `file`, and leaves the file unsaved. */
async function appendToLine(workbench: Workbench, file: string, line: number, text: string) {
  await goToLine(workbench, file, line);
  await workbench.page.keyboard.press("End");
  await workbench.page.keyboard.insertText(text);
  await workbench.page.locator(".tab.dirty", { hasText: file }).waitFor();
}

async function clickRegressionAction(workbench: Workbench, testName: string, action: string, side: string) {
  await workbench.runCommand("Uptrial: Show the last trial");
  await workbench.panel.getByRole("textbox", { name: "Filter tests" }).fill(testName);
  await workbench.expectText(workbench.panel.locator(".detail h2"), new RegExp(testName));
  await workbench.panel.getByRole("group", { name: action }).getByRole("button", { name: side }).click();
}

async function expectPause(workbench: Workbench, file: string, expectedVariable: RegExp) {
  const { page } = workbench;
  await workbench.expectText(page.locator(".debug-variables"), expectedVariable);
  await workbench.expectText(page.locator(".editor-group-container.active .tab.active"), new RegExp(file));
  await workbench.saveScreenshot(`continue-debug-${file}`);
}

async function endDebugSession(workbench: Workbench, command: string) {
  await workbench.runCommand(command);
  await workbench.page.locator(".debug-toolbar").waitFor({ state: "hidden" });
}

async function runInTerminal(workbench: Workbench, prompt: RegExp, input: string, expectedOutput: RegExp) {
  const terminal = workbench.page.locator(".terminal-wrapper.active .xterm-rows");
  await workbench.expectText(terminal, prompt);
  await terminal.click({ force: true });
  await workbench.page.keyboard.type(`${input}\n`);
  await workbench.expectText(terminal, expectedOutput);
}

describe("finishing an upgrade in the editor", () => {
  useSampleIndex();
  const debugpyDirectory = createTempDirectory();
  before(async () => {
    await execa(await findUv(), ["pip", "install", "--quiet", "--target", debugpyDirectory, "debugpy"]);
    process.env.TEST_DEBUGPY_PATH = path.join(debugpyDirectory, "debugpy");
  });
  after(() => delete process.env.TEST_DEBUGPY_PATH);
  const openWorkspace = useSharedEditor({
    helpers: ["debugpy"],
    settings: { "terminal.integrated.gpuAcceleration": "off" },
  });

  it("goes from a failing trial through Continue, a hand fix and Try again to a verified branch", async () => {
    const repository = new Repository(PROJECT_FILES);
    const { python } = await storeTrial(repository.root, ["tally==2.0"], "fail");
    const [interpreter] = await listInstalledPythons(`==${python}`);
    await execa(await findUv(), ["venv", "--quiet", "--python", interpreter.path], { cwd: repository.root });
    const workbench = await openWorkspace({ shop: repository.root });
    await workbench.runCommand("Uptrial: Show the last trial");
    await workbench.clickPanelButton("Continue on a branch");
    await workbench.dialog.getByRole("button", { name: "Continue", exact: true }).click();
    await workbench.expectHeader(/uptrial\/tally-2\.0 is unverified/);
    await workbench.getStatusItem("Upgrade: 2 failing tests").waitFor();
    await workbench.saveScreenshot("continue-unverified");

    await appendToLine(workbench, "stock.py", 4, ".__floor__()");
    await workbench.getStatusItem("Rerun failing tests").click();
    await workbench.clickDialogButton("Rerun the tests of shop?", "Run");
    await workbench.getStatusItem("Upgrade: 1 failing test").click();
    await workbench.expectVerdict(/^Fail 1 of 2 regressed tests still fails/);
    await workbench.expectText(workbench.panel.locator(".detail h2"), /test_middle/);
    await workbench.saveScreenshot("continue-rerun");

    await appendToLine(workbench, "pages.py", 4, ".__floor__()");
    await workbench.runCommand("Uptrial: Show the last trial");
    await workbench.clickPanelButton("Rerun failing tests");
    await workbench.expectVerdict(/^Unverified No regressed test fails/);
    await workbench.clickPanelButton("Try again");
    await workbench.clickDialogButton("Try this branch's upgrades in shop?", "Run");
    await workbench.expectVerdict(/^Verified .*tally 1\.0 → 2\.0[^]*with your changes\. Commit them/);
    await workbench.getStatusItem("Upgrade: verified").waitFor();
    await workbench.saveScreenshot("continue-verified");

    const fixedSource = repository.read("pages.py");
    repository.write({ "pages.py": PROJECT_FILES["pages.py"] });
    await workbench.expectVerdict(/^Stale/);
    await workbench.getStatusItem("Upgrade: stale").waitFor();
    repository.write({ "pages.py": fixedSource });
    repository.git("commit", "-am", "Round down");
    await workbench.expectVerdict(/^Verified [^]*uptrial\/tally-2\.0 is verified\. Nothing was pushed/);

    await workbench.clickPanelButton("Update environment");
    await workbench.clickDialogButton("uv pip install -r requirements.txt", "Update");
    await workbench.getNotification("The environment of shop is updated").waitFor();
    const { stdout } = await execa(await findUv(), ["pip", "freeze", "--python", ".venv"], { cwd: repository.root });
    assert.equal(stdout, "tally==2.0");
  });

  it("reviews a bot's branch, publishes its regressions as tests, and debugs them on both versions @slow", async () => {
    const repository = new Repository(PROJECT_FILES);
    repository.git("switch", "-c", "dependabot/pip/tally-2.0");
    repository.write({ "requirements.txt": "tally==2.0\n" });
    repository.git("commit", "-am", "Bump tally");
    const workbench = await openWorkspace({ bot: repository.root });
    const { page } = workbench;
    await workbench.runCommand("Uptrial: Review this branch's upgrades");
    await workbench.clickDialogButton("Try this branch's upgrades in bot?", "Run");
    await workbench.expectVerdict(/^Fail .*tally 1\.0 → 2\.0[^]*dependabot\/pip\/tally-2\.0 is unverified/);

    await workbench.runCommand("Test: Show Output");
    await page.locator(".test-output-peek-tree .monaco-list-row", { hasText: "changed the result of middle" }).click();
    await workbench.expectText(page.locator(".part.panel .monaco-diff-editor .editor.modified").first(), /1\.5/);
    await workbench.saveScreenshot("continue-test-diff");

    // Without a breakpoint, the debugger stops at the first differing value.
    await clickRegressionAction(workbench, "test_middle", "Debug", "new version");
    await workbench.clickDialogButton("Debug the tests of bot?", "Always run here");
    await expectPause(workbench, "pages.py", /page\s*=\s*1\.5/);
    await page.locator(`.editor-instance .monaco-editor[data-uri$="${repository.root}/pages.py"]`).waitFor();
    await endDebugSession(workbench, "Debug: Disconnect");

    await goToLine(workbench, "stock.py", 5);
    await page.keyboard.press("F9");
    await clickRegressionAction(workbench, "test_share", "Debug", "old version");
    await expectPause(workbench, "stock.py", /count\s*=\s*2\b(?!\.)/);
    await endDebugSession(workbench, "Debug: Continue");

    // The new version runs a rule's edit of this file.
    await clickRegressionAction(workbench, "test_share", "Debug", "new version");
    await expectPause(workbench, "stock.py", /count\s*=\s*2\.5/);
    await endDebugSession(workbench, "Debug: Continue");

    await clickRegressionAction(workbench, "test_share", "Open terminal", "old version");
    await runInTerminal(workbench, /[$#%>]\s*$/, `python -c "import tally; print(tally.half(85))"`, /^42\s/m);
    await workbench.runCommand("Terminal: Kill All Terminals");

    rmSync(debugpyDirectory, { recursive: true });
    await clickRegressionAction(workbench, "test_share", "Debug", "new version");
    await runInTerminal(workbench, /\(Pdb\)/, "p stock.tally.half(85)", /42\.5/);
    await workbench.saveScreenshot("continue-pdb");
  });
});
