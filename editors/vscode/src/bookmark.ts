import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import path from "node:path";

/** Where the user was in a folder: the conversation, what they had typed, and where the latest run begins. */
export interface Place {
  sessionId?: string;
  draft?: string;
  /** The strict mode that was chosen for a conversation with no message yet. */
  mode?: "plan" | "ask";
  run?: { sessionId: string; afterSeq: number };
}

const version = 1;

/** Keeps a folder's place in a file, which every window shares. The editor's own storage is written too late for a reload. */
export class Bookmark {
  readonly #file: string;

  constructor(storage: string, folder: string) {
    this.#file = path.join(storage, `${createHash("sha256").update(folder).digest("hex").slice(0, 16)}.json`);
  }

  /** One that is missing, or that this release can't read, is empty. */
  read(): Place {
    try {
      const { version: stored, ...place } = JSON.parse(readFileSync(this.#file, "utf8")) as Place & { version: unknown };
      return stored === version ? place : {};
    } catch {
      return {};
    }
  }

  change(change: Place): void {
    const temporary = `${this.#file}.${process.pid}`;
    mkdirSync(path.dirname(this.#file), { recursive: true });
    writeFileSync(temporary, JSON.stringify({ version, ...this.read(), ...change }), { mode: 0o600 });
    renameSync(temporary, this.#file);
  }
}
