/** The entry point of a `ParserThread`'s worker. */
import { workerData } from "node:worker_threads";
import { parseFlatTree } from "./flat-tree.js";
import { loadParser } from "./parser.js";
import { REQUEST_STATES, type ParseRequest, type ParseResponse, type ParserThreadData } from "./parser-thread.js";

const { port, states } = workerData as ParserThreadData;
const { pending, claimed, finished } = REQUEST_STATES;
const parse = await loadParser();

port.on("message", ({ id, text }: ParseRequest) => {
  if (Atomics.compareExchange(states, id, pending, claimed) !== pending) return;
  try {
    const response: ParseResponse = { id, flatTree: parseFlatTree(parse, text) };
    port.postMessage(response, [response.flatTree.records.buffer]);
  } finally {
    Atomics.store(states, id, finished);
    Atomics.notify(states, id);
  }
});
