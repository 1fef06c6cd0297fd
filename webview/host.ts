import { useEffect, useState } from "preact/hooks";
import type { HostMessage, PanelMessage, PanelState } from "./protocol.js";

declare function acquireVsCodeApi(): {
  postMessage(message: PanelMessage): void;
  getState(): PanelState | undefined;
  setState(state: PanelState): void;
};

const vscodeApi = acquireVsCodeApi();

export function postToHost(message: PanelMessage): void {
  vscodeApi.postMessage(message);
}

/** Returns a function that removes the listener. */
export function addHostListener(listener: (message: HostMessage) => void): () => void {
  const handleMessage = (event: MessageEvent<HostMessage>): void => listener(event.data);
  window.addEventListener("message", handleMessage);
  return () => window.removeEventListener("message", handleMessage);
}

/** Sends `request` whenever `key` changes, and returns the message that satisfies `isResponse`. */
export function useReply<Reply extends HostMessage>(
  key: string,
  request: PanelMessage,
  isResponse: (message: HostMessage) => message is Reply,
): Reply | undefined {
  const [reply, setReply] = useState<Reply>();
  useEffect(() => {
    const removeListener = addHostListener((message) => isResponse(message) && setReply(message));
    postToHost(request);
    return removeListener;
  }, [key]);
  return reply && isResponse(reply) ? reply : undefined;
}

/** Clears the persisted state, unless `subject` is the trial or report that it belongs to. */
export function setPanelSubject(subject: PanelState["subject"]): void {
  if (subject === undefined || JSON.stringify(vscodeApi.getState()?.subject) !== JSON.stringify(subject))
    vscodeApi.setState({ subject });
}

/** Like `useState`, but survives VS Code destroying the page whenever the panel is hidden. */
export function usePersistedState<T>(name: string, initialValue: T): [T, (value: T) => void] {
  const [value, setValue] = useState(
    () => (vscodeApi.getState()?.persistedValues?.[name] as T | undefined) ?? initialValue,
  );
  const persistValue = (newValue: T): void => {
    const state = vscodeApi.getState();
    vscodeApi.setState({ ...state, persistedValues: { ...state?.persistedValues, [name]: newValue } });
    setValue(newValue);
  };
  return [value, persistValue];
}
