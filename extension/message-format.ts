import {
  toPrintableText,
  type NextAction,
  type NextStepFields,
  type SimpleActionCode,
} from "../engine/api/editor/common.js";

const EDITOR_TEXTS: Record<SimpleActionCode, string> = {
  specifyProjectDirectory: "Open the project's directory.",
  specifyManifestDirectory: "This directory declares no dependencies. Open the project's directory.",
  initializeRepository: "Run `git init` there and commit the project.",
  commitChanges: "Commit or stash them, or try the last commit.",
  revertLocalChanges: "Commit or revert the local changes, or try the last commit.",
  commitHiddenChanges:
    "Try the last commit, or clear the flag (`git update-index --no-skip-worktree FILE` or `--no-assume-unchanged`) and commit or stash the changes.",

  checkStorage: 'Check its permissions and the free space. "Uptrial: Clear the cache" frees space.',
  freeDiskSpace: 'Free disk space with "Uptrial: Clear the cache" and `uv cache prune`.',
  clearCache: 'Run "Uptrial: Clear the cache" and try again.',
  installUv: 'Run "Uptrial: Install uv", or set uptrial.uvPath to its executable.',
  installPython: "Install it (`uv python install` or pyenv), or select another interpreter.",
  checkPack: "Correct the rule pack.",

  specifyTargets: 'Run "Uptrial: Try upgrade" or "Uptrial: Try upgrading all dependencies".',
  specifyPythonVersion: 'Run "Uptrial: Try another Python" and select a version.',
  specifyCurrentVersion: "Pin the current version in a manifest, or select an interpreter that has it installed.",
  checkPackageName: "Check the name, or declare the package in a manifest.",
  chooseLaterVersion: "Select a later version.",
  chooseVersionOrPython: "Select another version, or another Python.",
  chooseOlderPython: "Select the older interpreter for the project, then try again.",
  updateRequirementManually: "Update the requirement manually.",
  fixInstallation: "Fix the error that the installer reports, or select another Python.",
  buildInTrial: 'Run "Uptrial: Try upgrade", which builds it with your consent.',

  specifyTestCommand: "Set `test-command` in `[tool.uptrial]`.",
  addTests: "Add tests, or set the command that runs them.",
  useSupportedRunner: "Set a test command that runs pytest or unittest, or that writes junit to {junit}.",
  setTestVariables:
    "Correct the entry, or set the environment variables in `test-command`: `NAME=value python -m pytest`.",
  excludeAbortingTest: "Fix the test that ends the run, or exclude it from the test command, then try again.",
  chooseAutomaticSandbox: "Make it available, or set `uptrial.sandbox` to auto in the settings.",
  addSetupCommand:
    "If those tests need a build step, set `setup-command`; if they need ignored files, list them in the `copy` setting. Otherwise fix that error. Then try again.",
  increaseTimeout: "Increase the timeout, or exclude the slow test from the test command.",

  runTrial: 'Run "Uptrial: Try upgrade" first.',
  commitToBranch: "Commit it to a branch.",
  reviewChanges: "Review each change, and accept it if it is intended. Otherwise fix the code and try again.",
  continueOnBranch: "Continue on a branch, fix the regressions there, then try again.",
  commitUnverified: "To finish it manually, continue on a branch.",

  createContract: 'Create the file, or run "Uptrial: Lock the test suite".',
  specifyAcceptanceTests: 'Add an acceptance test to the contract, or run "Uptrial: Lock the test suite".',
  lockTests: 'Run "Uptrial: Lock the test suite" before the change, then verify after it.',
  fixManifests: "Fix the manifests, or select the interpreter of an existing environment.",
  verifyAgain: "Verify the project as it is now.",
  listFindings: 'Run "Uptrial: Verify the change" to list the findings.',
};

function formatEditorAction(action: NextAction): string {
  switch (action.code) {
    case "upgradePythonFirst":
      if (action.targets)
        return `Try ${action.targets.join(" and ").replaceAll("==", " ")} in one trial, or select an older version of ${action.packageName}.`;
      return `Select an older version of ${action.packageName}, or run "Uptrial: Try another Python" first.`;
    case "resolveFindings":
      return `${action.hasBreakingChanges ? "Fix" : "Revert"} each finding, or approve it. Then verify again.`;
    default:
      return EDITOR_TEXTS[action.code];
  }
}

/** Words a next step for the editor. `fallback` replaces the terminal's wording in a record stored without an action. */
export function formatNextStep({ next, nextAction }: NextStepFields, fallback = ""): string {
  if (nextAction) return formatEditorAction(nextAction);
  return nextAction === null ? next : fallback || next;
}

/** Notifications and view messages render `[text](command:…)` as a link, which text from a project must not trigger. */
export function escapeLinks(text: string): string {
  return toPrintableText(text).replaceAll("](", "] (");
}

/** Formats `timestamp` relative to `now`, for example "3 days ago". */
export function formatRelativeTime(timestamp: string, now = Date.now()): string {
  const minutes = (now - Date.parse(timestamp)) / 60_000;
  const minutesPerUnit = { year: 525_600, month: 43_800, day: 1440, hour: 60, minute: 1 } as const;
  const unit = (Object.keys(minutesPerUnit) as (keyof typeof minutesPerUnit)[]).find(
    (name) => minutes >= minutesPerUnit[name],
  );
  return unit
    ? new Intl.RelativeTimeFormat("en").format(-Math.floor(minutes / minutesPerUnit[unit]), unit)
    : "just now";
}
