import { DaemonExitedError, HarnessError } from "./errors.js";
import type { Method, Params, Result } from "./methods.js";
import type { ChatEvent, Error as WireError, Event } from "./protocol.js";
import { Sequencer } from "./sequencer.js";

export { DaemonExitedError, ErrorCode, HarnessError } from "./errors.js";
export type { EventOf, Method, Params, Result } from "./methods.js";
export type * from "./protocol.js";

const retryMs = 1000;

export interface SocketOptions {
  /** The address that harness web printed, with its token. */
  address: string;
  /** The project's folder; that of harness web by default. */
  cwd?: string;
  /** Gets each session's events exactly once and in order, across lost connections. */
  onEvent?: (event: Event) => void;
  onChatEvent?: (event: ChatEvent) => void;
  /** Is told when the connection is made, and when it is lost. */
  onConnection?: (connected: boolean) => void;
}

interface Message {
  id?: number;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: WireError;
}

/** Talks to a folder's lasting host through harness web. It connects at the first request, and again whenever that is lost. */
export class HarnessSocket {
  readonly #options: SocketOptions;
  readonly #sequencer = new Sequencer((event) => this.#options.onEvent?.(event));
  readonly #pending = new Map<number, { resolve(result: unknown): void; reject(error: Error): void }>();
  #socket: WebSocket | undefined;
  #ready: Promise<void> | undefined;
  #lastId = 0;
  #closed = false;

  constructor(options: SocketOptions) {
    this.#options = options;
  }

  /** Sends a request. One that a lost connection cut short may have taken effect, so it is not sent again. */
  async request<M extends Method>(method: M, params: Params<M>): Promise<Result<M>> {
    await this.#connect();
    const result = await this.#send(method, params);
    const { sessionId = "" } = params as { sessionId?: string };
    if (method === "session/open" || method === "session/import") {
      const opened = result as Result<"session/open">;
      this.#sequencer.follow(opened.sessionId, opened.lastSeq);
    }
    if (/^session\/(close|delete|unsubscribe)$/.test(method)) this.#sequencer.forget(sessionId);
    return result as Result<M>;
  }

  /** Gives the events of a session that another client of the host has, from a number on. */
  async follow(sessionId: string, afterSeq = 0): Promise<void> {
    await this.#connect();
    if (this.#sequencer.sessions().includes(sessionId)) return;
    this.#sequencer.follow(sessionId, afterSeq);
    await this.#subscribe(sessionId);
  }

  /** Leaves the host, which stops no work. */
  close(): void {
    this.#closed = true;
    this.#socket?.close();
  }

  #connect(): Promise<void> {
    if (this.#closed) return Promise.reject(new DaemonExitedError("The client is closed."));
    return (this.#ready ??= this.#open());
  }

  async #open(): Promise<void> {
    const { address, cwd = "", onConnection } = this.#options;
    const given = new URL(address);
    const url = `${given.origin.replace("http", "ws")}/rpc?${new URLSearchParams({ cwd }).toString()}`;
    const socket = new WebSocket(url, ["harness", `harness.token.${given.searchParams.get("token") ?? ""}`]);
    this.#socket = socket;
    let reason = "harness web can't be reached. Is it running, with this token, and with --allow-origin for this page?";
    await new Promise<void>((resolve, reject) => {
      let connected = false;
      socket.onmessage = ({ data }) => {
        const message = JSON.parse(data as string) as Message;
        const event = message.method === "event" ? (message.params as Event) : undefined;
        if (event?.type === "error" && !connected) reason = event.message;
        if (event?.type === "bridge_started") {
          [connected, reason] = [true, "The connection was lost."];
          resolve();
        }
        if (connected) this.#receive(message);
      };
      socket.onclose = () => {
        reject(new DaemonExitedError(reason));
        this.#lost(reason);
        if (connected) onConnection?.(false);
      };
    });
    for (const sessionId of this.#sequencer.sessions()) {
      await this.#subscribe(sessionId).catch((error: unknown) => {
        if (!(error instanceof HarnessError)) throw error;
      });
    }
    onConnection?.(true);
  }

  /** A session that the host refuses is followed no longer. */
  async #subscribe(sessionId: string): Promise<void> {
    try {
      await this.#send("session/subscribe", { sessionId, afterSeq: this.#sequencer.lastSeq(sessionId) });
    } catch (error) {
      if (error instanceof HarnessError) this.#sequencer.forget(sessionId);
      throw error;
    }
  }

  #lost(reason: string): void {
    this.#ready = this.#socket = undefined;
    for (const request of this.#pending.values()) request.reject(new DaemonExitedError(reason));
    this.#pending.clear();
    if (this.#closed || this.#sequencer.sessions().length === 0) return;
    setTimeout(() => void this.#connect().catch(() => undefined), retryMs); // its failure comes here again
  }

  #send(method: Method, params: unknown): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (!this.#socket) throw new DaemonExitedError("The connection was lost.");
      this.#pending.set(++this.#lastId, { resolve, reject });
      this.#socket.send(JSON.stringify({ jsonrpc: "2.0", id: this.#lastId, method, params }));
    });
  }

  #receive({ id = 0, method, params, result, error }: Message): void {
    if (method === "event") this.#sequencer.receive(params as Event);
    if (method === "chat/event") this.#options.onChatEvent?.(params as ChatEvent);
    const request = this.#pending.get(id);
    this.#pending.delete(id);
    if (error) request?.reject(new HarnessError(error));
    else request?.resolve(result);
  }
}
