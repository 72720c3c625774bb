interface Message {
  text: string;
  /** It waits for the turn under way to end. */
  queued: boolean;
}

/** Holds the user's words until the transcript has them, so that those that never get there can be given back. */
export class Outbox {
  readonly #messages = new Set<Message>();
  readonly #giveBack: (text: string) => void;

  constructor(giveBack: (text: string) => void) {
    this.#giveBack = giveBack;
  }

  get messages(): Message[] {
    return [...this.#messages];
  }

  add(text: string): Message {
    const message = { text, queued: false };
    this.#messages.add(message);
    return message;
  }

  /** Takes the text of a user_message, in which the daemon may have masked a secret. */
  delivered(text: string): void {
    const pieces = text.split("[redacted]");
    const message = this.messages.find((each) => each.text === text || (pieces.length > 1 && pieces.every((piece) => each.text.includes(piece))));
    if (message) this.#messages.delete(message);
  }

  /** Gives back those of the messages that have not been delivered. */
  giveBack(messages = this.messages): void {
    const texts = messages.filter((message) => this.#messages.delete(message)).map(({ text }) => text);
    if (texts.length > 0) this.#giveBack(texts.join("\n"));
  }
}
