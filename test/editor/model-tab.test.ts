import assert from "node:assert/strict";
import type { Browser } from "playwright-core";
import { launchBrowser } from "./support/browser.js";
import { createTrialScreen, openStandalonePanel } from "./support/standalone-panel.js";
import { createLargeTrial } from "./support/trials.js";
import { waitUntil } from "./support/workbench.js";

describe("the Model tab", () => {
  let browser: Browser;
  before(async () => (browser = await launchBrowser()));
  after(() => browser.close());

  it("shows the reads, edits and diff of a response, and rejects or keeps its files until the commit", async () => {
    const paths = ["a.py", "b.py"];
    const request = {
      ...{ kind: "repair", path: "a.py", line: 6, symbol: "load", note: "KeyError", outcome: "edited" },
      ...{ refusals: [], proposal: null, unchanged: null, cached: false, diff: "-old_line\n+new_line\n" },
      reads: [{ description: "b.py:1-9" }, { description: ".env", refusal: "Not tracked." }],
      edits: paths.map((path) => ({ path, startLine: 6, endLine: 7, replacement: "new_line", imports: [] })),
    };
    const agent = {
      recipient: "Script",
      asked: 2,
      tokens: { input: 1, output: 1 },
      failure: null,
      questions: [request],
    };
    const trial = { ...createLargeTrial(2, 1), agent };
    const { page, sent: sentMessages, post, show } = await openStandalonePanel(browser, trial);
    await show();
    await page.getByRole("tab", { name: "Model" }).click();
    await page.getByRole("button", { name: "Reject" }).click();
    assert.match(
      await page.locator(".detail").innerText(),
      /b\.py:1-9.*\.env \(not sent: Not tracked\.\).*a\.py:6-7.*b\.py:6-7.*-old_line\n\+new_line/s,
    );
    await waitUntil(() =>
      assert.deepEqual(
        sentMessages.slice(-2),
        paths.map((path) => ({ type: "reject", path, rejected: true })),
      ),
    );

    await post({ type: "screen", screen: { ...createTrialScreen(trial), rejected: paths } });
    await page.getByRole("button", { name: "Keep" }).click();
    await waitUntil(() =>
      assert.deepEqual(
        sentMessages.slice(-2),
        paths.map((path) => ({ type: "reject", path, rejected: false })),
      ),
    );
    await post({ type: "screen", screen: createTrialScreen({ ...trial, branch: "upgrade" }) });
    await waitUntil(async () => assert.equal(await page.locator(".detail .heading button").count(), 0));
  });
});
