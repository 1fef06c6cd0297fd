import { toNextStepFields, type NextStep, type NextStepFields } from "./next-actions.js";

export type ErrorKind =
  | "usage"
  | "unreadable"
  | "unknown_release"
  | "missing_git"
  | "missing_uv"
  | "missing_python"
  | "index_unreachable"
  | "no_consent"
  | "dirty_tree"
  | "refused"
  | "unscannable"
  | "storage";

/** An expected error that ends a command, with the user's next step. */
export interface ErrorInfo extends NextStepFields {
  kind: ErrorKind;
  message: string;
}

export class UptrialError extends Error {
  readonly errorInfo: ErrorInfo;

  constructor(kind: ErrorKind, message: string, nextStep: NextStep) {
    const fields = toNextStepFields(nextStep);
    super(`${message} ${fields.next}`);
    this.errorInfo = { kind, message, ...fields };
  }
}

const STORAGE_ERROR_CODES = new Set(["ENOSPC", "EDQUOT", "EROFS", "EACCES", "EPERM"]);

/** Returns undefined if `error` is an internal error. */
export function toErrorInfo(error: unknown): ErrorInfo | undefined {
  if (error instanceof UptrialError) return error.errorInfo;
  // A disposal that fails after an error wraps it in a SuppressedError, a class that Node 22 lacks.
  if (error instanceof Error && "suppressed" in error) return toErrorInfo(error.suppressed);
  if (!(error instanceof Error) || !STORAGE_ERROR_CODES.has(getErrorCode(error) ?? "")) return undefined;
  return {
    kind: "storage",
    message: `A file operation failed: ${error.message}.`,
    ...toNextStepFields({ code: "checkStorage" }),
  };
}

export function getErrorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}
