import iconv from "iconv-lite";
import { decodeFile, type DecodedFile } from "../../system/encoding.js";

const CODING_LINE = /^(?:[ \t\f]*(?:#.*)?\r?\n)??[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)/;

/** Reads Python source in the encoding that its first two lines declare (PEP 263). */
export function decodeSource(bytes: Uint8Array): DecodedFile {
  const declaredEncoding = CODING_LINE.exec(Buffer.from(bytes.subarray(0, 400)).toString("latin1"))?.[1];
  return decodeFile(bytes, declaredEncoding && iconv.encodingExists(declaredEncoding) ? declaredEncoding : undefined);
}

/** Whether a path, with `/`, is a test, its configuration or one of its helpers. */
export function isTestPath(path: string): boolean {
  return /(?:^|\/)(?:tests?\/|(?:test_[^/]*|[^/]*_test|tests?|conftest)\.py$)/.test(path);
}
