import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { ClientTool, EventOf } from "@harnessd/client";
import * as vscode from "vscode";
import { problems } from "./attachments.js";
import { isInside } from "./paths.js";
import type { Project } from "./project.js";

/** How long the window that began a turn has to answer, before any other does. */
const headStartMs = 2000;

/** Neovim's plugin has the same name and arguments, so either editor can answer for the other. */
const diagnostics: ClientTool = {
  name: "diagnostics",
  description: "Lists the errors and warnings that the user's editor shows in this project now. It may know only of open files, and may lag behind an edit.",
  inputSchema: { type: "object", properties: { path: { type: "string", description: "Only this file or folder." } } },
  readOnly: true,
};

export function offeredTools(): ClientTool[] | undefined {
  return vscode.workspace.getConfiguration("harness").get<boolean>("diagnosticsTool") ? [diagnostics] : undefined;
}

/** Answers a call in the project's conversation. Every window gets the event, and gets it again with the history. */
export async function answerCall({ client, conversation, folder }: Project, { sessionId, callId, name, input, addDirs }: EventOf<"tool_call_requested">): Promise<void> {
  const isOurs = offeredTools()?.some((tool) => tool.name === name);
  if (!conversation.beganTurn) {
    await sleep(headStartMs);
    if (!conversation.transcript.calls.has(callId)) return;
    if (!isOurs) {
      await client.request("tool/decline", { sessionId, callId }).catch(() => undefined); // a daemon of an earlier release lacks it
      return;
    }
  }
  if (!isOurs) {
    await client.request("tool/respond", { sessionId, callId, output: "The editor that is in use now does not have this tool.", isError: true });
    return;
  }
  const root = folder.uri.fsPath;
  const { path: only } = input as { path?: string };
  const folders = [root, ...(addDirs ?? conversation.addDirs ?? [])];
  const found = problems(folder, ({ fsPath }) => folders.some((each) => isInside(fsPath, each)) && (!only || isInside(fsPath, path.resolve(root, only))));
  await client.request("tool/respond", { sessionId, callId, output: found || "The editor shows none. It may not have checked files that are not open." });
}
