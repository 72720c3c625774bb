// A task: why it counts as done, its change, its attempts, and the user's decision.

import { go, runAddress, taskAddress } from "./addresses.js";
import { Comments } from "./comments.js";
import { decisionBar } from "./decision.js";
import { checkView, fileView } from "./diff.js";
import { badge, empty, fill, h, link, section } from "./dom.js";
import { attemptsView, verdictView } from "./evidence.js";
import { dotted, folderName, plural, reviewOrder, taskBadge } from "./figures.js";
import { inWords } from "./forms.js";
import { Lost } from "./link.js";
import { isStuck, unblockForm } from "./requests.js";
import { plain, prose } from "./text.js";
import { poll } from "./watch.js";

/** @import { FileDiff, StatusResult, TaskDiff, TaskHistory, TaskInfo } from "@harnessd/client" */

/** The files past this many changed lines are drawn when they are opened. */
const linesAtOnce = 20_000;

/** @param {import("./watch.js").Screen} screen */
export function showTask(screen) {
  const cwd = screen.query.get("project") ?? "";
  let taskId = screen.query.get("id") ?? "";
  let title = screen.query.get("title") ?? undefined;
  /** @type {number | undefined} which of the tasks with that title it is */
  let nth;
  const [head, moved, standing, work, record, decision] = [h("div"), h("div"), h("div"), h("div"), h("div"), h("div", "dock")];
  screen.root.append(head, moved, standing, work, record, decision);
  addEventListener("keydown", (event) => pressShortcut(screen.root, event), { signal: screen.signal });

  /** @type {{diff?: TaskDiff, comments?: Comments, missing?: string}} */
  let change = {};
  let readAt = "";
  /** @type {TaskInfo[]} */
  let tasks = [];
  const changed = () => refresh();
  const accepted = () => {
    const next = reviewOrder(tasks).find(({ id }) => id !== taskId);
    if (next && !screen.signal.aborted) go(taskAddress(cwd, next.id, next.title));
    else changed();
  };

  const refresh = poll(screen, cwd, 1500, async (daemon) => {
    const [status, list] = await Promise.all([daemon.request("status", {}), daemon.request("tasks/list", {})]);
    tasks = list.tasks;
    const numbered = tasks.find(({ id }) => id === taskId);
    const namesakes = tasks.filter((other) => other.title === (title ?? numbered?.title));
    const task = namesakes[nth ?? Math.max(namesakes.findIndex((other) => other === numbered), 0)];
    if (!task) {
      for (const slot of [moved, standing, work, record, decision]) slot.replaceChildren();
      fill(head, ["gone", numbered?.title], () => goneView(cwd, title ?? `task ${taskId}`, numbered));
      screen.ready("No such task");
      return;
    }
    if (screen.signal.aborted) return;
    if (task.id !== taskId) fill(moved, task.id, () => h("p", "note info", `The list has changed, and this is now task ${task.id}.`));
    if (task.id !== taskId || title === undefined) window.history.replaceState(window.history.state, "", taskAddress(cwd, task.id, task.title));
    [taskId, title, nth] = [task.id, task.title, namesakes.indexOf(task)];

    const history = await daemon.request("tasks/history", { taskId, title });
    const position = tasks.indexOf(task);
    const done = task.state === "done";
    const moment = JSON.stringify([task.title, done, history.attempts.length]);
    if (moment !== readAt) change = done ? await readChange(daemon, task, [cwd, task.title, history.attempts.at(-1)?.startedAt ?? ""]) : {};
    readAt = moment;

    const neighbours = [tasks[position - 1]?.id, tasks[position + 1]?.id];
    const attempt = status.run?.work.find((entry) => entry.taskId === taskId);
    const doing = attempt && dotted(attempt.machine, attempt.agent, attempt.phase, attempt.action);
    const left = reviewOrder(tasks).length;
    fill(head, [task, neighbours, left], () => heading(cwd, task, neighbours, left));
    fill(standing, [task, doing, status.run !== null], () => (done ? verdictView(task.verification) : standingView(status, task, doing, changed)));
    fill(work, done && moment, () => (change.diff && change.comments ? changeView(change.diff, change.comments) : empty(change.missing)));
    fill(record, history, () => recordView(cwd, history));
    fill(decision, done && [task, moment], () => decisionBar(cwd, task, change.comments, { accepted, changed }));
    screen.ready(`${taskId}. ${plain(task.title)}`);
  });
}

/**
 * @param {string} cwd
 * @param {string} name
 * @param {TaskInfo | undefined} heir has the id now
 */
function goneView(cwd, name, heir) {
  return h(
    "div",
    "stack",
    link(runAddress(cwd), `← ${folderName(cwd) || "The run"}`),
    h("h1", "", "This task is not in the list"),
    h("p", "", `“${plain(name)}” may have been removed or reworded.`),
    heir && h("p", "", `Task ${heir.id} is now `, link(taskAddress(cwd, heir.id), plain(heir.title)), "."),
  );
}

/**
 * @param {import("./link.js").Link} daemon
 * @param {TaskInfo} task
 * @param {string[]} work names the attempt, so that comments on it are not shown on a later one
 */
async function readChange(daemon, { id: taskId, title }, work) {
  try {
    const diff = await daemon.request("tasks/diff", { taskId, title });
    return { diff, comments: new Comments(["comments", ...work]) };
  } catch (error) {
    if (error instanceof Lost) throw error;
    return { missing: `There is no diff. ${inWords(error)}.` };
  }
}

/**
 * @param {HTMLElement} root
 * @param {KeyboardEvent} event
 */
function pressShortcut(root, event) {
  const typing = event.target instanceof Element && event.target.closest("input, textarea, select");
  if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey || !/^[a-z]$/.test(event.key)) return;
  const control = root.querySelector(`[aria-keyshortcuts="${event.key}"]:not([hidden] *)`);
  if (!(control instanceof HTMLElement)) return;
  event.preventDefault();
  if (control instanceof HTMLTextAreaElement) control.focus();
  else control.click();
}

/**
 * @param {string} cwd
 * @param {TaskInfo} task
 * @param {(string | undefined)[]} neighbours
 * @param {number} left to review
 */
function heading(cwd, task, [previous, next], left) {
  /** @type {(id: string | undefined, label: string, key: string) => HTMLElement | undefined} */
  const step = (id, label, key) =>
    id === undefined ? undefined : h("a", { class: "button", href: taskAddress(cwd, id), "aria-keyshortcuts": key }, label, h("kbd", "", key));
  const pull = task.pullRequest;
  const pullName = pull && `Pull request ${pull.number}, ${pull.draft ? "a draft" : pull.state}`;
  const after = (task.dependsOn ?? []).flatMap((id) => [" ", link(taskAddress(cwd, id), `task ${id}`)]);
  return h(
    "div",
    "stack",
    h("div", "row spread", link(runAddress(cwd), `← ${folderName(cwd) || "The run"}`), h("div", "row", step(previous, "Previous", "k"), step(next, "Next", "j"))),
    h("h1", "", `${task.id}. ${plain(task.title)}`),
    h(
      "div",
      "row",
      task.state !== "done" && taskBadge(task),
      task.accepted && badge("good", "Accepted"),
      pull && (/^https?:\/\//.test(pull.url) ? h("a", { href: pull.url, target: "_blank", rel: "noreferrer" }, pullName) : pullName),
      after.length > 0 && h("span", "dim", "After", after),
      left > 0 && h("span", "dim", `${plural(left, "task")} left to review`),
    ),
  );
}

/**
 * Says where a task that is not done stands.
 * @param {StatusResult} status
 * @param {TaskInfo} task
 * @param {string | undefined} doing
 * @param {() => void} changed
 */
function standingView({ cwd, run }, task, doing, changed) {
  if (doing) return h("p", "note info", `An attempt is under way: ${plain(doing)}. `, link(runAddress(cwd), "Watch it"));
  const next = run ? "The run takes it up when its turn comes." : link(runAddress(cwd), "Start a run to have it done.");
  return h("div", "card", task.reason && prose(task.reason), isStuck(task) ? unblockForm(cwd, task, changed) : h("p", "", next));
}

/**
 * @param {TaskDiff} diff
 * @param {Comments} comments
 */
function changeView({ files, verification }, comments) {
  let lines = 0;
  const view = (/** @type {FileDiff} */ file) => fileView(file, comments, (lines += file.added + file.removed) <= linesAtOnce);
  const checks = files.filter(({ check }) => check);
  // A finding may be about a test that is inside a source file.
  const inside = (verification?.findings ?? []).flatMap(({ path = "", diff }) => (diff && !checks.some((file) => file.path === path) ? [checkView(path, diff)] : []));
  const tests = [...checks.map(view), ...inside];
  const others = files.filter(({ check }) => !check).map(view);
  return h(
    "div",
    "screen",
    tests.length > 0 && section("Changed tests", tests),
    section("The change", others.length > 0 ? others : empty(tests.length > 0 ? "It changed only tests." : "It changed no file.")),
    files.length > 0 && h("small", "dim", "Choose a line's number to comment on it. Keys: a accepts, r rejects, j and k go to the next and the previous task."),
  );
}

/**
 * @param {string} cwd
 * @param {TaskHistory} history
 */
function recordView(cwd, { body, attempts }) {
  const summary = attempts.at(-1)?.summary;
  return h(
    "div",
    "screen",
    section("Attempts", attempts.length > 0 ? attemptsView(cwd, attempts) : empty("No attempt at it has ended yet.")),
    summary && section("The agent's closing message", h("div", "card", prose(summary))),
    body.trim() !== "" && section("What was asked", h("div", "card", prose(body))),
  );
}
