import type { Memento } from "vscode";

/** The agent and model that the user picked for a folder. What is absent is left to the daemon. */
export interface Choice {
  agent?: string;
  model?: string;
}

export function labelOf({ agent = "Default agent", model }: Choice): string {
  return [agent, model].filter(Boolean).join(" · ");
}

const version = 1;

/** Reads a folder's choice from the workspace's state. One that this release can't read counts as none, and is left there. */
export function loadChoice(state: Memento, folder: string): Choice {
  const stored = state.get<Record<string, unknown> | null>(`choice ${folder}`);
  if (stored?.version !== version || typeof stored.agent !== "string") return {};
  return typeof stored.model === "string" ? { agent: stored.agent, model: stored.model } : { agent: stored.agent };
}

export async function saveChoice(state: Memento, folder: string, { agent, model }: Choice): Promise<void> {
  await state.update(`choice ${folder}`, { version, agent, model });
}
