import { DaemonExitedError, DaemonNotFoundError, HarnessError, WithdrawnError } from "@harnessd/client";
import * as vscode from "vscode";
import { asksForTrust, messageOf, unlinked } from "./format.js";

/** Runs something that the user asked for, and tells them if it fails. */
export async function reporting(action: () => unknown): Promise<void> {
  try {
    await action();
  } catch (error) {
    // A crash is reported once, by its project, and not by each request that it cut short.
    if (!(error instanceof WithdrawnError || error instanceof DaemonExitedError || isAnsweredAlready(error))) void report(error);
  }
}

/** Another click or another window came first, and the conversation shows its answer. */
function isAnsweredAlready(error: unknown): boolean {
  return error instanceof HarnessError && /^(permission|question|call)Id:/.test(error.message);
}

async function report(error: unknown): Promise<void> {
  const message = messageOf(error);
  const missing = error instanceof DaemonNotFoundError;
  const cures = missing ? ["Set Its Path"] : asksForTrust(message) ? ["Trust…"] : [];
  if (!(await vscode.window.showErrorMessage(unlinked(message), ...cures))) return;
  await (missing ? vscode.commands.executeCommand("workbench.action.openSettings", "harness.command") : vscode.commands.executeCommand("harness.trust"));
}

/** Tells the user of something that did not stop the work. */
export async function warn(message: string): Promise<void> {
  if (await vscode.window.showWarningMessage(unlinked(message), ...(asksForTrust(message) ? ["Trust…"] : []))) await vscode.commands.executeCommand("harness.trust");
}

export function warnOfIgnored(_method: string, params: string[]): void {
  void warn(`The daemon ignored ${params.join(", ")}, so that had no effect. It may be of another release than this extension: update the older one.`);
}
