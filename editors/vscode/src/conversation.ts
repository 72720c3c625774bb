import { ErrorCode, HarnessError, type Attachment, type Command, type Event, type HarnessClient, type OpenResult, type PermissionMode, type StepResult } from "@harnessd/client";
import { labelOf, type Choice } from "./choice.js";
import type { Extras } from "./extras.js";
import { History } from "./history.js";
import { Outbox } from "./outbox.js";
import { briefly } from "./sessions.js";
import { Transcript } from "./transcript.js";

/** Opens a new session or a stored one, with what the editor gives it. */
type Opener = (isNew: boolean, open: (extras: Extras) => Promise<OpenResult>) => Promise<OpenResult>;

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
  effort: string | undefined;
  /** The other folders in which the agent may work, if the session is still to be opened. */
  addDirs: string[] | undefined;
  #commands: { agent?: string; list: Promise<Command[]> } | undefined;
  readonly #client: HarnessClient;
  readonly #opener: Opener;
  #opened: Promise<string> | undefined;
  #stepsUnderWay = 0;

  constructor(client: HarnessClient, choice: Choice, mode: PermissionMode | undefined, giveBack: (text: string) => void, opener: Opener = (_, open) => open({})) {
    [this.#client, this.choice, this.mode, this.#opener] = [client, choice, mode, opener];
    this.outbox = new Outbox(giveBack);
  }

  /** Names the agent and model that get the next message, and those that will take over from them. */
  get label(): string {
    const next = labelOf({ ...this.choice, agent: this.choice.agent ?? this.agent });
    const now = this.transcript.busy && this.#speaker ? labelOf(this.#speaker) : next;
    return now === next ? next : `${now}, then ${next}`;
  }

  /** Whether the turn under way is the answer to a message from this window. */
  get beganTurn(): boolean {
    return this.#stepsUnderWay > 0;
  }

  /** Takes up a stored session, with its own agent and model. The last page of its history then arrives as events. */
  async resume(sessionId: string): Promise<void> {
    this.sessionId = sessionId;
    await this.#open(async () => {
      const history = new History(this.#client, sessionId);
      const afterSeq = await history.pageStart();
      this.transcript.tally(await history.bills(afterSeq));
      const rest = { inherited: false, beforeSeq: afterSeq + 1 };
      this.transcript.prepend(afterSeq > 0 ? { events: [], rest } : await history.page(rest));
      return this.#opener(false, (extras) => this.#client.resumeSession(sessionId, { ...extras, afterSeq }));
    });
    this.choice = {};
    for (const text of this.transcript.queued) this.outbox.add(text);
  }

  /** Puts the page before those that the transcript has into it. */
  async readEarlier(): Promise<void> {
    const { sessionId, transcript } = this;
    const end = transcript.earlier;
    if (sessionId === undefined || !end) return;
    const page = await new History(this.#client, sessionId).page(end);
    if (transcript.earlier === end) transcript.prepend(page); // else another click has read it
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
      [this.mode, this.effort] = [event.permissionMode, event.effort ?? undefined];
      if (this.choice.agent === this.agent) this.choice = { ...this.choice, model: event.model ?? undefined };
    }
    if (event.type === "iteration_started") this.#speaker = (this.choice.agent ?? event.agent) === event.agent ? { ...this.choice, agent: event.agent } : { agent: event.agent };
    if (event.type === "user_message") this.outbox.delivered(event.text);
    if (event.type === "message_returned") this.outbox.returned(event.text);
    if (event.type === "iteration_finished") this.outbox.turnEnded();
  }

  /** Takes a turn or, if one is under way, steers it. Only a turn has a result, and only a turn can have a schema. */
  async send(text: string, attachments: Attachment[], outputSchema?: Record<string, unknown>): Promise<StepResult | undefined> {
    if (/^\/compact\s/.test(text)) text = text.trim().replace(/\s+/, " "); // as its event will have it
    const message = this.outbox.add(text);
    try {
      const params = { ...this.choice, permissionMode: this.mode, effort: this.effort, addDirs: this.addDirs };
      const sessionId = await this.#open(() => this.#opener(true, (extras) => this.#client.request("session/open", { ...params, ...extras })));
      const instructions = /^\/compact(?:\s+|$)(.*)/s.exec(text)?.[1]; // an agent that lacks it would be paid to read it
      try {
        this.#stepsUnderWay++;
        const result = await (instructions === undefined
          ? this.#client.request("step", { ...this.choice, sessionId, prompt: text, attachments, outputSchema })
          : this.#client.request("session/compact", { sessionId, instructions }));
        if (result.status !== "succeeded") this.outbox.giveBack([message]);
        return result;
      } catch (error) {
        if (!(error instanceof HarnessError) || error.code !== ErrorCode.Busy || instructions !== undefined || outputSchema !== undefined) throw error;
        await this.#client.request("session/steer", { sessionId, text, attachments });
        return undefined;
      } finally {
        this.#stepsUnderWay--;
      }
    } catch (error) {
      this.outbox.giveBack([message]);
      throw error;
    }
  }

  /** Answers the question that waits in the user's own words. If that is refused, they are given back. */
  async answer(text: string): Promise<void> {
    const { sessionId, questionId = "" } = this.transcript.question ?? {};
    await this.#client.request("question/respond", { sessionId, questionId, answers: [[text]] }).catch((error: unknown) => {
      this.outbox.giveBack([this.outbox.add(text)]);
      throw error;
    });
  }

  async choose(choice: Choice): Promise<void> {
    if (choice.agent === undefined && (await this.#session()) !== undefined) choice = await this.#defaults(); // else the session would keep its own
    // A step names a model but can't unset one, so that is done here.
    if (choice.agent !== undefined && choice.agent === this.agent) await this.configure({ model: choice.model ?? "" });
    if (this.sessionId === undefined && choice.agent !== this.choice.agent) this.effort = undefined; // each agent has its own levels
    this.choice = choice;
  }

  /** Reports whether a turn under way has taken the mode too. */
  async configure(change: { permissionMode?: PermissionMode; model?: string; effort?: string }): Promise<boolean> {
    const sessionId = await this.#session();
    const set = sessionId === undefined ? undefined : await this.#client.request("session/configure", { ...change, sessionId });
    this.mode = set?.permissionMode ?? change.permissionMode ?? this.mode;
    this.effort = set ? (set.effort ?? undefined) : (change.effort ?? this.effort);
    return set?.midTurn === true;
  }

  /** Lists the commands and skills of the agent that gets the next message. */
  commands(): Promise<Command[]> {
    const agent = this.choice.agent ?? this.agent;
    if (agent === this.agent && this.transcript.commands) return Promise.resolve(this.transcript.commands);
    if (!this.#commands || this.#commands.agent !== agent) {
      const listed = briefly(this.#client, { agent }, ({ sessionId }) => this.#client.request("session/commands", { sessionId }));
      this.#commands = { agent, list: listed.then(({ commands }) => commands).catch(() => []) }; // if the agent can't start, a message says why
    }
    return this.#commands.list;
  }

  /** Notes whose turn it is. Another agent may lack the permission mode, so that is read again. */
  async follow(agent: string): Promise<void> {
    if (this.agent === undefined || this.agent === agent) return;
    [this.agent, this.transcript.context, this.transcript.commands] = [agent, undefined, undefined];
    await this.configure({}).catch(() => (this.mode = undefined));
  }

  stop(): Promise<void> {
    return this.#end("stop");
  }

  close(): Promise<void> {
    return this.#end("session/close");
  }

  /** Learns what a new conversation would have. */
  #defaults(): Promise<Choice> {
    return briefly(this.#client, {}, async ({ sessionId, agent }) => {
      const { model } = await this.#client.request("session/configure", { sessionId });
      return { agent, model: model ?? undefined };
    });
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
