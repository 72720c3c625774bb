import type { Command } from "@harnessd/client";
import { begunMention, mentionOf, problemsWord } from "../src/mentions.js";
import { element, post } from "./dom.js";

const maxOffers = 8;

interface Offer {
  label: string;
  about?: string;
  whole: string;
}

/** The list above the box that completes the mention or the command being typed. */
export class Completion {
  readonly root = Object.assign(element("div", "offers chat"), { role: "listbox", ariaLabel: "Completions" });
  readonly #input: HTMLTextAreaElement;
  /** They are asked for anew at each mention, as the agent may have added some. */
  #files: string[] | undefined;
  #commands: Command[] | undefined;
  #typed = "";
  #offers: Offer[] = [];
  #chosen = 0;

  constructor(input: HTMLTextAreaElement) {
    this.#input = input;
    input.addEventListener("input", () => this.update());
    input.addEventListener("click", () => this.update());
  }

  takeFiles(files: string[]): void {
    this.#files &&= files;
    this.update();
  }

  takeCommands(commands: Command[]): void {
    this.#commands &&= commands;
    this.update();
  }

  update(): void {
    const before = this.#input.value.slice(0, this.#input.selectionStart);
    const [mention, isCommand] = [begunMention(before), /^\/\S*$/.test(before)];
    if (isCommand && !this.#commands) post({ type: "commands" });
    this.#commands = isCommand ? (this.#commands ?? []) : undefined;
    if (mention && !this.#files) post({ type: "files" });
    this.#files = mention && (this.#files ?? []);
    this.#typed = mention?.written ?? before;
    this.#show(mention ? fileOffers(this.#files ?? [], mention.path) : commandOffers(this.#commands ?? [], before), 0);
  }

  /** Reports whether the key was for the list. */
  press(key: string): boolean {
    const { length } = this.#offers;
    const offer = this.#offers[this.#chosen];
    if (!offer || !this.#input.value.slice(0, this.#input.selectionStart).endsWith(this.#typed)) return false;
    if (key === "ArrowDown" || key === "ArrowUp") this.#show(this.#offers, (this.#chosen + (key === "ArrowDown" ? 1 : length - 1)) % length);
    else if (key === "Escape") this.#show([], 0);
    else if (key === "Tab" || (key === "Enter" && offer.whole !== this.#typed)) this.#take(offer);
    else return false;
    return true;
  }

  #take({ whole }: Offer): void {
    const end = this.#input.selectionStart;
    this.#input.setRangeText(`${whole} `, end - this.#typed.length, end, "end");
    this.#input.focus();
    this.#input.dispatchEvent(new Event("input"));
  }

  #show(offers: Offer[], chosen: number): void {
    [this.#offers, this.#chosen] = [offers.slice(0, maxOffers), chosen];
    this.root.hidden = offers.length === 0;
    this.root.replaceChildren(
      ...this.#offers.map((offer, i) => {
        const row = element("div", "", offer.label, offer.about && element("span", "muted", ` ${offer.about}`));
        row.addEventListener("click", () => this.#take(offer));
        return Object.assign(row, { role: "option", ariaSelected: String(i === chosen) });
      }),
    );
  }
}

function commandOffers(commands: Command[], typed: string): Offer[] {
  return commands
    .map(({ name, description, hint }) => ({ label: `/${name} ${hint ?? ""}`.trim(), about: description, whole: `/${name}` }))
    .filter(({ whole }) => whole.startsWith(typed))
    .sort((a, b) => Number(b.whole === typed) - Number(a.whole === typed));
}

/** Those whose own name begins with what is typed come first, and then the shortest. */
function fileOffers(files: string[], typed: string): Offer[] {
  const wanted = typed.toLowerCase();
  const rank = (file: string): number => (file === typed ? 0 : file.toLowerCase().startsWith(wanted, file.lastIndexOf("/") + 1) ? 1 : 2);
  return [problemsWord, ...files]
    .filter((file) => file.toLowerCase().includes(wanted))
    .sort((a, b) => rank(a) - rank(b) || a.length - b.length)
    .slice(0, maxOffers)
    .map((file) => ({ label: file, about: file === problemsWord ? "the editor's errors and warnings" : undefined, whole: mentionOf(file) }));
}
