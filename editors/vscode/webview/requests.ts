import type { Decision, EventOf, Question } from "@harnessd/client";
import { exact, messageOf } from "../src/format.js";
import type { Input } from "../src/messages.js";
import { button, element, post, shorten } from "./dom.js";

export const decisions: Record<Decision, string> = { allow: "Allowed", allow_always: "Allowed for this conversation", deny: "Denied" };

export function previewButton({ changes, toolId }: EventOf<"tool_started" | "permission_requested">): HTMLElement | undefined {
  return changes?.length ? button("View change", "link", () => post({ type: "preview", toolId })) : undefined;
}

/** A click that was meant for the request before must not land on one that has only just appeared. */
const settleMs = 500;

/** The cards of the requests that wait, with what the user has entered, which outlast a change of tab. */
const waitingCards = new Map<string, HTMLElement>();

export function cardOf(event: EventOf<"permission_requested" | "question_requested">): HTMLElement {
  const id = event.type === "permission_requested" ? event.permissionId : event.questionId;
  const card = waitingCards.get(id) ?? (event.type === "permission_requested" ? approvalCard(event) : questionCard(event));
  waitingCards.set(id, card);
  return card;
}

export function forgetCard(id: string): void {
  waitingCards.delete(id);
}

function approvalCard(event: EventOf<"permission_requested">): HTMLElement {
  const { sessionId, permissionId } = event;
  const respond = (decision: Decision, input?: Input, message?: string): void => post({ type: "permission", sessionId, permissionId, decision, input, message });
  const choice = (label: string, style: string, decision: Decision): HTMLElement => {
    const made = Object.assign(button(label, style, () => respond(decision)), { disabled: true });
    setTimeout(() => (made.disabled = false), settleMs);
    return made;
  };
  const open = (makeForm: (back: () => void) => HTMLElement): void => {
    const form: HTMLElement = makeForm(() => form.replaceWith(actions));
    actions.replaceWith(form);
    form.querySelector<HTMLElement>("textarea, input")?.focus();
    form.scrollIntoView({ block: "end" });
  };
  const edit = (): void => open((back) => editForm(event.input, (input) => respond("allow", input), back));
  const explain = (): void => open((back) => reasonForm((reason) => respond("deny", undefined, reason), back));
  const actions = element("div", "actions", choice("Allow", "primary", "allow"), choice("Always", "", "allow_always"), choice("Deny", "", "deny"));
  actions.append(button("Deny and Say Why", "link", explain), ...[event.editable ? button("Edit", "link", edit) : undefined, previewButton(event)].filter((extra) => extra !== undefined));
  // What is approved is shown in full, never cut short.
  const subject = event.command ?? (event.changes?.length ? event.changes.map(({ path }) => path).join("\n") : JSON.stringify(event.input, null, 2));
  return element(
    "div",
    "request",
    element("strong", "", event.command === null ? `${exact(shorten(event.title) || event.name)}?` : "Run this command?"),
    element("pre", "", exact(subject)),
    event.unsandboxed && element("p", "note error", "This would run outside the agent's sandbox."),
    event.reason !== undefined && element("p", "note", `The agent's reason: ${exact(event.reason)}`),
    event.always !== undefined && element("p", "note", `Always allows ${exact(event.always)}, for this conversation.`),
    actions,
  );
}

function reasonForm(deny: (reason: string) => void, cancel: () => void): HTMLElement {
  const reason = Object.assign(element("input"), { type: "text", placeholder: "What to do instead", ariaLabel: "What to do instead" });
  reason.addEventListener("keydown", ({ key, isComposing }) => {
    if (key === "Enter" && !isComposing) deny(reason.value);
  });
  return element("div", "", reason, element("div", "actions", button("Deny", "primary", () => deny(reason.value)), button("Back", "", cancel)));
}

export function commandOf(input: unknown): string | undefined {
  const { command } = (input ?? {}) as { command?: unknown };
  return typeof command === "string" ? command : undefined;
}

/** Has the user edit a call's command, or else all of its input. */
function editForm(input: unknown, allow: (edited: Input) => void, cancel: () => void): HTMLElement {
  const command = commandOf(input);
  const text = Object.assign(element("textarea", "call"), { ariaLabel: "The call", value: command ?? JSON.stringify(input, null, 2) });
  const complaint = element("p", "note error");
  const confirm = button("Allow as Edited", "primary", () => {
    try {
      allow(command === undefined ? (JSON.parse(text.value) as Input) : { ...(input as object), command: text.value });
    } catch (error) {
      complaint.textContent = messageOf(error);
    }
  });
  return element("div", "", text, complaint, element("div", "actions", confirm, button("Back", "", cancel)));
}

function questionCard({ sessionId, questionId, questions }: EventOf<"question_requested">): HTMLElement {
  const fields = questions.map((question, i) => field(question, `${questionId} ${i}`));
  const answer = button("Answer", "primary", () => post({ type: "answer", sessionId, questionId, answers: fields.map(answerOf) }));
  const decline = button("Decline", "", () => post({ type: "answer", sessionId, questionId }));
  const card = element("div", "request", ...fields, element("div", "actions", answer, decline));
  const check = (): void => {
    answer.disabled = fields.some((each, i) => !questions[i]?.optional && answerOf(each).length === 0);
  };
  check();
  card.addEventListener("input", check);
  return card;
}

function field({ text, options, multiple, header, descriptions = [] }: Question, name: string): HTMLElement {
  const choices = options.map((value, i) => {
    const label = element("span", "", value, descriptions[i] && element("span", "muted described", descriptions[i]));
    return element("label", "", Object.assign(element("input"), { type: multiple ? "checkbox" : "radio", name, value }), label);
  });
  const own = Object.assign(element("input"), { type: "text", placeholder: "Your own answer", ariaLabel: "Your own answer" });
  return element("fieldset", "", element("legend", "", header && `${header}: `, text), ...choices, own);
}

function answerOf(fieldset: HTMLElement): string[] {
  const inputs = [...fieldset.querySelectorAll("input")];
  const own = inputs.find(({ type }) => type === "text")?.value.trim();
  const ticked = inputs.filter(({ checked, type }) => checked && !(own && type === "radio")).map(({ value }) => value);
  return own ? [...ticked, own] : ticked;
}
