/** The next actions that have no parameter. Codes are stored in trials and reports, so they must not be renamed. */
const TERMINAL_TEXTS = {
  specifyProjectDirectory: "Specify the project's directory with --repo.",
  specifyManifestDirectory: "This directory declares no dependencies. Specify the project's directory with --repo.",
  initializeRepository: "Run `git init` there and commit the project, or specify its directory with --repo.",
  commitChanges: "Commit or stash them, or try the last commit with --rev HEAD.",
  revertLocalChanges: "Commit or revert the local changes, or use --rev HEAD.",
  commitHiddenChanges:
    "Try the last commit with --rev HEAD --branch, or clear the flag (`git update-index --no-skip-worktree FILE` or `--no-assume-unchanged`) and commit or stash the changes.",

  checkStorage:
    "Check its permissions and the free space. `uptrial clean` empties the cache, and UPTRIAL_CACHE_DIR moves it.",
  freeDiskSpace: "Free disk space with `uptrial clean` and `uv cache prune`.",
  clearCache: "Run `uptrial clean` and try again.",
  installUv: "Install it with `pip install --upgrade uv`, or set UPTRIAL_UV to its executable.",
  installPython: "Install it (`uv python install` or pyenv), or select another with --python.",
  chooseAutomaticSandbox: "Make it available, or pass --sandbox auto.",
  checkPack: "Correct the rule pack; `uptrial pack check FILE` tests it.",

  specifyTargets: "For example: uptrial try numpy==2.0.2",
  specifyPythonVersion: "For example: uptrial try python==3.13",
  specifyCurrentVersion: "Specify the current version with --from, such as --from 1.26.4.",
  checkPackageName: "Check the name, or specify the current version with --from.",
  chooseLaterVersion: "Request a later version, or specify the current one with --from or --as-of.",
  chooseVersionOrPython: "Request another version, or select another Python with --python.",
  chooseOlderPython: "Select the older interpreter with --python.",
  updateRequirementManually: "Update the requirement manually, and try again with --from.",
  fixInstallation: "Fix the error that the installer reports. --python, --from and --as-of select another baseline.",
  buildInTrial: "Run `uptrial try`, which builds it with your consent.",

  specifyTestCommand: "Specify the command with --test-command.",
  addTests: "Add tests, or specify the command that runs them with --test-command.",
  useSupportedRunner:
    "Specify a command that runs pytest or unittest, or writes junit to {junit}, with --test-command.",
  setTestVariables:
    'Correct the entry, or set the environment variables in the test command: --test-command "NAME=value python -m pytest".',
  excludeAbortingTest: "Fix the test that ends the run, or exclude it with --test-command, then try again.",
  addSetupCommand:
    "If those tests need a build step, set `setup-command` (or pass --setup-command); if they need ignored files, list them in the `copy` setting. Otherwise fix that error. Then try again.",
  increaseTimeout: "Increase the timeout with --timeout, or exclude that test with --test-command.",

  runTrial: "Run `uptrial try NAME` first.",
  commitToBranch: "Commit it with --branch.",
  reviewChanges:
    "Review each change. If all are intended, accept them with --accept-changes on `uptrial land` or `uptrial try`; otherwise fix the code and try again.",
  continueOnBranch:
    "Fix the regressions on a branch (`uptrial land ID --unverified` creates it), then run `uptrial try` there.",
  commitUnverified: "To finish it manually, continue on a branch (`uptrial land --unverified`).",

  createContract: "Create one with `uptrial contract new`.",
  specifyAcceptanceTests: "Specify one with --acceptance, or use `uptrial contract lock`.",
  lockTests: "Run `uptrial contract lock` before the change.",
  fixManifests: "Fix the manifests, or select an existing environment with --python.",
  verifyAgain: "Run `uptrial verify` again.",
  listFindings: "Run `uptrial verify` to list the findings.",
} satisfies Record<string, string>;

export type SimpleActionCode = keyof typeof TERMINAL_TEXTS;

/** A next step that each front end words in terms of its own commands and options. */
export type NextAction =
  | { code: SimpleActionCode }
  | {
      code: "upgradePythonFirst";
      packageName: string;
      /** The arguments of a trial that upgrades Python too, such as `python==3.12`. */
      targets?: string[];
    }
  | { code: "resolveFindings"; hasBreakingChanges: boolean; isGate: boolean };

/** A string is a step that reads the same in every front end. */
export type NextStep = NextAction | string;

export interface NextStepFields {
  /** The terminal's wording. */
  next: string;
  /** Null if `next` applies to every front end. Absent from records that were stored without this field. */
  nextAction?: NextAction | null;
}

export function formatTerminalAction(action: NextAction): string {
  switch (action.code) {
    case "upgradePythonFirst":
      if (action.targets)
        return `Upgrade Python in the same trial with \`uptrial try ${action.targets.join(" ")}\`, or request an older version of ${action.packageName}.`;
      return `Request an older version of ${action.packageName}, or try a newer Python first with \`uptrial try python==VERSION\`.`;
    case "resolveFindings":
      return `${action.hasBreakingChanges ? "Fix" : "Revert"} each finding, or if the user approves it, ${action.isGate ? "pass its id with --approve" : "run `uptrial contract approve ID`"}.`;
    default:
      return TERMINAL_TEXTS[action.code];
  }
}

export function toNextStepFields(nextStep: NextStep): Required<NextStepFields> {
  return typeof nextStep === "string"
    ? { next: nextStep, nextAction: null }
    : { next: formatTerminalAction(nextStep), nextAction: nextStep };
}

/** Checks a stored value, which a later version may have written with a code that this one does not have. */
export function isNextAction(value: unknown): value is NextAction {
  const { code } = Object(value) as { code?: unknown };
  return (
    typeof code === "string" &&
    (Object.hasOwn(TERMINAL_TEXTS, code) || code === "upgradePythonFirst" || code === "resolveFindings")
  );
}
