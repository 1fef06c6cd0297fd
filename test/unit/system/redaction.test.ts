import assert from "node:assert/strict";
import { createRedactor } from "../../../engine/system/redaction/redactor.js";

describe("createRedactor", () => {
  const env = {
    DB_PASSWORD: 'p&ss"word/1',
    API_KEY: "short",
    PWD: "/home/me/shop",
    SSH_AUTH_SOCK: "/run/agent.sock",
    GIT_AUTHOR_NAME: "Maintainer",
  };
  const redact = createRedactor(["from-the-env-file"], env);

  it("redacts a secret variable in every encoding", () => {
    const encodings = [
      'p&ss"word/1',
      'p&ss\\"word/1',
      "p%26ss%22word%2F1",
      "p&amp;ss&quot;word/1",
      "from-the-env-file",
    ];
    assert.equal(redact(encodings.join(" ")), encodings.map(() => "[redacted]").join(" "));
  });

  it("redacts known token formats and passwords in URLs", () => {
    assert.equal(redact(`ghp_${"x".repeat(36)} AKIA${"X".repeat(16)}`), "[redacted] [redacted]");
    assert.equal(redact("postgres://app:hunter2@db.invalid/app"), "postgres://app:[redacted]@db.invalid/app");
  });

  it("preserves the line count", () => {
    const key = ["-----BEGIN RSA PRIVATE", "KEY-----\nabc\n-----END RSA PRIVATE", "KEY-----"].join(" ");
    assert.equal(redact(`${key}\nnext`), "[redacted]\n\n\nnext");
  });

  it("does not redact short values, paths or non-secret variables", () => {
    const text = "short /home/me/shop /run/agent.sock Maintainer http://db.invalid:8080/a@b";
    assert.equal(redact(text), text);
  });
});
