import * as vscode from "vscode";
import {
  createRefusedFailure,
  createUnreachableFailure,
  type Backend,
  type BackendResult,
  type Prompt,
} from "../../engine/api/editor/common.js";

/** Stops reading a response at this length. The engine's own limit is much lower. */
const MAX_RESPONSE_CHARACTERS = 100_000;
const JUSTIFICATION = "Uptrial requests fixes for the lines that an upgrade breaks and its rules cannot fix.";

/** Adapts a VS Code language model to the engine's `Backend` interface. */
export function createEditorBackend(model: vscode.LanguageModelChat): Backend {
  return {
    recipient: `${model.name} (${model.vendor}), through the editor`,
    async send(prompt, signal) {
      const cancellationSource = new vscode.CancellationTokenSource();
      signal.addEventListener("abort", () => cancellationSource.cancel());
      try {
        return await sendPrompt(model, prompt, cancellationSource.token);
      } catch (error) {
        signal.throwIfAborted();
        return toFailureResult(error);
      } finally {
        cancellationSource.cancel();
        cancellationSource.dispose();
      }
    },
  };
}

async function sendPrompt(
  model: vscode.LanguageModelChat,
  { system, user }: Prompt,
  token: vscode.CancellationToken,
): Promise<BackendResult> {
  // The VS Code API has no system role.
  const requestMessage = vscode.LanguageModelChatMessage.User(`${system}\n\n${user}`);
  const inputTokenCount = await model.countTokens(requestMessage, token);
  if (inputTokenCount > model.maxInputTokens)
    return createRefusedFailure("The request exceeds the model's input token limit.", "skip");
  let text = "";
  for await (const chunk of (await model.sendRequest([requestMessage], { justification: JUSTIFICATION }, token)).text) {
    text += chunk;
    if (text.length > MAX_RESPONSE_CHARACTERS) break;
  }
  return { ok: true, text, tokens: { input: inputTokenCount, output: await model.countTokens(text, token) } };
}

function toFailureResult(error: unknown): BackendResult {
  const message = error instanceof Error ? error.message : String(error);
  // Retrying does not help with missing consent, an exhausted quota or a removed model.
  const isPermanent = error instanceof vscode.LanguageModelError && error.code !== "Unknown";
  return isPermanent ? createRefusedFailure(message, "stop") : createUnreachableFailure(message, "retry");
}
