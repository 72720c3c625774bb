// The cards on which a person answers: approvals, an agent's questions, and tasks that can't go on.

import { conversationAddress, taskAddress } from "./addresses.js";
import { changeView } from "./diff.js";
import { badge, disclosure, h, link } from "./dom.js";
import { gateView } from "./evidence.js";
import { clock, folderName, taskBadge } from "./figures.js";
import { actions, button, Field, form, submit, toast } from "./forms.js";
import { ask, withLink } from "./link.js";
import { exact, plain, prose } from "./text.js";

/** @import { Decision, PendingRequest, PermissionRequested, QuestionRequested, RunInfo, TaskInfo, ToolStarted } from "@harnessd/client" */
/** @import { Child, Entry } from "./dom.js" */

/**
 * Shows all that a call would do, with nothing cut or hidden.
 * @param {Pick<ToolStarted, "command" | "changes" | "input">} call
 * @returns {Child[]}
 */
export function callView({ command, changes, input }) {
  const given = () => [h("pre", "command", exact(JSON.stringify(input, null, 2) ?? ""))];
  const known = [command !== null && h("pre", "command", exact(command)), ...(changes ?? []).map(changeView)].filter(Boolean);
  if (input === null || input === undefined) return known;
  return known.length > 0 ? [...known, disclosure(["All of the call's input"], given)] : given();
}

/**
 * @param {PendingRequest[]} requests
 * @param {(RunInfo | null)[]} runs say which task each is for
 * @param {() => void} answered
 * @param {string[]} [folders] of the projects that are shown together
 * @returns {Entry[]}
 */
export function requestCards(requests, runs, answered, folders) {
  return requests.map((request) => {
    const { sessionId, cwd, since, worker, permission, question } = request;
    const work = runs.find((run) => run?.sessionId === sessionId)?.work.find((attempt) => attempt.worker === worker);
    const subject = work ? `Task ${work.taskId}: ${plain(work.title)}` : "See the transcript";
    const make = () =>
      h(
        "article",
        "card request",
        h("div", "row", badge("warn", permission ? "Approval" : "Question"), h("span", "dim", `${folderName(cwd, folders)} · since ${clock(since)}`)),
        h("div", "row origin", link(conversationAddress(sessionId, { worker }), subject)),
        permission && approvalForm(sessionId, permission, answered),
        question && questionForm(sessionId, question, answered),
      );
    return [request, make];
  });
}

/**
 * @param {string} sessionId
 * @param {Omit<PermissionRequested, "type" | "ts">} request
 * @param {() => void} answered
 */
function approvalForm(sessionId, request, answered) {
  const { permissionId, name, title, command, reason, unsandboxed, always } = request;
  const instead = new Field("If you deny it, what should it do instead?", ["deny", sessionId, permissionId], h("input"));
  const decide = (/** @type {Decision} */ decision) => async () => {
    await instead.send((typed) => {
      const message = decision === "deny" ? typed : undefined;
      return withLink({ session: sessionId }, (host) => host.request("permission/respond", { sessionId, permissionId, decision, message }));
    });
    made.replaceWith(h("p", "dim", decision === "deny" ? "Denied." : "Allowed."));
    answered();
  };
  const made = form(
    decide("deny"),
    h("h3", "", command === null ? exact(title || name) : "Run this command?"),
    unsandboxed && h("p", "note bad", "It would run outside the agent's sandbox."),
    callView(request),
    reason && h("small", "dim", "Why it asks: ", exact(reason)),
    instead.element,
    actions(button("Allow", decide("allow"), "primary"), submit("Deny", "danger"), always && button("Always allow", decide("allow_always"))),
    always && h("small", "dim", "Always allows ", exact(always), ", while this session is open."),
  );
  return made;
}

/**
 * @param {string} sessionId
 * @param {Omit<QuestionRequested, "type" | "ts">} request
 * @param {() => void} answered
 */
function questionForm(sessionId, { questionId, questions }, answered) {
  const parts = questions.map(({ text, header, options, descriptions, multiple, optional }, i) => {
    const choices = (options ?? []).map((value) => h("input", { type: multiple ? "checkbox" : "radio", name: `question-${i}`, value }));
    const own = new Field(choices.length > 0 ? "Or your own words" : "Your answer", ["answer", sessionId, questionId, String(i)], h("input"));
    const labels = choices.map((choice, n) => {
      const description = descriptions?.[n] !== choice.value && descriptions?.[n];
      return h("label", "choice", choice, h("span", "", plain(choice.value), description && h("small", "dim", plain(description))));
    });
    const legend = h("legend", "", header && [badge("plain", plain(header)), " "], plain(text), optional && h("span", "dim", " (optional)"));
    const answer = () => {
      const chosen = choices.filter(({ checked }) => checked).map(({ value }) => value);
      return own.value ? [...(multiple ? chosen : []), own.value] : chosen;
    };
    return { own, answer, element: h("fieldset", "", legend, labels, own.element) };
  });
  const respond = async (/** @type {string[][] | undefined} */ answers) => {
    if (answers?.some((answer, i) => answer.length === 0 && !questions[i]?.optional)) throw new Error("Answer each question, or decline them all.");
    const sending = withLink({ session: sessionId }, (host) => host.request("question/respond", { sessionId, questionId, answers }));
    await Promise.all(parts.map(({ own }) => own.send(() => sending)));
    made.replaceWith(h("p", "dim", answers ? "Answered." : "Declined."));
    answered();
  };
  const made = form(
    () => respond(parts.map(({ answer }) => answer())),
    parts.map(({ element }) => element),
    actions(submit("Answer"), button("Decline", () => respond(undefined))),
  );
  return made;
}

/** @param {TaskInfo} task */
export const isStuck = ({ state }) => state === "blocked" || state === "waiting";

/**
 * Makes the form that answers a task's question, or gives a blocked one its attempts again.
 * @param {string} cwd
 * @param {TaskInfo} task
 * @param {() => void} answered
 */
export function unblockForm(cwd, { id: taskId, title, state }, answered) {
  const asks = state === "waiting";
  const field = new Field(asks ? "Your answer" : "Advice for the next attempt, if you have any", ["unblock", cwd, title]);
  field.control.required = asks;
  const unblock = async () => {
    await field.send((message) => ask(cwd, "tasks/unblock", { taskId, title, message }));
    toast(`Task ${taskId} is open again. The run takes it up, or else the next one.`);
    answered();
  };
  return form(unblock, field.element, actions(submit(asks ? "Answer" : "Unblock")));
}

/**
 * @param {string} cwd
 * @param {TaskInfo[]} tasks
 * @param {() => void} answered
 * @param {string[]} [folders] of the projects that are shown together
 * @returns {Entry[]}
 */
export function stuckCards(cwd, tasks, answered, folders) {
  const most = 12;
  const stuck = tasks.filter(isStuck).sort((a, b) => Number(b.state === "waiting") - Number(a.state === "waiting"));
  return stuck.slice(0, most).map((task) => [
    [cwd, task],
    () =>
      h(
        "article",
        "card",
        h("div", "row", taskBadge(task), h("span", "dim", folderName(cwd, folders))),
        h("h3", "", link(taskAddress(cwd, task.id), `${task.id}. ${plain(task.title)}`)),
        prose(task.reason ?? "It is marked so in the list."),
        (task.gates ?? []).map((gate) => gateView(gate, false)),
        unblockForm(cwd, task, answered),
      ),
  ]);
}
