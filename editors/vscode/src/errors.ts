import { DaemonExitedError, DaemonNotFoundError, WithdrawnError } from "@harnessd/client";
import * as vscode from "vscode";
import { messageOf, unlinked } from "./format.js";

/** Runs something that the user asked for, and tells them if it fails. */
export async function reporting(action: () => unknown): Promise<void> {
  try {
    await action();
  } catch (error) {
    // A crash is reported once, by its project, and not by each request that it cut short.
    if (!(error instanceof WithdrawnError || error instanceof DaemonExitedError)) void report(error);
  }
}

async function report(error: unknown): Promise<void> {
  const cures = error instanceof DaemonNotFoundError ? ["Set Its Path"] : [];
  if (await vscode.window.showErrorMessage(unlinked(messageOf(error)), ...cures)) {
    await vscode.commands.executeCommand("workbench.action.openSettings", "harness.command");
  }
}
