import { lockExactVersions, runLockTool, ensureTable, type LockUpdateContext } from "./lock-tool.js";

export function updatePdmLockfile(updateContext: LockUpdateContext): Promise<string | undefined> {
  const env = { PDM_PYTHON: updateContext.layout.python, PDM_CHECK_UPDATE: "false", PDM_NON_INTERACTIVE: "1" };
  return lockExactVersions(
    updateContext,
    (pyproject, versions) => {
      const project = ensureTable(pyproject, "project");
      project.dependencies = [
        project.dependencies ?? [],
        versions.map((nameAndVersion) => nameAndVersion.join("==")),
      ].flat();
    },
    // The `locked` extra pins PDM's dependencies to the versions that it was tested with.
    () => runLockTool(updateContext, ["pdm[locked]"], () => ["pdm", "lock", "--update-reuse"], env),
  );
}
