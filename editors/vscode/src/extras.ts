import { ErrorCode, HarnessError, type OpenParams, type OpenResult } from "@harnessd/client";
import * as vscode from "vscode";
import { offeredTools } from "./diagnosticsTool.js";
import { warn } from "./errors.js";
import type { Project } from "./project.js";

/** What the editor's settings give a session. */
export type Extras = Pick<OpenParams, "tools" | "toolsOptional" | "systemPrompt" | "replaceSystemPrompt">;

/** Opens a session with those of the extras that its agent takes. A stored session has its system prompt already. */
export async function withExtras(project: Project, isNew: boolean, open: (extras: Extras) => Promise<OpenResult>): Promise<OpenResult> {
  const attempt = async ({ tools, toolsOptional, ...prompt }: Extras): Promise<OpenResult> => {
    try {
      return await open({ tools, toolsOptional, ...prompt });
    } catch (error) {
      if (!(error instanceof HarnessError)) throw error;
      if (tools && !toolsOptional && error.message.startsWith("tools: ")) return attempt({ tools, toolsOptional: true, ...prompt }); // for a later agent
      // A session that another client has open keeps the tools that it has.
      if (tools && (error.message.startsWith("tools: ") || error.code === ErrorCode.Busy)) return attempt(prompt);
      if (!prompt.systemPrompt || !/^(s|replaceS)ystemPrompt: /.test(error.message)) throw error;
    }
    const session = await attempt({ tools, toolsOptional });
    void warn(`${session.agent} can't be given a system prompt, so this conversation is without the one in your settings.`);
    return session;
  };
  return attempt({ tools: offeredTools(), ...(isNew && (await systemPromptOf(project))) });
}

/** A workspace's own settings count only once Harness trusts the folder too, since they can override all that the agent is told. */
async function systemPromptOf({ client, folder }: Project): Promise<Extras> {
  const settings = vscode.workspace.getConfiguration("harness", folder);
  const inForce = { text: settings.get<string>("systemPrompt") ?? "", replaces: settings.get<boolean>("replaceSystemPrompt") ?? false };
  const users = { text: settings.inspect<string>("systemPrompt")?.globalValue ?? "", replaces: settings.inspect<boolean>("replaceSystemPrompt")?.globalValue ?? false };
  const isUsers = inForce.text === users.text && inForce.replaces === users.replaces;
  const counts = isUsers || (await client.request("project/trust", {})).trusted;
  if (!counts) void warn("The system prompt in this workspace's settings was left out, as the folder's own settings are not trusted (harness trust).");
  const { text, replaces } = counts ? inForce : users;
  return text.trim() ? { systemPrompt: text, replaceSystemPrompt: replaces } : {};
}
