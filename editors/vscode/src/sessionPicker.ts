import type { SessionInfo } from "@harnessd/client";
import * as vscode from "vscode";
import { reporting } from "./errors.js";
import type { Project } from "./project.js";

const searchDelayMs = 200;
const renameButton = { iconPath: new vscode.ThemeIcon("edit"), tooltip: "Rename" };

interface Item extends vscode.QuickPickItem {
  sessionId: string;
}

/** Picks one of a folder's other conversations. What is typed is also searched for in their messages. */
export function pickSession(project: Project): Promise<string | undefined> {
  const { client, folder, conversation } = project;
  const picker = Object.assign(vscode.window.createQuickPick<Item>(), { placeholder: "Conversation to resume", ignoreFocusOut: true, busy: true });
  const list = async (query: string): Promise<SessionInfo[]> => {
    const { sessions } = await client.request("session/list", { cwd: folder.uri.fsPath, query });
    return sessions.filter(({ sessionId, state, title }) => state !== "elsewhere" && title !== "" && sessionId !== conversation.sessionId);
  };
  const all = list("");
  const search = async (): Promise<void> => {
    const query = picker.value;
    const inMessages = new Map((query.trim() ? await list(query.trim()) : []).map(({ sessionId, match }) => [sessionId, match]));
    const items = (await all).map((session) => itemOf(session, inMessages.get(session.sessionId)));
    if (picker.value === query && JSON.stringify(items) !== JSON.stringify(picker.items)) Object.assign(picker, { items });
    picker.busy = false;
  };
  let timer: NodeJS.Timeout | undefined;
  picker.onDidChangeValue(() => {
    clearTimeout(timer);
    timer = setTimeout(() => void reporting(search), searchDelayMs);
  });
  picker.show();
  void reporting(search);
  return new Promise<string | undefined>((resolve) => {
    picker.onDidAccept(() => resolve(picker.selectedItems[0]?.sessionId));
    const hidden = picker.onDidHide(() => resolve(undefined));
    picker.onDidTriggerItemButton(({ item }) => {
      hidden.dispose(); // the box for the title takes this one's place
      resolve(rename(project, item.sessionId, item.label).then(() => pickSession(project)));
    });
  }).finally(() => {
    clearTimeout(timer);
    picker.dispose();
  });
}

function itemOf({ sessionId, title, agent, updatedAt, parentId }: SessionInfo, match: string | undefined): Item {
  const description = [parentId && "a fork", agent, new Date(updatedAt).toLocaleString()].filter(Boolean).join(" · ");
  return { sessionId, label: title, description, detail: match, alwaysShow: match !== undefined, buttons: [renameButton] };
}

export async function rename({ client }: Project, sessionId: string, value?: string): Promise<void> {
  const title = await vscode.window.showInputBox({ prompt: "The conversation's title", value, ignoreFocusOut: true });
  if (title) await client.request("session/rename", { sessionId, title });
}
