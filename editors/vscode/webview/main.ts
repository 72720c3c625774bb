import type { Tab, ToView, ViewState } from "../src/messages.js";
import { Completion } from "./completion.js";
import { button, element, post } from "./dom.js";
import { Log } from "./log.js";
import { renderMarkdown } from "./markdown.js";

const ifEmpty: Record<Tab, string> = {
  chat: "Ask about this project, or for a change. Every turn can be undone.",
  run: "Run the tasks, and the agent's work on them appears here.",
};

const log = new Log();
const tabs = { chat: tabButton("chat", "Chat"), run: tabButton("run", "Run") };
const folder = button("", "link folder", () => post({ type: "chooseFolder" }));
const agent = Object.assign(button("", "link", () => post({ type: "agent" })), { title: "Choose the agent and model" });
const mode = Object.assign(button("", "link chat", () => post({ type: "mode" })), { title: "Choose what the agent may do" });
const context = button("", "link chat gauge", () => post({ type: "compact" }));
const plan = element(
  "div",
  "actions chat plan-actions",
  button("Carry Out the Plan", "primary", () => post({ type: "approvePlan", permissionMode: "ask" })),
  button("And Accept Its Edits", "", () => post({ type: "approvePlan", permissionMode: "accept_edits" })),
);
const stop = button("Stop", "", () => post({ type: "stop" }));
const queue = element("div", "chat");
const input = Object.assign(element("textarea", "chat"), { ariaLabel: "Message", rows: 2 });
const completion = new Completion(input);

function tabButton(tab: Tab, label: string): HTMLElement {
  return Object.assign(button(label, "tab", () => post({ type: "tab", tab })), { role: "tab" });
}

/** Fills the box, and has that kept for the next window. */
function type(text: string): void {
  if (input.value !== text) input.value = text;
  post({ type: "typed", text });
}

/** Adds a line to the box. The caret stays where it is, since the user may be in the middle of a word. */
function append(text: string): void {
  const end = input.value.length;
  if (end > 0 && text !== "") input.setRangeText(`\n${text}`, end, end, "preserve");
  type(input.value || text);
}

function send(): void {
  if (input.value.trim() === "") return;
  post({ type: "send", text: input.value });
  type("");
  completion.update();
  log.toEnd();
}

function show(state: ViewState): void {
  folder.textContent = state.folder ?? "";
  folder.hidden = state.folder === undefined;
  agent.textContent = state.agent;
  mode.textContent = state.mode;
  queue.replaceChildren(...state.queued.map((text) => element("p", "note queued", `Goes after this turn: ${text}`)));
  Object.assign(context, { textContent: state.context?.label ?? "", title: state.context?.title ?? "", hidden: !state.context });
  context.classList.toggle("warning", state.context?.nearlyFull === true);
  plan.hidden = !state.planned;
  stop.hidden = !state.busy;
  input.placeholder = placeholderFor(state);
  for (const [tab, node] of Object.entries(tabs)) node.classList.toggle("waiting", state.waiting.includes(tab as Tab));
}

function placeholderFor({ asked, waiting, busy }: ViewState): string {
  if (asked) return "Answer in your own words";
  if (waiting.includes("chat")) return "The agent reads this once you have answered above";
  return busy ? "Steer the agent…" : "Message the agent. @ for files, / for commands";
}

function receive(message: ToView): void {
  switch (message.type) {
    case "reset":
      Object.assign(document.body.dataset, { tab: message.tab, root: message.root });
      for (const [tab, node] of Object.entries(tabs)) node.ariaSelected = String(tab === message.tab);
      log.reset(message.events, ifEmpty[message.tab], message.earlier);
      break;
    case "unavailable":
      delete document.body.dataset.tab;
      log.reset([], message.reason, false);
      break;
    case "events":
      log.add(message.events);
      break;
    case "state":
      show(message.state);
      break;
    case "draft":
      append(message.text);
      break;
    case "files":
      completion.takeFiles(message.files);
      break;
    case "commands":
      completion.takeCommands(message.commands);
      break;
    case "document":
      document.body.replaceChildren(log.root);
      log.root.role = "document";
      renderMarkdown(log.root, message.text);
      break;
    case "focus":
      input.focus();
      break;
  }
}

input.addEventListener("input", () => type(input.value));
input.addEventListener("keydown", (event) => {
  if (event.shiftKey || event.isComposing) return;
  const completes = completion.press(event.key);
  if (completes || event.key === "Enter") event.preventDefault();
  if (!completes && event.key === "Enter") send();
});
window.addEventListener("message", (event: MessageEvent<ToView>) => receive(event.data));
document.body.append(
  element("nav", "", Object.assign(element("div", "", tabs.chat, tabs.run), { role: "tablist" }), folder),
  log.workers,
  log.root,
  element("div", "composer", plan, queue, completion.root, input, element("div", "actions", agent, mode, context, element("span", "gap"), stop, button("Send", "primary chat", send))),
);
post({ type: "ready" });
