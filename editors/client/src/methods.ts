import type { AnyResult, Event, Protocol } from "./protocol.js";

/** The name of a request. */
export type Method = keyof Protocol["methods"];
/** What a method takes. */
export type Params<M extends Method> = Protocol["methods"][M]["params"];
/** What a method replies. */
export type Result<M extends Method> = Protocol["methods"][M]["result"] & AnyResult;
/** The events of the given types. */
export type EventOf<T extends Event["type"]> = Extract<Event, { type: T }>;

/** Reports whether the daemon's rate limit counts the method. */
export function isMetered(method: string): boolean {
  return !/^(stop|chat\/cancel|session\/(events|(un)?subscribe)|terminal\/.*|tool\/decline|.*\/respond)$/.test(method);
}
