import { EventReader } from "../results/probe-events.js";
import { valuesEventSchema, type Recording } from "./recording-schema.js";

/** Beyond this size, a test's digests are stored only for the functions that few tests have recorded. */
const MAX_DIGEST_CHARACTERS = 16_000_000;
const MIN_TESTS_PER_FUNCTION = 20;

/** Reads the probe's value logs in `directory`. The test ids are as the probe reported them. */
export function readRecording(directory: string, redactSymbol: (text: string) => string): Recording {
  const functions = new Map<string, { index: number; testCount: number }>();
  const tests = new Map<string, Recording["tests"][number]>();
  let [skippedCount, characterCount] = [0, 0];
  const reader = new EventReader(directory, valuesEventSchema, (_process, event) => {
    const { id, digests, calls } = event;
    let { isSampled } = event;
    skippedCount += event.skipped;
    const pairs = Object.entries(digests).flatMap(([name, digest]) => {
      const entry = functions.get(name) ?? { index: functions.size, testCount: 0 };
      functions.set(name, entry);
      if (++entry.testCount <= MIN_TESTS_PER_FUNCTION || characterCount < MAX_DIGEST_CHARACTERS)
        return `${entry.index}:${digest}`;
      isSampled = true;
      return [];
    });
    const text = pairs.join(" ");
    characterCount += text.length;
    const redactedCalls = calls.map((call) => ({ ...call, function: redactSymbol(call.function) }));
    tests.set(id, {
      id,
      digests: text,
      ...(isSampled && { isSampled }),
      ...(calls.length > 0 && { calls: redactedCalls }),
    });
  });
  reader.readNewEvents("values");
  return { functions: [...functions.keys()].map(redactSymbol), tests: [...tests.values()], skippedCount };
}

/** The digests of one test by function. */
export function parseDigests({ functions }: Recording, digests: string): Map<string, string> {
  const pairs = digests ? digests.split(" ").map((pair) => pair.split(":")) : [];
  return new Map(pairs.map(([index, digest = ""]) => [functions[Number(index)] ?? "", digest]));
}

export function splitFunctionName(name: string): { path: string; symbol: string } {
  const index = name.indexOf("::");
  return { path: name.slice(0, index), symbol: name.slice(index + 2) };
}
