import path from "node:path";
import type { Change, ChangesParams, ChangesResult } from "@harnessd/client";
import * as vscode from "vscode";
import { Documents } from "./documents.js";
import { count, unlinked } from "./format.js";
import { samePath } from "./paths.js";
import type { Project } from "./project.js";
import { inSession } from "./sessions.js";

/** Names a turn. It is kept in the address of its diff, for the undo button in the editor's title. */
export interface Turn extends ChangesParams {
  project: string;
}

/** Shows changes in the editor's own diff view, and takes them back. */
export class Changes implements vscode.Disposable {
  readonly #turns = new Documents("harness-turn");
  readonly #proposals = new Documents("harness-proposal");

  static turnOf(uri: vscode.Uri | undefined): Turn | undefined {
    return uri?.scheme === "harness-turn" ? (JSON.parse(uri.query) as Turn) : undefined;
  }

  async show({ client, key }: Project, { sessionId, iteration: wanted }: ChangesParams): Promise<void> {
    const { changes, iteration } = await inSession(client, sessionId, () => client.request("session/diff", { sessionId, iteration: wanted }));
    const turn: Turn = { project: key, sessionId, iteration };
    await compare(this.#turns, changes, `turn ${iteration}`, JSON.stringify(turn));
  }

  async showAll({ client }: Project, sessionId: string): Promise<void> {
    const { changes } = await client.request("session/diff", { sessionId, all: true });
    await compare(this.#proposals, changes, "conversation");
  }

  /** Takes the conversation back to before a turn, whose message goes back into the box. */
  async rewind({ client, conversation }: Project, { sessionId, iteration }: ChangesParams): Promise<void> {
    const [both, wordsOnly] = ["Conversation and Files", "Conversation Only"];
    const detail = "The agent forgets this turn and all that came after it.";
    const chosen = await vscode.window.showWarningMessage("Go back to before this turn?", { modal: true, detail }, both, wordsOnly);
    if (chosen === undefined) return;
    if (chosen === both) {
      const { root, changes } = await client.request("session/diff", { sessionId, all: true });
      requireSaved(changes.map((change) => path.join(root, change.path)));
    }
    const { prompt, message } = await client.request("session/rewind", { sessionId, iteration, files: chosen === both });
    conversation.outbox.giveBack([conversation.outbox.add(prompt)]);
    if (message) void vscode.window.showInformationMessage(unlinked(message));
  }

  /** Shows what a tool call would change, or did. */
  async preview(changes: Change[]): Promise<void> {
    await compare(this.#proposals, changes, "proposed");
  }

  async restore({ client, key }: Project, verb: "undo" | "redo", { sessionId, iteration }: ChangesParams): Promise<void> {
    const restored = await inSession(client, sessionId, async () => {
      const diff = await client.request("session/diff", { sessionId, iteration });
      const asks = verb === "undo" && (diff.unsure !== undefined || diff.kept !== undefined);
      const paths = asks ? await chooseFiles(diff) : undefined;
      if (asks && !paths?.length) return undefined;
      requireSaved((paths ?? diff.changes.map((change) => change.path)).map((file) => path.join(diff.root, file)));
      return client.request(`session/${verb}`, { sessionId, iteration: diff.iteration, paths });
    });
    if (!restored) return;
    if (restored.changes.length === 0) {
      void vscode.window.showInformationMessage(unlinked(restored.message ?? "That turn changed no files. Each earlier one has its own Undo."));
      return;
    }
    const turn: Turn = { project: key, sessionId, iteration: restored.iteration };
    const [done, reverse] = verb === "undo" ? ["Undid", "Redo"] : ["Redid", "Undo"];
    const message = `${done} the changes of turn ${restored.iteration} to ${count(restored.changes.length, "file")}. ${restored.message ?? ""}`;
    void vscode.window.showInformationMessage(unlinked(message.trim()), reverse).then((chosen) => {
      if (chosen) void vscode.commands.executeCommand(`harness.${reverse.toLowerCase()}`, turn);
    });
  }

  dispose(): void {
    this.#turns.dispose();
    this.#proposals.dispose();
  }
}

/** Asks which files to take back, where some may not be the agent's work. Only those that are surely the turn's start ticked. */
async function chooseFiles({ changes, unsure = [], kept = [] }: ChangesResult): Promise<string[] | undefined> {
  const doubts = new Map([
    ...unsure.map((file) => [file, "may be the work of another session or the task loop"] as const),
    ...kept.map((file) => [file, "was not written by the agent, and may be the only copy"] as const),
  ]);
  const items = changes.map(({ path: file }) => ({ label: file, description: doubts.get(file), picked: !doubts.has(file) }));
  const chosen = await vscode.window.showQuickPick(items, { canPickMany: true, title: "Which files should be undone?" });
  return chosen?.map((item) => item.label);
}

/** The daemon guards what is on disk. An unsaved edit is known only here. */
export function requireSaved(files: string[]): void {
  const unsaved = vscode.workspace.textDocuments.find(({ isDirty, fileName }) => isDirty && files.some((file) => samePath(file, fileName)));
  if (unsaved) throw new Error(`${path.basename(unsaved.fileName)} has unsaved edits: save or revert it first.`);
}

async function compare(documents: Documents, changes: Change[], label: string, query?: string): Promise<void> {
  const omitted = changes.filter((change) => change.omitted).map((change) => `${change.path} (${change.omitted ?? ""})`);
  if (omitted.length > 0) void vscode.window.showWarningMessage(unlinked(`Changed, but not shown: ${omitted.join(", ")}`));
  const pairs = changes
    .filter((change) => !change.omitted)
    .map(({ path: name, oldText, newText }) => [documents.add(name, oldText ?? "", query), documents.add(name, newText ?? "", query)] as const);
  const [first] = pairs;
  if (pairs.length > 1) {
    await vscode.commands.executeCommand("vscode.changes", `Changes (${label})`, pairs.map(([before, after]) => [after, before, after]));
  } else if (first) {
    await vscode.commands.executeCommand("vscode.diff", ...first, `${path.basename(first[1].path)} (${label})`);
  } else if (omitted.length === 0) {
    void vscode.window.showInformationMessage("No file was changed.");
  }
}
