import type { Method } from "./methods.js";

/** For each request that starts work, the one that ends it. */
const brakeOf: Partial<Record<Method, Method>> = {
  step: "stop",
  run: "stop",
  "session/steer": "stop",
  "session/compact": "stop",
  "plan/approve": "stop",
  "project/plan": "stop",
  chat: "chat/cancel",
};

/** A brake never waits for the rate limit, so it can overtake the work that it was meant for. That work must not then start. */
export class Brakes {
  /** How often each brake was sent, for each session or chat. */
  readonly #counts = new Map<string, number>();

  /** Notes a request, and returns a function that reports whether its brake has been sent since. */
  note(method: Method, params: object): () => boolean {
    const { sessionId = "", requestId = "" } = params as { sessionId?: string; requestId?: string };
    const keyOf = (brake: Method): string => `${brake} ${brake === "stop" ? sessionId : requestId}`;
    const count = (brake: Method): number => this.#counts.get(keyOf(brake)) ?? 0;
    if (Object.values(brakeOf).includes(method)) this.#counts.set(keyOf(method), count(method) + 1);

    const brake = brakeOf[method];
    if (brake === undefined) return () => false;
    const before = count(brake);
    return () => count(brake) > before;
  }
}
