import { spawn, type ChildProcessWithoutNullStreams } from "node:child_process";
import { DaemonExitedError, ErrorCode, HarnessError } from "./errors.js";
import { eachLine } from "./lines.js";
import type { Error as WireError } from "./protocol.js";

const maxLineBytes = 32 * 1024 * 1024;
const killAfterMs = 5000;
const drainMs = 1000;
const routineLog = /^\{"level":"(debug|info)"/; // says nothing of why the daemon ended

interface Message {
  id?: number | null;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: WireError;
}

interface Listener {
  notification(method: string, params: unknown): void;
  log(line: string): void;
}

/** One daemon process: its pipes, and the requests that it has yet to answer. */
export class Connection {
  /** Resolves, with the reason, once the process has gone and its last line has been read. */
  readonly ended: Promise<DaemonExitedError>;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #listener: Listener;
  readonly #pending = new Map<number, { resolve(result: unknown): void; reject(error: Error): void }>();
  #lastId = 0;
  #lastLog = "";
  #exit: DaemonExitedError | undefined;

  constructor(program: string, args: string[], cwd: string, env: NodeJS.ProcessEnv, listener: Listener) {
    const child = spawn(program, args, { cwd, env, windowsHide: true });
    this.#child = child;
    this.#listener = listener;
    child.stdin.on("error", () => undefined); // a broken pipe is reported as the exit that caused it
    eachLine(child.stdout, (line) => this.#receive(line));
    eachLine(child.stderr, (line) => this.#log(line));
    this.ended = new Promise((resolve) => {
      child.on("error", (error) => resolve(this.#end(`${program} can't be started in ${cwd}: ${error.message}`)));
      child.on("close", (code, signal) => {
        resolve(this.#end(`harnessd ended (${signal ?? `exit code ${code ?? 0}`}). ${this.#lastLog}`.trim()));
      });
    });
    child.on("exit", () => {
      // A process that inherited the pipes must not keep the exit from being seen.
      setTimeout(() => [child.stdout.destroy(), child.stderr.destroy()], drainMs).unref();
    });
  }

  get pid(): number | undefined {
    return this.#exit ? undefined : this.#child.pid;
  }

  request(method: string, params: unknown): Promise<unknown> {
    if (this.#exit) return Promise.reject(this.#exit);
    const id = ++this.#lastId;
    const line = JSON.stringify({ jsonrpc: "2.0", id, method, params }) + "\n";
    if (Buffer.byteLength(line) > maxLineBytes) {
      // The daemon's own refusal has no id, so nothing would ever settle this request.
      const message = `The ${method} request is over the limit of 32 MiB: attach a file by its path.`;
      return Promise.reject(new HarnessError({ code: ErrorCode.InvalidRequest, message }));
    }
    return new Promise((resolve, reject) => {
      this.#pending.set(id, { resolve, reject });
      this.#child.stdin.write(line);
    });
  }

  /** Stops the daemon and its agents now. Ending stdin alone would let a step finish first. */
  async close(): Promise<void> {
    this.#child.stdin.end();
    if (process.platform === "win32") this.#child.stdout.destroy();
    else this.#child.kill("SIGTERM");
    const timer = setTimeout(() => this.#child.kill("SIGKILL"), killAfterMs);
    await this.ended;
    clearTimeout(timer);
  }

  #receive(line: string): void {
    const message = parse(line);
    if (message?.method !== undefined) {
      this.#listener.notification(message.method, message.params);
      return;
    }
    const id = message?.id ?? 0;
    const request = this.#pending.get(id);
    this.#pending.delete(id);
    if (!message || !request) this.#log(line);
    else if (message.error) request.reject(new HarnessError(message.error));
    else request.resolve(message.result);
  }

  #log(line: string): void {
    if (line.trim() === "") return;
    if (!routineLog.test(line)) this.#lastLog = line.slice(0, 500);
    this.#listener.log(line);
  }

  #end(reason: string): DaemonExitedError {
    this.#exit ??= new DaemonExitedError(reason);
    for (const request of this.#pending.values()) request.reject(this.#exit);
    this.#pending.clear();
    return this.#exit;
  }
}

function parse(line: string): Message | null {
  try {
    return JSON.parse(line) as Message | null;
  } catch {
    return null;
  }
}
