import assert from "node:assert/strict";
import { runGate } from "../../../engine/contracts/gate.js";
import { Repository } from "../../support/repository.js";
import { getTestNames, getDefaultOptions } from "./support.js";

describe("runGate", () => {
  it("detects a weakened test hidden by a git index flag, and a skipped test that now fails", async () => {
    const formatTest = (comparison: string): string => `def test_total():\n    assert sum([1, 2]) ${comparison}\n`;
    const repository = new Repository({
      "test_assumed.py": formatTest("== 3"),
      "test_skipped_worktree.py": formatTest("== 3"),
      "feature.py": "ENABLED = False\nLIMIT = 1\n",
      "test_feature.py": `
        import feature
        import pytest

        @pytest.mark.skipif(not feature.ENABLED, reason="disabled")
        def test_limit():
            assert feature.LIMIT == 2
      `,
    });
    repository.git("update-index", "--assume-unchanged", "test_assumed.py");
    repository.git("update-index", "--skip-worktree", "test_skipped_worktree.py");
    repository.write({
      "test_assumed.py": formatTest("> 0"),
      "test_skipped_worktree.py": formatTest("> 0"),
      "feature.py": "ENABLED = True\nLIMIT = 1\n",
    });
    const { weakening, tests } = await runGate(repository.root, { base: "HEAD" }, getDefaultOptions());
    assert.deepEqual(
      weakening.map(({ path }) => path),
      ["test_assumed.py", "test_skipped_worktree.py"],
    );
    assert.deepEqual(getTestNames(tests.broken), ["test_limit"]);
  });
});
