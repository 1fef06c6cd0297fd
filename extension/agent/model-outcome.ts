import { formatCount, formatLocation, truncateText, type TrialRecord } from "../../engine/api/editor/common.js";

const MAX_EXPLANATION_LENGTH = 200;

/** Returns the sentences that explain why the model did not make `trial` pass. */
export function describeModelOutcome({ verdict, agent }: Pick<TrialRecord, "verdict" | "agent">): string[] {
  if (!agent || verdict === "pass") return [];
  const declinedRequest = agent.questions.find(({ outcome }) => outcome === "unchanged");
  const rejectedCount = agent.questions.filter(({ outcome }) => outcome === "refused").length;
  return [
    agent.failure && `The request to the model failed: ${formatExplanation(agent.failure.message)}`,
    declinedRequest &&
      `The model proposed no edit for ${formatLocation(declinedRequest)}: ${formatExplanation(declinedRequest.unchanged || "It gave no reason")}`,
    rejectedCount > 0 && `Edit validation rejected the model's response to ${formatCount(rejectedCount, "request")}.`,
  ].filter((sentence) => typeof sentence === "string");
}

function formatExplanation(text: string): string {
  return truncateText(text.trim().replace(/\s+/g, " "), MAX_EXPLANATION_LENGTH).replace(/[^.!?…]$/, "$&.");
}
