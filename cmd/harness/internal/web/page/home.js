// Home: what needs the user, and then every project's run.

import { runAddress, taskAddress } from "./addresses.js";
import { empty, fill, h, link, section, sync } from "./dom.js";
import { clock, dotted, folderName, meters, plural, reviewOrder, runBadge, taskBadge } from "./figures.js";
import { requestCards, stuckCards } from "./requests.js";
import { plain, withCode } from "./text.js";
import { poll } from "./watch.js";

/** @import { ProjectInfo, TaskInfo } from "@harnessd/client" */
/** @import { Entry } from "./dom.js" */

/** @param {import("./watch.js").Screen} screen */
export function showHome(screen) {
  const [heading, warnings, needs, calm, runs] = [h("h1"), h("div"), h("div", "cards"), h("div"), h("div", "cards")];
  screen.root.append(heading, warnings, h("section", "", h("h2", "unseen", "Needs you"), needs, calm), section("Projects", runs));

  const refresh = poll(screen, "", 1000, async (daemon) => {
    const { projects, problems } = await daemon.request("project/list", {});
    const requests = projects.flatMap((project) => project.requests).sort((a, b) => Date.parse(a.since) - Date.parse(b.since));
    const folders = projects.map(({ cwd }) => cwd);
    const count = requests.length + projects.reduce((sum, { tasks }) => sum + tasks.length, 0);
    heading.textContent = count === 0 ? "Nothing needs you" : `${plural(count, "thing")} ${count === 1 ? "needs" : "need"} you`;
    sync(warnings, problems.map((problem) => [problem, () => h("p", "note warn", problem)]));
    sync(needs, [
      ...requestCards(requests, projects.map(({ run }) => run), refresh, folders),
      ...projects.flatMap(({ cwd, tasks }) => stuckCards(cwd, tasks, refresh, folders)),
      ...projects.flatMap((project) => reviewCard(project, folderName(project.cwd, folders))),
    ]);
    fill(calm, count === 0, () => empty("Approvals, questions, blocked tasks and finished work will show here. Open a project to start a run."));
    const liveFirst = [...projects].sort((a, b) => Number(b.run !== null) - Number(a.run !== null));
    sync(runs, liveFirst.map((project) => [[{ ...project, tasks: project.tasks.length }, folders], () => projectCard(project, folders)]));
    screen.ready(count === 0 ? "Home" : `(${count}) Home`);
  });
}

/**
 * @param {ProjectInfo} project
 * @param {string} name
 * @returns {Entry[]}
 */
function reviewCard({ cwd, tasks }, name) {
  const most = 6;
  const waiting = reviewOrder(tasks);
  const shown = waiting.slice(0, most);
  const row = (/** @type {TaskInfo} */ task) => {
    const finding = task.verification?.findings[0]?.message;
    const title = link(taskAddress(cwd, task.id), `${task.id}. ${plain(task.title)}`);
    return h("li", "", h("div", "row spread", title, taskBadge(task)), finding && h("small", "dim", withCode(finding)));
  };
  const make = () =>
    h(
      "article",
      "card",
      h("h3", "", `${plural(waiting.length, "task")} to review in ${name}`),
      h("ul", "rows", shown.map(row)),
      waiting.length > most && link(runAddress(cwd), `See all ${waiting.length}`),
    );
  return waiting.length > 0 ? [[[name, waiting.length, shown], make]] : [];
}

/**
 * @param {ProjectInfo} project
 * @param {string[]} folders of all the projects
 */
function projectCard(project, folders) {
  const { cwd, done, total, run, lastRun, problem } = project;
  const outdated = lastRun?.reason === "complete" && done < total;
  const state = run?.state ?? (outdated ? undefined : lastRun?.reason);
  const ending = outdated ? `${plural(total - done, "task")} added or reopened since` : lastRun?.message;
  const work = (run?.work ?? []).map(({ taskId, title, machine, agent, phase, action }) =>
    h("li", "", link(taskAddress(cwd, taskId), `${taskId}. ${plain(title)}`), h("small", "dim clip", plain(dotted(machine, agent, phase, action)))),
  );
  return h(
    "article",
    "card",
    h("div", "row spread", h("h3", "", link(runAddress(cwd), folderName(cwd, folders))), state && runBadge(state)),
    h("small", "dim", cwd),
    problem && h("p", "note bad", problem),
    (total > 0 || run) && meters(project, run ?? lastRun),
    total === 0 && !problem && h("p", "dim", "It has no tasks yet. Open it to add one."),
    run?.wait && h("p", "", `Waiting until ${clock(run.wait.until)}: ${plain(run.wait.reason)}`),
    work.length > 0 && h("ul", "rows", work),
    !run && lastRun && h("p", "dim", plain(dotted(lastRun.finishedAt && `Ended ${clock(lastRun.finishedAt)}`, ending))),
    !run && !lastRun && total > 0 && h("p", "dim", "No run yet. Open it to start one."),
  );
}
