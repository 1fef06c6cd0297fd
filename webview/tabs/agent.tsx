import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import {
  formatCount,
  formatLocation,
  toPrintableText,
  type AgentRecord,
  type FixRequestRecord,
} from "../../engine/api/editor/common.js";
import { postToHost } from "../host.js";
import { Button, DefinitionList, FileLink, Output } from "../components/controls.js";
import { Explorer } from "../components/explorer.js";
import type { TreeGroup, RowAppearance } from "../components/rows.js";

const OUTCOME_APPEARANCES: Record<FixRequestRecord["outcome"], RowAppearance> = {
  edited: { icon: "sparkle", label: "Edited" },
  unchanged: { icon: "info", label: "No change needed", note: "according to the model" },
  refused: { icon: "error", level: "bad", label: "Rejected by edit validation" },
  undone: { icon: "discard", label: "Reverted", note: "the edit did not help" },
  unanswered: { icon: "warning", level: "warning", label: "No response" },
};

interface RejectionState {
  /** The paths whose edits the user rejected. */
  rejected: string[];
  isCommitted: boolean;
}

export function AgentRequests({ agent, rejected, isCommitted }: { agent: AgentRecord } & RejectionState): JSX.Element {
  const { recipient, asked: requestCount, tokens, failure, questions: requests } = agent;
  const groups = useMemo(
    () =>
      Object.entries(OUTCOME_APPEARANCES).map(([key, appearance]): TreeGroup<FixRequestRecord> => {
        return { ...appearance, key, items: requests.filter(({ outcome }) => outcome === key) };
      }),
    [requests],
  );

  return (
    <>
      <p class="banner">
        {formatCount(requestCount, "request")} sent to {toPrintableText(recipient)}:{" "}
        {formatCount(tokens.input, "token")} in, {tokens.output.toLocaleString("en-US")} out.{" "}
        {failure && <strong>{toPrintableText(failure.message)}</strong>}
      </p>
      {requests.length > 0 && (
        <Explorer
          name="responses"
          groups={groups}
          getAppearance={(request) => ({
            icon: "comment",
            label: request.symbol,
            note: formatLocation(request),
            trailingText: isRejected(request, rejected) ? "rejected" : request.cached ? "cached" : "",
          })}
          getSearchText={(request) => `${formatLocation(request)} ${request.symbol}`}
          renderDetail={(request) => (
            <AgentRequestDetail request={request} rejected={rejected} isCommitted={isCommitted} />
          )}
          onOpen={({ path, line }) => postToHost({ type: "open", path, line })}
        />
      )}
    </>
  );
}

function listEdits({ edits, proposal, path }: FixRequestRecord): NonNullable<FixRequestRecord["edits"]> {
  return edits ?? (proposal ? [{ ...proposal, path }] : []);
}

function listEditedPaths(request: FixRequestRecord): string[] {
  return request.outcome === "edited" ? [...new Set(listEdits(request).map(({ path }) => path))] : [];
}

/** A rejection applies to a whole file, so it may also come from the Edits tab or from another response. */
function isRejected(request: FixRequestRecord, rejectedPaths: string[]): boolean {
  return listEditedPaths(request).some((path) => rejectedPaths.includes(path));
}

function AgentRequestDetail({
  request,
  rejected,
  isCommitted,
}: { request: FixRequestRecord } & RejectionState): JSX.Element {
  const { reads = [], diff, refusals: validationErrors } = request;
  const edits = listEdits(request);
  const editedPaths = listEditedPaths(request);
  const hasRejection = isRejected(request, rejected);
  const toggleRejection = (): void => {
    for (const path of editedPaths) postToHost({ type: "reject", path, rejected: !hasRejection });
  };
  return (
    <>
      <div class="heading">
        <h2>{toPrintableText(request.symbol)}</h2>
        {editedPaths.length > 0 && !isCommitted && (
          <Button onClick={toggleRejection}>{hasRejection ? "Keep" : "Reject"}</Button>
        )}
      </div>
      <DefinitionList
        entries={{
          Where: <FileLink path={request.path} line={request.line} />,
          [request.kind === "repair" ? "Failing test" : "Change"]: toPrintableText(request.note),
          Outcome: OUTCOME_APPEARANCES[request.outcome].label + (hasRejection ? ", and rejected by you" : ""),
          Reads:
            reads.length > 0 &&
            reads.map(({ description, refusal }) => (
              <p>{toPrintableText(refusal ? `${description} (not sent: ${refusal})` : description)}</p>
            )),
          Edits:
            edits.length > 0 &&
            edits.map(({ path, startLine, endLine }) => (
              <p>{toPrintableText(`${path}:${startLine}${endLine > startLine ? `-${endLine}` : ""}`)}</p>
            )),
          "Model's explanation": toPrintableText(request.unchanged ?? ""),
          "Validation errors":
            validationErrors.length > 0 &&
            validationErrors.map((validationError) => <p>{toPrintableText(validationError)}</p>),
        }}
      />
      {diff ? (
        <Output label="The diff of the response" text={diff} />
      ) : (
        edits.map(({ imports, replacement }) => (
          <Output label="The proposal" text={[...imports, replacement].join("\n")} />
        ))
      )}
    </>
  );
}
