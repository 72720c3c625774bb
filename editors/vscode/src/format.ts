import type { EventOf, PermissionMode, Verification } from "@harnessd/client";

export const modeNames: Partial<Record<PermissionMode, string>> = {
  plan: "Read only",
  ask: "Ask first",
  accept_edits: "Accept edits",
  unattended: "Unattended",
  bypass: "Bypass all checks",
  default: "Agent's own rules",
};

/** Writes a cost, which is never rounded down to nothing. */
export function dollars(amount: number): string {
  return `$${amount > 0 && amount < 0.1 ? Math.max(amount, 0.0001).toFixed(4) : amount.toFixed(2)}`;
}

export function count(n: number, noun: string): string {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
}

/** Writes the tokens and the cost of some work, as far as they are known. */
export function figures({ usage, costUsd }: Pick<EventOf<"usage_updated">, "usage" | "costUsd">): string {
  return [usage?.totalTokens != null && count(usage.totalTokens, "token"), costUsd !== null && dollars(costUsd)].filter(Boolean).join(" · ");
}

/** Says how full an agent's context is. */
export function gauge({ usedTokens, windowTokens }: EventOf<"context_updated">): { label: string; title: string; nearlyFull: boolean } {
  const percent = windowTokens ? Math.ceil((100 * usedTokens) / windowTokens) : undefined;
  const title = `The context holds ${count(usedTokens, "token")}${windowTokens ? ` of ${windowTokens.toLocaleString("en")}` : ""}. Click to compact it.`;
  return { label: percent === undefined ? `${Math.ceil(usedTokens / 1000)}k` : `${percent}%`, title, nearlyFull: (percent ?? 0) >= 80 };
}

/** Puts the level of a task that is done in words. */
export function levelOf(verification?: Verification | null): string | undefined {
  return verification?.level?.replaceAll("_", " ");
}

/** Lists what a person should look at in a task that needs review. */
export function toReview(verification?: Verification | null): string[] {
  return verification?.level === "needs_review" ? verification.findings.map(({ message }) => message) : [];
}

/** Makes text safe for a notification or an input box, where [label](command:x) would be a live link. */
export function unlinked(text: string): string {
  return text.replaceAll("](", "]\u200b(");
}

/** Spells out the characters that hide or reorder text, so that what is approved is what is read. */
export function exact(text: string): string {
  return text.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}\u200b\u2028\u2029\ufeff]/gu, (hidden) => `<U+${hex(hidden)}>`);
}

function hex(character: string): string {
  return character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
}

const commandsFor: Record<string, string> = {
  "agents/list": "Choose Agent and Model",
  "agents/models": "Choose Agent and Model",
  "session/diff": "the link under the turn",
  "session/list": "Resume a Conversation",
  "tasks/list": "the task tree",
};

/** Words an error for a person. The daemon's refusals begin with the field at fault, and point to methods. */
export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const lacksPrompt = /^systemPrompt: (\S+) has no such option/.exec(error.message)?.[1];
  if (lacksPrompt) return `${lacksPrompt} can't be given this conversation's system prompt: start a new conversation for it.`;
  const isAboutAField = "code" in error && error.code === -32602;
  const text = isAboutAField ? error.message.replace(/^[a-z][A-Za-z]*(?:\[\d+\])?: /, "") : error.message;
  return text.replace("with files false", "with Conversation Only").replace(/\biteration (?=\d)/g, "turn ").replace(/\b[a-z]+\/[a-z]+\b/g, (method) => commandsFor[method] ?? method);
}

export function endOfRun({ message, detail, reason }: EventOf<"run_stopped">): string {
  if (detail === "interrupted") return "the run was interrupted. Run Tasks carries it on.";
  return message ?? `the run ended: ${(detail || reason).replaceAll("_", " ")}.`;
}

/** Reports whether a turn's ending was written after the daemon had died in it. */
export function endedInCrash({ status, error }: EventOf<"iteration_finished">): boolean {
  return status === "cancelled" && error?.message.startsWith("The daemon ended") === true;
}

/** Reports whether a message of the daemon's has the terminal's command for trust as its cure. */
export function asksForTrust(message: string): boolean {
  return /harness trust(?! --revoke)/.test(message);
}

export const goesOn = 'The run goes on if you close this window. End it with "Harness: Stop the Run", or with "harness stop" in a terminal.';
