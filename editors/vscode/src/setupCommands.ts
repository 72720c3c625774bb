import path from "node:path";
import * as vscode from "vscode";
import type { Command } from "./commands.js";
import type { ConversationView } from "./conversationView.js";
import { count, figures, unlinked } from "./format.js";
import type { Project } from "./project.js";

/** The commands that take a folder from nothing to a task list with gates. */
export function setupCommands(view: ConversationView): Record<string, Command> {
  return {
    async init({ project }) {
      const { files, gates } = await project.client.request("project/init", {});
      await project.refresh();
      const settings = files.find((file) => file.path.endsWith("ralph.toml"));
      const root = project.folder.uri.fsPath;
      if (settings) await vscode.window.showTextDocument(vscode.Uri.file(path.resolve(root, settings.kept ?? settings.path)));
      const found = gates.length > 0 ? `A task is done only if these pass: ${gates.join("; ")}.` : "No gate was found: add the commands that check the project.";
      const news = settings?.kept ? "This folder had its settings already. Gates are in [gates], and commits in git.auto_commit." : found;
      void vscode.window.showInformationMessage(unlinked(news));
    },
    async plan({ project }) {
      const goal = await vscode.window.showInputBox({ prompt: "What should be built?", placeHolder: "Leave it empty to plan from .ralph/specs", ignoreFocusOut: true });
      if (goal !== undefined) await plan(project, goal, view);
    },
    async addTask({ project }) {
      const title = await vscode.window.showInputBox({ prompt: "The task's title", ignoreFocusOut: true });
      if (!title) return;
      const { taskId } = await project.client.request("tasks/add", { title });
      if (taskId === null) void vscode.window.showInformationMessage("It is added once the attempt under way has ended.");
      await project.refresh();
    },
    async trust({ project }) {
      const { path: folder, trusted } = await project.client.request("project/trust", {});
      const [question, action] = trusted ? [`${folder} is trusted. Take that back?`, "Revoke"] : [`Trust the settings in ${folder}?`, "Trust"];
      const detail = "Trusted settings can start programs, such as hooks and MCP servers, and widen what an agent may do unasked.";
      if (!(await vscode.window.showWarningMessage(unlinked(question), { modal: true, detail }, action))) return;
      const now = await project.client.request("project/trust", { trusted: !trusted });
      if (now.trusted === trusted) throw new Error(`${folder} is still trusted, through a folder above it or its main checkout.`);
      void vscode.window.showInformationMessage(`The folder is ${now.trusted ? "trusted" : "no longer trusted"}, for the next turn or run.`);
      await project.refresh();
    },
  };
}

async function plan(project: Project, goal: string, view: ConversationView): Promise<void> {
  await project.readStatus();
  await view.reveal(project, "run");
  const progress = { location: vscode.ProgressLocation.Notification, title: "The agent is planning", cancellable: true };
  const result = await vscode.window.withProgress(progress, (_, cancel) => {
    cancel.onCancellationRequested(() => project.client.request("stop", {}));
    project.run.planning = true;
    return project.client.request("project/plan", { ...project.choice, goal }).finally(() => (project.run.planning = false));
  });
  await project.refresh();
  if (result.changed) await vscode.window.showTextDocument(vscode.Uri.file(result.path));
  const spent = figures(result);
  const news = result.changed ? `The list has ${count(result.total, "task")}. Read them, then run them.` : `The list is as it was. ${result.text}`;
  void vscode.window.showInformationMessage(unlinked(spent ? `${news} Planning took ${spent}.` : news));
}
