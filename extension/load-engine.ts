export function loadEngine(): Promise<typeof import("../engine/api/editor/host.js")> {
  return import("../engine/api/editor/host.js");
}
