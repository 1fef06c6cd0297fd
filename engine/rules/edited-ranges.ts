import type { TextEdit } from "../system/text-edits.js";

/**
 * The offsets that the edits of one text occupy; an insertion occupies its start offset. Each operation takes time
 * proportional to the length of its edit, whatever the number of edits.
 */
export class EditedRanges {
  private readonly isOccupied: Uint8Array;

  constructor(textLength: number) {
    this.isOccupied = new Uint8Array(textLength + 1);
  }

  add(edit: TextEdit): void {
    this.getOffsets(edit).fill(1);
  }

  overlaps(edit: TextEdit): boolean {
    return this.getOffsets(edit).includes(1);
  }

  private getOffsets({ start, end }: TextEdit): Uint8Array {
    return this.isOccupied.subarray(start, Math.max(end, start + 1));
  }
}
