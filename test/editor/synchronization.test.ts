import assert from "node:assert/strict";
import path from "node:path";
import { runUptrial } from "../support/cli.js";
import { createTempDirectory, Repository, writeFiles } from "../support/repository.js";
import { FIXABLE_PROJECT_FILES, PASSING_TEST_FILES } from "../support/sample-library.js";
import { openEditor } from "./support/editor.js";
import { storeTrial, useSampleIndex } from "./support/sample-workspace.js";
import { waitUntil, type Workbench } from "./support/workbench.js";

const TALLY_FILES = { "requirements.txt": "tally==1.0\n", ...PASSING_TEST_FILES, ...FIXABLE_PROJECT_FILES };
const NOTEBOOK = {
  cells: [
    { cell_type: "markdown", metadata: {}, source: ["# Title"] },
    {
      cell_type: "code",
      metadata: {},
      outputs: [],
      execution_count: null,
      source: ["import numpy as np\n", 'x = "a", np.Inf'],
    },
  ],
  metadata: { language_info: { name: "python" } },
  nbformat: 4,
  nbformat_minor: 4,
};

// The workspace is trusted once, so it has one project for each kind of change. No test depends on another's changes.
describe("editor synchronization with the repository", () => {
  const sample = useSampleIndex();
  let editor: Awaited<ReturnType<typeof openEditor>>;
  let workbench: Workbench;
  let science: Repository;
  let shop: Repository;
  let billing: Repository;
  let stock: Repository;

  before(async () => {
    sample.index.release("numpy", "1.26.4", { "numpy.py": "NaN = nan = Inf = inf = 0\n" });
    sample.index.release("numpy", "2.0.2", { "numpy.py": "nan = inf = 0\n" }, { date: "2024-09-01" });
    science = new Repository({
      "requirements.txt": "numpy==1.26.4\n",
      "lab/means.py": "import numpy as np\nmissing = np.NaN\n",
      "plots.ipynb": JSON.stringify(NOTEBOOK, null, 1),
    });
    shop = new Repository(TALLY_FILES);
    billing = new Repository(TALLY_FILES);
    stock = new Repository(TALLY_FILES);
    await Promise.all([
      storeTrial(shop.root, ["tally"], "pass"),
      storeTrial(stock.root, ["tally", "--no-fix"], "fail"),
    ]);
    const directory = createTempDirectory();
    const folders = Object.entries({ science, shop, billing, stock }).map(([name, { root }]) => ({ name, path: root }));
    writeFiles(directory, { "projects.code-workspace": JSON.stringify({ folders }) });
    editor = await openEditor(path.join(directory, "projects.code-workspace"), {
      settings: { "git.enabled": false, "uptrial.agent.backend": "http" },
    });
    workbench = editor.workbench;
    await workbench.expectWarnings(2);
    await workbench.clickDialogButton("Do you trust", "Yes, I trust");
    await workbench.showSideBar();
    // With this many projects, their rows start collapsed.
    for (const name of [/^science$/, /^shop$/]) await workbench.expandTreeRow(name);
  });

  afterEach(async function () {
    await workbench?.saveScreenshot(`synchronization-${this.currentTest?.title.replaceAll(/\W+/g, "-")}`);
    await workbench?.runCommand("View: Close All Editors");
  });

  after(() => editor?.close());

  it("keeps past trials and checked upgrades after the workspace is trusted", async () => {
    await workbench.getTreeRow(/tally.*shop · /).waitFor();
    await workbench.expectText(workbench.getTreeRow("numpy"), /2 findings · 1\.26\.4 → 2\.0\.2/);
    assert.equal(await workbench.getTreeRow("numpy").getByRole("checkbox").getAttribute("aria-checked"), "true");
  });

  it("updates a finding's row and diagnostic after an edit and a directory rename", async () => {
    await workbench.expandTreeRow(/numpy.*findings/);
    await workbench.getTreeRow("lab/means.py:2").waitFor();
    science.write({ "lab/means.py": `# Means.\n${science.read("lab/means.py")}` });
    await workbench.getTreeRow("lab/means.py:3").waitFor();
    science.git("mv", "lab", "study");
    await workbench.getTreeRow("study/means.py:3").click();
    await workbench.page.locator(".editor-instance .squiggly-warning").waitFor();
  });

  it("shows a notebook's finding in its cell", async () => {
    await workbench.openFile("plots.ipynb");
    await workbench.page.locator(".notebook-editor .squiggly-warning, .notebookOverlay .squiggly-warning").waitFor();
  });

  it("updates the panel and the side bar after a commit, a branch switch and a branch deletion", async () => {
    await workbench.runProjectCommand("shop", "Show the last trial");
    await workbench.expectHeader(/Accept commits/);
    // The working tree stays the tested one, and only HEAD and the index change.
    shop.git("rm", "--cached", "sums.py");
    shop.git("commit", "-m", "Untrack sums.py");
    await workbench.expectHeader(/uncommitted changes/);
    shop.git("add", "sums.py");
    shop.git("commit", "-m", "Track sums.py");
    await workbench.clickPanelButton("Create branch only");
    await workbench.getTreeRow(/committed · shop/).waitFor();

    // The commit clears the selection and refreshes the view, which discards a click made meanwhile.
    const checkbox = workbench.getTreeRow(/tally.*Pass/).getByRole("checkbox", { checked: false });
    await checkbox.waitFor();
    await waitUntil(async () => {
      if (await checkbox.isVisible()) await checkbox.click({ timeout: 5000 });
      await workbench.getTreeRow(/tally.*Pass · 1 finding/).waitFor({ timeout: 5000 });
    });
    shop.git("switch", "uptrial/tally-2.0");
    await workbench.getTreeRow(/tally.*2\.0 in use/).waitFor();
    shop.git("switch", "main");
    await workbench.getTreeRow(/tally.*Pass.*1\.0 → 2\.0/).waitFor();
    shop.git("branch", "-D", "uptrial/tally-2.0");
    await workbench.clickPanelButton("Create branch only");
    await waitUntil(() => assert.match(shop.git("branch", "--list"), /uptrial\/tally-2\.0/));
  });

  it("keeps the contract's page, status and findings current across locks @slow", async () => {
    await workbench.runProjectCommand("billing", "Verify the change");
    await workbench.clickPanelButton("Lock the test suite");
    await workbench.clickDialogButton("Lock the test suite of billing?", "Always run here");
    await workbench.expectVerdict(/^Locked/);

    billing.write({ "test_double.py": billing.read("test_double.py").replace("== 4", "> 0") });
    assert.equal((await runUptrial(billing.root, ["verify", "--yes", "--json"])).json.verdict, "BLOCKED");
    await workbench.runProjectCommand("billing", "Show the contract's report");
    await workbench.expectVerdict(/^Blocked/);
    await workbench.getStatusItem("Contract: blocked (billing)").waitFor();
    await workbench.openFile("means.py");
    await workbench.getStatusItem("Contract:").waitFor({ state: "hidden" });
    await workbench.runProjectCommand("billing", "Show the contract's report");
    await workbench.panel.getByRole("button", { name: "test_double.py:" }).click();
    await workbench.getCodeLens("Approve").waitFor();
    await workbench.runProjectCommand("billing", "Lock the test suite");
    await workbench.getCodeLens("Approve").waitFor({ state: "hidden" });
  });

  it("restores the contract's report after a reload @slow", async () => {
    assert.equal((await runUptrial(stock.root, ["contract", "lock", "--yes"])).exit, 0);
    assert.equal((await runUptrial(stock.root, ["verify", "--yes"])).exit, 0);
    await workbench.runProjectCommand("stock", "Show the contract's report");
    await workbench.expectVerdict(/^No regressions/);
    // Unlike a reload of the browser page, this command saves the open editors first.
    await Promise.all([workbench.page.waitForEvent("load"), workbench.runCommand("Developer: Reload Window")]);
    await workbench.expectVerdict(/^No regressions/);
  });

  it("names the settings when the model's endpoint has no URL", async () => {
    await workbench.runProjectCommand("stock", "Show the last trial");
    await workbench.clickPanelButton("Fix with a model");
    await workbench.clickDialogButton("in stock?", "Always run here");
    await workbench.expectVerdict(/has no URL[^]*uptrial\.agent\.url/);
  });
});
