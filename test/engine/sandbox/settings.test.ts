import assert from "node:assert/strict";
import { runUptrial } from "../../support/cli.js";
import { createTempDirectory, writeFiles } from "../../support/repository.js";
import { PASSING_TEST_FILES, startSampleIndex } from "../../support/sample-library.js";

(process.platform === "win32" ? describe.skip : describe)("the sandbox settings", () => {
  let tally;
  before(async () => (tally = await startSampleIndex()));
  after(() => tally.index.stop());

  const secretVariables = { SHOP_TOKEN: "fake-secret-1", MAIL_PASSWORD: "fake-secret-2", CLOUD_KEY: "fake-secret-3" };
  async function getConsentText(root: string, args: string[], env: NodeJS.ProcessEnv = {}) {
    return (await runUptrial(root, args, { ...tally.env, ...secretVariables, ...env })).text;
  }

  it("come from the base, so that a change cannot loosen them", async () => {
    const project = tally.project({ ...PASSING_TEST_FILES, "uptrial.toml": 'pass-env = ["SHOP_TOKEN"]\n' });
    project.commit({
      "uptrial.toml": 'sandbox = "off"\nwritable = ["~/data", "."]\npass-env = ["MAIL_*"]\n',
      ".env": "CLOUD_KEY=\n",
    });
    assert.match(
      await getConsentText(project.root, ["try", "tally==2.0"]),
      /Sandbox +files .*\n +Writable +~\/data\n +Secrets +CLOUD_KEY and MAIL_PASSWORD\n/,
    );
    for (const command of ["try", "gate"])
      assert.match(
        await getConsentText(project.root, [command, "--base", "HEAD~"]),
        /Sandbox +files .*\n +Secrets +SHOP_TOKEN\n/,
      );
  });

  it("let only the user turn the sandbox off, which the report says", async () => {
    const project = tally.project(PASSING_TEST_FILES);
    const env = { ...tally.env, UPTRIAL_HOME: createTempDirectory() };
    writeFiles(env.UPTRIAL_HOME, { "config.toml": 'sandbox = "off"\n' });
    assert.match(await getConsentText(project.root, ["try", "tally==2.0", "--sandbox", "auto"], env), /Sandbox +files/);
    const { json } = await runUptrial(project.root, ["try", "tally==2.0", "--yes", "--json"], env);
    assert.deepEqual([json.verdict, json.sandbox], ["pass", "none"]);
    assert.match(json.notes.join(), /ran without a sandbox\. It is turned off/);
  });
});
