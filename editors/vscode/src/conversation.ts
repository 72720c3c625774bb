import { ErrorCode, HarnessError, type Attachment, type Event, type HarnessClient, type OpenResult, type PermissionMode } from "@harnessd/client";
import { labelOf, type Choice } from "./choice.js";
import { Outbox } from "./outbox.js";
import { Transcript } from "./transcript.js";

/** One session with an agent, opened at the first message. */
export class Conversation {
  readonly transcript = new Transcript();
  readonly outbox: Outbox;
  /** What the next turn asks for. */
  choice: Choice;
  sessionId: string | undefined;
  agent: string | undefined;
  mode: PermissionMode | undefined;
  /** Who has the turn under way, which a change of choice does not reach. */
  #speaker: Choice | undefined;
  readonly #client: HarnessClient;
  #opened: Promise<string> | undefined;

  constructor(client: HarnessClient, choice: Choice, mode: PermissionMode | undefined, giveBack: (text: string) => void) {
    [this.#client, this.choice, this.mode] = [client, choice, mode];
    this.outbox = new Outbox(giveBack);
  }

  /** Names the agent and model that get the next message, and those that will take over from them. */
  get label(): string {
    const next = labelOf({ ...this.choice, agent: this.choice.agent ?? this.agent });
    const now = this.transcript.busy && this.#speaker ? labelOf(this.#speaker) : next;
    return now === next ? next : `${now}, then ${next}`;
  }

  /** Takes up a stored session, with its own agent and model. Its history then arrives as events. */
  async resume(sessionId: string): Promise<void> {
    this.sessionId = sessionId;
    await this.#open(() => this.#client.resumeSession(sessionId));
    this.choice = {};
    for (const text of this.transcript.queued) this.outbox.add(text);
  }

  /** Goes on with its session, or else with the one that an earlier window had, if the folder's host still has that open. */
  async rejoin(earlier: string | undefined, cwd: string): Promise<void> {
    const sessionId = this.sessionId ?? earlier;
    if (sessionId === undefined) return;
    const { sessions } = await this.#client.request("session/list", { cwd });
    const { state = "closed" } = sessions.find((session) => session.sessionId === sessionId) ?? {};
    if (state === "running" || state === "waiting") this.transcript.goesOn();
    if (state === "closed" || state === "elsewhere" || this.#opened) return;
    await this.resume(sessionId);
    const { model } = await this.#client.request("session/configure", { sessionId });
    this.choice = { agent: this.agent, model: model ?? undefined };
    if (this.#speaker?.agent === this.agent) this.#speaker = this.choice;
  }

  receive(event: Event): void {
    this.transcript.add(event);
    if (event.type === "session_configured") {
      this.mode = event.permissionMode;
      if (this.choice.agent === this.agent) this.choice = { ...this.choice, model: event.model ?? undefined };
    }
    if (event.type === "iteration_started") this.#speaker = (this.choice.agent ?? event.agent) === event.agent ? { ...this.choice, agent: event.agent } : { agent: event.agent };
    if (event.type === "user_message") this.outbox.delivered(event.text);
    if (event.type === "message_returned") this.outbox.returned(event.text);
    if (event.type === "iteration_finished") this.outbox.turnEnded();
  }

  /** Takes a turn or, if one is under way, steers it. */
  async send(text: string, attachments: Attachment[]): Promise<void> {
    const message = this.outbox.add(text);
    try {
      const sessionId = await this.#open(() => this.#client.request("session/open", { ...this.choice, permissionMode: this.mode }));
      try {
        const { status } = await this.#client.request("step", { ...this.choice, sessionId, prompt: text, attachments });
        if (status !== "succeeded") this.outbox.giveBack([message]);
      } catch (error) {
        if (!(error instanceof HarnessError) || error.code !== ErrorCode.Busy) throw error;
        await this.#client.request("session/steer", { sessionId, text, attachments });
      }
    } catch (error) {
      this.outbox.giveBack([message]);
      throw error;
    }
  }

  async choose(choice: Choice): Promise<void> {
    if (choice.agent === undefined && (await this.#session()) !== undefined) choice = await this.#defaults(); // else the session would keep its own
    // A step names a model but can't unset one, so that is done here.
    if (choice.agent !== undefined && choice.agent === this.agent) await this.configure({ model: choice.model ?? "" });
    this.choice = choice;
  }

  async configure(change: { permissionMode?: PermissionMode; model?: string }): Promise<void> {
    const sessionId = await this.#session();
    const set = sessionId === undefined ? undefined : await this.#client.request("session/configure", { ...change, sessionId });
    this.mode = set?.permissionMode ?? change.permissionMode ?? this.mode;
  }

  /** Notes whose turn it is. Another agent may lack the permission mode, so that is read again. */
  async follow(agent: string): Promise<void> {
    if (this.agent === undefined || this.agent === agent) return;
    this.agent = agent;
    await this.configure({}).catch(() => (this.mode = undefined));
  }

  stop(): Promise<void> {
    return this.#end("stop");
  }

  close(): Promise<void> {
    return this.#end("session/close");
  }

  /** Learns what a new conversation would have, from a session that is opened for that alone. */
  async #defaults(): Promise<Choice> {
    const { sessionId, agent } = await this.#client.request("session/open", {});
    try {
      const { model } = await this.#client.request("session/configure", { sessionId });
      return { agent, model: model ?? undefined };
    } finally {
      await this.#client.request("session/delete", { sessionId });
    }
  }

  /** Either method drops what is queued. */
  async #end(method: "stop" | "session/close"): Promise<void> {
    const undelivered = this.outbox.messages;
    const sessionId = await this.#session();
    if (sessionId !== undefined) await this.#client.request(method, { sessionId });
    this.outbox.giveBack(undelivered);
  }

  /** Returns the session's id, if there is one. It waits for one that is opening, and lets the message that opened it go first. */
  async #session(): Promise<string | undefined> {
    return this.#opened?.catch(() => undefined);
  }

  #open(open: () => Promise<OpenResult>): Promise<string> {
    this.#opened ??= open().then(
      (session) => {
        [this.sessionId, this.agent, this.mode] = [session.sessionId, session.agent, session.permissionMode];
        return session.sessionId;
      },
      (error: unknown) => {
        this.#opened = this.sessionId = undefined;
        throw error;
      },
    );
    return this.#opened;
  }
}
