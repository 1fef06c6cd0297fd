// Custom LSP messages between the extension and its language server.
import type { FileFix, FindingRecord, FixRequest, ProjectScanConfig } from "../../engine/api/editor/common.js";

export interface Preferences {
  trusted: boolean;
  showCodeLenses: boolean;
}

export interface FindingCounts {
  directory: string;
  /** The finding count of each library. */
  byLibrary: Record<string, number>;
  /** A digest of the findings' locations, which can change while every count stays the same. */
  digest?: string;
  /** Why the project could not be read. */
  errorMessage?: string;
}

/** In an open notebook, `cell` is set and the range is relative to that cell. */
export interface ListedFinding extends FindingRecord {
  cell?: { uri: string; index: number };
}

/** The argument of `uptrial.showTests`, which shows the tests that regressed at the location `at`. */
export interface ShowTestsArguments {
  directory: string;
  id: string;
  at: string;
  tests: string[];
}

/** The argument of `uptrial.showChange`, which shows a behavior change of the trial `id`. */
export interface ShowChangeArguments {
  directory: string;
  id: string;
  changeId: string;
}

/** The handler signature of each request, by method name. */
export interface ServerRequests {
  "uptrial/watch": (parameters: { projects: ProjectScanConfig[]; preferences: Preferences }) => void;
  "uptrial/places": (parameters: { directory: string; library: string }) => ListedFinding[];
  "uptrial/fix": (parameters: FixRequest) => FileFix[];
}

export type RequestParameters<Method extends keyof ServerRequests> = Parameters<ServerRequests[Method]>[0];
export type RequestResult<Method extends keyof ServerRequests> = ReturnType<ServerRequests[Method]>;

/** A notification from the server, with a `FindingCounts` payload. */
export const COUNTS_NOTIFICATION = "uptrial/counts";
