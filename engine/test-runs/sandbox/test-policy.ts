import path from "node:path";
import type { SandboxPolicy } from "../../system/sandbox/types.js";
import type { PreparedWorkspace } from "../../workspace/test-workspace.js";
import type { TestCommand } from "../command/test-command.js";

/** The policy for tests, and for other commands that run in their copy and environment. */
export function getTestPolicy(
  { copy, environment, sandbox }: Pick<PreparedWorkspace, "copy" | "environment" | "sandbox">,
  command: TestCommand,
): SandboxPolicy {
  return {
    sandbox,
    // Settings such as Django's MEDIA_ROOT often name a sibling of the repository.
    writablePaths: [
      path.dirname(copy.root),
      ...(environment.basePython ? [path.dirname(environment.scriptsDirectory)] : []),
    ],
    explicitVariables: [...Object.keys(command.variables), ...Object.keys(copy.source.variables)],
  };
}
