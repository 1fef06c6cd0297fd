import type { PendingRevision } from "../../../engine/contracts/store/store.js";
import { computeBlobId } from "../../../engine/workspace/git-object-store.js";

/** Creates a revision that locks one file containing `text`. */
export function createPendingRevision(text: string): PendingRevision {
  const bytes = Buffer.from(text);
  const suite = { display: "pytest", argv: ["pytest"], folder: "", variables: {}, tools: [], keepCoverage: false };
  return {
    read: async () => bytes,
    revision: {
      ...{ mode: "suite", title: "The test suite", changeSummary: "", contract: null, python: null },
      ...{ settings: { copy: [], packs: [] }, suite, obligations: [], tree: "", installed: {}, required: {} },
      ...{ testFiles: [], files: { "tests/test_a.py": computeBlobId(bytes) } },
    },
  };
}
