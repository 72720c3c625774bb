// What the extension and its webview say to each other.
import type { Answer, Command, Decision, Event, PermissionMode } from "@harnessd/client";

/** A folder's conversation, or its work on tasks. */
export type Tab = "chat" | "run";

export type Input = Record<string, unknown>;

export interface ViewState {
  folder: string | undefined; // named only when there are several
  agent: string;
  mode: string;
  context: { label: string; title: string; nearlyFull: boolean } | undefined;
  planned: boolean; // a plan waits to be approved
  busy: boolean;
  asked: boolean; // a message would answer a question
  queued: string[]; // messages that wait for the turn to end
  waiting: Tab[]; // those with a request for the user
}

export type ToView =
  | { type: "reset"; tab: Tab; root: string; events: Event[]; earlier: boolean }
  | { type: "unavailable"; reason: string }
  | { type: "events"; events: Event[] }
  | { type: "state"; state: ViewState }
  | { type: "draft"; text: string }
  | { type: "files"; files: string[] }
  | { type: "commands"; commands: Command[] }
  | { type: "document"; text: string }
  | { type: "focus" };

export type FromView =
  | { type: "ready" | "stop" | "agent" | "mode" | "chooseFolder" | "trust" | "compact" | "files" | "commands" | "earlier" }
  | { type: "approvePlan"; permissionMode: PermissionMode }
  | { type: "tab"; tab: Tab }
  | { type: "send" | "typed"; text: string }
  | { type: "permission"; sessionId?: string; permissionId: string; decision: Decision; input?: Input; message?: string }
  | { type: "answer"; sessionId?: string; questionId: string; answers?: Answer[] }
  | { type: "diff" | "undo" | "redo" | "rewind"; sessionId?: string; iteration: number }
  | { type: "preview"; toolId: string };
