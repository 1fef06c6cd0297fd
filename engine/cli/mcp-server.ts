import { McpServer } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { version } from "../../package.json";
import { AGENT_TOOLS, type ToolContext } from "../api/agent-tools.js";
import { UptrialError } from "../api/errors.js";
import { formatConsentPrompt } from "./consent.js";
import { runWithProgress } from "./mcp-progress.js";

export interface McpOptions {
  repo: string;
  python?: string;
  /** The user's consent, given in the server configuration. */
  yes?: boolean;
}

const CONSENT_TIMEOUT_MILLISECONDS = 10 * 60 * 1000;

export async function serveMcp({ repo, python, yes }: McpOptions): Promise<void> {
  const server = new McpServer({ name: "uptrial", version });
  for (const { name, title, description, inputSchema, runsProjectCode, call } of AGENT_TOOLS) {
    const annotations = { readOnlyHint: !runsProjectCode };
    server.registerTool(
      name,
      { title, description, inputSchema, annotations },
      async (toolArguments, { mcpReq: request }) => {
        const { signal } = request;
        const consent: ToolContext["consent"] = (details) =>
          yes ? Promise.resolve() : requestUserConsent(server, details, signal);
        const result = await runWithProgress(request, title, (onProgress) =>
          call(toolArguments, { directory: repo, python, signal, consent, onProgress }),
        );
        return { content: [{ type: "text", text: JSON.stringify(result) }] };
      },
    );
  }
  // Closing aborts the calls in progress, so no test process outlives the client.
  process.stdin.on("end", () => void server.close());
  await server.connect(new StdioServerTransport());
}

async function requestUserConsent(
  { server }: McpServer,
  details: Record<string, string | undefined>,
  signal: AbortSignal,
): Promise<void> {
  if (!server.getClientCapabilities()?.elicitation) {
    const nextStep = "Ask the user to run it in a terminal, or to add --yes to this server's arguments.";
    throw new UptrialError(
      "no_consent",
      "This runs the project's code, and this client cannot prompt the user for consent.",
      nextStep,
    );
  }
  const elicitationRequest = {
    message: formatConsentPrompt(details),
    requestedSchema: { type: "object" as const, properties: {} },
  };
  const { action } = await server.elicitInput(elicitationRequest, { signal, timeout: CONSENT_TIMEOUT_MILLISECONDS });
  if (action !== "accept")
    throw new UptrialError(
      "no_consent",
      "The user did not consent, so nothing was run.",
      "Do not call this tool again unless the user requests it.",
    );
}
