export { toErrorInfo, UptrialError, type ErrorInfo } from "../system/errors.js";
export { formatTerminalAction } from "../system/next-actions.js";
