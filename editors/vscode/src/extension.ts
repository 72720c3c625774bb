import * as vscode from "vscode";
import { Changes } from "./changes.js";
import { registerCommands } from "./commands.js";
import { conversationCommands } from "./conversationCommands.js";
import { ConversationView } from "./conversationView.js";
import { Documents } from "./documents.js";
import { pickProject } from "./pickers.js";
import { reviewCommands } from "./reviewCommands.js";
import { setupCommands } from "./setupCommands.js";
import { showStatusBar } from "./statusBar.js";
import { taskCommands } from "./taskCommands.js";
import { showTaskTree } from "./taskTree.js";
import { closeTerminals } from "./terminal.js";
import { Workspace } from "./workspace.js";

let current: Workspace | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const workspace = (current = new Workspace(context));
  const changes = new Changes();
  const documents = new Documents("harness");
  const view = new ConversationView(context, workspace, changes);
  context.subscriptions.push(
    changes,
    documents,
    showTaskTree(workspace),
    showStatusBar(workspace),
    vscode.commands.registerCommand("harness.showLog", () => workspace.log.show()),
    ...registerCommands(workspace, {
      ...setupCommands(view),
      ...taskCommands(view, documents, context.extensionUri),
      ...reviewCommands(documents),
      ...conversationCommands(view, changes),
      refresh: () => Promise.all(workspace.projects.map((project) => project.refresh())),
      chooseFolder: async ({ project }) => workspace.activate((await pickProject(workspace.projects)) ?? project),
    }),
  );
}

/** Stops every daemon, and so all work that is not in a lasting host. If the editor dies instead, the daemons see their pipes close. */
export async function deactivate(): Promise<void> {
  await closeTerminals();
  await current?.close();
}
