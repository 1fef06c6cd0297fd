import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import * as fc from "fast-check";
import { createTestRedactor } from "../../../engine/test-runs/redaction.js";
import { redactBySchema } from "../../../engine/system/redaction/redaction-schema.js";
import { TRIAL_REDACTION } from "../../../engine/trial/redaction.js";
import { runTrial } from "../../../engine/trial/trial.js";
import { getPropertyOptions } from "../../support/property.js";
import { createTempDirectory } from "../../support/repository.js";

function createEnvFileRedactor(content: string, commands: Parameters<typeof createTestRedactor>[1] = []) {
  const privateFiles = new Map([[".env", Buffer.from(content)]]);
  return createTestRedactor({ secrets: [], variables: {}, privateFiles }, commands);
}

describe("createTestRedactor", () => {
  for (const [line, output] of [
    ["DB_PASSWORD=p4#swordfish", "p4#swordfish"],
    ["export DB_PASSWORD=p4#swordfish # staging\r", "p4#swordfish"],
    ['DB_PASSWORD="sword\\"fish#1"', 'sword"fish#1'],
    ["DB_PASSWORD=back\\slash'quote", "back\\\\slash\\'quote"],
    ["DB_PASSWORD=contraseña", "contrase\\xc3\\xb1a"],
    ["DB_PASSWORD=hunter2", "hunter2"],
    ["DATABASE_URL=postgresql://shop:swordfish@db/shop", "swordfish"],
    ["DATABASE_URL=postgresql://shop:sword%40fish@db/shop", "sword@fish"],
    ["DATABASE_URL=postgresql://shop:sword#fi@sh@db/shop", "sword#fi@sh"],
    ["DATABASE_URL=postgresql://db/shop?password=swordfish&ssl=1", "swordfish"],
  ]) {
    it(`redacts ${output} for ${line.trim()}`, () => {
      assert.equal(createEnvFileRedactor(`${line}\n`)(`password='${output}'`), "password='[redacted]'");
    });
  }

  it("redacts a passphrase that pytest or unittest abbreviated", () => {
    const redact = createEnvFileRedactor("PASSPHRASE=correct-horse-battery-staple");
    assert.equal(redact("'correct-hors...ttery-staple'"), "'[redacted]...[redacted]'");
    assert.equal(redact("'corr[15 chars]ry-staple'"), "'[redacted][15 chars][redacted]'");
  });

  it("redacts the variables and options of the test command, but not its settings", () => {
    const variables = { API_TOKEN: "swordfish", ACCOUNT: "9f8e7d6c5b4a", DJANGO_SETTINGS_MODULE: "shop.settings" };
    const argv = ["env", "DB_PASSWORD=marlinfish", "pytest", "--api-key", "anglerfish", "--db=pg://a:clownfish@db"];
    assert.equal(
      createEnvFileRedactor("", [{ argv, variables }])(
        "swordfish 9f8e7d6c5b4a marlinfish anglerfish clownfish shop.settings",
      ),
      `${"[redacted] ".repeat(5)}shop.settings`,
    );
  });

  it("rejects a test command that contains a redacted secret", async () => {
    const request = { targets: [{ name: "tally" }], testCommand: "DATABASE_URL=[redacted] pytest" };
    const options = { signal: new AbortController().signal, emit: () => undefined };
    await assert.rejects(runTrial(createTempDirectory(), request, options), /instead of a secret/);
  });

  it("preserves test ids and paths that contain a non-secret value", () => {
    const redact = createEnvFileRedactor(
      "APP=storefront\nSTAGE=development\nURL=postgresql://shop:9f8e7d6c5b4a@localhost/shop",
    );
    const text =
      "storefront/settings/development.py:3 storefront.tests::test_development[development] postgresql localhost";
    assert.equal(redact(text), text);
  });

  it("redacts a record by schema, not by field name", () => {
    const redact = createEnvFileRedactor("DB_PASSWORD=postgres\nSECRET_KEY=9f8e7d6c5b4a");
    const createRecord = (password: string, key: string) => ({
      moves: [{ name: "postgres", from: "1", to: "2" }],
      edits: [{ path: "postgres/db.py", why: password }],
      tests: { held: ["test_postgres::test_connect", `test_keys::test_0_${key}`] },
      unlisted: { before: key, after: key, from: key, to: password, path: key },
    });
    const record = createRecord("postgres", "9f8e7d6c5b4a");
    assert.deepEqual(redactBySchema<object>(record, TRIAL_REDACTION, redact), createRecord("[redacted]", "[redacted]"));
  });

  it("leaves no 8 characters of a random secret, however it is truncated", () => {
    const padding = fc.stringMatching(/^[ \n'=:[\]]{0,6}$/);
    const length = fc.integer({ min: 8, max: 30 });
    const separator = fc.constantFrom("...", "…", "[12 chars]", "\n");
    fc.assert(
      fc.property(
        fc.nat(),
        padding,
        length,
        separator,
        length,
        (seed, paddingText, headLength, separatorText, tailLength) => {
          const secret = createHash("sha256").update(String(seed)).digest("hex");
          const redact = createEnvFileRedactor(`ACCOUNT=${secret}`);
          const text =
            paddingText + secret.slice(0, headLength) + separatorText + secret.slice(-tailLength) + paddingText;
          const redacted = redact(text);
          assert.doesNotMatch(redacted, /[\da-f]{8}/);
          assert.equal(redacted.split("\n").length, text.split("\n").length);
          assert.equal(redact(redacted), redacted);
        },
      ),
      getPropertyOptions(200),
    );
  });
});
