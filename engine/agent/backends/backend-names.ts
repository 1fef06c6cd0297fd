/** The backends that the engine opens itself. The editor's backend is injected by the extension. */
export const BUILT_IN_BACKENDS = ["claude", "http"] as const;

export type BuiltInBackendName = (typeof BUILT_IN_BACKENDS)[number];
