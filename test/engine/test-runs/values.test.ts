import { execa } from "execa";
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import path from "node:path";
import { compareValues } from "../../../engine/test-runs/values/compare-values.js";
import { runTests, type RunRequest } from "../../../engine/test-runs/run.js";
import { CLI_PATH } from "../../support/cli.js";
import { createTempDirectory } from "../../support/repository.js";
import { PASSING_TEST_FILES, startSampleIndex } from "../../support/sample-library.js";
import { closeCopies, createRunRequest } from "./support.js";

const PROJECT_FILES = {
  "app.py": `
    import dataclasses, datetime, decimal, os

    EVALUATIONS = []

    class Lazy:
        def __repr__(self): EVALUATIONS.append("repr")
        def __getattribute__(self, name): EVALUATIONS.append(name)

    @dataclasses.dataclass
    class Order:
        day: datetime.date
        price: decimal.Decimal

        def get_path(self):
            """Documented."""
            return os.path.abspath("orders.csv")

    async def load_order():
        return Order(datetime.date(2024, 1, 2), decimal.Decimal("1.50"))

    def load_lazy():
        return [Lazy(), (EVALUATIONS.append("next") for _ in "a"), {2, 1}, float("nan")]

    def parse_count(text):
        return int(text)
  `,
  "test_app.py": `
    import asyncio, os, threading, unittest
    import django.conf, django.http, django.test, django.urls
    import app
    PAGE = '<!doctype html> <a href="/next">'
    urlpatterns = [django.urls.path("orders/<int:status>", lambda request, status: django.http.HttpResponse(PAGE, status=status, headers={"Location": "/cart"}))]

    class Tests(unittest.TestCase):
        def test_all(self):
            asyncio.run(app.load_order()).get_path()
            thread = threading.Thread(target=app.load_lazy)
            thread.start()
            thread.join()
            self.assertRaises(ValueError, app.parse_count, "x")
            for number in range(100):
                app.parse_count(number)
            os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
            django.setup()
            for status in (201, 302, 404): django.test.Client().get(f"/orders/{status}")
            self.assertEqual((app.EVALUATIONS, app.Order.get_path.__doc__), ([], "Documented."))
  `,
  "settings.py": 'ROOT_URLCONF = "test_app"\nSECRET_KEY = "key"\nALLOWED_HOSTS = ["*"]\n',
};

const REDIRECT_FILES = {
  "app.py": `
    import httpx, requests, starlette.responses
    from werkzeug import exceptions, test, utils

    def list_responses():
        def request_redirect(location, is_absolute):
            response = utils.redirect(location)
            response.autocorrect_location_header = is_absolute  # The default before Werkzeug 2.1 is True.
            return test.Client(response).get("/orders/new", buffered=True)

        locations = ["/x?a=1", "x", "//localhost.test/x", "https://localhost/x"]
        requests_response = requests.Response()
        requests_response.status_code, requests_response._content = 302, b""
        requests_response.headers["location"] = "/requests"
        httpx_client = httpx.Client(transport=httpx.WSGITransport(utils.redirect("http://shop.test/httpx")))
        return {
            "absolute": [request_redirect(location, True) for location in locations],
            "relative": [request_redirect(location, False) for location in locations],
            "libraries": [starlette.responses.RedirectResponse("/starlette", 302), httpx_client.get("http://shop.test/"), requests_response],
            "error": exceptions.NotFound().get_response(),
        }
  `,
  "test_app.py": `
    import unittest, app

    class Tests(unittest.TestCase):
        def test_responses(self): app.list_responses()
  `,
};

describe("value recording", () => {
  afterEach(closeCopies);

  for (const commandLine of [
    "python -m unittest",
    "python -m pytest -p xdist.plugin -n 1",
    "python -m django test --settings settings",
  ]) {
    it(`records returns, exceptions and responses under ${commandLine}`, async () => {
      const request = await createRunRequest(PROJECT_FILES, commandLine);
      const functions = ["load_order", "Order.get_path", "load_lazy", "parse_count"].map((name) => `app.py::${name}`);
      const run = await runTests({ ...request, recordValues: [...functions, "test_app.py::GET /orders/*"] });
      assert.equal(run.tests[0]?.outcome, "passed", run.output);
      assert.deepEqual(
        run.values?.tests[0]?.calls?.map(({ line, json }) => [line, JSON.parse(json.replaceAll("\\\\", "/"))]),
        [
          [19, { day: "2024-01-02", price: "\u00001.50" }],
          [16, "<root>/orders.csv"],
          [22, ["\0<object>", "\0<object>", [1, 2], "\0nan"]],
          [25, { raises: "\0ValueError" }],
          ...Array.from({ length: 14 }, (_, number) => [25, number]),
          [18, { status: 201, body: '<!doctype html> <a href="/next">' }],
          [18, { status: 302, location: "/cart", body: '<!doctype html> <a href="/next">' }],
          [18, { status: 404, body: '<!doctype html> <a href="/next">' }],
        ],
      );
    });
  }

  it("records a redirect's Location without the request's origin, and omits Werkzeug's markup", async () => {
    const request = await createRunRequest(REDIRECT_FILES, "python -m unittest");
    const run = await runTests({ ...request, recordValues: ["app.py::list_responses"] });
    assert.equal(run.tests[0]?.outcome, "passed", run.output);
    const responses = JSON.parse(run.values?.tests[0]?.calls?.[0]?.json ?? "{}");
    const createRedirects = (...locations: string[]) =>
      locations.map((location) => ({ status: 302, location, body: "" }));
    const expectedRedirects = createRedirects("/x?a=1", "/orders/x", "http://localhost.test/x", "https://localhost/x");
    assert.deepEqual(responses.absolute, expectedRedirects);
    assert.deepEqual(responses.relative, expectedRedirects);
    assert.deepEqual(responses.libraries, createRedirects("/starlette", "/httpx", "/requests"));
    assert.match(responses.error.body, /^<title>404 Not Found/);
  });
});

describe("value comparison of two runs", () => {
  afterEach(closeCopies);

  /** Compares the runs of `files` with VERSION=1 and VERSION=2 in the environment. */
  async function compareVersions(files: Record<string, string>) {
    const request = await createRunRequest(files, "python -m unittest");
    const runVersion = (VERSION: string, options: Pick<RunRequest, "only" | "recordValues">) =>
      runTests({ ...request, ...options, command: { ...request.command, variables: { VERSION } } });
    const [before, after] = [
      await runVersion("1", { recordValues: true }),
      await runVersion("2", { recordValues: true }),
    ];
    const listTestIds = (isPassed: boolean) =>
      after.tests.filter(({ outcome }) => (outcome === "passed") === isPassed).map(({ id }) => id);
    const comparison = await compareValues({
      before,
      after,
      rerunBefore: (only, recordValues) => runVersion("1", { only, recordValues }),
      rerunAfter: (only, recordValues) => runVersion("2", { only, recordValues }),
      passingTestIds: listTestIds(true),
      regressedTestIds: listTestIds(false),
      versions: [],
      redact: String,
    });
    return { ...comparison, after };
  }

  it("reports a regression's new exception, but not the state that it leaves for a passing test", async () => {
    const { changes, differences } = await compareVersions({
      "app.py": `
        import os
        locks = []

        def parse_count():
            return int("7" if os.environ["VERSION"] == "1" else "seven")

        def count_locks():
            return len(locks)
      `,
      "test_app.py": `
        import unittest, app

        class Tests(unittest.TestCase):
            def test_1(self):
                app.locks.append("lock")
                app.parse_count()
                app.locks.clear()

            def test_2(self):
                app.count_locks()
      `,
    });
    assert.deepEqual(changes, []);
    assert.deepEqual(
      [...differences.values()].map(({ symbol, line, before, after }) => [symbol, line, before, after]),
      [["parse_count", 5, "7", "raises ValueError"]],
    );
  });

  it("notes the tests whose values exceed the size limit of a run", async () => {
    const { notes } = await compareVersions({
      "app.py": "import os\n\ndef create_token():\n    return os.urandom(8).hex()\n",
      "test_app.py": `
        import unittest, app
        from uptrial_probe.values import recorder

        recorder.MAX_DETAIL_CHARACTERS = 1

        class Tests(unittest.TestCase):
            def test_1(self): app.create_token()
            def test_2(self): app.create_token()
      `,
    });
    assert.match(notes.join(), /1 test may differ.*size limit/);
  });

  it("locates a change at the inner function that the time budget left unrecorded", async () => {
    const { changes, notes, after } = await compareVersions({
      "app.py": `
        import os

        def round_price(cents):
            return cents + (cents == 5 and os.environ["VERSION"] == "2")

        def compute_total(cents):
            return round_price(cents) * 3
      `,
      "test_app.py": `
        import unittest, app
        from uptrial_probe.values import budget

        class Tests(unittest.TestCase):
            pass

        for cents in range(6):
            setattr(Tests, f"test_{cents}", lambda self, cents=cents: self.assertIsNotNone(app.compute_total(cents)))

        budget.TimeBudget.select_level = lambda *_: budget.ENTRY_POINTS
      `,
    });
    assert.deepEqual(
      after.values?.tests.map(({ digests }) => digests.split(" ").length),
      [2, 2, 2, 1, 1, 1],
    );
    assert.deepEqual(
      changes.map(({ symbol, before, after }) => [symbol, before, after]),
      [["round_price", "5", "6"]],
    );
    assert.match(notes.join(), /2 functions were compared, except for some calls in 3 tests/);
  });
});

describe("a result that changes while the tests pass", () => {
  let tally: Awaited<ReturnType<typeof startSampleIndex>>;
  before(async () => (tally = await startSampleIndex()));
  after(() => tally.index.stop());

  it("blocks the gate once, at the innermost function, beside a random value @slow", async () => {
    const project = tally.project({
      ...PASSING_TEST_FILES,
      "app.py": `
        import random, tally

        def split_bill(amount):
            return {"nonce": random.random(), "share": tally.half(amount)}

        def format_share(amount):
            return f"{split_bill(amount)['share'] * 100:.0f} cents"
      `,
      "test_app.py": "import app\n\ndef test_share():\n    assert app.format_share(3)\n",
    });
    project.write({ "requirements.txt": "tally==2.0\n" });
    const { json } = await project.run("gate", "--base", "HEAD", "--yes", "--json");
    assert.deepEqual([json.verdict, json.weakening.length], ["BLOCKED", 1]);
    assert.deepEqual([json.weakening[0].kind, json.summary], ["behavior_change", "1 result changed: app.py:4."]);
    assert.match(json.weakening[0].message, /split_bill.*"share": 1}.*"share": 1\.5}/);
  });

  it("is accepted by the Action's input accept-changes @slow", async () => {
    const project = tally.project({
      "app.py": "import tally\n\ndef split_bill():\n    return tally.half(3)\n",
      "test_app.py": "import app\n\ndef test_share():\n    assert app.split_bill()\n",
    });
    const GITHUB_STEP_SUMMARY = path.join(createTempDirectory(), "summary");
    const inputs = { INPUT_PROJECT: project.root, INPUT_PACKAGES: "tally==2.0", INPUT_ACCEPT_CHANGES: "true" };
    await execa(process.execPath, [path.join(CLI_PATH, "../action.js")], {
      env: { ...tally.env, ...inputs, GITHUB_STEP_SUMMARY, GITHUB_OUTPUT: path.join(createTempDirectory(), "output") },
    });
    assert.match(readFileSync(GITHUB_STEP_SUMMARY, "utf8"), /: pass[^]*Accepted behavior changes[^]*split_bill/);
  });

  it("reverts a rewrite of a deprecated function that changes it @slow", async () => {
    const source = "def truncate(n): return int(n)\ndef snap(n): return round(n)\n";
    for (const version of ["1.0", "2.0"])
      tally.index.release("grid", version, { "grid.py": source }, version === "2.0" ? { date: "2024-09-01" } : {});
    const project = tally.project({
      "requirements.txt": "grid==1.0\n",
      "pyproject.toml": '[tool.uptrial]\npacks = ["grid.toml"]\n',
      "grid.toml": `
        library = "grid"
        modules = ["grid"]
        source = "The changelog"

        [[change]]
        deprecated = "2.0"
        equivalent = true
        rename = { "grid.truncate" = "grid.snap" }
      `,
      "app.py": "import grid\n\ndef get_column(x):\n    return grid.truncate(x)\n",
      "test_app.py": "import app\n\ndef test_column():\n    assert app.get_column(2.7) > 0\n",
    });
    const { json } = await project.trial("grid==2.0");
    assert.deepEqual([json.verdict, json.behaviorChanges], ["pass", []]);
    assert.match(json.notes.join(), /deprecated APIs in app\.py changed a result/);
    assert.deepEqual(
      json.edits.map((edit: { path: string }) => edit.path),
      ["requirements.txt"],
    );
  });
});
