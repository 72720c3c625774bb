import path from "node:path";
import type { EventOf } from "@harnessd/client";
import * as vscode from "vscode";
import { problemsOf } from "./attachments.js";
import type { Changes, Turn } from "./changes.js";
import type { Command, Target } from "./commands.js";
import type { ConversationView } from "./conversationView.js";
import { unlinked } from "./format.js";
import { askForJson } from "./jsonAnswer.js";
import { chooseAgentAndModel, chooseEffort, chooseMode, pickAgent, pickImport } from "./pickers.js";
import type { Project } from "./project.js";
import { pickSession, rename } from "./sessionPicker.js";
import { showTerminal } from "./terminal.js";

/** The commands about a conversation and its turns. */
export function conversationCommands(view: ConversationView, changes: Changes): Record<string, Command> {
  const turnOf = ({ project, turn }: Target): Omit<Turn, "project"> => {
    const last = project.transcript(view.tab).events.findLast((event): event is EventOf<"iteration_started"> => event.type === "iteration_started" && event.seq !== undefined);
    const chosen = turn ?? last;
    if (!chosen) throw new Error("There has been no turn yet.");
    return { sessionId: chosen.sessionId, iteration: chosen.iteration };
  };
  const moveTo = async (project: Project, sessionId: string): Promise<void> => {
    await view.reveal(project, "chat", true);
    await project.switchConversation(sessionId);
  };
  /** A session that has just been made is put away, and then taken up with its history as any other is. */
  const moveToNew = async (project: Project, sessionId: string | undefined): Promise<void> => {
    if (sessionId === undefined) return;
    await project.client.request("session/close", { sessionId });
    await moveTo(project, sessionId);
  };
  return {
    ask: ({ project }) => view.reveal(project, "chat", true),
    askForJson: ({ project }) => askForJson(project, view),
    async clear({ project }) {
      if (!(await mayLeave(project))) return;
      await project.switchConversation();
      await view.reveal(project, "chat", true);
    },
    async addFolders({ project }) {
      const options = { title: "Folders in which the agent may work too", defaultUri: project.folder.uri };
      const folders = await vscode.window.showOpenDialog({ ...options, canSelectFiles: false, canSelectFolders: true, canSelectMany: true });
      if (!folders || !(await mayLeave(project))) return;
      await project.switchConversation();
      project.conversation.addDirs = folders.map(({ fsPath }) => fsPath);
      await view.reveal(project, "chat", true);
      void vscode.window.showInformationMessage(unlinked(`In this conversation the agent may also work in ${project.conversation.addDirs.join(", ")}.`));
    },
    async resumeConversation({ project }) {
      const sessionId = await pickSession(project);
      if (sessionId !== undefined && (await mayLeave(project))) await moveTo(project, sessionId);
    },
    async forkConversation({ project }) {
      if (project.conversation.transcript.busy) throw new Error("A conversation can be copied between turns: wait for this one, or stop it.");
      await moveToNew(project, (await project.client.request("session/open", { resume: sessionOf(project), fork: true })).sessionId);
    },
    async importConversation({ project }) {
      if (await mayLeave(project)) await moveToNew(project, await pickImport(project));
    },
    renameConversation: ({ project }) => rename(project, sessionOf(project)),
    async compact({ project }) {
      sessionOf(project);
      const instructions = await vscode.window.showInputBox({ prompt: "Enter has the agent sum up the conversation. What should it keep?", ignoreFocusOut: true });
      if (instructions !== undefined) await view.send(project, `/compact ${instructions}`);
    },
    approvePlan: ({ project }) => project.client.request("plan/approve", { sessionId: sessionOf(project) }),
    rewind: ({ project }) => changes.rewind(project, { sessionId: sessionOf(project) }),
    diffAll: ({ project }) => changes.showAll(project, sessionOf(project)),
    effort: ({ project }) => chooseEffort(project),
    async askAboutSelection({ project }) {
      const editor = vscode.window.activeTextEditor;
      if (!editor || editor.selection.isEmpty) throw new Error("Select some text first.");
      const { document, selection } = editor;
      const { start, end } = selection;
      const range = { startLine: start.line + 1, endLine: end.character === 0 ? end.line : end.line + 1 };
      const file = document.uri.scheme === "file" ? path.relative(project.folder.uri.fsPath, document.fileName) : undefined;
      const attachment = { type: "text", text: document.getText(selection), path: file, range } as const;
      const question = await vscode.window.showInputBox({ prompt: "Ask about the selection", placeHolder: "Explain this.", ignoreFocusOut: true });
      if (question === undefined) return;
      await view.reveal(project, "chat");
      await view.send(project, question.trim() || "Explain this.", [attachment, ...problemsOf(project.folder, document.fileName)]);
    },
    agent: ({ project }) => chooseAgentAndModel(project),
    mode: ({ project }) => chooseMode(project),
    diff: (target) => changes.show(target.project, turnOf(target)),
    undo: (target) => changes.restore(target.project, "undo", turnOf(target)),
    redo: (target) => changes.restore(target.project, "redo", turnOf(target)),
    async openTerminal({ project }) {
      const agent = (await pickAgent(project, ({ transports }) => transports.includes("pty")))?.name;
      if (agent === undefined) return;
      const model = project.choice.agent === agent ? project.choice.model : undefined;
      showTerminal(project, agent, (client, cols, rows) =>
        client.request("session/open", { agent, model, transport: "pty", events: ["neutral", "lines"], cols, rows }),
      );
    },
  };
}

function sessionOf({ conversation }: Project): string {
  if (conversation.sessionId === undefined) throw new Error("There has been no turn yet.");
  return conversation.sessionId;
}

/** Asks before a conversation is put away in the middle of a turn. */
async function mayLeave({ conversation }: Project): Promise<boolean> {
  if (!conversation.transcript.busy) return true;
  const detail = "What it has changed so far stays, and the conversation can be resumed.";
  return (await vscode.window.showWarningMessage("The agent is still at work. Stop it?", { modal: true, detail }, "Stop It")) !== undefined;
}
