import path from "node:path";
import type { TaskInfo, TaskState } from "@harnessd/client";
import * as vscode from "vscode";
import { asksForTrust, levelOf, toReview } from "./format.js";
import type { Project } from "./project.js";
import type { Workspace } from "./workspace.js";

/** A row of the tree: a folder, one of its tasks, or something that is wrong with its list. */
export interface Row {
  project: Project;
  task?: TaskInfo;
  problem?: string;
  advice?: "init" | "plan"; // the command that the folder needs next
}

const icons: Record<TaskState | "working" | "failed" | "review", [icon: string, color?: string]> = {
  open: ["circle-large-outline"],
  working: ["sync~spin", "progressBar.background"],
  failed: ["warning", "list.warningForeground"],
  done: ["pass-filled", "testing.iconPassed"],
  blocked: ["error", "testing.iconFailed"],
  held: ["lock", "disabledForeground"],
  waiting: ["question", "list.warningForeground"],
  review: ["eye", "list.warningForeground"],
};

export function hasFailed(task: TaskInfo): boolean {
  return task.state !== "done" && task.tries > 0;
}

/** Names a task in a request, which is then refused if an edit of the list has given its number to another. */
export function named({ id, title }: TaskInfo): { taskId: string; title: string } {
  return { taskId: id, title };
}

/** Reports whether a task is done by an agent's work, and not by a tick of the user's. */
export function wasWorked(task: TaskInfo): boolean {
  return task.state === "done" && Boolean(task.verification?.level);
}

export function showTaskTree(workspace: Workspace): vscode.Disposable {
  const changed = new vscode.EventEmitter<Row[] | undefined>();
  const view = vscode.window.createTreeView<Row>("harness.tasks", {
    treeDataProvider: { onDidChangeTreeData: changed.event, getTreeItem: itemFor, getChildren: (row) => childrenOf(workspace, row) },
  });
  let [shown, outline] = ["", ""];
  let looks = new Map<Row, string>();
  const update = (): void => {
    const { active, projects } = workspace;
    const context = {
      running: active?.running,
      paused: active?.paused,
      missing: active?.daemonMissing,
      loaded: active?.status !== undefined,
    };
    const state = JSON.stringify([context, projects.map(appearance)]);
    if (state === shown) return; // a refresh makes the tree flicker
    shown = state;
    for (const [key, value] of Object.entries(context)) void vscode.commands.executeCommand("setContext", `harness.${key}`, value);
    view.description = projects.length === 1 && active ? progressOf(active) : undefined;
    // While the whole tree is read again, a click on a row's button comes without its row, and a button that is
    // redrawn between press and release loses the click. So only the tasks that have changed are redrawn, in place.
    const before = { outline, looks };
    outline = JSON.stringify([context.missing, projects.map((project) => outlineOf(project, projects.length > 1))]);
    looks = new Map(projects.flatMap(taskRows).map((row) => [row, lookOf(row)]));
    const stale = [...looks.keys()].filter((row) => looks.get(row) !== before.looks.get(row));
    if (outline !== before.outline || looks.size === 0) changed.fire(undefined);
    else if (stale.length > 0) changed.fire(stale);
  };
  return vscode.Disposable.from(
    view,
    workspace.onDidChange(update),
    view.onDidChangeSelection(({ selection: [row] }) => {
      if (row) workspace.activate(row.project);
    }),
  );
}

function appearance(project: Project): unknown {
  const { key, client, running, status, problems, tasks } = project;
  return [key, client.pid, running, project.paused, status?.otherRun, project.isSetUp, problems, tasks, tasks.map(({ id }) => project.run.isWorkingOn(id))];
}

/** Returns all that the rows depend on, but for how each task stands. */
function outlineOf(project: Project, hasOwnRow: boolean): unknown {
  const { key, client, isSetUp, problems, tasks } = project;
  return [key, client.pid, isSetUp, problems, tasks.map(({ id, title }) => [id, title]), hasOwnRow && [project.running, project.paused, progressOf(project)]];
}

/** Returns all that a task's own row depends on. */
function lookOf({ project, task }: Row): string {
  return JSON.stringify([task, task && project.run.isWorkingOn(task.id), project.status?.prd]);
}

const knownRows = new WeakMap<Project, Row[]>();

/** The editor knows a row by its identity, so a task keeps its own. */
function taskRows(project: Project): Row[] {
  const known = knownRows.get(project) ?? [];
  const rows = project.tasks.map((task, i) => Object.assign(known[i]?.task?.title === task.title ? known[i] : { project }, { task }));
  knownRows.set(project, rows);
  return rows;
}

function childrenOf({ projects, active }: Workspace, row: Row | undefined): Row[] {
  if (active?.daemonMissing) return []; // the welcome text says what to do
  if (!row && projects.length > 1) return projects.map((project) => ({ project }));
  const project = row?.project ?? active;
  if (!project) return [];
  const advice: Row[] = [];
  if (project.tasks.length > 0 && !project.isSetUp) advice.push({ project, advice: "init" });
  // An empty list is a problem, whose row hides the welcome text and its buttons.
  if (project.status?.total === 0 && project.problems.length > 0) advice.push({ project, advice: "plan" });
  return [...advice, ...project.problems.map((problem) => ({ project, problem })), ...taskRows(project)];
}

function progressOf({ status }: Project): string | undefined {
  if (!status?.total) return undefined;
  return `${status.done} of ${status.total} done${status.paused || status.run?.state === "paused" ? ", paused" : ""}${status.otherRun && !status.run ? ", running elsewhere" : ""}`;
}

function itemFor(row: Row): vscode.TreeItem {
  const { project, task, problem } = row;
  if (task) return taskItem(row, task);
  const action = (name: string): vscode.Command => ({ command: `harness.${name}`, title: name, arguments: [row] });
  if (row.advice === "plan") return item("Plan the tasks", { description: "with an agent", iconPath: new vscode.ThemeIcon("sparkle"), command: action("plan") });
  if (row.advice) return item("Gates and commits are off", { description: "click to set them up", iconPath: iconFor("failed"), command: action("init") });
  if (problem !== undefined) {
    const label = project.status ? problem.replace(project.status.cwd + path.sep, "") : problem;
    const [, cure] = label.split(": no tasks found; ");
    if (cure) return item("The list has no tasks yet", { description: cure, iconPath: new vscode.ThemeIcon("info"), command: openList(project) });
    return item(label, { tooltip: problem, iconPath: iconFor("failed"), command: asksForTrust(problem) ? action("trust") : openList(project) });
  }
  return item(project.folder.name, {
    id: project.key,
    description: progressOf(project) ?? "no tasks",
    collapsibleState: vscode.TreeItemCollapsibleState.Expanded,
    contextValue: `folder.${project.paused ? "paused" : project.running ? "running" : "idle"}`,
  });
}

function taskItem(row: Row, task: TaskInfo): vscode.TreeItem {
  const failed = hasFailed(task);
  const state = row.project.run.isWorkingOn(task.id) ? "working" : failed && task.state === "open" ? "failed" : task.state;
  const level = [levelOf(task.verification), task.accepted && "accepted"].filter(Boolean).join(", ");
  const review = wasWorked(task) ? (task.accepted ? ".accepted" : ".worked") : "";
  const command = failed ? "harness.showGateOutput" : review && "harness.showTaskDiff";
  const findings = toReview(task.verification);
  return item(task.title, {
    description: state === "open" || state === "done" ? level : state,
    tooltip: [`${task.id}: ${task.title}`, failed && `Failed attempts: ${task.tries}`, task.reason, ...findings].filter(Boolean).join("\n"),
    accessibilityInformation: { label: [task.title, state, level].filter(Boolean).join(", ") },
    iconPath: iconFor(findings.length > 0 && !task.accepted ? "review" : state),
    contextValue: `task.${task.state}${failed ? ".failed" : review}`,
    command: command ? { command, title: "Show", arguments: [row] } : openList(row.project),
  });
}

function item(label: string, fields: Partial<vscode.TreeItem>): vscode.TreeItem {
  return Object.assign(new vscode.TreeItem(label), fields);
}

function iconFor(state: keyof typeof icons): vscode.ThemeIcon {
  const [icon, color] = (icons as Partial<typeof icons>)[state] ?? icons.open; // a later daemon may add states
  return new vscode.ThemeIcon(icon, color === undefined ? undefined : new vscode.ThemeColor(color));
}

function openList({ status }: Project): vscode.Command | undefined {
  return status?.prd ? { command: "vscode.open", title: "Open the Task List", arguments: [vscode.Uri.file(status.prd)] } : undefined;
}
