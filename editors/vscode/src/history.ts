import type { Event, EventsParams, HarnessClient } from "@harnessd/client";

/** How many events a page has, besides the rest of the turn in which it would begin. */
const pageEvents = 1000;

/** The part of a conversation that has not been read: its own events before a number, or those that it inherited. */
export interface Earlier {
  inherited: boolean;
  beforeSeq: number;
}

export interface Page {
  /** Whole turns, oldest first. */
  events: Event[];
  rest: Earlier | undefined;
}

/** Reads a stored session backwards. */
export class History {
  readonly #client: HarnessClient;
  readonly #sessionId: string;

  constructor(client: HarnessClient, sessionId: string) {
    [this.#client, this.#sessionId] = [client, sessionId];
  }

  /** Returns the number after which the page that ends at a place begins, which is 0 if it has the first turn. */
  async pageStart({ inherited, beforeSeq }: Earlier = { inherited: false, beforeSeq: Number.MAX_SAFE_INTEGER }): Promise<number> {
    const [{ seq = 0 } = {}] = await this.#read({ inherited, beforeSeq, limit: 1 });
    if (seq <= pageEvents) return 0;
    const [, start] = await this.#read({ inherited, beforeSeq: seq - pageEvents + 1, limit: 2, types: ["iteration_started"] });
    return (start?.seq ?? 1) - 1;
  }

  async page(end: Earlier): Promise<Page> {
    const { inherited } = end;
    const afterSeq = await this.pageStart(end);
    const read = await this.#readAll({ ...end, afterSeq });
    // What is inherited goes without numbers, since its bill, its requests and its changes are another session's.
    const events = inherited ? read.filter(({ type }) => !/^(permission|question)_/.test(type)).map((event) => ({ ...event, seq: undefined })) : read;
    if (afterSeq > 0) return { events, rest: { inherited, beforeSeq: afterSeq + 1 } };
    if (inherited) return { events, rest: undefined };
    const before = await this.page({ inherited: true, beforeSeq: Number.MAX_SAFE_INTEGER });
    return { events: before.events.concat(events), rest: before.rest };
  }

  /** Returns the events that say what was spent up to a number. */
  bills(lastSeq: number): Promise<Event[]> {
    return this.#readAll({ beforeSeq: lastSeq + 1, types: ["iteration_started", "usage_updated", "iteration_finished"] });
  }

  async #readAll(params: EventsParams & { beforeSeq: number }): Promise<Event[]> {
    const pages: Event[][] = [];
    for (let { beforeSeq } = params; ; ) {
      const page = await this.#read({ ...params, beforeSeq });
      if (page[0]?.seq === undefined) return pages.reverse().flat();
      pages.push(page);
      beforeSeq = page[0].seq;
    }
  }

  async #read(params: EventsParams): Promise<Event[]> {
    return (await this.#client.request("session/events", { ...params, sessionId: this.#sessionId })).events as Event[];
  }
}
