import path from "node:path";
import { pathToFileURL } from "node:url";
import type { Browser } from "playwright-core";
import type { TrialRecord } from "../../../engine/trial/storage/trial-schema.js";
import { findTest, createTrialHeader, toTestRows } from "../../../extension/trials/view-model.js";
import type { HostMessage, PanelMessage, Screen } from "../../../webview/protocol.js";

const WEBVIEW_BUILD_DIRECTORY = path.join(import.meta.dirname, "../../../dist/webview");
const VSCODE_API_STUB = `
  let state;
  window.acquireVsCodeApi = () => ({ postMessage: toHost, getState: () => state, setState: (value) => (state = value) });
`;

export function createTrialScreen(trial: TrialRecord): Screen {
  const header = createTrialHeader(trial, { project: "shop", rejected: [] });
  const trialWithoutTests = { ...trial, tests: undefined };
  return {
    kind: "trial",
    header,
    directory: "shop",
    trial: trialWithoutTests,
    tests: toTestRows(trial.tests),
    rejected: [],
    pastTrials: [],
  };
}

/** Opens the built panel in a plain browser page, with the test acting as the extension host. */
export async function openStandalonePanel(
  browser: Browser,
  trial: TrialRecord,
  viewport = { width: 1100, height: 700 },
) {
  const page = await browser.newPage({ viewport });
  const sentMessages: PanelMessage[] = [];
  const postToPanel = (message: HostMessage) =>
    page.evaluate((json) => postMessage(JSON.parse(json), "*"), JSON.stringify(message));
  await page.exposeFunction("toHost", async (message: PanelMessage) => {
    sentMessages.push(message);
    if (message.type === "getTest")
      await postToPanel({ type: "test", id: message.id, test: findTest(trial.tests, message.id) });
  });
  // Navigating to any file in the build directory lets the style sheet resolve its font.
  await page.goto(pathToFileURL(path.join(WEBVIEW_BUILD_DIRECTORY, "panel.css")).href);
  await page.setContent('<!doctype html><link rel="stylesheet" href="panel.css"><body></body>');
  await page.addScriptTag({ content: VSCODE_API_STUB });
  await page.addScriptTag({ url: "panel.js" });
  return {
    page,
    sent: sentMessages,
    post: postToPanel,
    show: () => postToPanel({ type: "screen", screen: createTrialScreen(trial) }),
  };
}
