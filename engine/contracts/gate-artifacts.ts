import path from "node:path";
import { locateProject } from "../project/project.js";
import { writeFileAtomically } from "../system/files.js";
import type { ContractReport } from "./schema.js";
import { formatContractMarkdown } from "./summary.js";

/** Replaces the previous gate's artifacts with `report`, which is already redacted. Returns their directory. */
export async function saveGateArtifacts(directory: string, report: ContractReport): Promise<string> {
  const { root, folder } = await locateProject(directory);
  const artifactDirectory = path.join(root, folder, ".uptrial", "gate");
  await writeFileAtomically(path.join(artifactDirectory, "..", ".gitignore"), "*\n");
  await writeFileAtomically(path.join(artifactDirectory, "report.json"), `${JSON.stringify(report, null, 2)}\n`);
  await writeFileAtomically(path.join(artifactDirectory, "report.md"), formatContractMarkdown(report));
  return artifactDirectory;
}
