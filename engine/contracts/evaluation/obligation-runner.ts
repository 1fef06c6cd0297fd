import path from "node:path";
import { createCommandFromArgv, type TestCommand } from "../../test-runs/command/test-command.js";
import type { TestRun } from "../../test-runs/types.js";
import { runTests, type RunRequest } from "../../test-runs/run.js";
import { parseSetupCommand } from "../../test-runs/command/setup-command.js";
import type { ContractWorkspace } from "../contract-workspace.js";
import type { LockedObligation, Revision } from "../schema.js";

/** A full run of the unmodified copy, which need not be repeated. */
export interface ReusableRun {
  command: TestCommand;
  run: TestRun;
}

/** Runs the commands of one revision's obligations. */
export class ObligationRunner {
  constructor(
    private readonly workspace: ContractWorkspace,
    private readonly revision: Pick<Revision, "suite" | "settings">,
    private readonly reusableRun?: ReusableRun,
  ) {}

  run(obligation: LockedObligation, step: string, testIds?: string[]): Promise<TestRun> {
    return runTests({ ...this.createRunRequest(obligation, step), only: testIds });
  }

  /** Runs the obligation on the copy without an overlay, or returns `reusableRun` if its command is the same. */
  async runOrReuse(obligation: LockedObligation, step: string): Promise<TestRun> {
    const { reusableRun } = this;
    return reusableRun && isSameArgv(reusableRun.command.argv, obligation.command)
      ? reusableRun.run
      : this.run(obligation, step);
  }

  createRunRequest(obligation: LockedObligation, step: string): RunRequest {
    const { onProgress } = this.workspace;
    onProgress?.({ step });
    const command = this.resolveCommand(obligation);
    const reportProgress = (done: number, total: number | null): void => onProgress?.({ step, done, total });
    const setupCommand = parseSetupCommand(this.revision.settings.setupCommand);
    return { ...this.workspace, command, setupCommand, onProgress: reportProgress };
  }

  private resolveCommand({ command, protected: protectedPath }: LockedObligation): TestCommand {
    if (isSameArgv(command, this.revision.suite.argv)) return this.revision.suite;
    const argv = command.map((argument) =>
      argument.replaceAll("{protected}", () => path.join(this.workspace.copy.root, protectedPath ?? "")),
    );
    return { ...createCommandFromArgv(argv), variables: this.revision.suite.variables };
  }
}

function isSameArgv(left: readonly string[], right: readonly string[]): boolean {
  return JSON.stringify(left) === JSON.stringify(right);
}
