import { HarnessError, type AgentInfo, type TaskInfo } from "@harnessd/client";
import * as vscode from "vscode";
import { reporting } from "./errors.js";
import { withExtras } from "./extras.js";
import { modeNames, unlinked } from "./format.js";
import { configuredMode, type Project } from "./project.js";
import { showTerminal } from "./terminal.js";

/** Shows a quick pick, busy until its items have come, and returns the value of the one that was picked. */
async function pick<T>(placeHolder: string, items: Promise<(vscode.QuickPickItem & { value: T })[]>): Promise<T | undefined> {
  // The focus of a click in the conversation view can arrive after the pick has opened, and would close it.
  return (await vscode.window.showQuickPick(items, { placeHolder, matchOnDescription: true, ignoreFocusOut: true }))?.value;
}

export function pickProject(projects: readonly Project[]): Promise<Project | undefined> {
  return pick("Folder", Promise.resolve(projects.map((value) => ({ label: value.folder.name, description: value.folder.uri.fsPath, value }))));
}

export async function pickTask(tasks: TaskInfo[], ifNone: string): Promise<TaskInfo | undefined> {
  if (tasks.length > 0) return pick("Task", Promise.resolve(tasks.map((value) => ({ label: value.title, detail: value.reason ?? undefined, value }))));
  void vscode.window.showInformationMessage(ifNone);
  return undefined;
}

/** Picks an agent that can start, or one of the other items. For an agent that can't, it says how to get it. */
export async function pickAgent(
  { client }: Project,
  suits: (agent: AgentInfo) => boolean,
  others: { label: string; value: null }[] = [],
): Promise<AgentInfo | null | undefined> {
  const items = client.request("agents/list", {}).then(({ agents }) => [
    ...others,
    ...agents
      .filter(suits)
      .sort((a, b) => Number(b.installed) - Number(a.installed))
      .map((value) => ({
        label: value.name,
        description: !value.installed ? "not installed" : value.loggedIn === false ? "not logged in" : (value.version ?? undefined),
        value,
      })),
  ]);
  const agent = await pick<AgentInfo | null>("Agent", items);
  if (agent && !agent.installed) throw new Error(`${agent.name} is not installed. ${agent.hint ?? ""}`);
  return agent;
}

export async function chooseAgentAndModel(project: Project): Promise<void> {
  const agent = await pickAgent(project, () => true, [{ label: "Default agent", value: null }]);
  if (agent === null) await project.choose({});
  if (!agent) return;
  if (agent.loggedIn === false) void offerLogin(project, agent);
  const model = agent.capabilities.model ? await pickModel(project, agent.name) : "";
  if (model !== undefined) await project.choose({ agent: agent.name, model: model || undefined });
  if (model) void reporting(() => checkModel(project, agent.name, model));
}

/** Says at once, and at no cost, if every turn with a model would fail. */
async function checkModel(project: Project, agent: string, model: string): Promise<void> {
  const { status, reason, fallbackModel } = await project.client.request("agents/compatibility", { agent, model });
  if (status !== "unsupported") return;
  const cures = fallbackModel === null ? [] : [`Use ${fallbackModel}`];
  if (await vscode.window.showWarningMessage(unlinked(reason), ...cures)) await project.choose({ agent, model: fallbackModel ?? undefined });
}

async function offerLogin(project: Project, { name, hint }: AgentInfo): Promise<void> {
  if (await vscode.window.showWarningMessage(unlinked(`${name} is not logged in. ${hint ?? ""}`), "Log In")) {
    showTerminal(project, `${name} login`, (client) => client.request("agents/login", { agent: name }));
  }
}

/** Returns "" for the agent's default. */
async function pickModel({ client }: Project, agent: string): Promise<string | undefined> {
  const listed = client.request("agents/models", { agent }).catch((error: unknown) => {
    if (error instanceof HarnessError) return { models: [] }; // a model can still be typed in
    throw error;
  });
  const items = listed.then(({ models }) => [
    { label: "The agent's default", value: "" },
    ...models.map(({ id, name, inputs }) => ({ label: name || id, description: inputs?.includes("image") ? `${id} · takes images` : id, value: id })),
    { label: "Another model…", value: null },
  ]);
  const model = await pick<string | null>("Model", items);
  return model === null ? (await vscode.window.showInputBox({ prompt: `A model of ${agent}`, ignoreFocusOut: true }))?.trim() : model;
}

export async function chooseMode({ conversation, bookmark }: Project): Promise<void> {
  const modes = ["plan", "ask", "accept_edits", "unattended", "bypass"] as const;
  const items = modes.map((value) => ({ label: modeNames[value] ?? value, description: value === conversation.mode ? "current" : undefined, value }));
  const mode = await pick("What the agent may do in this conversation", Promise.resolve(items));
  if (!mode) return;
  // A wider one is not kept, since the next window may be opened days later.
  if (conversation.sessionId === undefined) bookmark.change({ mode: mode === "plan" || mode === "ask" ? mode : undefined });
  if (await conversation.configure({ permissionMode: mode })) return;
  if (conversation.transcript.busy) void vscode.window.showInformationMessage("That holds from the next turn.");
}

export async function chooseEffort({ client, conversation }: Project): Promise<void> {
  const agent = conversation.agent ?? conversation.choice.agent;
  if (agent === undefined) throw new Error("Choose an agent first: each has its own levels.");
  const { models } = await client.request("agents/models", { agent });
  const wanted = conversation.choice.model;
  const exact = models.find((model) => (wanted === undefined ? model.default : model.id === wanted));
  const { efforts = [], defaultEffort } = exact ?? models.find(({ id }) => wanted && id.includes(wanted)) ?? {}; // it may be a short name
  if (efforts.length === 0) throw new Error(`${agent} names no levels of effort for this model.`);
  const items = efforts.map((value) => ({ label: value, description: value === (conversation.effort ?? defaultEffort) ? "current" : undefined, value }));
  const effort = await pick("How hard the model thinks in this conversation", Promise.resolve(items));
  if (effort) await conversation.configure({ effort });
}

/** Picks a conversation from an agent's own store, and returns the session that goes on with it. */
export async function pickImport(project: Project): Promise<string | undefined> {
  const agent = (await pickAgent(project, ({ capabilities }) => capabilities.import))?.name;
  if (agent === undefined) return undefined;
  const { conversations } = await project.client.request("agents/conversations", { agent });
  if (conversations.length === 0) throw new Error(`${agent} has no conversation of its own in this folder.`);
  const items = conversations.map(({ title, updatedAt, agentSessionId }) => ({ label: title, description: new Date(updatedAt).toLocaleString(), value: agentSessionId }));
  const agentSessionId = await pick("Conversation to go on with", Promise.resolve(items));
  if (agentSessionId === undefined) return undefined;
  const params = { agent, agentSessionId, permissionMode: configuredMode() };
  return (await withExtras(project, true, (extras) => project.client.request("session/import", { ...params, ...extras }))).sessionId;
}
