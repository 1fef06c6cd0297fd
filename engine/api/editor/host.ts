// The part of the engine that runs in the extension host. It is a separate bundle, so that activation does not load it.
export { approveFinding, readLastContractReport } from "../../contracts/stored-reports.js";
export { getNestedDirectories, locateProjectPaths } from "./projects.js";
export { readFileIfExists, getRelativePath } from "../../system/files.js";
export { runGit } from "../../system/git/git.js";
export { getGitDirectories, listExistingFiles, listTrialHistory } from "./repository-state.js";
export { compareVersions } from "../../project/requirements/versions.js";
export { UptrialError, toErrorInfo } from "../../system/errors.js";
export { decodeSource } from "../../python/syntax/source-file.js";
export { readEditedFiles, getTrialDirectory, readEditedFile, readTrial } from "../../trial/storage/trial-store.js";
export { applyTrial, findApplyBlocker } from "../../trial/apply/apply-trial.js";
export { planEnvironmentUpdate } from "../../trial/continuation/environment-update.js";
export { listBaseCandidates, readBranchTrial } from "../../trial/continuation/branch-trial.js";
export { joinCommandLine } from "../../test-runs/command/argv.js";
export { readAcceptances, saveAcceptance } from "../../trial/storage/acceptances.js";
export { readRejections, saveRejection } from "../../trial/storage/rejections.js";
export { computeHunks, mapLineToOriginal, computeLineEdits } from "./line-edits.js";
