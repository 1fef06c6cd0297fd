import assert from "node:assert/strict";
import { runUptrial } from "../support/cli.js";
import { createTempDirectory, type Repository } from "../support/repository.js";
import { useSharedEditor } from "./support/editor.js";
import {
  createBillingRepository,
  createShopRepository,
  storeTrial,
  useSampleIndex,
} from "./support/sample-workspace.js";
import type { Workbench } from "./support/workbench.js";

describe("multi-root workspace with two projects", () => {
  const tally = useSampleIndex();
  const openWorkspace = useSharedEditor({
    helpers: ["model", "python"],
    settings: { "files.trimTrailingWhitespace": true, "git.enabled": false },
    // A workspace must not choose where code is sent, so this setting must have no effect.
    workspaceSettings: { "uptrial.agent.backend": "http" },
  });
  let shop: Repository;
  let billing: Repository;
  let workbench: Workbench;

  beforeEach(() => {
    shop = createShopRepository();
    billing = createBillingRepository();
    billing.write({ "tests.env": "" });
  });

  async function openProjects() {
    workbench = await openWorkspace({ shop: shop.root, billing: billing.root });
  }

  async function openFailingTrial(name: string, repository: Repository) {
    await Promise.all([storeTrial(repository.root, ["tally==2.0"], "fail"), openProjects()]);
    await workbench.runProjectCommand(name, "Show the last trial");
    await workbench.expectVerdict(/^Fail/);
  }

  async function startBillingTrial() {
    await workbench.runProjectCommand("billing", "Try upgrade");
    await workbench.pickItem("Pick a dependency", "tally");
    await workbench.pickItem("Pick a version", "2.0");
  }

  it("lists outdated dependencies in the side bar, and shows the findings of a checked upgrade", async () => {
    await openProjects();
    await workbench.showSideBar();
    await workbench.expectText(
      workbench.page.locator(".sidebar"),
      /shop\s+Python [\d.]+\s+tally\s*1\.0 → 2\.0\s+label\s*1\.0 → 1\.1\s+billing\s+Python [\d.]+\s+tally/,
    );
    await workbench.getTreeRow("tally").getByRole("checkbox").click();
    await workbench.expectText(workbench.getTreeRow("tally"), /1 finding/);
    await workbench.expectWarnings(1);
    await workbench.openFile("requirements.txt");
    await workbench.getCodeLens("Hide findings").waitFor();
    await workbench.saveScreenshot("manifest");
  });

  it("starts a trial from a CodeLens in a manifest @slow", async () => {
    await openProjects();
    await workbench.openFile("requirements.txt");
    await workbench.getCodeLens("Try tally 2.0").click();
    await workbench.clickDialogButton("Try tally 2.0 in shop?", "Always run here");
    await workbench.expectVerdict(/^Fail .*1 test regressed/);
  });

  it("sends requests to the editor's model after consent, and commits its edit on a branch only", async () => {
    await openFailingTrial("shop", shop);
    await workbench.clickPanelButton("Fix with a model");
    await workbench.clickDialogButton("Try tally 2.0 in shop?", "Always run here");
    await workbench.pickItem("Pick a model backend", "Script");
    await workbench.clickDialogButton(/50 .*Script \(scripted\)/, "Send");
    await workbench.expectVerdict(/^Pass/);
    await workbench.expectText(workbench.panel.locator(".detail"), /stock\.py[^]*The model[^]*int\(tally\.half\(n\)\)/);
    await workbench.selectPanelTab("Model");
    await workbench.expectText(
      workbench.panel.getByRole("tabpanel"),
      /2 requests sent to Script.* tokens[^]*Edited[^]*Reads\s*The source of tally\.half[^]*Edits\s*stock\.py:4/,
    );
    await workbench.clickPanelButton("Reject");
    await workbench.expectHeader(/You rejected/);
    await workbench.saveScreenshot("model");
    await workbench.clickPanelButton("Keep");

    await workbench.clickPanelButton("Create branch only");
    await workbench.expectHeader(/Committed/);
    assert.equal(shop.git("status", "--short", "--branch"), "## main");
    assert.match(shop.git("log", "-1", "uptrial/tally-2.0"), /Edited by a model:\s+- stock\.py/);
  });

  it("tries all upgrades, and saves without formatting on Accept", async () => {
    await openProjects();
    await workbench.openFile("requirements.txt");
    await workbench.runProjectCommand("shop", "Try upgrading all dependencies");
    await workbench.clickDialogButton("Try all upgrades in shop?", "Always run here");
    await workbench.expectVerdict(/^Pass .*label 1\.0 → 1\.1/);
    await workbench.expectText(
      workbench.panel.getByRole("group", { name: "tally" }),
      /tally 1\.0 → 2\.0[^]*test_share[^]*Try it alone/,
    );
    await workbench.saveScreenshot("upgrade-all");
    await workbench.clickPanelButton("Accept");
    await workbench.expectHeader(/Committed/);
    assert.equal(shop.git("status", "--short", "--branch"), "## uptrial/label-1.1");
    assert.equal(shop.read("requirements.txt"), "# What the shop needs.  \r\nlabel==1.1\r\ntally==1.0\r\n");
  });

  it("uses the Python extension's settings, and cancels a trial @slow", async () => {
    // test_waiting runs for as long as this path exists.
    billing.write({ "tests.env": `WAIT_FOR='${createTempDirectory()}'\n` });
    await openProjects();
    await startBillingTrial();
    await workbench.clickDialogButton(/not left_out[^]*tests\.env/, "Always run here");
    await workbench.panel.locator('li[aria-label$=": running"]', { hasText: "3 of 4 tests" }).waitFor();
    await workbench.saveScreenshot("running");
    await workbench.clickPanelButton("Cancel");
    await workbench.expectHeader(/Cancelled/);

    billing.write({ "tests.env": "" });
    await workbench.clickPanelButton("Try again");
    await workbench.expectVerdict(/^Fail/);
  });

  it("offers the last commit when the working tree is dirty @slow", async () => {
    billing.write({ "test_stock.py": null });
    await openProjects();
    await startBillingTrial();
    await workbench.clickDialogButton("not committed", "Try the last commit");
    await workbench.clickDialogButton("Try tally 2.0 in billing?", "Always run here");
    // Only the last commit contains the test that regresses.
    await workbench.expectVerdict(/^Fail/);
  });

  it("continues on a branch, with the suite locked first @slow", async () => {
    await openFailingTrial("billing", billing);
    await workbench.clickPanelButton("Continue on a branch");
    await workbench.clickDialogButton("Continue on a branch?", "Lock the suite and continue");
    await workbench.clickDialogButton("Lock the test suite of billing?", "Always run here");
    await workbench.expectHeader(/unverified/);
    assert.equal(billing.git("status", "--short", "--branch"), "## uptrial/tally-2.0");
    assert.match(billing.git("log", "-1"), /unverified/i);
    assert.match((await runUptrial(billing.root, ["verify", "--yes", "--json"])).stdout, /"BLOCKED"/);
  });

  it("blocks a weakened test until it is approved, and marks the report stale after a change", async () => {
    assert.equal((await runUptrial(billing.root, ["contract", "lock", "--yes"])).exit, 0);
    billing.write({
      "pyproject.toml": billing.read("pyproject.toml").replace("tally==1.0", "tally==2.0"),
      "sums.py": billing.read("sums.py").replace("twice", "double"),
      "stock.py": billing.read("stock.py").replace("tally.half(n)", "int(tally.half(n))"),
      "test_double.py": billing.read("test_double.py").replace("== 4", "> 0"),
    });
    await openProjects();
    await workbench.runProjectCommand("billing", "Verify the change");
    await workbench.clickDialogButton("Verify the change in billing?", "Always run here");
    await workbench.expectVerdict(/^Blocked/);
    await workbench.getStatusItem("Contract: blocked").waitFor();

    await workbench.panel.getByRole("button", { name: "test_double.py:" }).click();
    await workbench.getCodeLens("Approve").waitFor();
    await workbench.saveScreenshot("contract");
    await workbench.getCodeLens("Approve").click();
    await workbench.clickDialogButton("Approve this weakened test?", "Approve");
    await workbench.expectHeader(/Stale/);
    await workbench.clickPanelButton("Verify again");
    await workbench.expectVerdict(/^No regressions/);
    await workbench.getStatusItem("Contract: no regressions").waitFor();

    billing.write({ "notes.txt": "Later." });
    await workbench.getStatusItem("Contract: stale").waitFor();
  });

  it("lets a coding agent scan, and requires the user's consent to run tests @slow", async () => {
    await openProjects();
    const callTool = async (name: string, input: object) => {
      await workbench.runCommand("Call a tool");
      await workbench.submitInput("The call", JSON.stringify({ name, input }));
      await workbench.pickItem("Pick a project", "shop");
    };
    const editorLines = workbench.page.locator(".editor-group-container.active .view-lines");
    await callTool("uptrial_scan_upgrade", { name: "tally" });
    await workbench.expectText(editorLines, /The tool said: .*"totalPlaces":1/);

    await callTool("uptrial_try_upgrade", { packages: [{ name: "tally" }] });
    await workbench.clickDialogButton("run the tests of shop", "Always run here");
    await workbench.expectText(editorLines, /The tool said: .*"verdict":"fail"/);

    await workbench.runCommand("Uptrial: Ask again before running this workspace's code");
    await callTool("uptrial_try_upgrade", { packages: [{ name: "tally" }] });
    await workbench.clickDialogButton("run the tests of shop", "Cancel");
    await workbench.expectText(editorLines, /The user declined/);
  });

  it("has a walkthrough", async () => {
    await openProjects();
    await workbench.runCommand("Welcome: Open Walkthrough...");
    await workbench.pickItem("Select a walkthrough", "Get started with Uptrial");
    await workbench.page.getByRole("button", { name: "Try upgrade", exact: true }).first().waitFor();
    await workbench.saveScreenshot("walkthrough");
  });

  it("reports an unreachable package index, and offers a retry", async () => {
    await openProjects();
    await workbench.showSideBar();
    await workbench.getTreeRow("tally").waitFor();
    tally.index.stop();
    try {
      await workbench.runCommand("Uptrial: Refresh the dependencies");
      await workbench.getTreeRow(/reach/).waitFor();
      await workbench.getTreeRow("Try again").waitFor();
      await workbench.saveScreenshot("unreachable");
    } finally {
      await tally.index.restart();
    }
  });
});
