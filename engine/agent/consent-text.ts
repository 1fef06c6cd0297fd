import { formatCount } from "../system/text-format.js";
import type { AgentRecord, FixRequestRecord } from "./record.js";

export const DEFAULT_MAX_REQUEST_COUNT = 50;
export const MAX_SENT_LINE_COUNT = 160;
export const MAX_READ_ROUND_COUNT = 4;
export const MAX_READ_ENTRY_COUNT = 8;
export const MAX_READ_LINE_COUNT = 300;

const OUTCOME_LABELS: Record<FixRequestRecord["outcome"], string> = {
  edited: "edited",
  unchanged: "unchanged",
  refused: "rejected",
  undone: "reverted",
  unanswered: "with no response",
};

/** Describes the data that will be sent to `recipient`, for the user's consent. */
export function formatAgentConsentText(recipient: string, maxRequestCount = DEFAULT_MAX_REQUEST_COUNT): string {
  return (
    `Up to ${formatCount(maxRequestCount, "request")} to ${recipient}. Each contains a file's path, its imports, up to ` +
    `${MAX_SENT_LINE_COUNT} of its lines and short excerpts of the library; for a failing test, also its name, source, error and differing values. ` +
    "The model may then search and read any tracked Python file that you have not rejected, and the library's source; " +
    "never an ignored file or an env file. Secrets are redacted."
  );
}

/** Summarizes the requests and their outcomes in one sentence. */
export function formatAgentSummary({
  recipient,
  asked: requestCount,
  tokens,
  questions: requests,
}: AgentRecord): string {
  const outcomeCounts = Object.entries(OUTCOME_LABELS).flatMap(([outcome, label]) => {
    const { length } = requests.filter((request) => request.outcome === outcome);
    return length > 0 ? [`${length} ${label}`] : [];
  });
  const cachedCount = requests.filter((request) => request.cached).length;
  const tokenCount = tokens.input + tokens.output;
  const costs = [
    tokenCount > 0 && formatCount(tokenCount, "token"),
    cachedCount > 0 && `${formatCount(cachedCount, "response")} from the cache`,
  ];
  const costSuffix = costs.some(Boolean) ? ` (${costs.filter(Boolean).join(", ")})` : "";
  return `${formatCount(requestCount, "request")} sent to ${recipient}${costSuffix}${outcomeCounts.length > 0 ? `: ${outcomeCounts.join(", ")}` : ""}.`;
}
