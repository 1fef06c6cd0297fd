import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import iconv from "iconv-lite";

export interface DecodedFile {
  /** Without the byte order mark, as an editor shows it. Line endings are unchanged. */
  text: string;
  /** Encodes `text` in the file's encoding. Returns undefined if the original or the new text does not round-trip. */
  encode: (text: string) => Buffer | undefined;
}

/** Decodes `bytes` by their byte order mark, or else as `declaredEncoding`, which iconv must support. */
export function decodeFile(bytes: Uint8Array, declaredEncoding = "utf-8"): DecodedFile {
  const bomEncoding = getBOMEncoding(bytes);
  const encoding = bomEncoding ?? declaredEncoding;
  const decodeBytes = (content: Uint8Array): string => iconv.decode(content, encoding);
  const encodeText = (text: string): Buffer =>
    Buffer.from(iconv.encode(text, encoding, { addBOM: bomEncoding !== null }));
  const text = decodeBytes(bytes);
  return {
    text,
    encode(newText) {
      const newBytes = encodeText(newText);
      return encodeText(text).equals(bytes) && decodeBytes(newBytes) === newText ? newBytes : undefined;
    },
  };
}
