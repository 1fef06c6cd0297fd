import { performance } from "node:perf_hooks";
import { planTrialSide, TrialSideSession } from "../../../engine/trial/continuation/exec.js";
import { RegressionRunner } from "../../../engine/trial/continuation/rerun.js";
import { REGRESSING_TEST_FILES, startSampleIndex } from "../../support/sample-library.js";
import { createTablePrinter, formatSeconds, measureMedians, type Section } from "../utilities.js";

const ROUND_COUNT = 5;
const MODULE_COUNTS = [10, 1000];

async function measureSeconds(operation: () => Promise<unknown>) {
  const startTime = performance.now();
  await operation();
  return (performance.now() - startTime) / 1000;
}

export default {
  title: "Rerun failing tests after an edit, against `pytest FILE::TEST` in the same environment",
  async run(matchesFilter) {
    const { index, env, project } = await startSampleIndex();
    Object.assign(process.env, env);
    const printRow = createTablePrinter({ modules: 8, pytest: 8, "first rerun": 12, rerun: 8, overhead: 8 });
    const { signal } = new AbortController();
    try {
      for (const moduleCount of MODULE_COUNTS.filter((count) => matchesFilter(`${count} modules`))) {
        const modules = Array.from({ length: moduleCount }, (_, index) => [
          index % 10 === 0 ? `tests/test_${index}.py` : `app/module_${index}.py`,
          "def test_sum():\n    assert 1 + 1 == 2\n",
        ]);
        const repository = project({ ...REGRESSING_TEST_FILES, ...Object.fromEntries(modules) });
        const { json: trial } = await repository.trial("tally==2.0");
        const createPlan = () => planTrialSide(repository.root, trial.id, "after", { preferWorkingTree: true });
        await using runner = new RegressionRunner(createPlan, signal);
        const rerunTests = () => runner.rerunTests([trial.tests.broken[0].id]);
        const firstSeconds = await measureSeconds(rerunTests);
        await using session = await TrialSideSession.open(await createPlan(), signal);
        const { pytest, rerun } = await measureMedians(ROUND_COUNT, {
          pytest: () => measureSeconds(() => session.runCommand(["python", "-m", "pytest", "test_half.py::test_half"])),
          rerun: () => {
            repository.write({ "app/module_1.py": `VALUE = ${performance.now()}\n` });
            return measureSeconds(rerunTests);
          },
        });
        printRow(moduleCount, ...[pytest, firstSeconds, rerun, rerun - pytest].map(formatSeconds));
      }
    } finally {
      delete process.env.UV_INDEX;
      await index.stop();
    }
  },
} satisfies Section;
