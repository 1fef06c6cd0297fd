import assert from "node:assert/strict";
import type { TrialFinding } from "../../engine/api/editor/common.js";
import { NUMPY_UPGRADE, startLanguageServer } from "./support/language-server.js";
import { waitUntil } from "./support/workbench.js";

const FILES = {
  "a.py": "import numpy as np\r\n\r\nx = np.float_(1)\r\ny = np.NaN\r\n",
  "b.py": "import numpy as np\nz = np.Inf",
  "c.py": "def total(n):\n    return n + 1\n",
};

describe("language server", () => {
  let server: Awaited<ReturnType<typeof startLanguageServer>>;
  const getDiagnosticLines = (file: string) => server.getDiagnostics(file).map(({ range }) => range.start.line + 1);
  before(async () => (server = await startLanguageServer(FILES)));
  after(() => server.stop());
  beforeEach(async () => {
    await server.watch();
    for (const file of ["a.py", "c.py"]) await server.setText(file, FILES[file]);
  });

  it("publishes diagnostics for both open and closed files", () => {
    assert.deepEqual(
      [getDiagnosticLines("a.py"), getDiagnosticLines("b.py"), getDiagnosticLines("c.py")],
      [[3, 4], [2], []],
    );
    assert.equal(server.getDiagnostics("b.py")[0].code, "numpy 2.0.2");
  });

  it("updates diagnostics on edits, and skips a line with an ignore comment", async () => {
    await server.setText("a.py", "import numpy as np\n\n\nx = np.float_(1)\ny = np.NaN  # uptrial: ignore\n");
    assert.deepEqual(getDiagnosticLines("a.py"), [4]);
  });

  it("notifies the side bar when a finding moves and the count is unchanged", async () => {
    await server.watch();
    const previousCounts = server.countNotifications.at(-1);
    await server.setText("a.py", `\r\n${FILES["a.py"]}`);
    await waitUntil(() => assert.notEqual(server.countNotifications.at(-1)?.digest, previousCounts?.digest));
    assert.deepEqual(server.countNotifications.at(-1)?.byLibrary, previousCounts?.byLibrary);
  });

  it("merges a runtime finding into the static finding on its line, and offers no model for it", async () => {
    const finding: TrialFinding = {
      ...{ path: "b.py", line: 2, column: 1, endLine: 2, endColumn: 11, library: "numpy", symbol: "<module>" },
      ...{ message: "AttributeError", closest: [], tests: ["t::a"], ran: false },
      ...{ severity: "breaking", certainty: "certain", source: "run", outcome: "open" },
    };
    const startedAt = new Date(Date.now() + 5000).toISOString();
    await server.watch({ trialFindings: [{ id: "merged", startedAt, isWorkingTreeTrial: true, places: [finding] }] });
    assert.deepEqual(getDiagnosticLines("b.py"), [2]);
    assert.match(
      (await server.getCodeLenses("b.py")).join("\n"),
      /^.*inf.*\n2 Try numpy 2.0.2\n2 1 test regressed here$/,
    );
  });

  it("publishes no diagnostics for a git-ignored file", async () => {
    await server.setText("build/d.py", FILES["a.py"]);
    assert.deepEqual(getDiagnosticLines("build/d.py"), []);
  });

  it("counts the findings of an unselected upgrade without publishing diagnostics", async () => {
    await server.watch({ shownUpgrades: [], countedUpgrades: [NUMPY_UPGRADE] });
    assert.deepEqual([getDiagnosticLines("a.py"), getDiagnosticLines("b.py")], [[], []]);
    assert.equal((await server.places("numpy")).length, 3);
  });

  it("fixes a line, a file or the project, and preserves line endings", async () => {
    const fixedText = "import numpy as np\r\n\r\nx = np.float64(1)\r\ny = np.nan\r\n";
    assert.deepEqual(await server.fix({ path: "a.py", line: 2 }), { "a.py": fixedText.replace("nan", "NaN") });
    assert.deepEqual(await server.fix({ path: "a.py" }), { "a.py": fixedText });
    assert.deepEqual(await server.fix({}), { "a.py": fixedText, "b.py": "import numpy as np\nz = np.inf" });
    assert.equal((await server.getCodeLenses("a.py")).length, 4, "a fix that was not applied changes nothing");
  });

  it("fixes one column, and appends the ignore comment before a CRLF", async () => {
    await server.setText("a.py", "import numpy as np\r\nx = np.NaN, np.Inf \r\n");
    assert.deepEqual(await server.fix({ path: "a.py", line: 1, column: 12 }), {
      "a.py": "import numpy as np\r\nx = np.NaN, np.inf \r\n",
    });
    assert.deepEqual(await server.fix({ path: "a.py", line: 1, ignore: true }), {
      "a.py": "import numpy as np\r\nx = np.NaN, np.Inf  # uptrial: ignore\r\n",
    });
    assert.deepEqual(await server.fix({ path: "a.py", line: 0, ignore: true }), {});
  });

  it("offers every CodeLens command as a quick fix", async () => {
    const titles = (await server.getCodeActions("a.py", 3)).map(({ title }) => title).join("\n");
    assert.match(titles, /float64\n.*this file\n.*the project\nTry numpy 2\.0\.2\nIgnore.*\nHide/);
  });

  it("offers no trial in Restricted Mode", async () => {
    await server.watch({}, false);
    assert.doesNotMatch((await server.getCodeLenses("a.py")).join(), /Try|model/);
  });

  it("shows a runtime finding, tracks its line across edits, and removes it when the line changes", async () => {
    const range = { path: "c.py", line: 2, column: 5, endLine: 2, endColumn: 17 };
    const runtimeFields = {
      library: "numpy",
      symbol: "total",
      message: "TypeError",
      closest: [],
      tests: ["t::a", "t::b"],
      ran: false,
    };
    const finding = {
      ...range,
      ...runtimeFields,
      severity: "breaking",
      certainty: "certain",
      source: "run",
      outcome: "open",
    } as const;
    const trialFindings = {
      id: "1",
      startedAt: new Date(Date.now() + 5000).toISOString(),
      isWorkingTreeTrial: true,
      places: [finding],
    };
    await server.watch({ trialFindings: [trialFindings] });
    assert.deepEqual(await server.getCodeLenses("c.py"), [
      "2 Try numpy 2.0.2",
      "2 Fix with a model",
      "2 2 tests regressed here",
    ]);
    await server.setText("c.py", `\n\n${FILES["c.py"]}`);
    assert.deepEqual(getDiagnosticLines("c.py"), [4]);
    await server.setText("c.py", FILES["c.py"].replace("1", "2"));
    assert.deepEqual(getDiagnosticLines("c.py"), []);

    await server.watch({ trialFindings: [{ ...trialFindings, id: "2", startedAt: "2020-01-01T00:00:00Z" }] });
    assert.deepEqual(getDiagnosticLines("c.py"), [], "the file was modified after the trial started");
  });
});
