export { findInterpreter } from "../environments/interpreters/selection.js";
export { listOutdated } from "../environments/outdated.js";
export { readProjectWithConsent } from "../environments/uv/index-credentials.js";
export { prepareAdvisoryQuery, type AdvisoryQuery } from "../environments/planning/advisory-query.js";
export { groupConnected } from "../environments/planning/connected-groups.js";
export { planUpgrades, type PlannedUpgrade, type UpgradePlan } from "../environments/planning/upgrade-plan.js";
