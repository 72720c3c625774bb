import type { Event } from "@harnessd/client";
import { endOfRun } from "../src/format.js";
import { button, element, post } from "./dom.js";
import { Turn } from "./turn.js";

/** How many turns may be added before the oldest go. */
const spareTurns = 200;
/** How many times as long as a drawing took the view is left to answer the user. */
const restFactor = 2;

/** The scrolling list of turns. It follows new output unless the user has scrolled up. */
export class Log {
  readonly root = Object.assign(element("main"), { role: "log" });
  /** Has a button for each of a run's workers, which shows its turns alone. */
  readonly workers = element("div", "workers");
  #followed: string | undefined;
  /** For each worker, its latest turn. */
  readonly #turns = new Map<string, Turn>();
  readonly #ofSection = new WeakMap<Element, Turn>();
  readonly #earlier = button("Show Earlier Turns", "link chat earlier", () => post({ type: "earlier" }));
  #maxTurns = spareTurns;
  #undrawn: Event[][] = [];
  #restsUntil = 0;

  /** Draws the log again. If it still has the turn that was its first, that stays where it is on the screen. */
  reset(events: Event[], ifEmpty: string, hasEarlier: boolean): void {
    this.#undrawn = [];
    const first = this.#shownTurns().find((turn) => turn.started);
    const top = first?.root.getBoundingClientRect().top ?? 0;
    const wasAtTop = this.#earlier.isConnected && this.root.scrollTop < this.root.clientHeight;
    this.root.replaceChildren(...(hasEarlier ? [this.#earlier] : []));
    this.root.dataset.empty = ifEmpty;
    this.#turns.clear();
    this.#forgetWorkers();
    this.#maxTurns = Infinity;
    this.#draw(events);
    this.#maxTurns = this.root.children.length + spareTurns;
    const same = wasAtTop && first?.started && this.#find(first.started);
    if (same) this.root.scrollTop += same.root.getBoundingClientRect().top - top;
  }

  /** Draws events soon, with any that come meanwhile. A slow drawing puts the next off, so that the view never falls behind. */
  add(events: Event[]): void {
    if (this.#undrawn.push(events) > 1) return;
    setTimeout(() => {
      const began = performance.now();
      this.#draw(this.#undrawn.splice(0).flat());
      this.#restsUntil = performance.now() + restFactor * (performance.now() - began);
    }, this.#restsUntil - performance.now());
  }

  #draw(events: Event[]): void {
    const { root } = this;
    const following = root.scrollHeight - root.scrollTop - root.clientHeight < 40;
    for (const event of events) this.#add(event);
    for (const turn of this.#turns.values()) turn.draw();
    if (root.children.length > this.#maxTurns) root.prepend(this.#earlier);
    while (root.children.length > this.#maxTurns) this.#earlier.nextElementSibling?.remove();
    if (following || events.some(({ type }) => type === "permission_requested" || type === "question_requested")) this.toEnd();
  }

  toEnd(): void {
    this.root.scrollTop = this.root.scrollHeight;
  }

  #add(event: Event): void {
    const worker = event.worker ?? "";
    if (event.type === "run_started") this.#forgetWorkers();
    if (event.type === "iteration_started" && worker !== "") this.#offer(worker, event.title ?? event.agent);
    const news = newsOfRun(event);
    if (news !== undefined) {
      const during = event.type === "run_paused" || event.type === "run_resumed" ? this.#turns.get(worker) : undefined;
      (during ?? this).root.append(element("p", "run", news));
      return;
    }
    if (event.type === "turn_undone" || event.type === "turn_redone") {
      this.#find(event)?.restored(event.paths, event.type === "turn_undone");
      return;
    }
    if (event.type === "session_rewound") {
      // The turn itself may be in a page that has not been read.
      const first = this.#shownTurns().find(({ started }) => started && started.sessionId === event.sessionId && started.iteration >= event.iteration)?.root;
      while (first?.isConnected) this.root.lastElementChild?.remove();
      this.#turns.clear();
      return;
    }
    let turn = this.#turns.get(worker);
    if (!turn && /^(session|context|commands)_/.test(event.type)) return; // they are no part of a turn
    if (!turn || event.type === "iteration_started") {
      turn = new Turn(event.type === "iteration_started" ? event : undefined);
      this.#turns.set(worker, turn);
      this.#ofSection.set(turn.root, turn);
      turn.root.dataset.worker = worker;
      turn.root.hidden = (this.#followed ?? worker) !== worker;
      this.root.append(turn.root);
    }
    turn.add(event);
    if (event.type === "iteration_finished") this.#turns.delete(worker);
  }

  #find({ sessionId, iteration }: { sessionId?: string; iteration: number }): Turn | undefined {
    return this.#shownTurns().reverse().find(({ started }) => started?.iteration === iteration && started.sessionId === sessionId);
  }

  #shownTurns(): Turn[] {
    return [...this.root.children].flatMap((section) => this.#ofSection.get(section) ?? []);
  }

  #offer(worker: string, doing: string): void {
    if (this.workers.children.length === 0) this.workers.append(button("All", "tab", () => this.#follow(undefined)));
    const known = [...this.workers.querySelectorAll("button")].find(({ dataset }) => dataset.worker === worker);
    const tab = known ?? this.workers.appendChild(button("", "tab", () => this.#follow(worker)));
    tab.dataset.worker = worker;
    tab.textContent = tab.title = `${worker}: ${doing}`;
    this.#markFollowed();
  }

  #follow(worker: string | undefined): void {
    this.#followed = worker;
    for (const turn of this.root.querySelectorAll<HTMLElement>(".turn")) turn.hidden = worker !== undefined && turn.dataset.worker !== worker;
    this.#markFollowed();
    this.toEnd();
  }

  #markFollowed(): void {
    for (const tab of this.workers.querySelectorAll("button")) tab.ariaPressed = String(tab.dataset.worker === this.#followed);
  }

  #forgetWorkers(): void {
    this.workers.replaceChildren();
    this.#follow(undefined);
  }
}

function newsOfRun(event: Event): string | undefined {
  switch (event.type) {
    case "run_started":
      return `Run started with ${event.agent}`;
    case "run_paused":
      return "Paused: no further attempt will start";
    case "run_resumed":
      return "Resumed";
    case "run_stopped":
      return endOfRun(event);
    default:
      return undefined;
  }
}
