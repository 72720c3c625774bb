// Accepting a task, rejecting it, and opening its pull request.

import { h } from "./dom.js";
import { actions, button, Field, form, submit, toast } from "./forms.js";
import { ask, withLink } from "./link.js";
import { plain } from "./text.js";

/** @import { RejectResult, TaskInfo } from "@harnessd/client" */
/** @import { Comments } from "./comments.js" */

/**
 * Makes the bar of a task that is done. Without comments its work is not known, so it can only get a follow-up.
 * @param {string} cwd
 * @param {TaskInfo} task
 * @param {Comments | undefined} comments
 * @param {{accepted: () => void, changed: () => void}} then
 */
export function decisionBar(cwd, task, comments, then) {
  const { id: taskId, title } = task; // with the title, the daemon refuses if the id has become another task's
  const general = new Field("What should the next attempt do differently?", ["reject", cwd, title]);
  const gathered = h("div");
  const reject = (/** @type {boolean} */ followUp) => async () => {
    const result = await general.send((text) => {
      const message = [text, comments?.message].filter(Boolean).join("\n\n");
      return ask(cwd, "tasks/reject", { taskId, title, message, followUp });
    });
    comments?.clear();
    showRejection(false);
    sayRejected(taskId, result);
    then.changed();
  };
  const rejection = form(
    reject(!comments),
    gathered,
    general.element,
    actions(
      comments && submit("Take it back and reopen", "danger"),
      button("Keep it, and add a follow-up task", reject(true)),
      button("Cancel", () => showRejection(false), "quiet"),
    ),
  );
  const showRejection = (/** @type {boolean} */ shown) => {
    [rejection.hidden, choices.hidden] = [!shown, shown];
    (shown ? general.control : opener).focus();
  };
  rejection.addEventListener("keydown", ({ key }) => key === "Escape" && showRejection(false));
  const opener = button("Reject…", () => showRejection(true), "danger");
  const gather = () => {
    const count = comments?.written.length ?? 0;
    opener.textContent = count > 0 ? `Reject (${count})…` : "Reject…";
    gathered.replaceChildren(count > 0 ? h("pre", "", plain(comments?.message ?? "")) : "");
  };
  if (comments) comments.onChange = gather;
  gather();

  const accept = async () => {
    await ask(cwd, "tasks/accept", { taskId, title });
    const unsent = comments?.written.length ? " Your comments on it were not sent, and stay as drafts." : "";
    toast(`Task ${taskId} is accepted.${unsent}`, unsent ? "warn" : "good");
    then.accepted();
  };
  const publish = async () => {
    toast("Its gates are running on a branch of its own, which may take a while.");
    const { tasks } = await withLink({ cwd }, (host) => host.request("tasks/publish", { taskId, title }));
    const pull = tasks[0]?.pullRequest;
    toast(pull ? `Pull request ${pull.number} is open${pull.draft ? ", as a draft" : ""}.` : "The base branch has this work already.");
    then.changed();
  };
  const accepter = !task.accepted && button("Accept", accept, "primary");
  if (accepter) accepter.setAttribute("aria-keyshortcuts", "a");
  for (const control of [opener, general.control]) control.setAttribute("aria-keyshortcuts", "r");
  const publisher = comments && task.pullRequest?.state !== "open" && button("Open a pull request", publish);
  const choices = actions(accepter, opener, publisher);
  (general.value === "" ? rejection : choices).hidden = true;
  return h("div", "", rejection, choices);
}

/**
 * @param {string} id
 * @param {RejectResult} result
 */
function sayRejected(id, { followUp, commit, builtOn, pullRequest }) {
  if (followUp) {
    toast(`Task ${id} stays, and your comment ${followUp.taskId ? `is task ${followUp.taskId}` : "becomes a task once the attempt under way has ended"}.`);
    return;
  }
  const warnings = [
    commit === "" && "Its work was not on this branch, so nothing was taken back.",
    builtOn.length > 0 && `Built on it, and still done: ${builtOn.map((task) => `${task.id}. ${plain(task.title)}`).join("; ")}.`,
    pullRequest && `Pull request ${pullRequest.number} still has that work.`,
  ].filter(Boolean);
  const taken = commit && `The commit ${commit.slice(0, 7)} takes its work back.`;
  toast([`Task ${id} is open again.`, taken, ...warnings].join(" "), warnings.length > 0 ? "warn" : "good");
}
