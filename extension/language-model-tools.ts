import * as vscode from "vscode";
import { toAbortSignal } from "./worker/protocol.js";
import { getSelectedInterpreter } from "./projects/python-extension.js";
import type { Services } from "./services.js";

/** `npm run tools` writes these into package.json from the engine's definitions. */
interface ToolDeclaration {
  name: string;
  displayName: string;
}

/** Offers the engine's tools to the editor's coding agents. */
export function registerLanguageModelTools(services: Services): void {
  const { context } = services;
  const manifest = context.extension.packageJSON as { contributes: { languageModelTools: ToolDeclaration[] } };
  for (const declaration of manifest.contributes.languageModelTools) {
    const tool: vscode.LanguageModelTool<unknown> = {
      prepareInvocation: () => ({ invocationMessage: declaration.displayName }),
      invoke: ({ input }, token) => invokeTool(services, declaration, input, token),
    };
    context.subscriptions.push(vscode.lm.registerTool(declaration.name, tool));
  }
}

/** Asks for consent in Uptrial's own dialog, because an agent can be configured to auto-approve tool calls. */
async function invokeTool(
  { projects, worker, consent, history, notifier }: Services,
  { name, displayName }: ToolDeclaration,
  input: unknown,
  token: vscode.CancellationToken,
): Promise<vscode.LanguageModelToolResult> {
  try {
    const project = await projects.choose();
    const prompt = `An agent wants to run the tests of ${project.name}. Allow it?`;
    const explanation = `${displayName}. This installs the project's dependencies and runs its code, in a temporary copy.`;
    const toolCall = { name, input, directory: project.directory, selected: await getSelectedInterpreter(project) };
    const result = await worker.run("tool", toolCall, {
      signal: toAbortSignal(token),
      requestHandlers: { consent: (details) => consent.require(project, { prompt, explanation, details }) },
    });
    history.invalidate(project);
    return new vscode.LanguageModelToolResult([new vscode.LanguageModelTextPart(JSON.stringify(result))]);
  } catch (error) {
    if (error instanceof vscode.CancellationError)
      throw new Error("The user declined, and nothing ran. Ask them how to proceed.", { cause: error });
    const { message, next } = await notifier.toDisplayError(error);
    throw new Error(`${message} ${next}`, { cause: error });
  }
}
