import type { Event } from "@harnessd/client";
import { button, element } from "./dom.js";
import { Turn } from "./turn.js";

const maxTurns = 200;

/** The scrolling list of turns. It follows new output unless the user has scrolled up. */
export class Log {
  readonly root = Object.assign(element("main"), { role: "log" });
  /** Has a button for each of a run's workers, which shows its turns alone. */
  readonly workers = element("div", "workers");
  #followed: string | undefined;
  /** For each worker, its latest turn. */
  readonly #turns = new Map<string, Turn>();
  readonly #ofSection = new WeakMap<Element, Turn>();

  reset(events: Event[], ifEmpty: string): void {
    this.root.replaceChildren();
    this.root.dataset.empty = ifEmpty;
    this.#turns.clear();
    this.#forgetWorkers();
    this.add(events);
  }

  add(events: Event[]): void {
    const { root } = this;
    const following = root.scrollHeight - root.scrollTop - root.clientHeight < 40;
    for (const event of events) this.#add(event);
    for (const turn of this.#turns.values()) turn.draw();
    while (root.children.length > maxTurns) root.firstElementChild?.remove();
    if (following || events.some(({ type }) => type.endsWith("_requested"))) this.toEnd();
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
      const first = this.#find(event)?.root;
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
    const turns = [...this.root.children].map((section) => this.#ofSection.get(section));
    return turns.reverse().find((turn) => turn?.started?.iteration === iteration && turn.started.sessionId === sessionId);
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
      return event.message ?? `Run ended: ${(event.detail || event.reason).replaceAll("_", " ")}`;
    default:
      return undefined;
  }
}
