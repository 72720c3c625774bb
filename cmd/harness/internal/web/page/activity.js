// What one run's events show: its timeline, each worker's output, and the requests that wait.

import { conversationAddress } from "./addresses.js";
import { fill, h, link, section, stickToEnd } from "./dom.js";
import { dotted } from "./figures.js";
import { plain } from "./text.js";
import { Timeline, timelineEvents } from "./timeline.js";
import { Transcript } from "./transcript.js";
import { follow } from "./watch.js";

/** @import { Event, PendingRequest, RunInfo } from "@harnessd/client" */
/** @import { Link } from "./link.js" */
/** @import { Screen } from "./watch.js" */

const recentEvents = 600;
const entriesInAPane = 100;

export class Activity {
  /** @type {Map<string, {transcript: Transcript, doing: HTMLElement}>} */
  #panes = new Map();
  #paneGrid = h("div", "cards panes");
  #ending = new AbortController();
  #timeline;
  #timelineSection;
  #outputSection = section("Output", this.#paneGrid);
  #notices = new Transcript(entriesInAPane);
  #noticeSection = section("Notices", h("div", "card", this.#notices.element));
  #problem = h("div");
  #signal;
  #runId;
  #sessionId;
  /** Whether the events now are this run's: a session may have had others before and after it. */
  #within = false;
  /** The last event that the timeline has had. */
  #drawnSeq = 0;
  paused = false;
  /** @type {PendingRequest[]} */
  requests = [];

  /**
   * @param {Screen} screen
   * @param {string} cwd
   * @param {{runId: string, sessionId: string, afterSeq?: number, step?: boolean}} run
   * @param {() => void} changed
   */
  constructor(screen, cwd, { runId, sessionId, afterSeq = 0, step = false }, changed) {
    this.#runId = runId;
    this.#sessionId = sessionId;
    this.#within = step;
    this.#timeline = new Timeline(cwd);
    this.#timelineSection = section("Timeline", this.#timeline.element);
    this.#timelineSection.hidden = this.#outputSection.hidden = this.#noticeSection.hidden = true;
    this.element = h("div", "screen", this.#problem, this.#timelineSection, this.#outputSection, this.#noticeSection);
    this.#signal = AbortSignal.any([screen.signal, this.#ending.signal]);
    let [first, last] = [afterSeq, Infinity];
    follow({ ...screen, problem: this.#problem, signal: this.#signal }, sessionId, {
      begin: async ({ lastSeq }, daemon) => {
        await this.#readOutline(daemon, afterSeq, ({ type, seq = 0 }) => {
          if (type === "run_started") [first, last] = [seq - 1, Infinity];
          if (type === "run_stopped") last = seq;
        });
        changed();
        return Math.max(first, Math.min(last, lastSeq) - recentEvents);
      },
      event: (event) => {
        const seq = event.seq ?? 0;
        if (seq > this.#drawnSeq ? !this.#outline(event) : seq > last) return;
        this.#print(event);
        if (/^(run|iteration|gate|usage)_/.test(event.type)) changed();
      },
      requests: (requests) => {
        if (JSON.stringify(requests) !== JSON.stringify(this.requests)) changed();
        this.requests = requests;
      },
    });
  }

  /** @param {RunInfo | null} run nothing once it has ended */
  show(run) {
    this.#timelineSection.hidden = this.#timeline.isEmpty;
    this.#timeline.draw(run !== null);
    for (const { worker = "" } of run?.work ?? []) this.#pane(worker);
    for (const [worker, { doing }] of this.#panes) {
      const work = run?.work.find((attempt) => (attempt.worker ?? "") === worker);
      const text = work ? plain(dotted(`${work.taskId}. ${work.title}`, work.machine, work.agent, work.phase)) : run && "idle";
      fill(doing, text, () => h("small", "dim clip", text));
    }
  }

  close() {
    this.#ending.abort();
  }

  /**
   * Reads only the events that the timeline needs, since a night's others may be a million.
   * @param {Link} daemon
   * @param {number} afterSeq
   * @param {(event: Event) => void} see gets those of this run
   */
  async #readOutline(daemon, afterSeq, see) {
    this.#drawnSeq ||= afterSeq;
    for (let more = true; more; ) {
      const page = await daemon.request("session/events", { sessionId: this.#sessionId, afterSeq: this.#drawnSeq, types: timelineEvents, limit: 5000 });
      for (const event of /** @type {Event[]} */ (page.events)) if (this.#outline(event)) see(event);
      more = page.more;
    }
  }

  /**
   * Gives the timeline an event if it is this run's, and reports that.
   * @param {Event} event
   */
  #outline(event) {
    this.#drawnSeq = event.seq ?? this.#drawnSeq;
    if (event.type === "run_started") this.#within = event.runId === this.#runId;
    if (!this.#within) return false;
    if (event.type === "run_paused" || event.type === "run_resumed") this.paused = event.type === "run_paused";
    if (event.type === "run_stopped") this.#within = this.paused = false;
    this.#timeline.push(event);
    return true;
  }

  /** @param {Event} event */
  #print(event) {
    if (!event.worker && (event.type === "notice" || event.type === "error")) {
      this.#notices.push(event);
      this.#noticeSection.hidden = false;
    } else if (!/^(run|usage|attempt|session|permission|question)_/.test(event.type) || this.#panes.has(event.worker ?? "")) {
      this.#pane(event.worker ?? "").transcript.push(event);
    }
  }

  /** @param {string} worker */
  #pane(worker) {
    const known = this.#panes.get(worker);
    if (known) return known;
    const name = worker ? `Worker ${worker}` : "Agent";
    const pane = { transcript: new Transcript(entriesInAPane), doing: h("div") };
    const scroller = h("div", { class: "scroller", tabindex: "0", role: "group", "aria-label": `${name}'s output` }, pane.transcript.element);
    const whole = link(conversationAddress(this.#sessionId, { worker }), "Whole output");
    const card = h("article", "card pane", h("div", "row spread", h("h3", "", name), whole), pane.doing, scroller);
    const before = [...this.#panes.keys()].filter((other) => other.localeCompare(worker, "en", { numeric: true }) < 0).length;
    this.#paneGrid.insertBefore(card, this.#paneGrid.children[before] ?? null);
    this.#outputSection.hidden = false;
    stickToEnd(scroller, pane.transcript.element, this.#signal);
    this.#panes.set(worker, pane);
    return pane;
  }
}
