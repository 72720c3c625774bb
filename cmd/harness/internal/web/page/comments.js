// Comments on the lines of a task's diff, which are gathered into its rejection.

import { h } from "./dom.js";
import { actions, button, drafts } from "./forms.js";

/** @import { Row } from "./patch.js" */
/** @typedef {{path: string, line: number, removed: boolean, code: string, text: string}} Comment */

export class Comments {
  /** @type {Map<string, Comment>} */
  #all;
  /** @type {WeakMap<Element, Row>} */
  #rows = new WeakMap();
  /** @type {Map<string, HTMLTextAreaElement>} */
  #fields = new Map();
  #key;
  /** Is called whenever one is written or removed. */
  onChange = () => {};

  /** @param {string[]} key names the work that they are about */
  constructor(key) {
    this.#key = JSON.stringify(key);
    this.#all = new Map(JSON.parse(drafts.get(this.#key) || "[]"));
  }

  get written() {
    const all = [...this.#all.values()].filter(({ text }) => text.trim() !== "");
    return all.sort((a, b) => a.path.localeCompare(b.path) || a.line - b.line);
  }

  /** Words them for an agent, which will no longer see those lines. */
  get message() {
    const worded = this.written.map(({ path, line, removed, code, text }) => {
      return `${path}, ${removed ? "removed " : ""}line ${line}:\n> ${code.trim().slice(0, 300)}\n${text.trim()}`;
    });
    return worded.join("\n\n");
  }

  clear() {
    this.#all.clear();
    for (const field of this.#fields.values()) field.parentElement?.remove();
    this.#fields.clear();
    this.#save();
  }

  /**
   * Makes a line's number, which opens its comment.
   * @param {Row} row
   * @param {string} number
   */
  opener(row, number) {
    const label = `Comment on ${row.kind === "same" ? "" : `${row.kind} `}line ${number}`;
    const made = h("button", { type: "button", class: "number", tabindex: "-1", "aria-label": label }, number);
    this.#rows.set(made, row);
    return made;
  }

  /**
   * Shows the draft that a line has, if any.
   * @param {string} path
   * @param {Row} row
   * @param {HTMLElement} line
   */
  restore(path, row, line) {
    if (this.#all.size > 0 && this.#all.has(keyOf(path, row))) this.#open(path, row, line);
  }

  /**
   * Makes a file one stop of the Tab key, in which the arrows move from line to line.
   * @param {string} path
   * @param {HTMLElement} view
   */
  attach(path, view) {
    let current = view.querySelector("button");
    current?.setAttribute("tabindex", "0");
    view.addEventListener("focusin", ({ target }) => {
      if (!(target instanceof HTMLButtonElement && this.#rows.has(target))) return;
      current?.setAttribute("tabindex", "-1");
      (current = target).tabIndex = 0;
    });
    view.addEventListener("keydown", (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!step || !current || event.target !== current) return;
      event.preventDefault();
      const openers = [...view.querySelectorAll("button")].filter((opener) => this.#rows.has(opener));
      openers[openers.indexOf(current) + step]?.focus();
    });
    view.addEventListener("click", ({ target }) => {
      const row = target instanceof Element && this.#rows.get(target);
      const line = row && (target.closest(".pair") ?? target.parentElement);
      if (line) this.#open(path, row, line).focus();
    });
  }

  /**
   * @param {string} path
   * @param {Row} row
   * @param {Element} line
   */
  #open(path, row, line) {
    const key = keyOf(path, row);
    const known = this.#fields.get(key);
    if (known) return known;
    const place = { path, line: row.after ?? row.before ?? 0, removed: row.kind === "removed", code: row.text };
    const field = h("textarea", { rows: "2", "aria-label": `Your comment on line ${place.line}`, placeholder: "What should be different here?" });
    field.value = this.#all.get(key)?.text ?? "";
    const back = () => [...line.querySelectorAll("button")].find((opener) => this.#rows.get(opener) === row)?.focus();
    const remove = () => {
      box.remove();
      this.#fields.delete(key);
      this.#all.delete(key);
      this.#save();
      back();
    };
    const box = h("div", "comment-box", field, actions(button("Remove", remove, "quiet"), h("small", "dim", "It is sent when you reject the task.")));
    field.addEventListener("input", () => {
      this.#all.set(key, { ...place, text: field.value });
      this.#save();
    });
    field.addEventListener("keydown", ({ key: pressed }) => {
      if (pressed === "Escape") (field.value === "" ? remove : back)();
    });
    line.after(box);
    this.#fields.set(key, field);
    return field;
  }

  #save() {
    drafts.set(this.#key, this.#all.size > 0 ? JSON.stringify([...this.#all]) : "");
    this.onChange();
  }
}

/**
 * @param {string} path
 * @param {Row} row
 */
function keyOf(path, { before, after, text }) {
  return JSON.stringify([path, before, after, text.slice(0, 40)]);
}
