import type { TaskInfo } from "@harnessd/client";
import * as vscode from "vscode";
import { Changes, type Turn } from "./changes.js";
import { reporting } from "./errors.js";
import { Project } from "./project.js";
import type { Row } from "./taskTree.js";
import type { Workspace } from "./workspace.js";

/** What a command was invoked on. */
export interface Target {
  project: Project;
  task?: TaskInfo;
  turn?: Turn;
}

export type Command = (target: Target) => unknown;

/** What the editor passes: a row of the tree, the document whose menu was used, or our own turn. */
type Argument = Partial<Row> | vscode.Uri | Turn | undefined;

export function registerCommands(workspace: Workspace, commands: Record<string, Command>): vscode.Disposable[] {
  return Object.entries(commands).map(([name, command]) =>
    vscode.commands.registerCommand(`harness.${name}`, (argument: Argument) =>
      reporting(async () => {
        // A selection belongs to its own folder, whichever one the view shows.
        const subject = name === "askAboutSelection" ? vscode.window.activeTextEditor?.document.uri : argument;
        try {
          await command(targetOf(workspace, subject));
        } finally {
          workspace.changed();
        }
      }),
    ),
  );
}

function targetOf(workspace: Workspace, argument: Argument): Target {
  const { project: named, task, turn } = describe(argument);
  const project = named instanceof Project ? named : (workspace.find(named) ?? workspace.active);
  if (!project) throw new Error(vscode.workspace.isTrusted ? "Open a folder first." : "Trust this workspace first: agents run its code.");
  return { project, task, turn };
}

function describe(argument: Argument): { project?: Project | string; task?: TaskInfo; turn?: Turn } {
  if (argument instanceof vscode.Uri) {
    const turn = Changes.turnOf(argument);
    return { turn, project: turn?.project ?? vscode.workspace.getWorkspaceFolder(argument)?.uri.toString() };
  }
  return argument && "iteration" in argument ? { project: argument.project, turn: argument } : (argument ?? {});
}
