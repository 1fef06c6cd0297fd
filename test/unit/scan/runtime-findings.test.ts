import assert from "node:assert/strict";
import { openScanner } from "../../../engine/scan/scanner.js";
import type { Scanner } from "../../../engine/scan/types.js";
import { createScannerOptions, getFindingLabel, createTestScanner } from "./support.js";

const OLD_RELEASE = "def fire(): pass\nclass Oven:\n    def append(self, pot): pass";
const NEW_RELEASE = "def fire(): pass\nclass Oven: pass";

const summarizeFindings = (scanner: Scanner) =>
  scanner.scan().findings.map((finding) => `${finding.line} ${getFindingLabel(finding)} ${finding.source}`);

function createFailedRun(line: number, error: string) {
  const frames = [{ path: "app.py", line, function: "work", origin: "project" as const }];
  return { tests: [{ id: "t::a", outcome: "failed" as const, error, frames }], failures: [], warnings: [] };
}

function createRunWithWarning(line: number, message: string, issuer = "kiln/__init__.py") {
  return {
    tests: [],
    failures: [],
    warnings: [{ category: "DeprecationWarning", message, path: "app.py", line, issuer }],
  };
}

describe("Scanner.recordTestRun", () => {
  it("reports a warning that another package caused as a possible finding, which confirms nothing", async () => {
    const source = "import kiln, glaze\nkiln.Oven()\nglaze.load().append(1)\nkiln.fire()";
    const scanner = await createTestScanner(OLD_RELEASE, NEW_RELEASE, source);
    const createWarning = (line: number, callee: string) => ({
      ...createRunWithWarning(line, "append is deprecated").warnings[0],
      callee,
    });
    const warnings = [createWarning(3, "glaze/__init__.py"), createWarning(4, "kiln/api.py")];
    scanner.recordTestRun("after", { tests: [], failures: [], warnings });
    assert.deepEqual(summarizeFindings(scanner).sort(), ["3 maybe release", "3 maybe run", "4 warns run"]);
  });

  it("confirms only the possible finding that a traceback names", async () => {
    const scanner = await createTestScanner(
      OLD_RELEASE,
      NEW_RELEASE,
      "import kiln\nkiln.Oven()\nfirst.append(1)\nsecond.append(2)",
    );
    assert.deepEqual(
      scanner.scan().findings.map(({ needsEdit }) => needsEdit),
      [false, false],
    );
    scanner.recordTestRun("after", createFailedRun(3, "AttributeError: 'Oven' object has no attribute 'append'"));
    assert.deepEqual(summarizeFindings(scanner), ["3 breaks release", "4 maybe release"]);
    assert.equal(scanner.scanFile("app.py")[0].needsEdit, true);
  });

  it("confirms neither finding when a statement has two matching receivers", async () => {
    const scanner = await createTestScanner(
      OLD_RELEASE,
      NEW_RELEASE,
      "import kiln\nkiln.Oven()\nlog.append(oven.append(1))",
    );
    scanner.recordTestRun("before", createRunWithWarning(3, "Oven.append is deprecated"));
    assert.deepEqual(summarizeFindings(scanner).sort(), ["3 maybe release", "3 maybe release", "3 warns run"]);
  });

  it("finds a member of the class named in a traceback, in a file that does not import it", async () => {
    const scanner = await createTestScanner(OLD_RELEASE, NEW_RELEASE, {
      "app.py": "def work(oven):\n    oven.append(1)",
      "main.py": "import kiln",
    });
    assert.deepEqual(summarizeFindings(scanner), []);
    scanner.recordTestRun("after", createFailedRun(2, "AttributeError: 'Oven' object has no attribute 'append'"));
    assert.deepEqual(
      scanner.scan().findings.map((finding) => [getFindingLabel(finding), finding.change?.name]),
      [["breaks", "kiln.Oven.append"]],
    );
  });

  it("tracks a traceback finding across edits until its line changes or the test passes", async () => {
    const scanner = await createTestScanner(OLD_RELEASE, NEW_RELEASE, "import kiln\nkiln.fire()\n");
    scanner.recordTestRun("after", createFailedRun(2, "ValueError: too hot"));
    scanner.update("app.py", "import os\nimport kiln\nkiln.fire()\n");
    assert.deepEqual(summarizeFindings(scanner), ["3 breaks run"]);
    scanner.recordTestRun("after", { tests: [], failures: [], warnings: [] });
    assert.deepEqual(summarizeFindings(scanner), []);
    scanner.recordTestRun("after", createFailedRun(3, "ValueError: too hot"));
    scanner.update("app.py", "import os\nimport kiln\nkiln.fire( )\n");
    assert.deepEqual(summarizeFindings(scanner), []);
  });

  it("drops a warning from the old version after its file is edited", async () => {
    const scanner = await createTestScanner(OLD_RELEASE, NEW_RELEASE, "from kiln import fire as go\ngo()");
    scanner.recordTestRun("before", createRunWithWarning(2, "Going"));
    assert.deepEqual(summarizeFindings(scanner), ["2 warns run"]);
    scanner.update("app.py", "from kiln import Oven as go\ngo()");
    assert.deepEqual(summarizeFindings(scanner), []);
  });

  it("adds no finding for a statement that already has one", async () => {
    const scanner = await createTestScanner(
      "def fire(heat): pass",
      "def fire(): pass",
      "import kiln\nkiln.fire(\n    heat=1,\n)",
    );
    scanner.recordTestRun("after", createFailedRun(2, "TypeError: fire() got an unexpected keyword argument 'heat'"));
    assert.deepEqual(summarizeFindings(scanner), ["3 breaks release"]);
  });

  it("reports new warnings, but not unchanged warnings or those from another library", async () => {
    const scanner = await createTestScanner(
      OLD_RELEASE,
      NEW_RELEASE,
      "import kiln\nkiln.fire()\nkiln.fire()\nkiln.fire()",
    );
    scanner.recordTestRun("before", createRunWithWarning(2, "Old news"));
    scanner.recordTestRun("after", createRunWithWarning(2, "Old news"));
    scanner.recordTestRun("after", createRunWithWarning(3, "Fire is going out"));
    scanner.recordTestRun("after", createRunWithWarning(4, "Not ours", "other/__init__.py"));
    assert.deepEqual(
      scanner.scan().findings.map(({ line, message }) => [line, message]),
      [[3, "Fire is going out"]],
    );
  });
});

describe("Scanner.recordNameLookups", () => {
  it("resolves dynamically defined names from environment lookups", async () => {
    const dynamicSource = "globals().update(load('kept cone'))";
    const scanner = await createTestScanner(
      `KEPT = 1\n${dynamicSource}`,
      dynamicSource,
      "import kiln\nkiln.KEPT\nkiln.CONE\nkiln.PEG",
    );
    assert.deepEqual(summarizeFindings(scanner), ["2 maybe release"]);
    assert.deepEqual(scanner.listUsedNames(), ["kiln", "kiln.CONE", "kiln.KEPT", "kiln.PEG"]);
    const presentLookup = { state: "present" } as const;
    await scanner.recordNameLookups(
      { "kiln.KEPT": presentLookup, "kiln.CONE": presentLookup, "kiln.PEG": presentLookup },
      {
        "kiln.KEPT": presentLookup,
        "kiln.CONE": { state: "missing", message: "CONE has melted" },
        "kiln.PEG": { ...presentLookup, message: "PEG is going" },
      },
    );
    assert.deepEqual(summarizeFindings(scanner), ["3 breaks environment", "4 warns environment"]);
    assert.match(scanner.scan().findings[0].message, /CONE has melted/);
  });

  it("reuses a cached analysis only for the same lookups", async () => {
    const dynamicSource = "globals().update(load('cone'))";
    const options = createScannerOptions(dynamicSource, dynamicSource, "import kiln\nkiln.CONE");
    const summaries = [];
    for (const state of ["missing", "present", "missing"] as const) {
      const scanner = await openScanner(options);
      await scanner.recordNameLookups({ "kiln.CONE": { state: "present" } }, { "kiln.CONE": { state } });
      summaries.push(summarizeFindings(scanner));
    }
    assert.deepEqual(summaries, [["2 breaks environment"], [], ["2 breaks environment"]]);
  });
});
