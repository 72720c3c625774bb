import * as vscode from "vscode";
import { filesOf, mentioned } from "./attachments.js";
import type { ConversationView } from "./conversationView.js";
import { messageOf } from "./format.js";
import type { Project } from "./project.js";

/** Takes a turn whose answer must fit a schema that the user picks, and opens that answer. */
export async function askForJson(project: Project, view: ConversationView): Promise<void> {
  const outputSchema = await pickSchema(project.folder);
  if (outputSchema === undefined) return;
  const text = await vscode.window.showInputBox({ prompt: "What should the agent answer in JSON?", ignoreFocusOut: true });
  if (!text?.trim()) return;
  await view.reveal(project, "chat");
  const result = await project.conversation.send(text, mentioned(project.folder, text), outputSchema);
  if (result?.status !== "succeeded") return; // the conversation says why
  const content = JSON.stringify(result.output, null, 2) + "\n";
  await vscode.window.showTextDocument(await vscode.workspace.openTextDocument({ language: "json", content }));
}

async function pickSchema(folder: vscode.WorkspaceFolder): Promise<Record<string, unknown> | undefined> {
  const files = (await filesOf(folder)).filter((file) => file.endsWith(".json"));
  files.sort((a, b) => Number(/schema/i.test(b)) - Number(/schema/i.test(a)));
  if (files.length === 0) throw new Error("This folder has no .json file: save the JSON Schema in one first.");
  const file = await vscode.window.showQuickPick(files, { placeHolder: "The JSON Schema that the answer must fit", ignoreFocusOut: true });
  if (file === undefined) return undefined;
  const document = await vscode.workspace.openTextDocument(vscode.Uri.joinPath(folder.uri, file));
  try {
    // The daemon would take a null for no schema at all, and give no JSON.
    return (JSON.parse(document.getText()) as Record<string, unknown> | null) ?? {};
  } catch (error) {
    throw new Error(`${file} can't be read as JSON: ${messageOf(error)}`, { cause: error });
  }
}
