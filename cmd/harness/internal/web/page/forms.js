// Buttons and forms that do a thing once, keep their drafts, and say how it went.

import { byId, h } from "./dom.js";
import { withCode } from "./text.js";

/** @import { Child } from "./dom.js" */

/** @type {Record<string, string>} */
const calledHere = {
  "budgetUsd:": "The budget:",
  "maxIterations:": "The limit on attempts:",
  "workers:": "Workers:",
  "agent:": "The agent:",
  "permissionMode:": "Permissions:",
  "title:": "The title:",
  "criteria:": "The criteria:",
  "message:": "Your comment:",
  "text:": "Your message:",
  "tasks/list": "the run's page",
  "run/list": "Home",
  "session/list": "Conversations",
  "agents/list": "harness doctor",
};

/**
 * Words a refusal for a person: the daemon's begin with the field at fault, and point to methods.
 * @param {unknown} error
 */
export function inWords(error) {
  const message = error instanceof Error ? error.message : String(error);
  if (/^(permission|question)Id:/.test(message)) return "Your answer was not used: it was answered elsewhere first, or the agent has stopped.";
  const text = message
    .replace(/`harness reject [^`]*--follow-up[^`]*`/, "“Keep it, and add a follow-up task”")
    .replace("hold the run with `harness pause`", "pause the run")
    .replace(/^\w+:|\b[a-z]+\/list\b/g, (word) => calledHere[word] ?? (/^(cwd|\w+Id):$/.test(word) ? "" : word))
    .trim();
  return text.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase());
}

let fading = 0;

/**
 * Says how something went. An error or a warning stays until it is dismissed.
 * @param {string} text
 * @param {"good" | "warn" | "bad"} [tone]
 */
export function toast(text, tone = "good") {
  const clear = () => byId("toast").replaceChildren();
  clearTimeout(fading);
  byId("toast").replaceChildren(h("p", `note ${tone}`, h("span", "", withCode(text)), button("Dismiss", clear, "quiet")));
  if (tone === "good") fading = setTimeout(clear, 6000);
}

/**
 * Does work unless the control, or the group that it is in, is still busy with the last.
 * @param {HTMLElement} control
 * @param {() => unknown} work
 */
async function once(control, work) {
  const group = control.closest("form, .actions") ?? control;
  if (group.ariaBusy === "true") return;
  group.ariaBusy = "true";
  byId("toast").querySelector(".bad")?.remove();
  try {
    await work();
  } catch (error) {
    toast(inWords(error), "bad");
  } finally {
    group.ariaBusy = null;
  }
}

/**
 * @param {string} label
 * @param {() => unknown} work
 */
export function button(label, work, className = "") {
  const made = h("button", { type: "button", class: className }, label);
  made.addEventListener("click", () => void once(made, work));
  return made;
}

/** @param {string} label */
export function submit(label, className = "primary") {
  return h("button", { type: "submit", class: className }, label);
}

/** @param {(Child | Child[])[]} children */
export function actions(...children) {
  return h("div", "actions", ...children);
}

/**
 * Makes a form. Ctrl-Enter sends it from any field.
 * @param {() => unknown} work
 * @param {(Child | Child[])[]} children
 */
export function form(work, ...children) {
  const made = h("form", "", ...children);
  made.addEventListener("submit", (event) => {
    event.preventDefault();
    void once(made, work);
  });
  made.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) made.requestSubmit();
  });
  return made;
}

/** The version of a draft's format starts its key. A draft whose key has none is of the first. */
const draftVersion = "v1:";

/** Drafts are kept in the browser. Where that is full or forbidden, they last as long as their fields. */
export const drafts = {
  /** @param {string} key */
  get(key) {
    try {
      return localStorage.getItem(draftVersion + key) ?? localStorage.getItem(key) ?? "";
    } catch {
      return "";
    }
  },
  /**
   * @param {string} key
   * @param {string} text
   */
  set(key, text) {
    try {
      if (text === "") localStorage.removeItem(draftVersion + key);
      else localStorage.setItem(draftVersion + key, text);
      localStorage.removeItem(key);
    } catch {
      toast("This browser can't keep your draft, so don't reload before you have sent it.", "warn");
    }
  },
};

/** A labelled control whose value outlasts a reload. */
export class Field {
  #key;

  /**
   * @param {string} label
   * @param {string[]} key names the draft
   * @param {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} [control]
   */
  constructor(label, key, control = h("textarea", { rows: "2" })) {
    this.#key = control.dataset.draft = JSON.stringify(key);
    this.control = control;
    this.element = h("label", "field", h("span", "", label), control);
    const draft = drafts.get(this.#key);
    if (draft) control.value = draft;
    if (control instanceof HTMLSelectElement && control.selectedIndex < 0) control.selectedIndex = 0;
    control.addEventListener("input", () => drafts.set(this.#key, control.value));
  }

  get value() {
    return this.control.value.trim();
  }

  /**
   * Calls work with the value, and drops the draft once that has worked. What was typed meanwhile stays.
   * @template T
   * @param {(value: string) => Promise<T>} work
   */
  async send(work) {
    const sent = this.control.value;
    const result = await work(sent.trim());
    if (this.control.value.startsWith(sent)) this.control.value = this.control.value.slice(sent.length);
    drafts.set(this.#key, this.control.value);
    return result;
  }
}

/** @param {[value: string, label: string][]} options */
export function select(options) {
  return h("select", "", options.map(([value, label]) => h("option", { value }, label)));
}
