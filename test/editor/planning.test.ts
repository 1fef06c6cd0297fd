import assert from "node:assert/strict";
import { startOsvMock } from "../support/osv-mock.js";
import { requirePython } from "../support/prerequisites.js";
import { Repository } from "../support/repository.js";
import { useSharedEditor } from "./support/editor.js";
import { useSampleIndex } from "./support/sample-workspace.js";
import { waitUntil } from "./support/workbench.js";

const CHANGELOG = "## 3.0\n\n- `render()` was removed. <b>[Details](command:workbench.action.quit)</b>\n";

const PROJECT_FILES = {
  ".python-version": "3.8\n",
  "requirements.txt": "pages==1.0\nrouter==1.0\nschema==1.0\nsigner==1.0.0\n",
  "site_app.py": "import pages\n\n\ndef show():\n    return pages.render()\n",
  "test_site.py": `
    import router, schema, signer, site_app

    def test_show():
        assert site_app.show() == 1

    def test_checks():
        assert router.check() == schema.check() == signer.check()
  `,
};

describe("upgrade planning in the editor", () => {
  const sample = useSampleIndex();
  let osv: Awaited<ReturnType<typeof startOsvMock>>;

  before(async () => {
    osv = await startOsvMock();
    process.env.UPTRIAL_OSV_URL = osv.url;
    const { index } = sample;
    const pageFiles = { "pages/__init__.py": "def render(): return 1\n" };
    for (const version of ["1.0", "2.0"]) index.release("pages", version, pageFiles);
    index.release("pages", "3.0", { "pages/__init__.py": "", "pages/CHANGELOG.md": CHANGELOG });
    for (const version of ["1.0", "1.1"]) {
      index.release("schema", version, { "schema.py": "def check(): return 1\n" });
      index.release(
        "router",
        version,
        { "router.py": "def check(): return 1\n" },
        { requires: [`schema==${version}`] },
      );
    }
    for (const version of ["1.0.0", "1.0.1"])
      index.release("signer", version, { "signer.py": "def check(): return 1\n" });
    index.release("signer", "2.0.0", { "signer.py": "def check(): return 1\n" }, { python: ">=3.15" });
    osv.addRecord("GHSA-1", "signer", ["1.0.0"], [{ introduced: "0" }, { fixed: "1.0.1" }], {
      summary: "Forged signatures are accepted",
      database_specific: { severity: "HIGH" },
    });
  });
  after(() => {
    osv.stop();
    delete process.env.UPTRIAL_OSV_URL;
  });
  const openWorkspace = useSharedEditor();

  it("lists by urgency, and starts a trial for a group, the advisories, a bisection and a newer Python @slow", async function () {
    await requirePython(this, "3.8");
    const workbench = await openWorkspace({ site: new Repository(PROJECT_FILES).root });
    const { page, panel } = workbench;
    const expectRowLabels = (pattern: RegExp) =>
      waitUntil(async () => {
        const labels = page.getByRole("tree", { name: "Dependencies" }).locator(".label-name");
        assert.match((await labels.allInnerTexts()).join("|"), pattern);
      });
    const expectHover = async (position: string, pattern: RegExp) => {
      await page.keyboard.press("Control+G");
      await page.locator(".quick-input-box input").fill(`:${position}`);
      await page.keyboard.press("Enter");
      await waitUntil(async () => {
        await workbench.runCommand("Show or Focus Hover");
        assert.match(await page.locator(".monaco-editor .monaco-hover:visible").innerText({ timeout: 3000 }), pattern);
      });
    };
    await workbench.showSideBar();
    await expectRowLabels(/^Python 3\.8\.\d+\|pages\|router \+ schema\|signer$/);
    await workbench.expandTreeRow("Python 3.8");
    await workbench.expectText(workbench.getTreeRow("signer 2.0.0"), /needs Python 3\.15/);
    await workbench.getTreeRow("router + schema").click();
    await workbench.clickDialogButton("Try router 1.1 and schema 1.1", "Always run here");
    await workbench.expectVerdict(/^Pass/);
    await workbench.expectText(workbench.getTreeRow("router + schema"), /Pass/);

    const requestCount = osv.requestUrls.length;
    await workbench.runCommand("Uptrial: Check for security advisories");
    await workbench.expectText(workbench.dialog, /pages, router, schema, signer/);
    assert.equal(osv.requestUrls.length, requestCount);
    await workbench.saveScreenshot("advisory-confirmation");
    await workbench.clickDialogButton("security advisories", "Check");
    await expectRowLabels(/\|Try security fixes\|signer\|pages\|/);
    await workbench.openFile("requirements.txt");
    await workbench.expectWarnings(1);
    await expectHover("4:2", /Forged signatures.*fixed in 1\.0\.1/);
    await page.keyboard.press("Escape");
    await workbench.runCommand("Quick Fix...");
    await page.locator(".action-widget").getByText("Try security fixes").waitFor();
    await page.keyboard.press("Enter");
    await workbench.expectHeader(/^Security fixes that pass[^]*Pass.*signer 1\.0\.0 → 1\.0\.1/);
    await workbench.saveScreenshot("security-fixes");

    await workbench.getTreeRow("pages").hover();
    await workbench.getTreeRow("pages").getByLabel("Try upgrade").click();
    await workbench.expectVerdict(/^Fail/);
    await workbench.selectPanelTab("Release notes");
    await workbench.expectText(panel.locator(".release-notes"), /3\.0 render\(\) was removed\. <b>\[Details\]/);
    await workbench.saveScreenshot("release-notes");
    await workbench.openFile("site_app.py");
    await expectHover("5:20", /Release notes[^]*was removed\. <b>\[Details\]/);
    await workbench.saveScreenshot("release-notes-hover");
    await page.locator(".tab", { hasText: "Uptrial" }).click();
    await workbench.clickPanelButton("Find the newest passing version");
    await workbench.expectHeader(/^pages 1\.0 → 2\.0[^]*The first version that fails is 3\.0/);

    await workbench.runCommand("Uptrial: Try upgrade");
    await workbench.pickItem("Pick a dependency", "signer");
    await workbench.pickItem("Pick a version", "Another version…");
    await workbench.submitInput("2.1.0", "2.0.0");
    await workbench.expectVerdict(/^Conflict[^]*Try signer 2\.0\.0 and python 3\.15 in one trial/);
    await workbench.saveScreenshot("python-conflict");
    await workbench.clickPanelButton("Upgrade Python too");
    await workbench.expectHeader(/python 3\.8\S* → 3\.15[^]*Pass/i);
  });
});
