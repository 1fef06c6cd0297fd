import { startPackageIndex } from "./package-index.js";
import { runUptrial } from "./cli.js";
import { Repository, type Files } from "./repository.js";

const createTallyFiles = (divisionOperator: string, extraSource = "") => ({
  "tally.py": `import warnings\ndef double(n): return n * 2\ndef half(n): return n ${divisionOperator} 2\n${extraSource}`,
});

const REMOVED_FUNCTIONS_SOURCE = `
def twice(n):
    warnings.warn("twice() is deprecated, use double() instead", DeprecationWarning, stacklevel=2)
    return double(n)
def audit(): pass
`;

export const PASSING_TEST_FILES = {
  "test_double.py": "import tally\n\ndef test_double():\n    assert tally.double(2) == 4\n",
};
export const REGRESSING_TEST_FILES = {
  "test_half.py": "import tally\n\ndef test_half():\n    assert tally.half(3) == 1\n",
};
export const FIXABLE_PROJECT_FILES = {
  "sums.py": "import tally\n\ndef pair(n):\n    return tally.twice(n)\n",
  "test_sums.py": "import sums\n\ndef test_pair():\n    assert sums.pair(2) == 4\n",
};

/**
 * Starts an index with the fake library `tally`. In 2.0, `half` stops rounding, `double` replaces `twice`, and `audit`
 * is removed.
 */
export async function startSampleIndex() {
  const index = await startPackageIndex();
  index.release("tally", "1.0", createTallyFiles("//", REMOVED_FUNCTIONS_SOURCE));
  index.release("tally", "2.0", createTallyFiles("/"), { date: "2024-09-01" });
  const env = { UV_INDEX: index.url };
  return {
    index,
    env,
    project(files: Files) {
      const repository = new Repository({ "requirements.txt": "tally==1.0\n", ...files });
      const runCommand = (...args: string[]) => runUptrial(repository.root, args, env);
      return Object.assign(repository, {
        run: runCommand,
        trial: (...args: string[]) => runCommand("try", ...args, "--yes", "--json"),
      });
    },
  };
}
