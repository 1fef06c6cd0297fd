import assert from "node:assert/strict";
import { launchBrowser } from "./support/browser.js";
import { openStandalonePanel } from "./support/standalone-panel.js";
import { createLargeTrial } from "./support/trials.js";

describe("the causes in the panel", () => {
  it("names the chain of a transitive upgrade, and every test of a held-back package", async () => {
    await using browser = await launchBrowser();
    const trial = createLargeTrial(2, 1);
    trial.moves.push(
      { name: "adapter", from: "1", to: "2", why: "required", requiredBy: ["greet"] },
      { name: "tally", from: "1", to: "2", why: "required", requiredBy: ["adapter"] },
    );
    trial.tests.broken[0].package = "tally";
    const tests = Array.from({ length: 7 }, (_, index) => `test_label::test_${index}`);
    trial.heldBack = [{ name: "label", from: "1", to: "2", verdict: "fail", reason: null, summary: "", tests }];
    const { page, show } = await openStandalonePanel(browser, trial);
    await show();
    await page.getByText("Caused by greet → adapter → tally.").waitFor();
    await page.getByRole("tab", { name: "Packages" }).click();
    await page.getByText("required by adapter").waitFor();
    await page.getByText("7 regressions").click();
    assert.deepEqual(await page.locator("details p").allInnerTexts(), tests);
  });
});
