// A project's run: the one under way, the latest, or the one that the address names.

import { Activity } from "./activity.js";
import { runAddress } from "./addresses.js";
import { Board } from "./board.js";
import { addControl, idleControls, liveControls, pauseControl } from "./controls.js";
import { empty, fill, h, link, section, sync } from "./dom.js";
import { clock, dotted, folderName, meters, plural, runBadge } from "./figures.js";
import { Lost } from "./link.js";
import { requestCards, stuckCards } from "./requests.js";
import { plain } from "./text.js";
import { poll } from "./watch.js";

/** @import { Report, RunInfo, StatusResult } from "@harnessd/client" */

/**
 * Takes a refusal for there being nothing: a project need have no list and no report, and status says what is wrong with a list.
 * @param {unknown} error
 */
function nothing(error) {
  if (error instanceof Lost) throw error;
  return undefined;
}

/** @param {import("./watch.js").Screen} screen */
export function showRun(screen) {
  const [cwd, named] = [screen.query.get("project") ?? "", screen.query.get("run") ?? undefined];
  const changed = () => refresh();
  const [head, controls, needs, events] = [h("div"), h("div", "contents"), h("div", "cards"), h("div")];
  const [board, pause, needsSection] = [new Board(cwd), pauseControl(cwd, changed), section("Needs you", needs)];
  screen.root.append(head, h("div", "toolbar", pause.element, controls, addControl(cwd, changed)), needsSection, board.element, events);

  /** @type {Activity | undefined} */
  let activity;
  /** @type {Report | undefined} */
  let report;
  let [followed, reportedAt] = ["", ""];

  const refresh = poll(screen, cwd, 1000, async (daemon) => {
    const [status, list] = await Promise.all([daemon.request("status", {}), daemon.request("tasks/list", {}).catch(nothing)]);
    const tasks = list?.tasks ?? [];
    const run = status.run && (named ?? status.run.runId) === status.run.runId ? status.run : null;
    const moment = JSON.stringify([status.last, status.run?.runId, status.otherRun?.runId]);
    if (!run && (moment !== reportedAt || !report)) {
      const reading = daemon.request("run/report", { runId: named });
      report = (await (named ? reading : reading.catch(nothing)))?.report;
    }
    reportedAt = moment;

    const { runId = "", sessionId = "" } = run ?? report ?? {};
    if (runId + sessionId !== followed) {
      followed = runId + sessionId;
      activity?.close();
      activity = sessionId ? new Activity(screen, cwd, run ?? { runId, sessionId }, changed) : undefined;
      events.replaceChildren(activity?.element ?? "");
    }
    activity?.show(run);
    const { done, total, problems, agents, otherRun, interruptedRun: interrupted } = status;
    fill(head, [done, total, problems, otherRun?.pid, run ? { ...run, work: [] } : reportedAt, runId], () => heading(status, run, report, named));
    pause.show(run, activity?.paused ?? false);
    if (run) fill(controls, run.runId, () => liveControls(cwd, run, changed));
    else fill(controls, !otherRun && total > 0 && [agents, interrupted], () => idleControls(cwd, { agents, interrupted, open: !report }, changed));
    sync(needs, [...requestCards(activity?.requests ?? [], [run], changed), ...stuckCards(cwd, tasks, changed)]);
    needsSection.hidden = needs.childElementCount === 0;
    board.show(tasks, status.run?.work ?? []);
    screen.ready(`${folderName(status.cwd)}, ${done} of ${total}`);
  });
}

/**
 * @param {StatusResult} status
 * @param {RunInfo | null} run
 * @param {Report | undefined} report
 * @param {string | undefined} named
 */
function heading(status, run, report, named) {
  const shown = run ?? report;
  const unreachable = status.run ? null : status.otherRun;
  const state = run?.state ?? (unreachable ? undefined : report?.reason);
  const ended = run ? undefined : report;
  const facts = shown && dotted(shown.agent, `began ${clock(shown.startedAt)}`, ended?.finishedAt && `ended ${clock(ended.finishedAt)}`, plural(shown.iterations, "attempt"));
  return h(
    "div",
    "head",
    h("div", "", h("div", "row", h("h1", "", folderName(status.cwd)), state && runBadge(state)), h("p", "dim", dotted(status.cwd, facts))),
    status.total > 0 && meters(status, shown),
    named && ended && h("p", "note info", `This is the run ${named}, beside the tasks as they are now. `, link(runAddress(status.cwd), "Go to the latest run")),
    unreachable && h("p", "note warn", `Process ${unreachable.pid} is working here, and can't be reached from this page.`),
    run?.wait && h("p", "note info", `Waiting until ${clock(run.wait.until)}: ${plain(run.wait.reason)}`),
    ended?.message && ended.reason !== "complete" && (ended.reason !== "stopped" || Boolean(ended.detail)) && h("p", "note info", `The run ended: ${plain(ended.message)}`),
    status.problems.map((problem) => h("p", "note bad", problem)),
    status.total === 0 &&
      status.problems.length === 0 &&
      empty("This folder has no tasks yet. Run ", h("code", "", "harness init"), " in it, then add a task here, or have ", h("code", "", 'harness plan "GOAL"'), " write the list."),
  );
}
