import * as z from "zod";
import { UptrialError } from "../../system/errors.js";
import { AGENT_TOOLS } from "../agent-tools.js";
import { resolveEffectiveInterpreter, type EditorProject } from "../../environments/interpreters/editor-selection.js";
import type { JobContext } from "./jobs.js";

const TOOL_NAME_PREFIX = "uptrial_";

/** The engine's tools as package.json declares them. */
export function getToolDeclarations(): object[] {
  return AGENT_TOOLS.map(({ name, title, description, inputSchema }) => ({
    name: TOOL_NAME_PREFIX + name,
    toolReferenceName: name,
    displayName: title,
    modelDescription: description,
    canBeReferencedInPrompt: true,
    when: "isWorkspaceTrusted",
    inputSchema: { ...z.toJSONSchema(inputSchema, { io: "input" }), $schema: undefined },
  }));
}

export async function callTool(
  { name, input, ...editorProject }: EditorProject & { name: string; input: unknown },
  { signal, host }: JobContext,
): Promise<object> {
  const tool = AGENT_TOOLS.find((candidate) => TOOL_NAME_PREFIX + candidate.name === name);
  if (!tool) throw new Error(`package.json declares the tool ${name}, which the engine lacks.`);
  const { error } = tool.inputSchema.safeParse(input);
  if (error)
    throw new UptrialError("usage", z.prettifyError(error), "Call the tool again with input that fits its schema.");
  const python = await resolveEffectiveInterpreter(editorProject);
  return tool.call(input, {
    directory: editorProject.directory,
    python,
    signal,
    consent: (details) => host.consent(details, signal),
  });
}
