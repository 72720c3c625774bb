import { StringDecoder } from "node:string_decoder";
import { HarnessClient, type Event, type OpenResult } from "@harnessd/client";
import * as vscode from "vscode";
import { warnOfIgnored } from "./errors.js";
import { messageOf } from "./format.js";
import type { Project } from "./project.js";

// The daemon's own emulator answers a program's queries: cursor position, device attributes, modes
// and colours. The editor's terminal answers too, and its answers would reach the program as typing.
// eslint-disable-next-line no-control-regex
const terminalReply = /^\x1b(?:\[\??\d+;\d+R|\[[?>][\d;]*c|\[0n|\[\??[\d;]+\$y|\[\?\d+u|[\]P].*(?:\x07|\x1b\\))$/;

type Open = (client: HarnessClient, cols: number, rows: number) => Promise<OpenResult>;

/** Shows a PTY session as a terminal of the editor. Closing either ends the other. */
export function showTerminal(project: Project, name: string, open: Open): void {
  // It has a daemon of its own. In the lasting host it would outlive a window that is given no time to close it.
  const client = new HarnessClient({ ...project.daemon, maxRestarts: 0 }).on("ignored", warnOfIgnored);
  vscode.window.createTerminal({ name, pty: new SessionTerminal(client, open), iconPath: new vscode.ThemeIcon("hubot") }).show();
}

const live = new Set<SessionTerminal>();

/** Ends the programs in the window's terminals, which no later window would show. */
export async function closeTerminals(): Promise<void> {
  await Promise.all([...live].map((terminal) => terminal.leave()));
}

class SessionTerminal implements vscode.Pseudoterminal {
  readonly #output = new vscode.EventEmitter<string>();
  readonly #closed = new vscode.EventEmitter<void>();
  readonly onDidWrite = this.#output.event;
  readonly onDidClose = this.#closed.event;
  readonly #decoder = new StringDecoder("utf8");
  readonly #client: HarnessClient;
  readonly #start: Open;
  #opened: Promise<string | undefined> = Promise.resolve(undefined);
  #ended = false;

  constructor(client: HarnessClient, start: Open) {
    this.#client = client;
    this.#start = start;
  }

  open(size: vscode.TerminalDimensions | undefined): void {
    live.add(this);
    this.#client.on("event", this.#receive).on("crashed", this.#crashed);
    this.#opened = this.#start(this.#client, size?.columns ?? 80, size?.rows ?? 24).then(
      ({ sessionId }) => sessionId,
      (error: unknown) => {
        this.#end(messageOf(error));
        return undefined;
      },
    );
    if (size) this.setDimensions(size); // a login takes no size when it opens
  }

  handleInput(data: string): void {
    if (terminalReply.test(data)) return;
    if (this.#ended) this.#closed.fire();
    else void this.#inSession((sessionId) => this.#client.request("terminal/write", { sessionId, data }));
  }

  setDimensions({ columns, rows }: vscode.TerminalDimensions): void {
    void this.#inSession((sessionId) => this.#client.request("terminal/resize", { sessionId, cols: columns, rows }));
  }

  close(): void {
    void this.leave();
  }

  leave(): Promise<unknown> {
    live.delete(this);
    this.#client.off("event", this.#receive).off("crashed", this.#crashed);
    const closed = this.#inSession((sessionId) => this.#client.request("session/close", { sessionId }));
    this.#opened = Promise.resolve(undefined);
    return closed.then(() => this.#client.close());
  }

  /** The first output can come before the reply that names the session, so every event waits for that. */
  readonly #receive = (event: Event): void => {
    if (event.type !== "terminal_output" && event.type !== "screen_updated") return;
    void this.#opened.then((sessionId) => {
      if (event.sessionId !== sessionId) return;
      if (event.type === "terminal_output") this.#output.fire(this.#decoder.write(Buffer.from(event.data, "base64")));
      else if (event.exitCode !== undefined) this.#end(`The program exited with code ${event.exitCode}.`);
    });
  };

  readonly #crashed = (error: Error): void => this.#end(error.message);

  #end(reason: string): void {
    this.#ended = true;
    this.#output.fire(`\r\n${reason} Press any key to close.\r\n`);
    this.close();
  }

  /** A refusal here means that the program has just ended, which an event reports. */
  #inSession(request: (sessionId: string) => Promise<unknown>): Promise<unknown> {
    return this.#opened.then((sessionId) => (sessionId === undefined ? undefined : request(sessionId))).catch(() => undefined);
  }
}
