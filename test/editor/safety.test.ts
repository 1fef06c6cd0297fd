import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import path from "node:path";
import { runUptrial } from "../support/cli.js";
import { Repository, type Files } from "../support/repository.js";
import { PASSING_TEST_FILES, FIXABLE_PROJECT_FILES } from "../support/sample-library.js";
import { useSharedEditor } from "./support/editor.js";
import { storeTrial, useSampleIndex } from "./support/sample-workspace.js";
import { waitUntil, type Workbench } from "./support/workbench.js";

const REQUIREMENTS = { "requirements.txt": "tally==1.0\n" };
const SOURCE = "import tally\n\nvalue = tally.twice(1)\n";
const LATIN_1_SOURCE = "# coding: latin-1\nimport tally\n\nname = 'café'\nlabel = 'é' * tally.twice(1)\n";
const MIXED_EOL_SOURCE = "import tally\r\n\r\nfirst = 1\nvalue = tally.twice(1)\r\n";

const migrateSource = (source: string) => source.replace("twice", "double");

const FIXTURES = {
  nested: {
    ...REQUIREMENTS,
    "outer.py": SOURCE,
    "plugin/pyproject.toml": '[project]\nname = "plugin"\nversion = "1"\ndependencies = ["tally==1.0"]\n',
    "plugin/inner.py": SOURCE,
  },
  encodings: {
    ...REQUIREMENTS,
    "closed_latin.py": Buffer.from(LATIN_1_SOURCE, "latin1"),
    "open_latin.py": Buffer.from(LATIN_1_SOURCE, "latin1"),
    "mixed_eol.py": MIXED_EOL_SOURCE,
    "with_bom.py": `\uFEFF${SOURCE}`,
    "undeclared.py": Buffer.from(`${SOURCE}# café\n`, "latin1"),
  },
  quickfix: { ...REQUIREMENTS, "single_latin.py": Buffer.from(LATIN_1_SOURCE, "latin1") },
  transitive: {
    "chart-requirements.txt": "chart==1.0\npalette==1.0\n",
    "test_chart.py": "import chart\n\ndef test_chart():\n    assert chart.draw() == 1\n",
  },
  rejection: { ...REQUIREMENTS, ...PASSING_TEST_FILES, ...FIXABLE_PROJECT_FILES },
} satisfies Record<string, Files>;

describe("editor data safety", () => {
  const tally = useSampleIndex();
  const openWorkspace = useSharedEditor({ settings: { "git.enabled": false } });
  let workbench: Workbench;
  let repository: Repository;

  before(() => {
    for (const [version, date] of Object.entries({ "1.0": "2024-01-01", "2.0": "2024-09-01" })) {
      tally.index.release("palette", version, { "palette.py": "" }, { date });
      const requires = [`palette>=${version}`];
      tally.index.release("chart", version, { "chart.py": "def draw(): return 1\n" }, { date, requires });
    }
  });

  const readBytes = (file: string) => readFileSync(path.join(repository.root, file));
  const getEditorLines = () => workbench.page.locator(".editor-group-container.active .view-lines");

  async function openFixture(name: keyof typeof FIXTURES) {
    repository = new Repository(FIXTURES[name]);
    workbench = await openWorkspace({ [name]: repository.root });
  }

  /** `project` is required if the fixture has several projects. */
  async function showFindings(file: string, project?: string) {
    await workbench.runCommand("Uptrial: Choose the upgrades to show");
    if (project) await workbench.pickItem("Pick a project", project);
    await workbench.pickItem("Pick the upgrades", "tally");
    await workbench.page.locator(".quick-input-widget").getByRole("button", { name: "OK" }).click();
    await workbench.openFile(file);
    await workbench.getCodeLens("double").waitFor();
  }

  async function insertFirstLine(text: string) {
    await workbench.runCommand("Go to Line/Column...");
    await workbench.page.keyboard.type("1");
    await workbench.page.keyboard.press("Enter");
    await workbench.page.keyboard.insertText(`${text}\n`);
    await workbench.expectText(getEditorLines(), new RegExp(text));
  }

  it("fixes unsaved text in the outer project, and leaves a nested project unchanged", async () => {
    await openFixture("nested");
    await showFindings("inner.py", "nested/plugin");
    await insertFirstLine("inner_unsaved = 1");
    await showFindings("outer.py", "nested");
    await insertFirstLine("outer_unsaved = 1");
    await workbench.runProjectCommand("nested", "Fix all upgrade findings");
    await workbench.getNotification("Fixed 1 finding in 1 file").waitFor();
    await workbench.saveScreenshot("nested");
    assert.equal(repository.git("status", "--porcelain"), "", "unsaved documents stay unsaved");

    await workbench.runCommand("File: Save All Files");
    await waitUntil(() => {
      assert.equal(repository.read("outer.py"), `outer_unsaved = 1\n${migrateSource(SOURCE)}`);
      assert.equal(repository.read("plugin/inner.py"), `inner_unsaved = 1\n${SOURCE}`);
    });
  });

  it("keeps each file's encoding and line endings in Fix all", async () => {
    await openFixture("encodings");
    await showFindings("open_latin.py");
    await workbench.runCommand("Uptrial: Fix all upgrade findings");
    await workbench.getNotification("Fixed 4 findings in 4 files").waitFor();
    await workbench.getNotification(/Skipped undeclared\.py/).waitFor();
    await workbench.saveScreenshot("encodings");

    for (const file of ["closed_latin.py", "open_latin.py"])
      assert.deepEqual(readBytes(file), Buffer.from(migrateSource(LATIN_1_SOURCE), "latin1"));
    assert.equal(repository.read("mixed_eol.py"), migrateSource(MIXED_EOL_SOURCE));
    assert.equal(repository.read("with_bom.py"), `\uFEFF${migrateSource(SOURCE)}`);
    assert.deepEqual(readBytes("undeclared.py"), FIXTURES.encodings["undeclared.py"]);
  });

  it("keeps the encoding in a quick fix of a Latin-1 file that is open as UTF-8", async () => {
    await openFixture("quickfix");
    await showFindings("single_latin.py");
    await workbench.getCodeLens("double").click();
    await workbench.expectText(getEditorLines(), /tally\.double\(1\)/);
    assert.deepEqual(readBytes("single_latin.py"), Buffer.from(migrateSource(LATIN_1_SOURCE), "latin1"));
    assert.equal(await workbench.page.locator(".tab.dirty", { hasText: "single_latin.py" }).count(), 0);
  });

  it("shows no verdict for a package that was upgraded only as a transitive dependency", async () => {
    await openFixture("transitive");
    const { moves: versionChanges } = await storeTrial(repository.root, ["chart"], "pass");
    assert.deepEqual(versionChanges.at(-1), {
      name: "palette",
      from: "1.0",
      to: "2.0",
      why: "required",
      requiredBy: ["chart"],
    });
    await workbench.showSideBar();
    await workbench.expectText(workbench.getTreeRow("chart + palette"), /palette\s*upgrade together/);
    await workbench.expandTreeRow("chart + palette");
    await workbench.expectText(workbench.getTreeRow(/chart.*→/), /Pass.*1\.0 → 2\.0/);
    await workbench.expectText(workbench.getTreeRow(/^palette/), /^palette\s*1\.0 → 2\.0\s*$/);

    await workbench.openFile("chart-requirements.txt");
    await workbench.getCodeLens("Try palette 2.0").waitFor();
    await workbench.getCodeLens("Pass").waitFor();
    await workbench.saveScreenshot("transitive");
    assert.equal(await workbench.page.locator(".codelens-decoration a:visible", { hasText: "Pass" }).count(), 1);
  });

  it("persists a rejection across a reload, and commits nothing until it is withdrawn", async () => {
    await openFixture("rejection");
    const { id } = await storeTrial(repository.root, ["tally"], "pass");
    await workbench.runCommand("Uptrial: Show the last trial");
    await workbench.clickPanelButton("Reject");
    await workbench.expectHeader(/You rejected the edits to 1 file/);

    await workbench.page.reload();
    await workbench.runCommand("Uptrial: Show the last trial");
    await workbench.expectHeader(/You rejected the edits to 1 file/);
    assert.equal(await workbench.panel.getByRole("button", { name: "Accept" }).count(), 0);
    await workbench.runCommand("Uptrial: Accept the trial");
    await workbench.getNotification(/You rejected the edits to sums\.py/).waitFor();
    await workbench.saveScreenshot("rejection");
    const { stderr } = await runUptrial(repository.root, ["land", id], tally.env);
    assert.match(stderr, /You rejected the edits to sums\.py/);
    assert.equal(repository.git("branch", "--list"), "* main");
    assert.equal(repository.git("status", "--porcelain"), "");

    await workbench.runCommand("Notifications: Clear All Notifications");
    await workbench.clickPanelButton("Keep");
    await workbench.clickPanelButton("Accept");
    await workbench.expectHeader(/Committed on the branch/);
    assert.match(repository.git("show", "HEAD:sums.py"), /tally\.double/);
  });
});
