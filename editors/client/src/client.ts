import { EventEmitter } from "node:events";
import { Brakes } from "./brakes.js";
import { Connection } from "./connection.js";
import { DaemonExitedError, ErrorCode, HarnessError, WithdrawnError } from "./errors.js";
import { locate } from "./locate.js";
import { isMetered, type Method, type Params, type Result } from "./methods.js";
import { Pacer } from "./pacer.js";
import type { ChatEvent, Event, OpenParams, OpenResult, SessionParams } from "./protocol.js";
import { Sequencer } from "./sequencer.js";

const crashWindowMs = 60_000;

export interface ClientOptions {
  /** The project's folder. */
  cwd: string;
  /** A name or a path; "harnessd" by default. */
  command?: string;
  args?: string[];
  /** Work in the folder's lasting host, where it goes on after {@link HarnessClient.close}. Not on Windows. */
  attach?: boolean;
  /** The daemon's whole environment; this process's by default. */
  env?: NodeJS.ProcessEnv;
  /** How many crashes in a minute are followed by a restart; 3 by default. After that, the next request starts it. */
  maxRestarts?: number;
}

export interface ResumeOptions extends Omit<OpenParams, "resume" | "fork"> {
  /** The last event that you have already; 0 by default. */
  afterSeq?: number;
}

export interface ClientEvents {
  /** Each session's events come exactly once and in order, across restarts. */
  event: [event: Event];
  "chat/event": [event: ChatEvent];
  /** The daemon, which may be of another release, did not act on some params. Each is named once for its method. */
  ignored: [method: Method, params: string[]];
  /** A line of the daemon's stderr. */
  log: [line: string];
  /** The daemon ended unasked. */
  crashed: [error: DaemonExitedError, restarting: boolean];
  /** A new daemon has resumed the sessions, and what was missed has been replayed. */
  restarted: [];
  /** A session could not be resumed after a crash. */
  sessionLost: [sessionId: string, error: HarnessError];
}

/** Talks to one project's daemon, which it starts at the first request. */
export class HarnessClient extends EventEmitter<ClientEvents> {
  readonly #options: ClientOptions;
  readonly #pacer = new Pacer();
  readonly #brakes = new Brakes();
  readonly #sequencer = new Sequencer((event) => this.#tell("event", event));
  /** For each open session, what the daemon does not store. */
  readonly #opened = new Map<string, OpenParams>();
  readonly #ignored = new Set<string>();
  #connection: Connection | undefined;
  #ready: Promise<Connection> | undefined;
  #crashes: number[] = [];
  #closed = false;

  constructor(options: ClientOptions) {
    super();
    this.#options = options;
  }

  /** The daemon's process id, while there is one. */
  get pid(): number | undefined {
    return this.#connection?.pid;
  }

  /** Sends a request. One that is rate limited is sent again; one that a crash cut short is not. */
  async request<M extends Method>(method: M, params: Params<M>): Promise<Result<M>> {
    const { sessionId = "" } = params as SessionParams;
    const result = await this.#sendReopening(await this.#connect(), method, params);
    if (method === "session/open" || method === "session/import") this.#track(params as OpenParams, result as OpenResult);
    if (method === "session/close" || method === "session/delete") this.#forget(sessionId);
    return result;
  }

  /** Opens a stored session, and first emits its history. */
  async resumeSession(sessionId: string, { afterSeq = 0, ...params }: ResumeOptions = {}): Promise<OpenResult> {
    const connection = await this.#connect();
    return this.#sequencer.holding(sessionId, async () => {
      const opened = await this.#send(connection, "session/open", { ...params, resume: sessionId });
      this.#sequencer.follow(opened.sessionId, afterSeq);
      this.#track(params, opened);
      await this.#replay(connection, opened.sessionId);
      return opened;
    });
  }

  /** Emits the events of a session that another client of the host has, from a number on. One that is followed already is left as it is. */
  async follow(sessionId: string, afterSeq = 0): Promise<void> {
    const connection = await this.#connect();
    if (this.#sequencer.sessions().includes(sessionId)) return;
    this.#sequencer.follow(sessionId, afterSeq);
    try {
      await this.#send(connection, "session/subscribe", { sessionId, afterSeq });
    } catch (error) {
      this.#sequencer.forget(sessionId);
      throw error;
    }
  }

  /** Stops the daemon and, unless it is attached, every agent. It resolves when the daemon has gone. Sessions stay on disk. */
  async close(): Promise<void> {
    this.#closed = true;
    await this.#connection?.close();
  }

  #connect(): Promise<Connection> {
    if (this.#closed) throw new DaemonExitedError("The client is closed.");
    this.#ready ??= this.#recover(this.#spawn());
    return this.#ready;
  }

  #spawn(): Connection {
    const { command = "harnessd", args = [], attach, cwd, env = process.env } = this.#options;
    const connection = new Connection(locate(command, env), attach ? [...args, "--attach"] : args, cwd, env, {
      log: (line) => this.#tell("log", line),
      notification: (method, params) => {
        if (method === "event") this.#sequencer.receive(params as Event);
        else if (method === "chat/event") this.#tell(method, params as ChatEvent);
      },
    });
    this.#connection = connection;
    void connection.ended.then((error) => this.#ended(error));
    return connection;
  }

  async #ended(error: DaemonExitedError): Promise<void> {
    this.#ready = undefined;
    if (this.#closed) return;
    const now = performance.now();
    this.#crashes = [...this.#crashes.filter((at) => now - at < crashWindowMs), now];
    const restarting = this.#crashes.length <= (this.#options.maxRestarts ?? 3);
    this.#tell("crashed", error, restarting);
    try {
      if (restarting) await this.#connect();
    } catch (failure) {
      this.#tell("log", `The restart failed: ${String(failure)}`);
    }
  }

  async #recover(connection: Connection): Promise<Connection> {
    if (this.#crashes.length === 0) return connection;
    await this.#send(connection, "ping", {});
    for (const sessionId of this.#sequencer.sessions()) {
      await this.#sequencer.holding(sessionId, () => this.#recoverSession(connection, sessionId));
    }
    this.#tell("restarted");
    return connection;
  }

  /** Resuming writes the endings that the crash cut off, so even the old daemon's default session is resumed, briefly. */
  async #recoverSession(connection: Connection, sessionId: string): Promise<void> {
    const unstored = this.#opened.get(sessionId);
    if (!unstored && this.#options.attach && (await this.#isOpenInHost(connection, sessionId))) {
      // Only the relay has died, and to close this session would stop its run.
      await this.#send(connection, "session/subscribe", { sessionId, afterSeq: this.#sequencer.lastSeq(sessionId) });
      return;
    }
    const refusal = await this.#reopen(connection, sessionId);
    await refusalOf(this.#replay(connection, sessionId));
    if (unstored && !refusal) return;
    if (!refusal) await refusalOf(this.#send(connection, "session/close", { sessionId }));
    this.#forget(sessionId);
    if (unstored && refusal) this.#tell("sessionLost", sessionId, refusal);
  }

  async #isOpenInHost(connection: Connection, sessionId: string): Promise<boolean> {
    const { sessions } = await this.#send(connection, "session/list", {});
    return sessions.some((session) => session.sessionId === sessionId && session.state !== "closed" && session.state !== "elsewhere");
  }

  /** Another client of the host may have closed a session that this one has opened. It is then resumed. */
  async #sendReopening<M extends Method>(connection: Connection, method: M, params: Params<M>): Promise<Result<M>> {
    const { sessionId = "" } = params as SessionParams;
    try {
      return await this.#send(connection, method, params);
    } catch (error) {
      const wasClosed = error instanceof HarnessError && error.code === ErrorCode.NoSession && this.#opened.has(sessionId);
      if (!wasClosed || !this.#options.attach) throw error;
    }
    await this.#reopen(connection, sessionId);
    return this.#send(connection, method, params);
  }

  /** Returns any refusal. Tools are kept for later if the session has gone on to an agent that takes none, and left out if it is open with others. */
  async #reopen(connection: Connection, sessionId: string): Promise<HarnessError | undefined> {
    const { tools, ...params } = { ...this.#opened.get(sessionId), resume: sessionId };
    let refusal = await refusalOf(this.#send(connection, "session/open", { ...params, tools }));
    if (refusal?.message.startsWith("tools: ")) refusal = await refusalOf(this.#send(connection, "session/open", { ...params, tools, toolsOptional: true }));
    const isForTools = tools && refusal && (refusal.message.startsWith("tools: ") || refusal.code === ErrorCode.Busy);
    return isForTools ? refusalOf(this.#send(connection, "session/open", params)) : refusal;
  }

  #noteIgnored(method: Method, params: string[] = []): void {
    const news = params.filter((name) => !this.#ignored.has(`${method} ${name}`));
    for (const name of news) this.#ignored.add(`${method} ${name}`);
    if (news.length > 0) this.#tell("ignored", method, news);
  }

  #replay(connection: Connection, sessionId: string): Promise<void> {
    return this.#sequencer.replay(sessionId, (params) => this.#send(connection, "session/events", params));
  }

  #send<M extends Method>(connection: Connection, method: M, params: Params<M>): Promise<Result<M>> {
    const wasOvertaken = this.#brakes.note(method, params);
    const attempt = async (): Promise<Result<M>> => {
      if (wasOvertaken()) throw new WithdrawnError(method);
      const result = (await connection.request(method, params)) as Result<M>;
      this.#noteIgnored(method, result.ignoredParams);
      return result;
    };
    return isMetered(method) ? this.#pacer.send(attempt) : attempt();
  }

  /** A listener's exception is thrown apart, where it can't cut short the reading of a chunk or a recovery. */
  #tell<Name extends keyof ClientEvents>(name: Name, ...args: ClientEvents[Name]): void {
    try {
      (this as EventEmitter).emit(name, ...args);
    } catch (error) {
      process.nextTick(() => {
        throw error;
      });
    }
  }

  #track({ env, mcpServers, tools, cols, rows }: OpenParams, { sessionId, lastSeq }: OpenResult): void {
    this.#opened.set(sessionId, { env, mcpServers, tools, cols, rows });
    this.#sequencer.follow(sessionId, lastSeq);
  }

  #forget(sessionId: string): void {
    this.#opened.delete(sessionId);
    this.#sequencer.forget(sessionId);
  }
}

/** Returns the daemon's refusal, if there is one. Any other failure is thrown. */
async function refusalOf(request: Promise<unknown>): Promise<HarnessError | undefined> {
  try {
    await request;
    return undefined;
  } catch (error) {
    if (error instanceof HarnessError) return error;
    throw error;
  }
}
