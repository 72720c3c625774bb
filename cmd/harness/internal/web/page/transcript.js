// A session's events as a transcript that grows in place.

import { disclosure, h } from "./dom.js";
import { gateView } from "./evidence.js";
import { dollars, dotted, duration, levels, modes } from "./figures.js";
import { callView } from "./requests.js";
import { exact, output, plain, prose, withCode } from "./text.js";

/** @import { Event, EventOf } from "@harnessd/client" */

const longPrompt = 600;
const liveLines = 8;
const liveLength = 2000;
const longestStyled = 20_000; // a message is drawn again as it grows, so a huge one stays plain

/** @type {Record<string, string>} */
const endings = { succeeded: "Finished", failed: "Failed", cancelled: "Stopped", timed_out: "Timed out" };

/** @type {Record<string, string>} */
const decisions = { allow: "Allowed.", allow_always: "Allowed, and from now on.", deny: "Denied." };

export class Transcript {
  element = h("div", "transcript");
  /** @type {Map<string, {text: string, nodes: HTMLElement[]}>} the messages of the turns under way */
  #messages = new Map();
  /** @type {Map<string, {print: (text: string) => void, finish: (result: EventOf<"tool_finished">) => void}>} */
  #calls = new Map();
  /** @type {Map<HTMLElement, string>} what is to be drawn at the next frame */
  #unpainted = new Map();
  /** @type {Map<string, HTMLElement>} */
  #gates = new Map();
  /** @type {WeakMap<Element, number>} the turn that each entry is of */
  #turns = new WeakMap();
  #turn = 0;
  #most;

  /** @param {number} [most] how many entries it keeps */
  constructor(most = Infinity) {
    this.#most = most;
  }

  /** @param {Event} event */
  push(event) {
    if (event.type === "iteration_started") this.#turn = event.iteration;
    if (event.type === "iteration_finished" && this.#turn === 0) {
      this.#turn = event.iteration; // the transcript began in the middle of this turn
      for (const earlier of this.element.children) this.#turns.set(earlier, this.#turn);
    }
    const entry = this.#entryFor(event);
    if (!entry) return;
    this.#turns.set(entry, this.#turn);
    if (event.parentToolId) entry.classList.add("nested");
    if (event.worker) entry.dataset.worker = event.worker;
    this.element.append(entry);
    if (this.#most < Infinity && this.element.childElementCount > this.#most) this.element.firstElementChild?.remove();
  }

  /**
   * @param {Event} event
   * @returns {HTMLElement | undefined} nothing for one that only changes an earlier entry
   */
  #entryFor(event) {
    const keyOf = (/** @type {string} */ id) => `${event.worker ?? ""} ${event.parentToolId ?? ""} ${id}`;
    switch (event.type) {
      case "text_delta":
      case "thinking_delta":
        return this.#grow(keyOf(`${event.messageId} ${event.type}`), event);
      case "message_abandoned":
        for (const key of ["text_delta", "thinking_delta"].map((type) => keyOf(`${event.messageId} ${type}`))) {
          for (const node of this.#messages.get(key)?.nodes ?? []) (node.closest("details") ?? node).remove();
          this.#messages.delete(key);
        }
        return undefined;
      case "tool_started":
        return this.#beginCall(keyOf(event.toolId), event);
      case "tool_output":
        this.#calls.get(keyOf(event.toolId))?.print(event.text);
        return undefined;
      case "tool_finished":
        this.#calls.get(keyOf(event.toolId))?.finish(event);
        this.#calls.delete(keyOf(event.toolId));
        return undefined;
      case "gate_started":
        return this.#gates.set(keyOf(event.command), remark(`Running the gate ${event.command}…`)).get(keyOf(event.command));
      case "gate_finished":
        this.#gates.get(keyOf(event.command))?.remove();
        this.#gates.delete(keyOf(event.command));
        return gateView(event, false);
      case "iteration_finished":
        for (const key of this.#messages.keys()) if (key.startsWith(`${event.worker ?? ""} `)) this.#messages.delete(key);
        return ending(event);
      case "session_rewound":
        for (const entry of [...this.element.children]) if ((this.#turns.get(entry) ?? 0) >= event.iteration) entry.remove();
        return remark("The conversation was taken back to here.");
      default:
        return plainEntry(event);
    }
  }

  /**
   * @param {string} key
   * @param {EventOf<"text_delta" | "thinking_delta">} event
   */
  #grow(key, { type, text }) {
    const message = this.#messages.get(key) ?? { text: "", nodes: [] };
    this.#messages.set(key, message);
    const last = message.nodes.at(-1);
    // Text that goes on after a tool call or a steer belongs below that.
    const goesOn = last && !(last.closest("details") ?? last).nextElementSibling?.matches(".call:not([data-worker]), .user");
    const node = goesOn ? last : h("div", "message");
    if (!goesOn) message.nodes.push(node);
    message.text = goesOn ? message.text + text : text;
    if (this.#unpainted.size === 0) requestAnimationFrame(() => this.#paint());
    this.#unpainted.set(node, message.text);
    if (goesOn) return undefined;
    return type === "text_delta" ? node : h("details", "dim", h("summary", "", "Thinking"), node);
  }

  #paint() {
    for (const [node, text] of this.#unpainted) {
      node.replaceChildren(h("div", "", text.length > longestStyled ? h("p", "prose", plain(text)) : prose(text)));
    }
    this.#unpainted.clear();
  }

  /**
   * @param {string} key
   * @param {EventOf<"tool_started">} call
   */
  #beginCall(key, call) {
    const [mark, result] = [h("span", "mark dim", "…"), h("div")];
    const title = h("code", "clip", exact((call.command ?? (call.title || call.name)).slice(0, 200).replaceAll("\n", " ")));
    const entry = h("div", "call", disclosure([mark, title], () => [...callView(call), result]));
    let tail = "";
    const print = (/** @type {string} */ text) => {
      tail = (tail + text).slice(-liveLength);
      const live = entry.querySelector(".live") ?? entry.appendChild(h("pre", "live"));
      live.textContent = plain(tail).trimEnd().split("\n").slice(-liveLines).join("\n");
    };
    const finish = (/** @type {EventOf<"tool_finished">} */ { ok, output: printed }) => {
      entry.querySelector(".live")?.remove();
      mark.replaceWith(h("span", { class: `mark ${ok ? "good" : "bad"}`, role: "img", "aria-label": ok ? "Worked" : "Failed" }, ok ? "✓" : "✗"));
      if (printed) result.append(output(printed));
    };
    this.#calls.set(key, { print, finish });
    return entry;
  }
}

/** @param {string} text */
function remark(text, className = "dim") {
  return h("p", `remark ${className}`, withCode(text));
}

/** @param {EventOf<"iteration_finished">} event */
function ending({ task_id: taskId, status, taskDone, taskReason, verification, error, durationSeconds, costUsd }) {
  const level = levels[verification?.level ?? ""]?.[1].toLowerCase();
  const verdict = taskDone ? dotted(`Task ${taskId} is done`, level) : `Task ${taskId} is not done: ${taskReason?.split("\n")[0] ?? status}`;
  const words = dotted(taskId ? verdict : (endings[status] ?? status), error?.message, duration(durationSeconds), `cost ${dollars(costUsd)}`);
  return remark(words, taskDone ? "good" : taskId || error ? "bad" : "dim");
}

/** @param {Event} event */
function plainEntry(event) {
  switch (event.type) {
    case "iteration_started":
      return event.task_id ? remark(`Task ${event.task_id}: ${event.title ?? ""}`, "start") : undefined;
    case "user_message": {
      const whole = () => [h("p", "prose", plain(event.text))];
      const start = h("span", "clip", plain(event.text.slice(0, 200)));
      return h("div", "user", event.text.length > longPrompt ? disclosure(["Prompt: ", start], whole) : whole());
    }
    case "message_queued":
      return remark("Your message is next.");
    case "message_returned":
      return h("div", "note warn", "This never reached the agent:", h("p", "prose", plain(event.text)));
    case "permission_resolved":
      return remark(event.unanswered ? "Nobody answered, so it was not allowed." : (decisions[event.decision] ?? event.decision));
    case "question_requested":
      return remark(event.questions.map(({ text }) => text).join(" "), "");
    case "question_resolved":
      if (event.unanswered) return remark("Nobody answered.");
      return remark(event.answers ? `Answered: ${event.answers.flat().join(", ")}` : "The questions were declined.");
    case "plan_updated":
      return h("ul", "plan", event.steps.map(({ text, state }) => h("li", "", `${state === "completed" ? "✓" : "○"} ${plain(text)}`)));
    case "plan_proposed":
      return h("div", "card proposal", h("strong", "", "The agent's plan"), prose(event.text));
    case "turn_undone":
      return remark(`A turn's changes were undone in ${event.paths.join(", ")}.`);
    case "turn_redone":
      return remark(`A turn's changes are back in ${event.paths.join(", ")}.`);
    case "session_configured":
      return remark(dotted("The settings were changed", event.model, modes[event.permissionMode]));
    case "fallback_selected":
      return remark(`${event.to} takes over from ${event.from}.`, "warn");
    case "compacted":
      return remark("The agent shortened its context.");
    case "notice":
      return remark(event.message, event.level === "info" ? "dim" : "warn");
    case "error":
      return remark(event.message, "bad");
    default:
      return undefined;
  }
}
