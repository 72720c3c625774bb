import * as vscode from "vscode";
import { goesOn } from "./format.js";
import type { Project } from "./project.js";
import type { Workspace } from "./workspace.js";

/** Shows the active project's progress and cost, and stands out while any agent waits for the user. */
export function showStatusBar(workspace: Workspace): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Left);
  item.name = "Harness";
  item.command = "workbench.view.extension.harness";
  const update = (): void => {
    const { active, projects } = workspace;
    if (!active) {
      item.hide();
      return;
    }
    const { status, run, conversation } = active;
    const parts = [
      projects.length > 1 ? active.folder.name : "Harness",
      status?.total && `${status.done}/${status.total}`,
      run.planningCost && `plan ${run.planningCost}`,
      run.cost && `run ${run.cost}`,
      conversation.transcript.cost && `chat ${conversation.transcript.cost}`,
    ];
    const [icon, state] = stateOf(active);
    item.text = `$(${icon}) ${parts.filter(Boolean).join(" · ")}`;
    item.tooltip = [`Harness: ${state}`, status?.next && `Next: ${status.next.title}`, active.attached && active.running && goesOn].filter(Boolean).join("\n");
    item.backgroundColor = projects.some(isWaiting) ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
    item.show();
  };
  return vscode.Disposable.from(item, workspace.onDidChange(update));
}

function isWaiting(project: Project): boolean {
  return project.run.waiting || project.conversation.transcript.waiting;
}

function stateOf(project: Project): [icon: string, state: string] {
  if (project.daemonMissing) return ["warning", "the daemon is not installed"];
  if (isWaiting(project)) return ["bell-dot", "waiting for you"];
  if (project.paused) return ["debug-pause", "paused"];
  const wait = project.status?.run?.wait;
  if (wait) return ["watch", `waiting until ${new Date(wait.until).toLocaleTimeString()}: ${wait.reason}`];
  if (project.busy) return ["sync~spin", "working"];
  return project.problems.length > 0 ? ["warning", project.problems.join("\n")] : ["checklist", "idle"];
}
