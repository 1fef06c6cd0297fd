import assert from "node:assert/strict";
import type { Browser } from "playwright-core";
import { formatDetails } from "../../engine/test-runs/values/value-format.js";
import { launchBrowser } from "./support/browser.js";
import { openStandalonePanel } from "./support/standalone-panel.js";
import { createLargeTrial } from "./support/trials.js";
import { waitUntil } from "./support/workbench.js";

describe("a regression's first differing value", () => {
  let browser: Browser;
  before(async () => (browser = await launchBrowser()));
  after(() => browser?.close());

  it("is shown as a table diff for a DataFrame, with a link to the unedited line", async () => {
    const createFrame = (total: number) => ({
      shape: [2, 1],
      index: ["north", "south"],
      columns: { total: { dtype: "int64", values: [7, total] } },
    });
    const details = formatDetails({ before: createFrame(12), after: createFrame(13) }, String);
    const trial = createLargeTrial(1, 1);
    trial.tests.broken[0].difference = {
      path: "report.py",
      line: 5,
      symbol: "sum_sales",
      before: "",
      after: "",
      ...details,
    };
    const { page, sent: sentMessages, show } = await openStandalonePanel(browser, trial);
    await show();
    const table = page.getByLabel("Table diff");
    await table.waitFor();
    assert.deepEqual(await table.locator("mark").allInnerTexts(), ["12", "13"]);
    await page.getByText("report.py:5").click();
    await waitUntil(() =>
      assert.deepEqual(sentMessages.at(-1), { type: "open", path: "report.py", line: 5, edited: undefined }),
    );
  });

  it("is shown line by line for a page inside a response, without most of its unchanged lines", async () => {
    const createResponse = (total: number) => ({
      status: 200,
      body: `${"<p>C:\\new</p>\n".repeat(50)}${total}\n</html>`,
    });
    const details = formatDetails({ before: createResponse(12), after: createResponse(13) }, String);
    const trial = createLargeTrial(1, 1);
    trial.tests.broken[0].difference = { path: "app.py", line: 1, symbol: "index", before: "", after: "", ...details };
    const { page, show } = await openStandalonePanel(browser, trial);
    await show();
    await page.getByText("… 40 unchanged lines …").waitFor();
    const changedLines = page.locator(".value-diff :is(.removed, .inserted) .code");
    assert.deepEqual(await changedLines.allInnerTexts(), ["12\\n", "13\\n"]);
  });
});
