import { trialSchema } from "../../../engine/trial/storage/trial-schema.js";
import { openStandalonePanel, createTrialScreen } from "../../editor/support/standalone-panel.js";
import { launchBrowser } from "../../editor/support/browser.js";
import { openEditor } from "../../editor/support/editor.js";
import { startLanguageServer } from "../../editor/support/language-server.js";
import { createLargeTrial } from "../../editor/support/trials.js";
import { Repository } from "../../support/repository.js";
import { computeMedian, createTablePrinter, type Section } from "../utilities.js";

const ROUND_COUNT = 5;

type RowPrinter = ReturnType<typeof createTablePrinter>;
const formatMedianMilliseconds = (samples: number[]) => `${Math.round(computeMedian(samples))} ms`;

/** These scripts run in the page. Each returns the milliseconds until its change is laid out. */
const OPEN_SCRIPT = `(json) => new Promise((resolve) => {
  const start = performance.now();
  addEventListener("message", () => resolve(document.body.offsetHeight && performance.now() - start), { once: true });
  postMessage(JSON.parse(json), "*");
})`;
const FILTER_SCRIPT = `async (text) => {
  const input = document.querySelector("input");
  const start = performance.now();
  input.value = text;
  input.dispatchEvent(new Event("input"));
  await new Promise((resolve) => setTimeout(resolve));
  return document.body.offsetHeight && performance.now() - start;
}`;

async function measurePanel(printRow: RowPrinter) {
  const trial = createLargeTrial(50_000, 5000);
  const storedJson = JSON.stringify(trial, null, 2);
  const durations = { host: [] as number[], page: [] as number[], filter: [] as number[] };
  const browser = await launchBrowser();
  for (let round = 0; round < ROUND_COUNT; round++) {
    const { page } = await openStandalonePanel(browser, trial);
    const start = performance.now();
    const message = JSON.stringify({
      type: "screen",
      screen: createTrialScreen(trialSchema.parse(JSON.parse(storedJson))),
    });
    durations.host.push(performance.now() - start);
    durations.page.push(await page.evaluate<number>(`(${OPEN_SCRIPT})(${JSON.stringify(message)})`));
    const filterDurations = [];
    for (const text of ["t", "case_4", "case_4999", ""])
      filterDurations.push(await page.evaluate<number>(`(${FILTER_SCRIPT})("${text}")`));
    durations.filter.push(Math.max(...filterDurations));
    await page.close();
  }
  await browser.close();
  printRow("50,000 tests: read and send", formatMedianMilliseconds(durations.host));
  printRow("50,000 tests: draw", formatMedianMilliseconds(durations.page));
  printRow("50,000 tests: the slowest filter", formatMedianMilliseconds(durations.filter));
}

async function measureKeystroke(printRow: RowPrinter) {
  const createFunctionSource = (index: number) =>
    `def f${index}(a):\n    b = np.${index % 10 ? "float64" : "float_"}(a)\n    return np.sum(b) + ${index}\n\n`;
  const text = `import numpy as np\n${Array.from({ length: 500 }, (_, index) => createFunctionSource(index)).join("")}`;
  const server = await startLanguageServer({ "big.py": text });
  await server.watch();
  const durations = [];
  for (let typedCount = 0; typedCount < 30; typedCount++) {
    const start = performance.now();
    await server.setText("big.py", text.replace("+ 250\n", `+ 250${"1".repeat(typedCount)}\n`));
    durations.push(performance.now() - start);
  }
  server.stop();
  printRow(
    `a keystroke in 2,000 lines, ${server.getDiagnostics("big.py").length} findings`,
    formatMedianMilliseconds(durations),
  );
}

/** Reads the time that the editor reports for loading the code and calling `activate`. */
async function measureActivation(printRow: RowPrinter) {
  const { workbench, close } = await openEditor(new Repository({ "requirements.txt": "" }).root);
  try {
    await workbench.clickDialogButton("Do you trust", "Yes, I trust");
    await workbench.showSideBar();
    await workbench.getTreeRow("up to date").waitFor();
    await workbench.runCommand("Developer: Show Running Extensions");
    printRow(
      "activation",
      await workbench.page.locator(".monaco-list-row", { hasText: "Uptrial" }).locator(".activation-time").innerText(),
    );
  } finally {
    await close();
  }
}

export default {
  title: "latency of the panel, the diagnostics and the activation",
  async run(matchesFilter) {
    const printRow = createTablePrinter({ what: 42, median: 0 });
    const measurements = { panel: measurePanel, keystroke: measureKeystroke, activation: measureActivation };
    for (const [name, measure] of Object.entries(measurements)) if (matchesFilter(name)) await measure(printRow);
  },
} satisfies Section;
