import { existsSync } from "node:fs";
import path from "node:path";
import { DaemonNotFoundError, HarnessClient, HarnessError, type Event, type PermissionMode, type StatusResult, type TaskInfo } from "@harnessd/client";
import * as vscode from "vscode";
import { Bookmark } from "./bookmark.js";
import { loadChoice, saveChoice, type Choice } from "./choice.js";
import { Conversation } from "./conversation.js";
import { answerCall } from "./diagnosticsTool.js";
import { reporting, warnOfIgnored } from "./errors.js";
import { withExtras } from "./extras.js";
import { messageOf } from "./format.js";
import type { Tab } from "./messages.js";
import { samePath } from "./paths.js";
import { isDelta, Transcript } from "./transcript.js";

const refreshDelayMs = 200;

/** The permission mode of new conversations, unless that is left to the daemon. */
export function configuredMode(): PermissionMode | undefined {
  return vscode.workspace.getConfiguration("harness").get<PermissionMode | "">("permissionMode") || undefined;
}

/** What a project tells the rest of the extension. */
export interface Observer {
  changed(): void;
  event(project: Project, tab: Tab, event: Event): void;
  unsent(text: string): void;
  trouble(project: Project, message: string): void;
  log: vscode.LogOutputChannel;
}

/** A workspace folder, with its own daemon, task list and conversation. */
export class Project {
  readonly folder: vscode.WorkspaceFolder;
  /** How its daemon is started. */
  readonly daemon: { cwd: string; command: string | undefined };
  readonly client: HarnessClient;
  /** Whether work is done in the folder's lasting host, and so outlives the window. */
  readonly attached: boolean;
  readonly bookmark: Bookmark;
  readonly run = new Transcript();
  conversation: Conversation;
  status: StatusResult | undefined;
  tasks: TaskInfo[] = [];
  problems: string[] = [];
  daemonMissing = false;
  /** Whether the loop has settings here. Without any it has no gates, and makes no commits. */
  isSetUp = true;
  readonly #observer: Observer;
  readonly #memory: vscode.Memento;
  readonly #watcher: vscode.FileSystemWatcher;
  /** Tasks are worked on in a default session, and each client has its own. */
  readonly #taskSessions = new Set<string>();
  #refreshTimer: NodeJS.Timeout | undefined;
  #refreshes = 0;
  #rejoined = false;

  constructor(folder: vscode.WorkspaceFolder, context: vscode.ExtensionContext, observer: Observer) {
    [this.folder, this.#memory, this.#observer] = [folder, context.workspaceState, observer];
    const settings = vscode.workspace.getConfiguration("harness");
    this.attached = settings.get<boolean>("attach") !== false && process.platform !== "win32";
    this.bookmark = new Bookmark(context.globalStorageUri.fsPath, this.key);
    this.daemon = { cwd: folder.uri.fsPath, command: settings.get<string>("command")?.trim() || undefined };
    this.client = new HarnessClient({ ...this.daemon, attach: this.attached });
    this.conversation = this.#newConversation();
    this.conversation.mode = this.bookmark.read().mode ?? this.conversation.mode;
    this.client.on("event", (event) => this.#receive(event));
    this.client.on("log", (line) => observer.log.info(`${folder.name}: ${line}`));
    this.client.on("ignored", warnOfIgnored);
    this.client.on("restarted", () => {
      this.#cutShort();
      this.#rejoined = false;
      this.#refreshSoon();
    });
    this.client.on("crashed", (error, restarting) => {
      observer.log.error(`${folder.name}: ${error.message}`);
      const sequel = [restarting && "It is being restarted.", this.busy && `The work under way ${this.attached ? "may have been" : "was"} cut short.`];
      observer.trouble(this, [error.message.replace(/; attach again.*/, "."), ...sequel].filter(Boolean).join(" "));
      this.conversation.outbox.giveBack();
      this.#cutShort();
    });
    this.client.on("sessionLost", (sessionId, error) => {
      if (sessionId !== this.conversation.sessionId) return;
      this.conversation = this.#newConversation();
      observer.trouble(this, `The conversation could not be resumed: ${error.message}`);
      observer.changed();
    });
    this.#watcher = vscode.workspace.createFileSystemWatcher(new vscode.RelativePattern(folder, "**/*.{md,json,yaml,yml,toml}"));
    for (const on of [this.#watcher.onDidCreate, this.#watcher.onDidChange, this.#watcher.onDidDelete]) {
      on((uri) => this.#fileChanged(uri.fsPath));
    }
  }

  get key(): string {
    return this.folder.uri.toString();
  }

  get running(): boolean {
    return this.status?.running === true || Boolean(this.status?.run) || this.run.busy;
  }

  get paused(): boolean {
    return this.status?.paused === true || this.status?.run?.state === "paused";
  }

  get busy(): boolean {
    return this.running || this.conversation.transcript.busy;
  }

  /** The agent and model for runs and for new conversations. */
  get choice(): Choice {
    return loadChoice(this.#memory, this.key);
  }

  async choose(choice: Choice): Promise<void> {
    await this.conversation.choose(choice);
    await saveChoice(this.#memory, this.key, choice);
    this.#observer.changed();
  }

  transcript(tab: Tab): Transcript {
    return tab === "run" ? this.run : this.conversation.transcript;
  }

  /** Puts the conversation away and starts another, or takes up a stored one. */
  async switchConversation(sessionId?: string): Promise<void> {
    await this.conversation.close();
    this.conversation = this.#newConversation();
    this.#observer.changed();
    this.bookmark.change({ sessionId, mode: undefined });
    if (sessionId !== undefined) await this.conversation.resume(sessionId);
  }

  /** The task list's document, if it has edits that are not saved. */
  get unsavedList(): vscode.TextDocument | undefined {
    const list = this.status?.prd;
    return vscode.workspace.textDocuments.find(({ isDirty, fileName }) => isDirty && list && samePath(fileName, list));
  }

  /** Stops, pauses or resumes the folder's run, whoever started it. */
  async control(method: "stop" | "pause" | "resume"): Promise<void> {
    const own = await this.client.request(method, {});
    if ("stopped" in own ? own.stopped : own.runId !== null) return;
    const { run } = await this.readStatus();
    if (run) await this.client.request(method, { runId: run.runId });
    this.#refreshSoon();
  }

  /** Asks for the status, and with it learns which session's events are about tasks. */
  async readStatus(): Promise<StatusResult> {
    const status = await this.client.request("status", {});
    this.#taskSessions.add(status.sessionId);
    return status;
  }

  /** Reads the task list again. What goes wrong is shown in the tree, not thrown. */
  async refresh(): Promise<void> {
    const mine = ++this.#refreshes;
    const next = { status: undefined as StatusResult | undefined, tasks: [] as TaskInfo[], problems: [] as string[], daemonMissing: false };
    try {
      next.status = await this.readStatus();
      next.problems = next.status.problems;
      if (this.attached) await this.#rejoin(next.status);
      if (next.status.total > 0) next.tasks = (await this.client.request("tasks/list", {})).tasks;
    } catch (error) {
      next.daemonMissing = error instanceof DaemonNotFoundError;
      next.problems = [...new Set([...next.problems, messageOf(error)])];
    }
    if (mine !== this.#refreshes) return;
    Object.assign(this, next);
    this.isSetUp = Boolean(process.env.RALPH_CONFIG) || ["ralph.toml", ".ralph/ralph.toml"].some((file) => existsSync(path.join(this.folder.uri.fsPath, file)));
    this.#observer.changed();
  }

  async close(): Promise<void> {
    this.#refreshes++;
    this.#watcher.dispose();
    await this.client.close();
    clearTimeout(this.#refreshTimer);
  }

  /** Takes up what goes on in the host. After a start, that includes the conversation and a run that has ended. */
  async #rejoin({ run, sessionId: own }: StatusResult): Promise<void> {
    const afterStart = !this.#rejoined;
    this.#rejoined = true;
    const latest = run ?? (afterStart && this.run.events.length === 0 ? this.bookmark.read().run : undefined);
    if (latest && latest.sessionId !== own) {
      this.#taskSessions.add(latest.sessionId);
      await this.client.follow(latest.sessionId, latest.afterSeq).catch((error: unknown) => {
        if (!(error instanceof HarnessError)) throw error; // it is in a terminal's own process, or has been deleted
      });
      if (!run) this.run.cutShort();
      else if (afterStart) this.run.goesOn();
    }
    if (afterStart) await this.conversation.rejoin(this.bookmark.read().sessionId, this.folder.uri.fsPath);
  }

  #newConversation(): Conversation {
    return new Conversation(this.client, this.choice, configuredMode(), (text) => this.#observer.unsent(text), (isNew, open) => withExtras(this, isNew, open));
  }

  /** After a crash nothing is under way, whether or not its endings can be had. */
  #cutShort(): void {
    this.run.cutShort();
    this.conversation.transcript.cutShort();
    if (this.status) this.status = { ...this.status, running: false, paused: false, run: null };
    this.#observer.changed();
  }

  #receive(event: Event): void {
    // A run's error is repeated by its run_stopped.
    if (event.type === "error" && event.runId === null) this.#observer.trouble(this, event.message);
    if (event.type === "other_run_started") this.#refreshSoon();
    const { sessionId = "" } = event;
    const tab = sessionId === this.conversation.sessionId ? "chat" : this.#taskSessions.has(sessionId) ? "run" : undefined;
    if (tab === undefined) return;
    if (tab === "chat") this.conversation.receive(event);
    else this.run.add(event);
    this.#observer.event(this, tab, event);
    if (tab === "chat" && event.type === "tool_call_requested") void reporting(() => answerCall(this, event));
    if (tab === "chat" && event.type === "iteration_started") {
      if (this.bookmark.read().sessionId !== sessionId) this.bookmark.change({ sessionId, mode: undefined });
      void this.conversation.follow(event.agent).then(() => this.#observer.changed());
    }
    if (event.type === "iteration_finished" && event.taskDone && Date.parse(event.ts) > performance.timeOrigin) void reporting(() => this.#warnOfUnseenTick());
    if (event.type === "run_started" && event.seq) this.bookmark.change({ run: { sessionId, afterSeq: event.seq - 1 } });
    if (!isDelta(event) && event.type !== "tool_output") this.#observer.changed();
    if (tab === "run" && /^(run_|iteration_|notice$)/.test(event.type)) this.#refreshSoon();
  }

  /** A tick keeps the file's size, so the editor sees no conflict when it saves over one. */
  async #warnOfUnseenTick(): Promise<void> {
    // News of an edit may still be on its way from the window, and arrives before the answer to any question.
    await vscode.commands.getCommands(true);
    if (!this.unsavedList) return;
    this.#observer.trouble(this, "A task was ticked while the list has unsaved edits. Tick it there too before you save, or it will be done again.");
  }

  #fileChanged(file: string): void {
    const folder = path.relative(this.folder.uri.fsPath, path.dirname(file));
    const list = this.status?.prd;
    if (folder === "" || folder === ".ralph" || (list && samePath(file, list))) this.#refreshSoon();
  }

  #refreshSoon(): void {
    this.#refreshTimer ??= setTimeout(() => {
      this.#refreshTimer = undefined;
      void this.refresh();
    }, refreshDelayMs);
  }
}
