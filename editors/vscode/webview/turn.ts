import type { Attachment, Event, EventOf } from "@harnessd/client";
import { asksForTrust, count, endedInCrash, figures, levelOf, toReview } from "../src/format.js";
import { button, element, output, post, shorten, type Child } from "./dom.js";
import { renderMarkdown } from "./markdown.js";
import { cardOf, commandOf, decisions, forgetCard, previewButton } from "./requests.js";

const liveLines = 6;
const maxLive = 2000;

/** Draws one step, from iteration_started to iteration_finished. */
export class Turn {
  readonly root = element("section", "turn");
  readonly started: EventOf<"iteration_started"> | undefined;
  readonly #isTask: boolean;
  /** Names the agent, and its model once that is known. */
  readonly #speaker: HTMLElement;
  /** What a later event will add to or end, by kind and id. */
  readonly #open = new Map<string, HTMLElement>();
  /** What each running command has printed so far. */
  readonly #printed = new Map<string, { text: string; node: HTMLElement }>();
  readonly #asked = new Map<string, EventOf<"permission_requested">>();
  readonly #undone = new Set<string>();
  #finished: { event: EventOf<"iteration_finished">; node: HTMLElement } | undefined;
  #message: { key: string; id: string; text: string; node: HTMLElement; drawn: boolean } | undefined;

  constructor(started?: EventOf<"iteration_started">) {
    this.started = started;
    this.#isTask = started?.task_id != null;
    this.#speaker = element("span", "muted speaker", started?.agent);
    if (started && this.#isTask) this.root.append(element("h3", "task", started.title, " ", this.#speaker));
    else if (started?.unprompted) this.root.append(this.#speaker);
  }

  add(event: Event): void {
    switch (event.type) {
      case "user_message":
        this.#append(this.#isTask ? step("Prompt", "quiet", output(event.text)) : element("div", "user", event.text, ...event.attachments.map(chip)));
        if (!this.#speaker.parentNode) this.#append(this.#speaker);
        break;
      case "agent_started":
        if (event.parentToolId === undefined) this.#speaker.dataset.model = event.model ? ` · ${event.model}` : "";
        break;
      case "text_delta":
      case "thinking_delta":
        this.#write(event);
        break;
      case "message_abandoned":
        this.#abandon(event.messageId);
        break;
      case "tool_started":
        this.#begin(`tool ${event.toolId}`, step(event.command ?? (event.title || event.name), "working", previewButton(event)), event);
        break;
      case "tool_output":
        this.#print(event);
        break;
      case "tool_finished":
        this.#printed.get(event.toolId)?.node.remove();
        this.#printed.delete(event.toolId);
        this.#end(`tool ${event.toolId}`, event);
        break;
      case "gate_started":
        this.#begin(`gate ${event.command}`, step(`Gate: ${event.command}`, "working"));
        break;
      case "gate_finished":
        this.#end(`gate ${event.command}`, event)?.toggleAttribute("open", !event.ok);
        break;
      case "permission_requested":
        this.#begin(`request ${event.permissionId}`, cardOf(event));
        this.#asked.set(event.permissionId, event);
        break;
      case "permission_resolved":
        this.#resolve(event.permissionId, decisionOf(event));
        if (event.input !== undefined) this.#retitle(this.#asked.get(event.permissionId), event.input);
        break;
      case "question_requested":
        this.#begin(`request ${event.questionId}`, cardOf(event));
        break;
      case "question_resolved":
        this.#resolve(event.questionId, answerOf(event));
        break;
      case "plan_updated":
        this.#open.get("plan")?.remove();
        this.#begin("plan", element("ul", "plan", ...event.steps.map(({ text, state }) => element("li", state, text))));
        break;
      case "plan_proposed": // its text has just come as a message
        if (this.#message?.id === event.messageId) this.#message.node.classList.add("proposal");
        break;
      case "message_returned":
        this.#append(element("p", "note warning", "This never reached the model: ", event.text, ...event.attachments.map(chip)));
        break;
      case "usage_updated": // planning is no step, so it has no ending with its figures
        if (this.started || event.parentToolId !== undefined) break;
        this.#open.get("figures")?.remove();
        this.#begin("figures", element("p", "note", figures(event)));
        break;
      case "compacted":
        this.#append(element("p", "note", "The agent shortened its context."));
        break;
      case "fallback_selected":
        this.#append(element("p", "note warning", `Moving from ${event.from} to ${event.to}. ${event.error?.message ?? ""}`));
        this.#speaker.append(`, then ${event.to}`);
        break;
      case "notice":
        this.#append(element("p", `note ${event.level}`, shorten(event.message), trustButton(event.message)));
        break;
      case "iteration_finished":
        this.#finished = { event, node: footer(event, 0) };
        this.#append(this.#finished.node);
        break;
    }
  }

  /** Takes note that some of the turn's files were undone, or redone. */
  restored(paths: string[], undone: boolean): void {
    for (const path of paths) this.#undone[undone ? "add" : "delete"](path);
    if (!this.#finished) return;
    const node = footer(this.#finished.event, this.#undone.size);
    this.#finished.node.replaceWith(node);
    this.#finished.node = node;
  }

  /** Draws the text that has come since the last time: once for a batch of events, not for each. */
  draw(): void {
    if (!this.#message || this.#message.drawn) return;
    renderMarkdown(this.#message.node, this.#message.text);
    this.#message.drawn = true;
  }

  #append(node: HTMLElement, parentToolId?: string): void {
    this.draw();
    this.#message = undefined;
    (this.#open.get(`tool ${parentToolId ?? ""}`) ?? this.root).append(node);
  }

  #write({ type, messageId: id, text, parentToolId }: EventOf<"text_delta" | "thinking_delta">): void {
    const key = `${type} ${id}`;
    if (this.#message?.key === key) {
      this.#message.text += text;
      this.#message.drawn = false;
      return;
    }
    const node = element("div", "text");
    const whole = type === "text_delta" ? node : step("Thinking", "quiet", node);
    whole.dataset.message = id;
    this.#append(whole, parentToolId);
    this.#message = { key, id, text, node, drawn: false };
  }

  /** Shows the last lines of a running command below it, where they can be seen while it is folded. */
  #print({ toolId, text }: EventOf<"tool_output">): void {
    const before = this.#printed.get(toolId);
    const tail = ((before?.text ?? "") + text).slice(-maxLive);
    const node = output(tail.trimEnd().split("\n").slice(-liveLines).join("\n"));
    node.className = "live";
    if (before) before.node.replaceWith(node);
    else this.#open.get(`tool ${toolId}`)?.after(node);
    this.#printed.set(toolId, { text: tail, node });
  }

  /** Shows a call as the user edited it, in place of what the agent had asked for. */
  #retitle(asked: EventOf<"permission_requested"> | undefined, input: unknown): void {
    const node = asked && this.#open.get(`tool ${asked.toolId}`);
    if (!node) return;
    node.replaceChildren(summaryOf(commandOf(input) ?? `${asked.name} ${JSON.stringify(input)}`));
  }

  #abandon(messageId: string): void {
    for (const node of this.root.querySelectorAll<HTMLElement>("[data-message]")) {
      if (node.dataset.message === messageId) node.remove();
    }
    if (this.#message?.id === messageId) this.#message = undefined;
  }

  #begin(key: string, node: HTMLElement, from?: Event): void {
    this.#append(node, from?.parentToolId);
    this.#open.set(key, node);
  }

  #end(key: string, { ok, output: text }: { ok: boolean; output: string }): HTMLElement | undefined {
    const node = this.#open.get(key);
    node?.classList.replace("working", ok ? "ok" : "failed");
    node?.append(text.trim() ? output(text) : element("p", "note", "No output"));
    return node;
  }

  #resolve(id: string, outcome: string): void {
    forgetCard(id);
    this.#open.get(`request ${id}`)?.replaceWith(element("p", "note", outcome));
  }
}

function decisionOf({ unanswered, input, decision }: EventOf<"permission_resolved">): string {
  if (unanswered) return "Nobody answered, so it was not allowed";
  return input === undefined ? decisions[decision] : "Allowed as you edited it";
}

function answerOf({ unanswered, answers }: EventOf<"question_resolved">): string {
  if (unanswered) return "Nobody answered";
  return answers ? `Answered: ${answers.flat().join(", ")}` : "Declined to answer";
}

function step(title: string, state: string, ...body: Child[]): HTMLElement {
  return element("details", `step ${state}`, summaryOf(title), ...body);
}

function summaryOf(title: string): HTMLElement {
  return Object.assign(element("summary", "", shorten(title)), { title });
}

function trustButton(message: string): Child {
  return asksForTrust(message) && button("Trust…", "link", () => post({ type: "trust" }));
}

function chip({ path, type, range }: Attachment): HTMLElement {
  const { startLine, endLine } = (range ?? {}) as { startLine?: number; endLine?: number };
  const lines = startLine === undefined ? "" : `:${startLine}${endLine === undefined || endLine === startLine ? "" : `-${endLine}`}`;
  return element("span", "chip", (path ?? type) + lines);
}

function footer(event: EventOf<"iteration_finished">, undone: number): HTMLElement {
  const { sessionId, iteration, filesChanged = 0 } = event;
  const action = (label: string, type: "diff" | "undo" | "redo" | "rewind"): HTMLElement => button(label, "link", () => post({ type, sessionId, iteration }));
  // A blocked task's work has been taken out of the tree already, and a commit is git's to take back.
  const canUndo = undone < filesChanged && !event.blocked && !event.commit;
  const changes = [
    filesChanged > 0 && action(`${count(filesChanged, "file")} changed`, "diff"),
    endedInCrash(event) && action("Changes since it began", "diff"),
    canUndo && action("Undo", "undo"),
    undone > 0 && element("span", "warning", undone < filesChanged ? "Partly undone" : "Undone"),
    undone > 0 && action("Redo", "redo"),
    event.task_id === null && action("Rewind", "rewind"),
  ].filter(() => event.seq !== undefined); // an inherited turn is another session's to take back
  const findings = toReview(event.verification).map((message) => element("p", "finding", message));
  if (event.taskDone && filesChanged > 0 && !event.commit) {
    findings.push(element("p", "finding muted", "Not committed, as commits are off: git.auto_commit in ralph.toml turns them on."));
  }
  return element("footer", "", verdict(event), element("span", "muted", figures(event)), ...changes, ...findings);
}

function verdict(event: EventOf<"iteration_finished">): Child {
  const { status, error, task_id, taskDone, taskReason, taskCaveat, blocked, verification } = event;
  if (endedInCrash(event)) return element("span", "warning", "Stopped by a crash, and may have changed files");
  if (status === "cancelled") return element("span", "warning", "Stopped");
  const done = ["Done", levelOf(verification), taskCaveat && `but ${taskCaveat}`].filter(Boolean).join(", ");
  if (taskDone) return element("span", taskCaveat || toReview(verification).length > 0 ? "warning" : "success", done);
  if (task_id !== null) return element("span", "error", `${blocked ? "Blocked" : "Not done"}: ${taskReason ?? error?.message ?? status}`);
  return status !== "succeeded" && element("span", "error", error?.message ?? status.replace("_", " "));
}
