import { formatNumber } from "../../system/text-format.js";

const HEAD_BYTES = 128 * 1024;
const TAIL_BYTES = 384 * 1024;

/** Keeps the start and the end of a stream of any length. */
export class BoundedOutput {
  private readonly head: Buffer[] = [];
  private readonly tail: Buffer[] = [];
  private headBytes = 0;
  private tailBytes = 0;
  private droppedBytes = 0;

  append(chunk: Buffer): void {
    if (this.headBytes < HEAD_BYTES) {
      this.head.push(chunk);
      this.headBytes += chunk.length;
      return;
    }
    this.tail.push(chunk);
    this.tailBytes += chunk.length;
    if (this.tailBytes < 2 * TAIL_BYTES) return;
    const retainedTail = Buffer.concat(this.tail.splice(0)).subarray(-TAIL_BYTES);
    this.droppedBytes += this.tailBytes - TAIL_BYTES;
    this.tail.push(retainedTail);
    this.tailBytes = TAIL_BYTES;
  }

  /** Truncates at line boundaries, because a partial secret would not be recognized and redacted. */
  toString(): string {
    if (this.droppedBytes === 0) return Buffer.concat([...this.head, ...this.tail]).toString();
    const [head, tail] = [Buffer.concat(this.head).toString(), Buffer.concat(this.tail).toString()];
    const note = `[about ${formatNumber(this.droppedBytes)} bytes omitted]`;
    return `${head.slice(0, head.lastIndexOf("\n") + 1)}${note}${tail.includes("\n") ? tail.slice(tail.indexOf("\n")) : ""}`;
  }
}
