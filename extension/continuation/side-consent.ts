import type { TrialSide } from "../../engine/api/editor/common.js";
import type { WorkspaceProject } from "../projects/project-registry.js";
import type { Services } from "../services.js";

export const SIDE_LABELS: Record<TrialSide, string> = { before: "old version", after: "new version" };

const PROMPTS = { Rerun: "Rerun the tests of", Debug: "Debug the tests of", Terminal: "Open a terminal in a copy of" };

export function requireSideConsent(
  { consent }: Services,
  project: WorkspaceProject,
  purpose: keyof typeof PROMPTS,
  details: Record<string, string | undefined>,
): Promise<void> {
  return consent.require(project, {
    prompt: `${PROMPTS[purpose]} ${project.name}?`,
    explanation: "This installs the versions of the trial and runs the project's code, in a temporary copy.",
    details,
  });
}
