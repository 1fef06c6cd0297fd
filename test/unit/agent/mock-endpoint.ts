import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

type Handler = (response: ServerResponse, call: RecordedRequest) => void;
type RecordedRequest = { url: string; headers: IncomingMessage["headers"]; body: ReturnType<typeof JSON.parse> };

/** Starts a mock model endpoint on loopback. It uses `handlers` in order, and then repeats the last one. */
export async function startEndpoint(...handlers: Handler[]) {
  const calls: RecordedRequest[] = [];
  const server = createServer(async (request, response) => {
    const call = { url: request.url!, headers: request.headers, body: await json(request) };
    handlers[Math.min(calls.push(call), handlers.length) - 1](response, call);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    calls,
    stop() {
      server.close();
      server.closeAllConnections();
    },
  };
}

export function respondWith(content: unknown): Handler {
  const usage = { prompt_tokens: 7, completion_tokens: 3 };
  return (response) => response.end(JSON.stringify({ choices: [{ message: { content } }], usage }));
}

export function respondWithError(status: number, headers = {}, message = "No."): Handler {
  return (response) => response.writeHead(status, headers).end(JSON.stringify({ error: { message } }));
}
