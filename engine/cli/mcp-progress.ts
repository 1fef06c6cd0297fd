import type { ServerContext } from "@modelcontextprotocol/server";

type RequestContext = Pick<ServerContext["mcpReq"], "_meta" | "notify">;

const HEARTBEAT_MILLISECONDS = 5000;

/**
 * Runs `operation` and sends a progress notification for each step, and periodically within a step: clients cancel a
 * request after 60 s without one. A request without a progress token gets none.
 */
export async function runWithProgress<T>(
  { _meta, notify }: RequestContext,
  title: string,
  operation: (onProgress: (step: string) => void) => Promise<T>,
  heartbeatMilliseconds = HEARTBEAT_MILLISECONDS,
): Promise<T> {
  const progressToken = _meta?.progressToken;
  if (progressToken === undefined) return operation(() => undefined);
  let message = title;
  let notificationCount = 0;
  const sendProgress = (): void => {
    // The protocol requires `progress` to increase with every notification.
    const params = { progressToken, progress: ++notificationCount, message };
    // Sending fails only once the transport is closed, which also aborts the request.
    notify({ method: "notifications/progress", params }).catch(() => undefined);
  };
  sendProgress();
  const heartbeat = setInterval(sendProgress, heartbeatMilliseconds);
  try {
    return await operation((step) => {
      if (step === message) return;
      message = step;
      sendProgress();
    });
  } finally {
    clearInterval(heartbeat);
  }
}
