import * as vscode from "vscode";
import { formatAgentConsentText, type TrialRequest } from "../../engine/api/editor/common.js";
import type { JobOptions } from "../worker/client.js";
import { loadEngine } from "../load-engine.js";
import { requireSelection } from "../notifications.js";
import type { Services } from "../services.js";
import { createEditorBackend } from "./language-model-backend.js";

const API_KEY_SECRET_NAME = "agent key";

export interface AgentSelection {
  request: Pick<TrialRequest, "agent" | "maxAsks">;
  recipient: string;
  options: JobOptions;
}

type BackendName = NonNullable<TrialRequest["agent"]>;
type BackendOption = vscode.QuickPickItem & { backend: BackendName; model?: vscode.LanguageModelChat };

/** Selects the model backend and asks the user for consent to send code to it. Runs for every trial. */
export async function chooseAgent({ worker, context }: Services): Promise<AgentSelection> {
  const { backend, model } = await pickBackend(
    getUserSetting<BackendName>("backend") ?? (await worker.run("configuredAgent", undefined)),
  );
  const editorBackend = model && createEditorBackend(model);
  const env = backend === "http" ? await getEndpointEnvironment(context.secrets) : {};
  const recipient =
    editorBackend?.recipient ??
    (await worker
      .run("recipient", backend, { env })
      .catch((error: unknown) => rethrowWithSettingNames(error, backend)));
  const maxAsks = getUserSetting<number>("maxQuestions");

  const detail = `${formatAgentConsentText(recipient, maxAsks)}\n\nThe model only returns text. Its edits are validated, are applied in a temporary copy, and must pass your tests.`;
  requireSelection(
    await vscode.window.showInformationMessage("Send parts of your code to a model?", { modal: true, detail }, "Send"),
  );
  return {
    request: { agent: backend, maxAsks },
    recipient,
    options: { env, requestHandlers: { model: editorBackend?.send.bind(editorBackend) } },
  };
}

export async function setAgentKey(secrets: vscode.SecretStorage): Promise<void> {
  const prompt = "The API key for your OpenAI-compatible endpoint. Leave it empty to remove the one that is stored.";
  const key = requireSelection(
    await vscode.window.showInputBox({ prompt, password: true, ignoreFocusOut: true }),
  ).trim();
  await (key ? secrets.store(API_KEY_SECRET_NAME, key) : secrets.delete(API_KEY_SECRET_NAME));
}

async function pickBackend(configuredName: BackendName | undefined): Promise<BackendOption> {
  const models = configuredName === undefined || configuredName === "editor" ? await vscode.lm.selectChatModels() : [];
  const options: BackendOption[] = [
    ...models.map((model): BackendOption => ({
      label: model.name,
      description: `${model.vendor}, through the editor`,
      backend: "editor",
      model,
    })),
    { label: "Claude Code", description: "the claude executable, with your login", backend: "claude" },
    { label: "An OpenAI-compatible endpoint", description: "named in your settings", backend: "http" },
  ];
  const matchingOptions = options.filter(({ backend }) => backend === configuredName);
  if (matchingOptions[0] && matchingOptions.length === 1) return matchingOptions[0];
  const placeHolder =
    models.length > 0 ? "Pick a model backend" : "The editor has no language model. Pick a model backend";
  return requireSelection(
    await vscode.window.showQuickPick(matchingOptions.length > 0 ? matchingOptions : options, {
      title: "Fix with a model",
      placeHolder,
      ignoreFocusOut: true,
    }),
  );
}

/** The engine's next step for a missing or invalid endpoint names environment variables, which the editor sets itself. */
async function rethrowWithSettingNames(error: unknown, backend: BackendName): Promise<never> {
  const { toErrorInfo, UptrialError } = await loadEngine();
  const errorInfo = toErrorInfo(error);
  if (backend !== "http" || errorInfo?.kind !== "usage") throw error;
  throw new UptrialError(
    "usage",
    errorInfo.message,
    'Set `uptrial.agent.url` (the part before /chat/completions) and `uptrial.agent.model` in your user settings. For a key, run "Uptrial: Set the model API key".',
  );
}

async function getEndpointEnvironment(secrets: vscode.SecretStorage): Promise<NodeJS.ProcessEnv> {
  const variables = {
    UPTRIAL_AGENT_URL: getUserSetting<string>("url"),
    UPTRIAL_AGENT_MODEL: getUserSetting<string>("model"),
    UPTRIAL_AGENT_KEY: await secrets.get(API_KEY_SECRET_NAME),
  };
  return Object.fromEntries(Object.entries(variables).filter(([, value]) => value));
}

/** Reads only user-level settings, so that a workspace cannot choose where the user's code is sent. */
function getUserSetting<T>(name: string): T | undefined {
  return vscode.workspace.getConfiguration("uptrial.agent").inspect<T>(name)?.globalValue || undefined;
}
