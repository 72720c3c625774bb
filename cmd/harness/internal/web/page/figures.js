// Figures and states in a user's words.

import { badge, h } from "./dom.js";

/** @import { RunInfo, TaskInfo } from "@harnessd/client" */

/**
 * An unknown cost is never shown as free, and one that leaves some work out has a plus.
 * @param {number | null | undefined} cost
 * @param {number} [unpriced]
 */
export function dollars(cost, unpriced = 0) {
  if (cost === null || cost === undefined) return "unknown";
  const text = cost > 0 && cost < 0.00005 ? "<$0.0001" : `$${cost.toFixed(cost > 0 && cost < 0.1 ? 4 : 2)}`;
  return unpriced > 0 ? `${text}+` : text;
}

/** @param {number | null | undefined} count */
export function tokens(count) {
  return count?.toLocaleString("en", { notation: count < 100_000 ? "standard" : "compact", maximumFractionDigits: 1 }) ?? "unknown";
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const dayAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {string | number} time */
export function clock(time) {
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? timeOfDay : dayAndTime).format(date);
}

/**
 * Returns the shortest end of a path that none of the others has.
 * @param {string} path
 * @param {string[]} [others]
 */
export function folderName(path, others = []) {
  const parts = path.split("/");
  for (let count = 1; count < parts.length; count++) {
    const name = parts.slice(-count).join("/");
    if (name && !others.some((other) => other !== path && other.endsWith(`/${name}`))) return name;
  }
  return path;
}

/** @param {(string | false | null | undefined)[]} parts */
export function dotted(...parts) {
  return parts.filter(Boolean).join(" · ");
}

/** @type {Record<string, [tone: string, name: string, meaning: string]>} */
export const levels = {
  proven: ["good", "Proven", "The gates pass, also with the checks as they were, and a test or a Verify line fails without this change."],
  checked: ["info", "Checked", "The gates pass, also with the checks as they were. No test was seen to fail without this change."],
  unchecked: ["plain", "Unchecked", "The project has no gate, so only the agent says that this is done."],
  needs_review: ["warn", "Needs review", "The gates pass, but you should look at what was found."],
};

/** @type {Record<string, [tone: string, name: string]>} */
const states = {
  open: ["plain", "Open"],
  held: ["plain", "Held"],
  done: ["plain", "Ticked in the list"],
  blocked: ["bad", "Blocked"],
  waiting: ["warn", "Has a question"],
};

/** @param {TaskInfo} task */
export function taskBadge(task) {
  const level = task.state === "done" ? task.verification?.level : undefined;
  const [tone, name] = (level ? levels[level] : states[task.state]) ?? ["plain", level ?? task.state];
  return badge(tone, name);
}

/** @param {TaskInfo} task */
export function awaitsReview(task) {
  return task.state === "done" && !task.accepted && Boolean(task.verification?.level);
}

/**
 * Returns the tasks that await review, those with findings first.
 * @param {TaskInfo[]} tasks
 */
export function reviewOrder(tasks) {
  const rank = (/** @type {TaskInfo} */ task) => (task.verification?.level === "needs_review" ? 0 : 1);
  return tasks.filter(awaitsReview).sort((a, b) => rank(a) - rank(b));
}

/** @type {Record<string, [tone: string, name: string]>} */
const runStates = {
  running: ["info", "Running"],
  paused: ["plain", "Paused"],
  waiting: ["plain", "Waiting"],
  asking: ["warn", "Waits for you"],
  stopping: ["plain", "Stopping"],
  complete: ["good", "Complete"],
  no_progress: ["warn", "Could not go on"],
  max_iterations: ["warn", "Reached its limit"],
  stopped: ["plain", "Stopped"],
  error: ["bad", "Failed"],
  unknown: ["bad", "Interrupted"],
};

/** @param {string} state of a run under way, or the reason for which one ended */
export function runBadge(state) {
  return badge(...(runStates[state] ?? ["plain", state]));
}

/** @type {Record<string, string>} */
export const modes = {
  plan: "Only reads",
  ask: "Asks before edits and commands",
  accept_edits: "Edits unasked, asks before commands",
  unattended: "Edits and runs commands unasked",
  bypass: "Does anything unasked, with no sandbox",
  default: "Has the agent's own permissions",
};

/**
 * @param {string} label
 * @param {string} text
 * @param {number} [share] from 0 to 1
 */
function meter(label, text, share) {
  const bar = share !== undefined && h("progress", { value: String(Math.min(share, 1)), "aria-label": label });
  return h("div", "meter", h("span", "dim", label), h("strong", "", text), bar);
}

/**
 * Shows progress, and spending against the budget.
 * @param {{done: number, total: number}} list
 * @param {Pick<RunInfo, "costUsd" | "unpricedTurns"> & {budgetUsd?: number | null} | null | undefined} run
 */
export function meters({ done, total }, run) {
  const progress = meter("Tasks done", `${done} of ${total}`, total ? done / total : 0);
  if (!run) return h("div", "meters", progress);
  const { costUsd, unpricedTurns, budgetUsd } = run;
  const spent = costUsd === null && unpricedTurns === 0 ? "nothing reported" : dollars(costUsd, unpricedTurns);
  const share = budgetUsd && costUsd !== null ? costUsd / budgetUsd : undefined;
  const spending = meter("Spent", budgetUsd && costUsd !== null ? `${spent} of ${dollars(budgetUsd)}` : spent, share);
  if (budgetUsd && costUsd === null) spending.append(h("small", "dim", `The budget is ${dollars(budgetUsd)}`));
  if (unpricedTurns > 0) spending.append(h("small", "dim", `${plural(unpricedTurns, "turn")} with no known price`));
  return h("div", "meters", progress, spending);
}
