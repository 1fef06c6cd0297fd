import assert from "node:assert/strict";
import type { Browser } from "playwright-core";
import type { TrialEdit } from "../../engine/api/editor/common.js";
import { openStandalonePanel } from "./support/standalone-panel.js";
import { launchBrowser } from "./support/browser.js";
import { createLargeTrial, createTrialRecord } from "./support/trials.js";
import { waitUntil } from "./support/workbench.js";

const RULE_EDIT: TrialEdit = { path: "shop.py", by: "rule", why: "Renamed.", linesRun: [], linesNotRun: [] };

describe("webview panel in a standalone browser", () => {
  let browser: Browser;
  before(async () => (browser = await launchBrowser()));
  after(() => browser.close());

  const openPanel = async (
    ...args: [Parameters<typeof openStandalonePanel>[1], Parameters<typeof openStandalonePanel>[2]?]
  ) => {
    const panel = await openStandalonePanel(browser, ...args);
    await panel.show();
    await panel.page.getByRole("tablist").waitFor();
    return panel;
  };

  it("renders only the visible rows of 50,000 tests, and filters all of them", async () => {
    const { page } = await openPanel(createLargeTrial(50_000, 5000));
    assert.ok((await page.getByRole("treeitem").count()) < 200);
    await page.getByLabel("Filter tests").fill("case_49999");
    await page.getByRole("treeitem", { name: "test_checkout_case_49999" }).waitFor();
    assert.equal(await page.getByRole("treeitem").count(), 2);
  });

  it("supports keyboard-only navigation", async () => {
    const { page, sent: sentMessages } = await openPanel(createLargeTrial(1000, 400));
    const pressKeys = async (...keys: string[]) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    await pressKeys("Tab", "Enter");
    await waitUntil(() => assert.deepEqual(sentMessages.at(-1), { type: "act", action: "askAgent" }));

    await page.getByLabel("Filter tests").focus();
    await pressKeys("Tab", "Tab", "ArrowDown");
    await page.locator(".detail", { hasText: "Traceback of case 200" }).waitFor();
    await pressKeys("Tab", "Enter");
    await waitUntil(() =>
      assert.deepEqual(sentMessages.at(-1), { type: "open", path: "shop/module_0.py", line: 7, edited: true }),
    );

    await pressKeys("Shift+Tab", "ArrowLeft", "ArrowLeft");
    await page.getByRole("treeitem", { selected: true, expanded: false }).waitFor();
    await pressKeys("End", "ArrowRight", "End");
    await page.getByRole("treeitem", { selected: true, name: "test_checkout_case_999" }).waitFor();

    await page.getByRole("tab", { selected: true }).focus();
    await pressKeys("ArrowRight");
    await page.getByRole("tabpanel", { name: "Edits" }).waitFor();
  });

  it("renders HTML markup and control characters from a project as plain text", async () => {
    const text = '<img src=x onerror="alert(1)">\u001b[2J\u202e';
    const broken = [{ id: `m::test[${text}]`, before: "passed", after: "failed", error: text, output: text } as const];
    const { page } = await openPanel(
      createTrialRecord({ verdict: "fail", summary: text, tests: { ...createTrialRecord().tests, broken } }),
    );
    await page.getByLabel("Output after").waitFor();
    assert.equal(await page.locator("img").count(), 0);
    const bodyText = await page.locator("body").innerText();
    assert.ok(bodyText.split('<img src=x onerror="alert(1)">').length > 5);
    assert.ok(!bodyText.includes("\u001b") && !bodyText.includes("\u202e"));
  });

  it("collapses consecutive library frames, except the frame that raised", async () => {
    const trial = createLargeTrial(1, 1);
    const createLibraryFrame = (index) =>
      ({ path: `greet/part_${index}.py`, line: 1, function: "call", origin: "library" }) as const;
    trial.tests.broken[0].frames.push(...[1, 2, 3, 4, 5, 6].map(createLibraryFrame));
    const { page } = await openPanel(trial);
    const traceback = page.getByLabel("Traceback");
    assert.match(await traceback.innerText(), /^greet\/part_6\.py:1 in call\s+5 frames in libraries\s+shop\/module_0/);
    await traceback.getByText("5 frames").click();
    assert.match(await traceback.innerText(), /part_1/);
  });

  for (const viewport of [
    { width: 1280, height: 800 },
    { width: 800, height: 500 },
  ]) {
    it(`scrolls long edits without clipping them at ${viewport.width}x${viewport.height}`, async () => {
      const { page, post, sent: sentMessages } = await openPanel(createTrialRecord({ edits: [RULE_EDIT] }), viewport);
      await waitUntil(() => assert.equal(sentMessages.at(-1)?.type, "getHunks"));
      const lines = Array.from({ length: 20 }, (_, index) => `+value_${index} = 1`);
      const hunks = [1, 101, 201].map((start) => ({
        oldStart: start,
        oldLines: 0,
        newStart: start,
        newLines: 20,
        lines,
      }));
      await post({ type: "hunks", path: RULE_EDIT.path, hunks });
      await page.locator(".hunk").nth(2).waitFor();
      const getHiddenHeights = (selector: string) =>
        page
          .locator(selector)
          .evaluateAll((elements) => elements.map((element) => element.scrollHeight - element.clientHeight));
      assert.deepEqual(await getHiddenHeights(".hunk"), [0, 0, 0]);
      assert.ok((await getHiddenHeights(".detail"))[0] > 0);
    });
  }

  it("offers Reject only until the trial is committed", async () => {
    for (const [branch, expectedCount] of [
      [null, 1],
      ["uptrial/greet-2.0", 0],
    ] as const) {
      const { page } = await openPanel(createTrialRecord({ edits: [RULE_EDIT], branch }));
      await page.getByRole("button", { name: "Open diff" }).waitFor();
      assert.equal(await page.getByRole("button", { name: "Reject" }).count(), expectedCount);
    }
  });

  it("fits a narrow editor group", async () => {
    const { page } = await openPanel(createLargeTrial(1000, 400), { width: 320, height: 700 });
    await page.getByLabel("Output after").waitFor();
    assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 320);
  });
});
