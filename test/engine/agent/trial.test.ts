import assert from "node:assert/strict";
import { runUptrial } from "../../support/cli.js";
import { startPackageIndex } from "../../support/package-index.js";
import { Repository } from "../../support/repository.js";
import { respondWithError, respondWith, startEndpoint } from "../../unit/agent/mock-endpoint.js";

const OLD_RELEASE = `
  def weigh(parcel):
      return len(parcel)

  def label(parcel):
      return parcel.title()

  def quote(parcel):
      return {"net": 2, "tax": 1}
`;
const NEW_RELEASE = `
  import warnings

  class Scale:
      def read(self, load):
          return len(load)

  def label(parcel):
      warnings.warn("no longer needed", DeprecationWarning, stacklevel=2)
      return parcel.title()

  def quote(parcel):
      return {"net_price": 2, "tax_price": 1}
`;

const CHANGELOG = "# 2.0\n\n- `quote()` renames its keys.\n- `label()` is deprecated.\n";

/** Creates a project that is tested with unittest, so that only the library has to be installed. */
function createProject(code, assertions) {
  const tests = assertions
    .map((assertion, testIndex) => `    def test_${testIndex}(self):\n        assert ${assertion}\n`)
    .join("\n");
  return new Repository({
    "requirements.txt": "postage==1.0\n",
    "shop.py": code,
    "test_shop.py": `import unittest\nimport shop\n\nclass Shop(unittest.TestCase):\n${tests}`,
  });
}

describe("a trial with an agent", () => {
  let index, endpoint;
  before(async () => {
    index = await startPackageIndex();
    index.release("postage", "1.0", { "postage.py": OLD_RELEASE });
    index.release("postage", "2.0", { "postage.py": NEW_RELEASE, "CHANGELOG.md": CHANGELOG }, { date: "2024-09-01" });
  });
  after(() => index.stop());
  afterEach(() => endpoint.stop());

  const parseFixRequest = ({ body }) => JSON.parse(body.messages[1].content.split("\n\n")[1]);

  /** Creates a handler that responds with the requested line rewritten by `rewriteLine`. */
  const respondWithRewrite =
    (rewriteLine, imports = []) =>
    (response, call) => {
      const { line, lines } = parseFixRequest(call);
      const replacement = rewriteLine(lines.find((sentLine) => sentLine.line === line).text);
      respondWith(JSON.stringify({ startLine: line, endLine: line, replacement, imports }))(response, call);
    };

  async function runTrial(repository, ...handlers) {
    endpoint = await startEndpoint(...handlers);
    const args = ["try", "postage==2.0", "--yes", "--json", "--agent", "http", "--branch", "up"];
    const env = { UV_DEFAULT_INDEX: index.url, UPTRIAL_AGENT_URL: endpoint.url, UPTRIAL_AGENT_MODEL: "scripted" };
    const { json } = await runUptrial(repository.root, [...args, "--test-command", "python -m unittest"], env);
    return { ...json, asked: json.agent.questions.map(({ kind, line, outcome }) => `${kind} ${line} ${outcome}`) };
  }

  it("sends findings from the bottom up, fixes a failure from its traceback, and commits to a branch", async () => {
    const code = `
      from postage import quote, weigh

      def light(parcel):
          return weigh(parcel) < 3

      def heavy(parcel):
          return weigh(parcel) > 9

      def net(parcel):
          return quote(parcel)["net"]
    `;
    const repository = createProject(code, ["shop.light('a')", "shop.net('a') == 2"]);
    const validFixHandler = respondWithRewrite(
      (text) => text.replace("weigh(", "Scale().read(").replace('"net"', '"net_price"'),
      ["from postage import Scale"],
    );
    const {
      verdict,
      asked: requests,
      agent,
    } = await runTrial(
      repository,
      respondWithRewrite(() => "    return (\n"),
      validFixHandler,
    );

    assert.deepEqual([verdict, requests], ["pass", ["place 7 edited", "place 4 edited", "repair 10 edited"]]);
    assert.deepEqual([agent.asked, agent.questions[0].refusals.length], [4, 1]);
    assert.match(agent.questions[0].note, /postage\.weigh\(parcel\).*Scale/s);
    assert.match(agent.questions[2].note, /test_1.*KeyError/);
    assert.match(repository.git("show", "up:shop.py"), /^from postage import (?:Scale, quote|quote, Scale)\n/);
    assert.equal(repository.git("status", "--porcelain"), "");
  });

  it("applies a response that edits a file it has read, and attributes both files to the model", async () => {
    const code =
      'import postage\n\ndef price(parcel):\n    quote = postage.quote(parcel)\n    return quote if quote["tax"] else {}\n';
    const repository = createProject(`from invoice import net\n${code}`, ["shop.net(shop.price('a')) == 2"]);
    repository.write({ "invoice.py": 'def net(quote):\n    return quote["net"]\n' });
    repository.git("add", "invoice.py");
    repository.git("commit", "--message", "Add invoice.py");
    const edits = [
      { path: "shop.py", startLine: 6, endLine: 6, replacement: '    return quote if quote["tax_price"] else {}' },
      { path: "invoice.py", startLine: 2, endLine: 2, replacement: '    return quote["net_price"]' },
    ];
    const trial = await runTrial(
      repository,
      respondWith(JSON.stringify({ read: [{ search: 'quote["net"]' }, { symbol: "postage.quote" }] })),
      respondWith(JSON.stringify({ edits })),
    );
    assert.match(endpoint.calls[1].body.messages[1].content, /"release":"old".*"release":"new".*net_price/);
    assert.deepEqual(trial.tests.broken, []);
    assert.deepEqual(
      trial.edits
        .filter(({ by }) => by === "agent")
        .map(({ path }) => path)
        .sort(),
      ["invoice.py", "shop.py"],
    );
    const [{ reads, diff }] = trial.agent.questions;
    assert.match(reads[0].description, /invoice\.py:2$/);
    assert.match(diff, /^\+.*tax_price.*^\+.*net_price/ms);
  });

  for (const comparesValues of [true, false]) {
    it(`sends a failed assertion at the function that uses the library (compare-values = ${comparesValues})`, async () => {
      const code =
        'import postage\n\ndef net(parcel):\n    return postage.quote(parcel).get("net", 0)\n\ndef unused():\n    return postage.quote("")\n';
      const repository = createProject(code, ["shop.net('a') == 2"]);
      repository.write({ "uptrial.toml": `compare-values = ${comparesValues}\n` });
      repository.git("add", "uptrial.toml");
      repository.git("commit", "--message", "Add settings");
      const { verdict, asked: requests } = await runTrial(
        repository,
        respondWithRewrite((text) => text.replace('"net"', '"net_price"')),
      );
      assert.deepEqual([verdict, requests], ["pass", ["repair 4 edited"]]);
      const { test, difference, releaseNotes } = parseFixRequest(endpoint.calls[0]);
      assert.deepEqual(releaseNotes, ["postage 2.0: `quote()` renames its keys."]);
      assert.match(test.code, /^def test_0.*== 2$/s);
      assert.deepEqual([difference?.before, difference?.after], comparesValues ? ["2", "0"] : [undefined, undefined]);
    });
  }

  it("sends a result that an edit changed back once, and drops a deprecation edit that changes one @slow", async () => {
    const code =
      "import postage\n\ndef size(parcel):\n    return postage.weigh(parcel)\n\ndef name(parcel):\n    return postage.label(parcel)\n";
    const repository = createProject(code, ["shop.size('abc') and shop.name('a')"]);
    const { verdict, asked: requests } = await runTrial(
      repository,
      respondWithRewrite(() => "    return postage.Scale().read(parcel) + 1"),
      respondWithRewrite(() => "    return parcel"),
      respondWithRewrite((text) => text.replace(" + 1", "")),
    );
    assert.deepEqual([verdict, requests], ["pass", ["place 4 edited", "place 7 undone", "repair 4 edited"]]);
    assert.deepEqual(parseFixRequest(endpoint.calls[2]).difference, { symbol: "size", before: "3", after: "4" });
    assert.equal(repository.git("show", "up:shop.py"), code.replace("weigh", "Scale().read").trim());
  });

  it("sends each failure that an earlier error hid in the same test", async () => {
    const code =
      'import postage\n\ndef total(parcel):\n    net = postage.quote(parcel)["net"]\n    return net + postage.quote(parcel)["tax"]\n';
    const renameKey = respondWithRewrite((text) => text.replace('"]', '_price"]'));
    const repository = createProject(code, ["shop.total('a') == 3"]);
    const useWrongKey = respondWithRewrite((text) => text.replace('"tax"', '"net_price"'));
    const correctKey = respondWithRewrite((text) => text.replace("net_price", "tax_price"));
    const { verdict, asked: requests } = await runTrial(repository, renameKey, useWrongKey, correctKey);
    assert.deepEqual([verdict, requests], ["pass", ["repair 4 edited", "repair 5 edited", "repair 5 edited"]]);
    assert.deepEqual(parseFixRequest(endpoint.calls[1]).calledFrom, [{ path: "test_shop.py", line: 6 }]);
  });

  it("reverts a fix that breaks more tests", async () => {
    const code = 'import postage\n\ndef net(parcel):\n    return postage.quote(parcel)["net"] if parcel else 0\n';
    const repository = createProject(code, ["shop.net('a') == 2", "shop.net('') == 0"]);
    const {
      verdict,
      asked: requests,
      tests,
    } = await runTrial(
      repository,
      respondWithRewrite(() => '    return postage.quote(parcel)["x"]'),
    );
    assert.deepEqual([verdict, requests, tests.broken.length], ["fail", ["repair 4 undone"], 1]);
  });

  it("reverts a failing edit of a deprecated call instead of failing the trial", async () => {
    const repository = createProject("import postage\n\ndef name(parcel):\n    return postage.label(parcel)\n", [
      "shop.name('a') == 'A'",
    ]);
    const { verdict, asked: requests } = await runTrial(
      repository,
      respondWithRewrite(() => "    return parcel"),
    );
    assert.deepEqual([verdict, requests], ["pass", ["place 4 undone"]]);
    assert.equal(repository.git("diff", "--name-only", "main", "up"), "requirements.txt");
  });

  it("leaves the findings unresolved when the API key is rejected", async () => {
    const code = "import postage\n\ndef a(x):\n    return postage.weigh(x)\n\ndef b(x):\n    return postage.weigh(x)\n";
    const repository = createProject(code, ["shop.postage.quote('a')"]);
    const { verdict, asked: requests, agent, branch } = await runTrial(repository, respondWithError(401));
    assert.deepEqual([verdict, requests, branch], ["inconclusive", ["place 7 unanswered"], null]);
    assert.equal(agent.failure.reason, "endpoint_refused");
  });
});
