import { MessageChannel, receiveMessageOnPort, Worker, type MessagePort } from "node:worker_threads";
import { getAssetPath } from "../../system/paths.js";
import type { FlatTree } from "./flat-tree.js";

/** The state of a request, in shared memory. The thread that changes it from `pending` parses the text. */
export const REQUEST_STATES = { pending: 0, claimed: 1, finished: 2 };

export interface ParserThreadData {
  port: MessagePort;
  /** Indexed by request id. */
  states: Int32Array;
}

export interface ParseRequest {
  id: number;
  text: string;
}

export interface ParseResponse {
  id: number;
  flatTree: FlatTree;
}

/** Exceeded only if the worker thread died during a parse. */
const RESPONSE_TIMEOUT_MILLISECONDS = 10_000;
/** The thread keeps nothing on its heap, so the default young generation would only add to peak memory. */
const RESOURCE_LIMITS = { maxYoungGenerationSizeMb: 6 };

/**
 * Parses texts on a worker thread, for a synchronous caller. The caller parses whatever has no response, so a thread
 * that is slow or fails to start never changes a result.
 */
export class ParserThread {
  private readonly channel = new MessageChannel();
  private readonly states: Int32Array;
  private readonly worker: Worker;

  /** Request ids must be less than `requestCount`. */
  constructor(requestCount: number) {
    this.states = new Int32Array(new SharedArrayBuffer(requestCount * Int32Array.BYTES_PER_ELEMENT));
    const workerData: ParserThreadData = { port: this.channel.port2, states: this.states };
    const options = { workerData, transferList: [workerData.port], execArgv: [], resourceLimits: RESOURCE_LIMITS };
    this.worker = new Worker(getAssetPath("parser-thread.js"), options).on("error", () => undefined);
    this.worker.unref();
  }

  sendRequest(request: ParseRequest): void {
    this.channel.port1.postMessage(request);
  }

  /** Cancels the request `id`, or waits for its response if the thread has already started on it. */
  settleRequest(id: number): void {
    const { pending, claimed, finished } = REQUEST_STATES;
    if (Atomics.compareExchange(this.states, id, pending, finished) === claimed)
      Atomics.wait(this.states, id, claimed, RESPONSE_TIMEOUT_MILLISECONDS);
  }

  /** Yields the responses that have arrived since the last call. */
  *receiveResponses(): Generator<ParseResponse> {
    const { port1: port } = this.channel;
    for (let received = receiveMessageOnPort(port); received; received = receiveMessageOnPort(port))
      yield received.message as ParseResponse;
  }

  close(): void {
    this.channel.port1.close();
    void this.worker.terminate();
  }
}
