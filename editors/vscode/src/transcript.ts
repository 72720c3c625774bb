import type { Command, Event, EventOf } from "@harnessd/client";
import { dollars } from "./format.js";
import type { Earlier, Page } from "./history.js";

const maxEvents = 5000;
const maxOutput = 20_000; // of a running command, whose end is all that is shown

/** The latest events of a conversation or of a folder's runs, and what they add up to. */
export class Transcript {
  events: Event[] = [];
  /** What came before them, if anything did. */
  earlier: Earlier | undefined;
  /** The messages that wait for the turn to end, whichever window sent them. */
  readonly queued: string[] = [];
  /** How many times events have been put before the others, so that a view must start again. */
  revision = 0;
  context: EventOf<"context_updated"> | undefined;
  commands: Command[] | undefined;
  /** Whether the last turn proposed a plan. */
  planned = false;
  /** The ids of the calls of a client's tools that wait. */
  readonly calls = new Set<string>();
  /** Whether this window is having the tasks planned. That is no step, so its events have no beginning or end. */
  planning = false;
  /** What the latest planning has cost, if that is known. */
  planningCost: string | undefined;
  /** For each worker, the step under way. */
  readonly #active = new Map<string, { taskId: string | null; costUsd: number | null; unpriced?: boolean; cutShort?: boolean }>();
  /** For each request, whether it is known to be still waiting. */
  readonly #requests = new Map<string, boolean>();
  #room = 2 * maxEvents;
  #runId: string | undefined;
  #spent: number | null = null;
  #unpriced = false;

  get busy(): boolean {
    return [...this.#active.values()].some((step) => !step.cutShort);
  }

  /** Whether an approval or an answer is awaited. */
  get waiting(): boolean {
    return [...this.#requests.values()].includes(true);
  }

  /** The lone question that waits, if there is one, which a typed message answers. */
  get question(): EventOf<"question_requested"> | undefined {
    if (!this.waiting) return undefined;
    const asked = this.events.findLast((event) => event.type === "question_requested");
    return asked?.questions.length === 1 && this.#requests.get(asked.questionId) ? asked : undefined;
  }

  isWorkingOn(taskId: string): boolean {
    return [...this.#active.values()].some((step) => step.taskId === taskId && !step.cutShort);
  }

  /** The cost of the conversation or of the latest run. It is undefined if unknown, and marked if only a part is known. */
  get cost(): string | undefined {
    const steps = [...this.#active.values()];
    const known = [this.#spent, ...steps.map((step) => step.costUsd)].filter((cost) => cost !== null);
    const total = known.reduce((sum, cost) => sum + cost, 0);
    const partial = this.#unpriced || steps.some((step) => step.cutShort === true || step.unpriced);
    return costOf(known.length === 0 ? null : total, partial);
  }

  add(event: Event): void {
    this.#tally(event);
    const last = this.events.at(-1);
    if (isDelta(event) && last && isDelta(last) && last.type === event.type && last.messageId === event.messageId && last.worker === event.worker) {
      this.events[this.events.length - 1] = { ...last, text: last.text + event.text };
    } else if (event.type === "tool_output" && last?.type === event.type && last.toolId === event.toolId && last.worker === event.worker) {
      this.events[this.events.length - 1] = { ...last, text: (last.text + event.text).slice(-maxOutput) };
    } else if (this.events.push(event) > this.#room) {
      [this.events, this.#room] = [this.events.slice(-maxEvents), 2 * maxEvents];
      this.earlier = { inherited: false, beforeSeq: this.events.find(({ seq }) => seq !== undefined)?.seq ?? 1 };
    }
  }

  /** Takes a page of history, which adds nothing to the figures. */
  prepend({ events, rest }: Page): void {
    [this.events, this.earlier] = [events.concat(this.events), rest];
    this.#room += events.length;
    this.revision++;
  }

  /** Counts events that are not shown. */
  tally(events: Event[]): void {
    for (const event of events) this.#tally(event);
  }

  /** Notes that the daemon has died. A step's ending, with its cost, may yet be replayed. */
  cutShort(): void {
    this.#markCutShort(true);
  }

  /** Notes that the work has outlived the daemon after all, in the folder's host. */
  goesOn(): void {
    this.#markCutShort(false);
  }

  #markCutShort(cutShort: boolean): void {
    for (const step of this.#active.values()) step.cutShort = cutShort;
    for (const id of this.#requests.keys()) this.#requests.set(id, !cutShort);
  }

  #tally(event: Event): void {
    const worker = event.worker ?? "";
    switch (event.type) {
      case "run_started":
        this.#countFor(event.runId);
        if (event.costUsd != null) [this.#spent, this.#unpriced] = [event.costUsd, Boolean(event.unpricedTurns)];
        break;
      case "context_updated":
        if (event.parentToolId === undefined) this.context = event;
        break;
      case "commands_updated":
        this.commands = event.commands;
        break;
      case "plan_proposed":
        this.planned = true;
        break;
      case "session_rewound":
        [this.context, this.planned] = [undefined, false];
        break;
      case "iteration_started":
        this.planned = false;
        if (event.task_id !== null) this.#countFor(event.runId);
        if (this.#active.has(worker)) this.#settle(worker, undefined);
        this.#active.set(worker, { taskId: event.task_id, costUsd: null });
        break;
      case "usage_updated": {
        const step = this.#active.get(worker);
        if (event.parentToolId !== undefined) break;
        if (step) [step.costUsd, step.unpriced] = [event.costUsd, event.assumedUsd != null];
        if (this.planning && !this.busy) this.planningCost = costOf(event.costUsd, event.assumedUsd != null);
        break;
      }
      case "iteration_finished":
        this.#settle(worker, event.costUsd ?? undefined);
        break;
      case "message_queued":
        this.queued.push(event.text);
        break;
      case "user_message":
      case "message_returned":
        if (this.queued.includes(event.text)) this.queued.splice(this.queued.indexOf(event.text), 1);
        break;
      case "tool_call_requested":
        this.calls.add(event.callId);
        break;
      case "tool_call_resolved":
        this.calls.delete(event.callId);
        break;
      case "permission_requested":
        this.#requests.set(event.permissionId, true);
        break;
      case "permission_resolved":
        this.#requests.delete(event.permissionId);
        break;
      case "question_requested":
        this.#requests.set(event.questionId, true);
        break;
      case "question_resolved":
        this.#requests.delete(event.questionId);
        break;
    }
  }

  /** Starts the sum afresh for another run or a lone step. A run that is carried on keeps its id, and its sum. */
  #countFor(runId: string): void {
    if (runId === this.#runId) return;
    [this.#runId, this.#spent, this.#unpriced] = [runId, null, false];
    this.#active.clear();
  }

  /** Ends a worker's step. With no final cost, what it had spent so far is a lower bound. */
  #settle(worker: string, finalCost: number | undefined): void {
    const step = this.#active.get(worker);
    const cost = finalCost ?? step?.costUsd ?? null;
    this.#active.delete(worker);
    this.#unpriced ||= finalCost === undefined || step?.unpriced === true;
    if (cost !== null) this.#spent = (this.#spent ?? 0) + cost;
  }
}

function costOf(known: number | null, partial: boolean): string | undefined {
  return known === null || (partial && known === 0) ? undefined : (partial ? "≥ " : "") + dollars(known);
}

export function isDelta(event: Event): event is Extract<Event, { type: "text_delta" | "thinking_delta" }> {
  return event.type === "text_delta" || event.type === "thinking_delta";
}
