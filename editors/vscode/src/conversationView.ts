import path from "node:path";
import type { Attachment, Event } from "@harnessd/client";
import * as vscode from "vscode";
import { filesOf, mentioned } from "./attachments.js";
import type { Changes } from "./changes.js";
import { labelOf } from "./choice.js";
import { reporting } from "./errors.js";
import { endOfRun, gauge, modeNames, unlinked } from "./format.js";
import type { FromView, Tab, ToView } from "./messages.js";
import { page } from "./page.js";
import type { Project } from "./project.js";
import type { Transcript } from "./transcript.js";
import type { Workspace } from "./workspace.js";

const batchMs = 40;
const tabs: Tab[] = ["chat", "run"];

/** The extension's side of the conversation view: it sends events there, and does what is clicked. */
export class ConversationView implements vscode.WebviewViewProvider {
  readonly #workspace: Workspace;
  readonly #changes: Changes;
  readonly #root: vscode.Uri;
  #view: vscode.WebviewView | undefined;
  #tab: Tab = "chat";
  #shown: Transcript | undefined;
  #revision = 0;
  #batch: Event[] = [];
  #ready = false;
  /** Words that wait for the view to be ready, to go back into its box. */
  readonly #unsent: string[] = [];

  constructor(context: vscode.ExtensionContext, workspace: Workspace, changes: Changes) {
    [this.#workspace, this.#changes, this.#root] = [workspace, changes, context.extensionUri];
    context.subscriptions.push(
      vscode.window.registerWebviewViewProvider("harness.conversation", this, { webviewOptions: { retainContextWhenHidden: true } }),
      workspace.onDidChange(() => this.#update()),
      workspace.onEvent(({ project, tab, event }) => this.#forward(project, tab, event)),
      workspace.onUnsent((text) => {
        this.#unsent.push(text);
        this.#update();
      }),
    );
  }

  /** The tab in front. */
  get tab(): Tab {
    return this.#tab;
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    this.#view = view;
    view.onDidDispose(() => ([this.#view, this.#ready] = [undefined, false]));
    view.webview.options = { enableScripts: true, localResourceRoots: [this.#root] };
    view.webview.onDidReceiveMessage((message: FromView) => reporting(() => this.#handle(message)));
    view.webview.html = page(view.webview, this.#root);
  }

  async reveal(project: Project, tab: Tab, focus = false): Promise<void> {
    this.#workspace.activate(project);
    this.#tab = tab;
    this.#update();
    await vscode.commands.executeCommand("harness.conversation.focus", { preserveFocus: !focus });
    if (focus) this.#post({ type: "focus" });
  }

  /** Says something to the agent. What it never gets goes back into the box. */
  async send(project: Project, text: string, attachments: Attachment[] = []): Promise<void> {
    this.#tab = "chat";
    this.#update();
    try {
      await project.conversation.send(text, [...attachments, ...mentioned(project.folder, text)]);
    } finally {
      this.#workspace.changed();
    }
  }

  #handle(message: FromView): unknown {
    const project = this.#workspace.active;
    if (message.type === "typed") return this.#workspace.projects[0]?.bookmark.change({ draft: message.text });
    if (message.type === "ready") {
      [this.#shown, this.#ready] = [undefined, true];
      const draft = this.#workspace.projects[0]?.bookmark.read().draft; // the folders share one box
      if (draft) this.#unsent.unshift(draft);
    }
    if (message.type === "tab") this.#tab = message.tab;
    this.#update();
    if (!project) return undefined;
    switch (message.type) {
      case "send":
        return project.conversation.transcript.question ? project.conversation.answer(message.text) : this.send(project, message.text);
      case "stop":
        return this.#tab === "chat" ? project.conversation.stop() : project.control("stop");
      case "permission": {
        const { sessionId, permissionId, decision, input } = message;
        return project.client.request("permission/respond", { sessionId, permissionId, decision, input, message: message.message });
      }
      case "answer":
        return project.client.request("question/respond", { sessionId: message.sessionId, questionId: message.questionId, answers: message.answers });
      case "approvePlan":
        return project.client.request("plan/approve", { sessionId: project.conversation.sessionId, permissionMode: message.permissionMode });
      case "rewind":
        return this.#changes.rewind(project, message);
      case "earlier":
        return project.conversation.readEarlier().finally(() => {
          this.#shown = undefined; // the view may have dropped turns that the transcript still has
          this.#update();
        });
      case "commands":
        return project.conversation.commands().then((commands) => this.#post({ type: "commands", commands }));
      case "diff":
        return this.#changes.show(project, message);
      case "undo":
      case "redo":
        return this.#changes.restore(project, message.type, message);
      case "preview": {
        const tool = this.#shown?.events.findLast((event) => "changes" in event && event.toolId === message.toolId);
        return this.#changes.preview(tool && "changes" in tool ? (tool.changes ?? []) : []);
      }
      case "files":
        return filesOf(project.folder).then((files) => this.#post({ type: "files", files }));
      case "compact":
      case "trust":
      case "agent":
      case "mode":
      case "chooseFolder":
        return vscode.commands.executeCommand(`harness.${message.type}`);
      default:
        return undefined;
    }
  }

  #forward(project: Project, tab: Tab, event: Event): void {
    const inFront = project.transcript(tab) === this.#shown;
    if (inFront && this.#batch.push(event) === 1) setTimeout(() => this.#flush(), batchMs);
    const inSight = inFront && this.#view?.visible;
    if (!inSight && (event.type === "permission_requested" || event.type === "question_requested")) {
      // A request in a replayed history is followed at once by its answer.
      setTimeout(() => project.transcript(tab).waiting && void this.#announce(project, tab, "the agent is waiting for you."), batchMs);
    } else if (event.type === "run_stopped" && Date.parse(event.ts) > performance.timeOrigin) {
      const isNews = event.reason === "stopped" ? event.detail === "budget" : !inSight; // any other stop is the user's own
      if (isNews) void this.#announce(project, tab, endOfRun(event));
    }
  }

  async #announce(project: Project, tab: Tab, news: string): Promise<void> {
    if (await vscode.window.showInformationMessage(unlinked(`${project.folder.name}: ${news}`), "Show")) await this.reveal(project, tab);
  }

  #flush(): void {
    if (this.#batch.length > 0) this.#post({ type: "events", events: this.#batch });
    this.#batch = [];
  }

  #update(): void {
    if (this.#ready && this.#unsent.length > 0) this.#post({ type: "draft", text: this.#unsent.splice(0).join("\n") });
    const { active: project, projects } = this.#workspace;
    if (!project) {
      // The view is there all the same. One that appears while a modal editor is open, as the page for trust is, is lost when that closes.
      this.#shown = undefined;
      this.#post({ type: "unavailable", reason: vscode.workspace.isTrusted ? "Open a folder to talk to an agent." : "Trust this workspace to talk to an agent." });
      return;
    }
    const transcript = project.transcript(this.#tab);
    if (transcript !== this.#shown || transcript.revision !== this.#revision) {
      [this.#shown, this.#revision, this.#batch] = [transcript, transcript.revision, []];
      const root = (project.status?.cwd ?? project.folder.uri.fsPath) + path.sep; // as agents spell it
      this.#post({ type: "reset", tab: this.#tab, root, events: transcript.events, earlier: this.#tab === "chat" && transcript.earlier !== undefined });
    }
    const { conversation } = project;
    const waiting = tabs.filter((tab) => project.transcript(tab).waiting);
    if (this.#view) this.#view.badge = { value: waiting.length, tooltip: "Waiting for you" }; // 0 hides it; undefined does not
    const state = {
      folder: projects.length > 1 ? project.folder.name : undefined,
      agent: this.#tab === "chat" ? conversation.label : labelOf(project.choice),
      mode: conversation.mode ? (modeNames[conversation.mode] ?? conversation.mode) : "Ask if it can",
      context: transcript.context && gauge(transcript.context),
      planned: transcript.planned && conversation.mode === "plan" && !transcript.busy,
      busy: this.#tab === "chat" ? transcript.busy : project.running,
      asked: conversation.transcript.question !== undefined,
      queued: conversation.transcript.queued,
      waiting,
    };
    this.#post({ type: "state", state });
  }

  #post(message: ToView): void {
    void this.#view?.webview.postMessage(message);
  }
}
