// A run in time: a lane for each worker, with its attempts, gates and waits.

import { taskAddress } from "./addresses.js";
import { h } from "./dom.js";
import { dotted, duration } from "./figures.js";
import { plain } from "./text.js";

/** @import { Event } from "@harnessd/client" */

/** The events that a timeline is made of. */
export const timelineEvents = [
  ...["run_started", "run_paused", "run_resumed", "run_stopped", "iteration_started", "iteration_finished", "gate_started", "gate_finished"],
  ...["permission_requested", "permission_resolved", "question_requested", "question_resolved", "notice"],
];

const legend = [
  ["working", "under way"],
  ["good", "done"],
  ["bad", "not done"],
  ["gate", "gate"],
  ["wait", "waiting"],
];
const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

export class Timeline {
  #lanes = h("div", "lanes");
  #axis = h("div", "axis dim");
  element = h(
    "div",
    "card timeline",
    this.#lanes,
    this.#axis,
    h("div", "row legend dim", legend.map(([kind, name]) => h("span", "", h("i", `swatch ${kind}`), name))),
  );
  /** @type {Map<string, HTMLElement>} */
  #tracks = new Map();
  /** @type {Map<string, {bar: HTMLElement, from: number}>} the bars that have not ended */
  #open = new Map();
  #cwd;
  #start = 0;
  #latest = 0;

  /** @param {string} cwd */
  constructor(cwd) {
    this.#cwd = cwd;
  }

  /** @param {Event} event */
  push(event) {
    const [at, worker] = [Date.parse(event.ts), event.worker ?? ""];
    const lane = worker ? `Worker ${worker}` : "Agent";
    this.#start ||= at;
    this.#latest = Math.max(this.#latest, at);
    const wait = (/** @type {string} */ title) => h("span", { class: "bar wait", title });
    switch (event.type) {
      case "iteration_started": {
        const id = event.task_id ?? "";
        const bar = h("a", { class: "bar working", href: taskAddress(this.#cwd, id, event.title ?? undefined), tabindex: "-1" }, `${id}. ${plain(event.title ?? "")}`);
        this.#end("wait", at);
        return this.#begin(`attempt ${event.iteration}`, lane, at, bar);
      }
      case "iteration_finished": {
        const bar = this.#end(`attempt ${event.iteration}`, at, event.taskDone ? "done" : `not done: ${event.taskReason ?? event.status}`);
        bar?.classList.replace("working", event.taskDone ? "good" : "bad");
        return;
      }
      case "gate_started":
        return this.#begin(`gate ${worker} ${event.command}`, lane, at, h("span", { class: "bar gate", title: plain(event.command) }));
      case "gate_finished":
        return this.#end(`gate ${worker} ${event.command}`, at, event.ok ? "passed" : "failed")?.classList.toggle("failed", !event.ok);
      case "permission_requested":
        return this.#begin(event.permissionId, lane, at, wait("Waiting for an approval"));
      case "question_requested":
        return this.#begin(event.questionId, lane, at, wait("Waiting for an answer"));
      case "permission_resolved":
        return this.#end(event.permissionId, at);
      case "question_resolved":
        return this.#end(event.questionId, at);
      case "run_paused":
        return this.#begin("pause", "The run", at, wait("Paused"));
      case "run_resumed":
        return this.#end("pause", at);
      case "notice":
        return event.until && this.#begin("wait", "The run", at, wait(plain(event.message)));
      case "run_stopped":
        for (const key of this.#open.keys()) this.#end(key, at);
    }
  }

  /**
   * Draws the time up to now, or else up to the last event.
   * @param {boolean} live
   */
  draw(live) {
    this.#lanes.classList.toggle("ended", !live);
    const end = Math.max(live ? Date.now() : 0, this.#latest);
    const span = Math.max(end - this.#start, 1);
    if (this.#lanes.style.getPropertyValue("--span") === String(span)) return;
    this.#lanes.style.setProperty("--span", String(span));
    const marks = [timeOfDay.format(this.#start), `${duration(span / 1000)} in all`, live ? "now" : timeOfDay.format(end)];
    this.#axis.replaceChildren(...marks.map((mark) => h("span", "", mark)));
  }

  get isEmpty() {
    return this.#tracks.size === 0;
  }

  /**
   * @param {string} key
   * @param {string} lane
   * @param {number} at
   * @param {HTMLElement} bar
   */
  #begin(key, lane, at, bar) {
    this.#end(key, at);
    bar.style.setProperty("--from", String(at - this.#start));
    this.#open.set(key, { bar, from: at });
    this.#track(lane).append(bar);
  }

  /**
   * @param {string} key
   * @param {number} at
   */
  #end(key, at, outcome = "") {
    const open = this.#open.get(key);
    this.#open.delete(key);
    if (!open) return undefined;
    open.bar.style.setProperty("--to", String(at - this.#start));
    open.bar.title = dotted(open.bar.title || open.bar.textContent, duration((at - open.from) / 1000), plain(outcome.slice(0, 300)));
    return open.bar;
  }

  /** @param {string} lane */
  #track(lane) {
    const known = this.#tracks.get(lane);
    if (known) return known;
    const track = h("div", "track");
    const later = [...this.#lanes.children].find((row) => (row.firstChild?.textContent ?? "").localeCompare(lane, "en", { numeric: true }) > 0);
    this.#lanes.insertBefore(h("div", "lane", h("span", "dim", lane), track), later ?? null);
    this.#tracks.set(lane, track);
    return track;
  }
}
