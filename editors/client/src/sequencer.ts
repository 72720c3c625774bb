import type { Event, EventsParams, EventsResult } from "./protocol.js";

/** Passes on each session's events exactly once and in order, whether they come live or from its journal. */
export class Sequencer {
  readonly #lastSeq = new Map<string, number>();
  readonly #held = new Map<string, Event[]>();
  readonly #deliver: (event: Event) => void;

  constructor(deliver: (event: Event) => void) {
    this.#deliver = deliver;
  }

  /** The sessions that are followed. */
  sessions(): string[] {
    return [...this.#lastSeq.keys()];
  }

  /** Follows a session from seq, unless its events have already begun to arrive. */
  follow(sessionId: string, seq: number): void {
    if (!this.#lastSeq.has(sessionId)) this.#lastSeq.set(sessionId, seq);
  }

  /** The number of a session's last event that was passed on. */
  lastSeq(sessionId: string): number {
    return this.#lastSeq.get(sessionId) ?? 0;
  }

  forget(sessionId: string): void {
    // What is held back may have been replayed too, which can't be told once the number has gone.
    for (const event of this.#held.get(sessionId)?.splice(0) ?? []) this.#pass(event);
    this.#lastSeq.delete(sessionId);
  }

  receive(event: Event): void {
    const held = this.#held.get(event.sessionId ?? "");
    if (held) held.push(event);
    else this.#pass(event);
  }

  /** Holds a session's live events back while work runs, so that work can replay what came before them. */
  async holding<T>(sessionId: string, work: () => Promise<T>): Promise<T> {
    const held: Event[] = [];
    this.#held.set(sessionId, held);
    try {
      return await work();
    } finally {
      this.#held.delete(sessionId);
      for (const event of held) this.#pass(event);
    }
  }

  /** Delivers what the journal has after the last event that was passed on. */
  async replay(sessionId: string, read: (params: EventsParams) => Promise<EventsResult>): Promise<void> {
    for (let more = true; more; ) {
      const page = await read({ sessionId, afterSeq: this.lastSeq(sessionId) });
      for (const event of page.events) this.#pass(event as Event);
      more = page.more;
    }
  }

  #pass(event: Event): void {
    const { sessionId, seq } = event;
    if (sessionId !== undefined && seq !== undefined) {
      if (seq <= this.lastSeq(sessionId)) return;
      this.#lastSeq.set(sessionId, seq);
    }
    this.#deliver(event);
  }
}
