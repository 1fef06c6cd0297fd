import assert from "node:assert/strict";
import { EnvironmentFixture, useMockIndex } from "./support.js";

describe("updates outside the manifests", () => {
  const index = useMockIndex();
  beforeEach(() => {
    index.publish({ "tally 1.0": [], "coil 1.0": [] });
    index.publish({ "tally 2.0": ["coil"] }, "2024-09-01");
  });

  it("updates or lists each declaration of the old version, and names a malformed file", async () => {
    const fixture = new EnvironmentFixture({
      "requirements.txt": "tally==1.0\n",
      Dockerfile: "RUN pip install tally==1.0\n",
      "legacy/Dockerfile": "RUN pip install tally==0.5\n",
      "environment.yml": "dependencies:\n  - tally=1.0\n",
      ".pre-commit-config.yaml": "repos: []\na: b: c\n",
    });
    const { edited, unwritten, notes } = await fixture.prepareUpgradeOrThrow("tally==2.0");
    assert.deepEqual([edited, unwritten], [["requirements.txt", "Dockerfile"], [{ path: "environment.yml", line: 2 }]]);
    assert.equal(fixture.readUpgradedFile("Dockerfile"), "RUN pip install tally==2.0\n");
    assert.match(notes.join(), /\.pre-commit-config\.yaml:2: /);
  });

  it("takes the baseline of an open requirement from its pin in environment.yml", async () => {
    index.publish({ "tally 0.9": [] });
    const fixture = new EnvironmentFixture({
      "requirements.txt": "tally\n",
      "environment.yml": "dependencies:\n  - pip:\n      - tally==0.9\n",
    });
    const { moves } = await fixture.prepareUpgradeOrThrow("tally==2.0");
    assert.match(moves.join(), /tally 0\.9 2\.0/);
  });

  it("adds a new dependency to a Poetry export that has no hashes", async () => {
    const fixture = new EnvironmentFixture({
      "pyproject.toml": '[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\ntally = "1.0"\n',
      "poetry.lock": '[[package]]\nname = "tally"\nversion = "1.0"\n',
      "requirements.txt": 'tally==1.0 ; python_version >= "3.8"\n',
    });
    await fixture.prepareUpgradeOrThrow("tally==2.0", { skipLockfile: true });
    assert.equal(fixture.readUpgradedFile("requirements.txt"), 'tally==2.0 ; python_version >= "3.8"\ncoil==1.0\n');
  });
});
