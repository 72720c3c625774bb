// The protocol over a WebSocket.

import { byId } from "./dom.js";

/** @import { Event, Method, Params, Result } from "@harnessd/client" */
/** @typedef {{cwd?: string, attach?: "false", session?: string}} Target */

const pulseMs = 5000;
const refusedCode = 4000;

/** The connection has gone. Any other error is a refusal. */
export class Lost extends Error {}

/** @param {string} text */
function showConnection(text) {
  if (byId("connection").textContent !== text) byId("connection").textContent = text;
}

async function explainLoss() {
  const reply = await fetch("/", { method: "HEAD", signal: AbortSignal.timeout(pulseMs) }).catch(() => undefined);
  showConnection(
    reply?.status === 401
      ? "harness web has been restarted. Open the new address that it printed; this tab then goes on."
      : "The connection is lost, so what you see may be old. Trying again… Is harness web still running?",
  );
}

/** One connection to a daemon. */
export class Link {
  /** @type {Map<number, {resolve: (result: never) => void, reject: (error: Error) => void}>} */
  #pending = new Map();
  #socket;
  #lastId = 0;
  #silentPulses = 0;
  #pulse = setInterval(() => this.#checkPulse(), pulseMs);
  #refusal = "";
  #ending = new AbortController();
  /** Is aborted once the connection has ended. */
  ended = this.#ending.signal;

  /**
   * @param {Target} target
   * @param {(event: Event) => void} [listen]
   */
  static async open(target, listen) {
    const link = new Link(target, listen);
    try {
      await new Promise((resolve, reject) => link.#pending.set(0, { resolve, reject }));
    } catch (error) {
      if (!(error instanceof Lost)) throw error;
      await explainLoss();
      throw new Lost("Nothing was sent, since there was no connection. Try again.");
    }
    showConnection("");
    return link;
  }

  /**
   * @param {Target} target
   * @param {(event: Event) => void} [listen]
   */
  constructor(target, listen) {
    const query = new URLSearchParams(/** @type {Record<string, string>} */ (target));
    this.#socket = new WebSocket(`${location.origin.replace("http", "ws")}/rpc?${query.toString()}`);
    this.#socket.onclose = ({ code }) => this.close(code === refusedCode ? new Error(this.#refusal) : undefined);
    this.#socket.onmessage = ({ data }) => {
      const { id, result, error, method, params } = JSON.parse(data);
      this.#silentPulses = 0;
      if (method !== "event") this.#settle(id, result, error);
      else if (params.sessionId) listen?.(params);
      else if (params.type === "bridge_started") this.#settle(0);
      else if (params.type === "error") this.#refusal = params.message;
    };
  }

  /**
   * @template {Method} M
   * @param {M} method
   * @param {Params<M>} params
   * @returns {Promise<Result<M>>}
   */
  request(method, params) {
    return new Promise((resolve, reject) => {
      if (this.ended.aborted) throw new Lost("The connection is lost, so nothing was sent. Try again.");
      this.#pending.set(++this.#lastId, { resolve, reject });
      this.#socket.send(JSON.stringify({ jsonrpc: "2.0", id: this.#lastId, method, params }));
    });
  }

  /** @param {Error} [error] for the requests that have no reply yet */
  close(error = new Lost("The connection was lost before the answer came. See whether it happened before you try again.")) {
    clearInterval(this.#pulse);
    this.#socket.onmessage = null;
    this.#socket.close();
    this.#ending.abort();
    for (const { reject } of this.#pending.values()) reject(error);
    this.#pending.clear();
  }

  /**
   * @param {number} id
   * @param {unknown} [result]
   * @param {{message: string}} [error]
   */
  #settle(id, result, error) {
    const request = this.#pending.get(id);
    this.#pending.delete(id);
    if (error) request?.reject(new Error(error.message));
    else request?.resolve(/** @type {never} */ (result));
  }

  /** A phone that has slept, or a tunnel that has died, closes nothing. */
  #checkPulse() {
    if (++this.#silentPulses > 3) this.close();
    else if (this.#socket.readyState === WebSocket.OPEN) this.request("ping", {}).catch(() => undefined);
  }
}

/**
 * Does some work on a connection of its own, which outlasts the screen.
 * @template T
 * @param {Target} target
 * @param {(link: Link) => Promise<T>} work
 */
export async function withLink(target, work) {
  const link = await Link.open(target);
  try {
    return await work(link);
  } finally {
    link.close();
  }
}

/**
 * Makes one request that starts no work, and so needs no lasting host.
 * @template {Method} M
 * @param {string} cwd
 * @param {M} method
 * @param {Params<M>} params
 */
export function ask(cwd, method, params) {
  return withLink({ cwd, attach: "false" }, (link) => link.request(method, params));
}
