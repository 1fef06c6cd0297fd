import assert from "node:assert/strict";
import { findAdvisories } from "../../../engine/environments/planning/advisories.js";
import { findMatchingEntries } from "../../../engine/environments/planning/release-notes.js";
import { startOsvMock } from "../../support/osv-mock.js";
import "../../support/repository.js";

describe("advisories", () => {
  let osv;
  beforeEach(async () => {
    osv = await startOsvMock();
    process.env.UPTRIAL_OSV_URL = osv.url;
  });
  afterEach(() => osv.stop());

  it("follows pages, merges aliases, omits withdrawn records and caches the records", async () => {
    const events = [{ introduced: "0" }, { fixed: "1.5" }, { introduced: "2.0" }, { fixed: "2.3" }];
    osv.addRecord("PYSEC-1", "tally", ["2.1"], events, { aliases: ["CVE-1"] });
    const fields = { aliases: ["CVE-1"], summary: "Overflow", database_specific: { severity: "HIGH" } };
    osv.addRecord("GHSA-1", "tally", ["2.1"], events, fields);
    osv.addRecord("GHSA-2", "tally", ["2.1"], events, { withdrawn: "2024-01-01T00:00:00Z" });
    osv.addRecord("GHSA-3", "tally", ["2.1"], [{ introduced: "0" }, { last_affected: "2.1" }]);
    const expected = [
      { id: "GHSA-1", aliases: ["CVE-1", "PYSEC-1"], summary: "Overflow", severity: "high", fixedIn: "2.3" },
      { id: "GHSA-3", aliases: [], summary: "", severity: "unknown", fixedIn: null },
    ];
    assert.deepEqual([...(await findAdvisories({ other: "1.0", tally: "2.1" }))], [["tally", expected]]);
    await findAdvisories({ tally: "2.1" });
    assert.equal(osv.requestUrls.filter((url) => url.startsWith("/v1/vulns/")).length, 4);
  });

  it("sends at most 1,000 queries in a batch", async () => {
    await findAdvisories(Object.fromEntries(Array.from({ length: 1001 }, (_, index) => [`name-${index}`, "1"])));
    assert.deepEqual(osv.requestUrls, ["/v1/querybatch", "/v1/querybatch"]);
  });

  it("retries a transient error, and throws if the service stays unavailable", async () => {
    osv.errorStatuses.push(503, 429);
    assert.equal((await findAdvisories({ tally: "1.0" })).size, 0);
    osv.errorStatuses.push(503, 503, 503);
    await assert.rejects(findAdvisories({ tally: "1.0" }), /could not be fetched.*HTTP 503/);
  });
});

describe("release notes", () => {
  const changelogs = {
    Markdown:
      "## [3.0]\n- `get` is gone.\n## v2.0 (2024)\n### Fixed\n- Fix\n  `Client.get`.\n- You get more.\n## 1.0\n- `get`\n",
    reStructuredText:
      "Version 2.0\r\n-----------\r\n\r\n* Fix\r\n  `Client.get`.\r\n\r\n1.0 (2020)\r\n----------\r\n* `get`\r\n",
  };
  for (const [format, changelog] of Object.entries(changelogs)) {
    it(`selects the ${format} entries between two versions that name used code`, () => {
      assert.deepEqual(findMatchingEntries(changelog, ["1.0", "2.0"], new Set(["get"])), [
        { version: "2.0", text: "Fix `Client.get`." },
      ]);
    });
  }
});
