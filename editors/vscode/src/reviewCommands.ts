import { HarnessError, type RejectResult, type TaskInfo } from "@harnessd/client";
import * as vscode from "vscode";
import { requireSaved } from "./changes.js";
import type { Command, Target } from "./commands.js";
import type { Documents } from "./documents.js";
import { messageOf, unlinked } from "./format.js";
import { pickTask } from "./pickers.js";
import { named, wasWorked } from "./taskTree.js";

/** The commands by which the user judges a finished task. */
export function reviewCommands(documents: Documents): Record<string, Command> {
  const taskOf = async ({ project, task }: Target): Promise<TaskInfo | undefined> => task ?? pickTask(project.tasks.filter(wasWorked), "No task is finished.");
  return {
    async showTaskDiff(target) {
      const task = await taskOf(target);
      if (!task) return;
      const { title, summary, files, verification } = await target.project.client.request("tasks/diff", named(task));
      const findings = (verification?.findings ?? []).map(({ message }) => `Look: ${message}`);
      const head = [title, ...findings, summary].join("\n").trimEnd().replace(/^/gm, "# ");
      const patches = files.map(({ path, unified }) => unified || `# ${path} is too large to show\n`);
      await vscode.window.showTextDocument(documents.add(`Task ${task.id}.diff`, `${head}\n\n${patches.join("")}`));
    },
    async accept(target) {
      const task = await taskOf(target);
      if (task) await target.project.client.request("tasks/accept", named(task));
      await target.project.refresh();
    },
    async reject(target) {
      const task = await taskOf(target);
      const prompt = "What should change? Enter takes the work back with a new commit, and reopens the task.";
      const message = task && (await vscode.window.showInputBox({ title: task.title, prompt, ignoreFocusOut: true }));
      if (!task || message === undefined) return;
      const { files } = await target.project.client.request("tasks/diff", named(task));
      requireSaved(files.map((file) => vscode.Uri.joinPath(target.project.folder.uri, file.path).fsPath));
      const reject = (followUp: boolean): Promise<RejectResult> => target.project.client.request("tasks/reject", { ...named(task), message, followUp });
      const result = await reject(false).catch(async (error: unknown) => {
        if (!(error instanceof HarnessError) || error.data.reason !== "conflict" || message === "") throw error;
        const [cause = ""] = messageOf(error).split("; ");
        return (await vscode.window.showWarningMessage(unlinked(cause), "Add My Comment as a Task")) ? reject(true) : undefined;
      });
      await target.project.refresh();
      if (result) void vscode.window.showInformationMessage(unlinked(outcomeOf(result)));
    },
  };
}

function outcomeOf({ followUp, commit, builtOn, pullRequest }: RejectResult): string {
  if (followUp) return "The work stays, and your comment becomes a task.";
  return [
    "The task is open again.",
    commit ? `The commit ${commit.slice(0, 7)} takes its work back.` : "Its work was not on this branch, so nothing was taken back.",
    builtOn.length > 0 && `Built on it, and still done: ${builtOn.map(({ title }) => title).join("; ")}.`,
    pullRequest && `${pullRequest.url} still has that work.`,
  ]
    .filter(Boolean)
    .join(" ");
}
