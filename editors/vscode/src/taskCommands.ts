import { stripVTControlCharacters } from "node:util";
import type { TaskInfo } from "@harnessd/client";
import * as vscode from "vscode";
import type { Command } from "./commands.js";
import type { ConversationView } from "./conversationView.js";
import type { Documents } from "./documents.js";
import { count, goesOn, unlinked } from "./format.js";
import { showMarkdown } from "./page.js";
import { pickTask } from "./pickers.js";
import type { Project } from "./project.js";
import { hasFailed, named } from "./taskTree.js";

/** The commands about the task list. */
export function taskCommands(view: ConversationView, documents: Documents, root: vscode.Uri): Record<string, Command> {
  return {
    async run({ project }) {
      const { interruptedRun } = await project.readStatus();
      if (!(await hasSavedList(project))) return;
      const resume = interruptedRun ? await askToResume(interruptedRun.iterations) : false;
      if (resume === undefined) return;
      const budgetUsd = vscode.workspace.getConfiguration("harness", project.folder).get<number | null>("budgetUsd") ?? undefined;
      await project.client.request("run", resume ? { resume } : { ...project.choice, budgetUsd });
      // The editor lets an extension say nothing while its window closes, so this is said now.
      if (project.attached) void vscode.window.showInformationMessage(goesOn);
      await view.reveal(project, "run");
    },
    async step({ project, task }) {
      await project.readStatus();
      if (!(await hasSavedList(project))) return;
      // The button in the tree's title is given whichever row was last clicked.
      const taskId = project.tasks.find(({ id, state }) => id === task?.id && state === "open")?.id;
      await Promise.all([view.reveal(project, "run"), project.client.request("step", { ...project.choice, taskId })]);
    },
    pause: ({ project }) => project.control("pause"),
    resume: ({ project }) => project.control("resume"),
    stop: ({ project }) => Promise.all([project.control("stop"), project.conversation.stop()]),
    stopRun: ({ project }) => project.control("stop"),
    async unblock({ project, task }) {
      task ??= await pickTask(project.tasks.filter(({ state }) => state === "blocked" || state === "waiting"), "No task is blocked or waiting.");
      const message = task?.state === "waiting" ? await askForAnswer(task) : "";
      if (task && message !== undefined) await project.client.request("tasks/unblock", { ...named(task), message });
      await project.refresh();
    },
    async showGateOutput({ project, task }) {
      task ??= await pickTask(project.tasks.filter(hasFailed), "No task has failed.");
      if (task) await vscode.window.showTextDocument(documents.add(`Task ${task.id} gates.log`, gateOutput(task)));
    },
    async report({ project }) {
      const { markdown } = await project.client.request("run/report", {});
      showMarkdown("Report", markdown, root);
    },
  };
}

/** Has the list saved before any task is ticked in it, since saving it later would take the ticks away again. */
async function hasSavedList(project: Project): Promise<boolean> {
  const list = project.unsavedList;
  if (!list) return true;
  const detail = "If you saved it later, the tasks that were done meanwhile would be open again.";
  if (!(await vscode.window.showWarningMessage("The task list has unsaved edits.", { modal: true, detail }, "Save It"))) return false;
  return list.save();
}

async function askToResume(iterations: number): Promise<boolean | undefined> {
  const items = [
    { label: "Carry on the interrupted run", description: `after ${count(iterations, "iteration")}, with what is left of its budget`, resume: true },
    { label: "Start a new run", resume: false },
  ];
  return (await vscode.window.showQuickPick(items, { placeHolder: "The last run was interrupted" }))?.resume;
}

function askForAnswer({ title, reason }: TaskInfo): Thenable<string | undefined> {
  return vscode.window.showInputBox({ title, prompt: unlinked(reason ?? ""), ignoreFocusOut: true });
}

function gateOutput({ title, reason, gates = [] }: TaskInfo): string {
  const sections = gates.map((gate) => `$ ${gate.command}\n${gate.output.trimEnd()}\n[exit code ${gate.exitCode}]`);
  return stripVTControlCharacters([`${title}\n${reason ?? ""}`, ...sections].join("\n\n")) + "\n";
}
