import * as z from "zod";
import { UptrialError } from "../../system/errors.js";
import { readAgentSettings } from "../settings.js";
import type { Backend } from "./backend.js";
import { BUILT_IN_BACKENDS, type BuiltInBackendName } from "./backend-names.js";

const BACKEND_FACTORIES: Record<BuiltInBackendName, () => Promise<Backend>> = {
  claude: async () => (await import("./claude.js")).openClaudeBackend(),
  http: async () => (await import("./http.js")).openHttpBackend(),
};

/** Reads `agent.backend` from the user's configuration. */
export async function readConfiguredBackend(): Promise<BuiltInBackendName | undefined> {
  return (await readAgentSettings({ backend: z.enum(BUILT_IN_BACKENDS) })).backend;
}

/** Sends no request. Throws `UptrialError` if the backend cannot be used. */
export async function openBackend(name: BuiltInBackendName | "editor", editorBackend?: Backend): Promise<Backend> {
  if (name !== "editor") return BACKEND_FACTORIES[name]();
  if (editorBackend) return editorBackend;
  throw new UptrialError(
    "usage",
    "The editor's language models are available only in the editor.",
    "Choose another agent.",
  );
}
