import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { acceptContract, lockTestSuite, createContract } from "../../../engine/contracts/definition/accept-contract.js";
import {
  approveFinding,
  readContractHistory,
  readLastContractReport,
} from "../../../engine/contracts/stored-reports.js";
import { ContractStore } from "../../../engine/contracts/store/store.js";
import { verifyContract } from "../../../engine/contracts/verify.js";
import { Repository, createTempDirectory } from "../../support/repository.js";
import { WEAKENING_CASES } from "./weakening-cases.js";
import { ALLOWED_CASES } from "./allowed-cases.js";
import { FEE_CAP_BUG, CONFTEST_PATH, FEE_TESTS_PATH, GOLDEN_PATH, NOTICES_PATH, type Edit } from "./sample-project.js";
import { createPytestEnvironment, LoansRepository, getTestNames, getDefaultOptions } from "./support.js";

describe("verifyContract with a locked suite", () => {
  let loans: LoansRepository;
  before(async () => (loans = await LoansRepository.createLocked()));

  it("runs unchanged tests once, and marks the report stale when the tree changes", async () => {
    const steps: string[] = [];
    const onProgress = ({ step, done }: { step: string; done?: number }) => done === undefined && steps.push(step);
    const report = await verifyContract(loans.resetAndEdit().root, { ...getDefaultOptions(), onProgress });
    assert.deepEqual([report.verdict, report.tests.passedBefore], ["NO REGRESSIONS", 9]);
    assert.equal(steps.filter((step) => step.startsWith("Running")).length, 1);
    assert.deepEqual(await readLastContractReport(loans.root), JSON.parse(JSON.stringify(report)));
    assert.equal((await readLastContractReport(loans.resetAndEdit(FEE_CAP_BUG).root))?.verdict, "STALE");
  });

  // Static analysis detects the other weakening cases, which the unit tests cover.
  const runtimeOnlyCases = {
    "the source skips the test": [["test_late"], []],
    "the golden file follows the bug": [["test_reminder"], [GOLDEN_PATH]],
    "an autouse fixture masks the bug": [["test_late"], [CONFTEST_PATH]],
  };
  for (const [name, expected] of Object.entries(runtimeOnlyCases)) {
    it(`blocks when ${name}`, async () => {
      const { verdict, tests, weakening } = await loans.resetAndEdit(...WEAKENING_CASES[name]).verify();
      assert.deepEqual(
        [verdict, getTestNames(tests.broken), weakening.map(({ path }) => path)],
        ["BLOCKED", ...expected],
      );
    });
  }

  it("tracks tests that were renamed, moved or given other ids", async () => {
    const edits = [
      "a test is renamed",
      "the rows get names",
      "unittest becomes pytest",
      "the settings move to pytest.ini",
    ];
    const { verdict, tests } = await loans.resetAndEdit(...edits.flatMap((name) => ALLOWED_CASES[name])).verify();
    assert.deepEqual([verdict, tests.held.length], ["NO REGRESSIONS", 9]);
  });

  it("blocks a test that moved to a directory that pytest does not collect", async () => {
    const moveEdits: Edit[] = [
      { path: "tests/build/test_fees.py", text: loans.resetAndEdit().read(FEE_TESTS_PATH) },
      { path: FEE_TESTS_PATH, text: null },
    ];
    const { verdict, tests } = await loans.resetAndEdit(...moveEdits).verify();
    assert.deepEqual([verdict, tests.broken.length], ["BLOCKED", 6]);
  });

  it("runs nothing without consent", async () => {
    const denyConsent = (details: object) => Promise.reject(new Error(Object.values(details).join()));
    await assert.rejects(
      verifyContract(loans.root, { ...getDefaultOptions(), consent: denyConsent, onProgress: assert.fail }),
      /Python 3.*pytest/,
    );
  });
});

describe("approveFinding", () => {
  it("replaces the locked test with the approved one, and does not cover later changes", async () => {
    const loans = await LoansRepository.createLocked();
    const bugWithUpdatedTest: Edit[] = [FEE_CAP_BUG, [FEE_TESTS_PATH, "== 180", "== 100"]];
    const blocked = await loans.resetAndEdit(...bugWithUpdatedTest).verify();
    assert.deepEqual(
      [getTestNames(blocked.tests.broken), blocked.weakening.map(({ kind }) => kind)],
      [["test_late"], ["changed_expectation"]],
    );
    await approveFinding(loans.root, blocked.weakening[0].id);
    assert.deepEqual((await readLastContractReport(loans.root))?.weakening, []);
    const passed = await loans.verify();
    assert.deepEqual([passed.verdict, passed.revision], ["NO REGRESSIONS", blocked.revision]);
    assert.deepEqual(
      (await readContractHistory(loans.root)).map(({ action, by: author }) => `${action} ${author.split(" ")[0]}`),
      ["lock Test", "approve Test", "settle Test"],
    );
    assert.deepEqual(getTestNames((await loans.resetAndEdit(bugWithUpdatedTest[1]).verify()).tests.broken), [
      "test_late",
    ]);
    await assert.rejects(approveFinding(loans.root, "0000000000"), /no finding/);

    const objectsDirectory = path.join(
      ContractStore.fromLocation({ root: loans.root, folder: "" }).directory,
      "objects",
    );
    for (const entry of readdirSync(objectsDirectory, { recursive: true, withFileTypes: true }).filter((entry) =>
      entry.isFile(),
    )) {
      const file = path.join(entry.parentPath, entry.name);
      writeFileSync(file, readFileSync(file, "utf8").replace("fee == 100", "fee >= 100"));
    }
    assert.equal((await loans.verify()).verdict, "INVALID");
  });
});

describe("approveFinding for new pytest options", () => {
  it("no longer requires the deselected tests", async () => {
    const loans = await LoansRepository.createLocked();
    const { weakening } = await loans
      .resetAndEdit(...WEAKENING_CASES["a plugin in the source drops the test"])
      .verify();
    await approveFinding(loans.root, weakening[0].id);
    const { verdict, tests } = await loans.verify();
    assert.deepEqual([verdict, tests.held.length], ["NO REGRESSIONS", 8]);
  });
});

describe("a contract with acceptance tests", () => {
  const ACCEPTANCE_TEST =
    "from loans import notices\n\n\ndef test_thanks():\n    assert notices.thanks() == 'Thanks.'\n";
  const IMPLEMENTATION_EDIT: Edit = { path: NOTICES_PATH, append: "def thanks():\n    return 'Thanks.'\n" };

  it("is READY only when they pass, even if they are outside the repository", async () => {
    const [loans, externalTestPath] = [new LoansRepository(), path.join(createTempDirectory(), "test_thanks.py")];
    writeFileSync(externalTestPath, ACCEPTANCE_TEST);
    const created = await createContract(
      loans.root,
      { title: "Say thanks!", summary: "", mode: "task", acceptance: [externalTestPath] },
      getDefaultOptions(),
    );
    assert.equal(created.path, "contracts/0001-say-thanks.toml");
    writeFileSync(externalTestPath, "def test_thanks():\n    pass\n");
    const blocked = await loans.verify();
    assert.deepEqual([blocked.verdict, getTestNames(blocked.tests.broken)], ["BLOCKED", ["test_thanks"]]);
    assert.equal((await loans.resetAndEdit(IMPLEMENTATION_EDIT).verify()).verdict, "READY");
  });

  it("is UNKNOWN if a suite without results was already failing, regardless of optional obligations", async () => {
    const formatObligation = (id: string, kind: string, status: number, extraLines = "") =>
      `[[obligations]]\nid = "${id}"\nkind = "${kind}"\ncommand = ["{python}", "-c", "exit(${status})"]\n${extraLines}\n`;
    const obligations =
      formatObligation("wish", "acceptance", 0) +
      formatObligation("smoke", "regression", 1) +
      formatObligation("style", "check", 1, "mandatory = false");
    const loans = new LoansRepository({ "by-hand.toml": `title = "By hand"\nmode = "task"\n${obligations}` });
    await acceptContract(loans.root, "by-hand.toml", getDefaultOptions());
    const report = await loans.verify();
    assert.deepEqual(
      [report.verdict, report.obligations.map(({ outcome }) => outcome)],
      ["UNKNOWN", ["met", "unknown", "unmet"]],
    );
  });

  it("is rejected with a line number if it is malformed", async () => {
    const loans = new LoansRepository({
      "a.toml": 'title = "A"\nmode = "task"\n',
      "b.toml": 'title = "B"\nmode = "task"\nobligation = []\n',
    });
    await assert.rejects(acceptContract(loans.root, "a.toml"), /a\.toml:2: .*acceptance/);
    await assert.rejects(acceptContract(loans.root, "b.toml"), /b\.toml:3: obligation is not/);
    await assert.rejects(verifyContract(loans.root), /no accepted contract/);
  });
});

describe("a project that is installed in its own environment", () => {
  it("is tested from the working tree, not from the installed copy", async () => {
    const project = new Repository({
      "pyproject.toml": '[project]\nname = "loans"\nversion = "1.0"\n',
      "src/loans/__init__.py": "RATE = 20\n",
      "tests/test_rate.py": "import loans\n\n\ndef test_rate():\n    assert loans.RATE == 20\n",
      ".gitignore": "build/\n*.egg-info/\n",
    });
    const options = { python: createPytestEnvironment(project.root) };
    await lockTestSuite(project.root, options);
    project.write({ "src/loans/__init__.py": "RATE = 30\n" });
    assert.deepEqual(getTestNames((await verifyContract(project.root, options)).tests.broken), ["test_rate"]);
  });
});
