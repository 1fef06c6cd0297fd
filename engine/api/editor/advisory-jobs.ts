import { loadProjectAndInterpreter, type EditorProject } from "../../environments/interpreters/editor-selection.js";
import { findAdvisories, getFixingVersion, SEVERITIES, type Advisory } from "../../environments/planning/advisories.js";
import { prepareAdvisoryQuery, type AdvisoryQuery } from "../../environments/planning/advisory-query.js";
import { listDeclarationLines } from "../../environments/planning/upgrade-plan.js";
import type { ManifestLine } from "../../environments/types.js";
import { formatList } from "../../system/text-format.js";
import type { JobContext } from "./jobs.js";

export interface VulnerablePackage {
  name: string;
  version: string;
  /** The lowest version that has every available fix. */
  fixedIn?: string;
  /** Most severe first. */
  advisories: Advisory[];
  declarations: ManifestLine[];
}

export interface AdvisoryReport {
  /** The names that were sent to the advisory service. */
  checkedNames: string[];
  /** Most severe first. */
  vulnerablePackages: VulnerablePackage[];
  /** Messages about the packages that were not checked. */
  notes: string[];
}

/** Sends nothing to the advisory service. */
export async function runAdvisoryQueryJob(editorProject: EditorProject): Promise<AdvisoryQuery> {
  const { project, interpreter } = await loadProjectAndInterpreter(editorProject);
  return prepareAdvisoryQuery(project, interpreter);
}

/** If a name may be private, only `confirmedNames` are sent. */
export async function runAdvisoriesJob(
  { confirmedNames, ...editorProject }: EditorProject & { confirmedNames: string[] },
  { signal }: Pick<JobContext, "signal">,
): Promise<AdvisoryReport> {
  const { project, interpreter } = await loadProjectAndInterpreter(editorProject);
  const query = await prepareAdvisoryQuery(project, interpreter);
  const versions = Object.fromEntries(
    Object.entries(query.versions).filter(([name]) => !query.needsConfirmation || confirmedNames.includes(name)),
  );
  const unconfirmedNames = Object.keys(query.versions).filter((name) => !(name in versions));
  const vulnerablePackages = [...(await findAdvisories(versions, signal))].map(([name, advisories]) => ({
    name,
    version: versions[name] ?? "",
    fixedIn: getFixingVersion(advisories),
    advisories,
    declarations: listDeclarationLines(project, name),
  }));
  const getSeverityRank = ({ advisories }: VulnerablePackage): number =>
    SEVERITIES.indexOf(advisories[0]?.severity ?? "unknown");
  const unconfirmedNote = `Not checked for advisories, because they were added after your confirmation: ${formatList(unconfirmedNames, 20)}.`;
  return {
    checkedNames: Object.keys(versions),
    vulnerablePackages: vulnerablePackages.sort(
      (a, b) => getSeverityRank(a) - getSeverityRank(b) || a.name.localeCompare(b.name),
    ),
    notes: unconfirmedNames.length > 0 ? [...query.notes, unconfirmedNote] : query.notes,
  };
}
