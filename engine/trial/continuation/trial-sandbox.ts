import type { Project } from "../../project/project.js";
import { getStricterPreference } from "../../system/sandbox/sandbox.js";
import type { Sandbox } from "../../system/sandbox/types.js";
import { openProjectSandbox } from "../../workspace/project-sandbox.js";
import type { SourceTree } from "../../workspace/source-tree.js";
import type { TrialBase } from "./base.js";

/** A change cannot loosen the sandbox that it is tested in, so with a base it can only select a stricter mode. */
export function openTrialSandbox(
  source: SourceTree,
  { settings }: Project,
  base: Pick<TrialBase, "source" | "project"> | undefined,
): Promise<Sandbox> {
  if (!base) return openProjectSandbox(source, settings);
  const baseSettings = base.project.settings;
  const sandbox = getStricterPreference(settings.sandbox, baseSettings.sandbox);
  return openProjectSandbox(base.source, { ...baseSettings, sandbox });
}
