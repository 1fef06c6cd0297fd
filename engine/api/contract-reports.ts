// Separate from contracts.ts, so that reading a report does not load the code that runs tests.
export {
  approveFinding,
  NO_CONTRACT,
  readContractHistory,
  readLastContractReport,
} from "../contracts/stored-reports.js";
export { formatContractMarkdown, formatContractText } from "../contracts/summary.js";
export { saveGateArtifacts } from "../contracts/gate-artifacts.js";
