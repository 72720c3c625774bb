// A project's tasks, in a column for each state.

import { taskAddress } from "./addresses.js";
import { badge, h, link, sync } from "./dom.js";
import { awaitsReview, dotted, plural, reviewOrder, taskBadge } from "./figures.js";
import { button } from "./forms.js";
import { isStuck } from "./requests.js";
import { plain } from "./text.js";

/** @import { RunWork, TaskInfo } from "@harnessd/client" */

const firstCards = 20;

export class Board {
  #search = h("input", { type: "search", placeholder: "Find a task", "aria-label": "Find a task" });
  #columns = ["To do", "Under way", "Stuck", "To review", "Done"].map((name) => {
    const column = { name, count: h("span", "dim"), list: h("ul", "tasks"), most: firstCards, more: h("button") };
    column.more = button("Show more", () => {
      column.most *= 10;
      this.#draw();
    });
    return column;
  });
  element = h(
    "section",
    "",
    h("div", "row spread", h("h2", "", "Tasks"), this.#search),
    h("div", "board", this.#columns.map(({ name, count, list, more }) => h("div", "column", h("h3", "", name, " ", count), list, more))),
  );
  #cwd;
  /** @type {TaskInfo[]} */
  #tasks = [];
  /** @type {RunWork[]} */
  #work = [];

  /** @param {string} cwd */
  constructor(cwd) {
    this.#cwd = cwd;
    this.#search.addEventListener("input", () => this.#draw());
  }

  /**
   * @param {TaskInfo[]} tasks
   * @param {RunWork[]} work
   */
  show(tasks, work) {
    [this.#tasks, this.#work] = [tasks, work];
    this.element.hidden = tasks.length === 0;
    this.#draw();
  }

  #draw() {
    const wanted = this.#search.value.trim().toLowerCase();
    const found = this.#tasks.filter(({ id, title }) => `${id}. ${title}`.toLowerCase().includes(wanted));
    const work = new Map(this.#work.map((attempt) => [attempt.taskId, attempt]));
    const done = new Set(this.#tasks.filter(({ state }) => state === "done").map(({ id }) => id));
    const columnOf = (/** @type {TaskInfo} */ task) => {
      if (work.has(task.id)) return "Under way";
      if (task.state === "done") return awaitsReview(task) ? "To review" : "Done";
      return isStuck(task) ? "Stuck" : "To do";
    };
    for (const { name, count, list, more, most } of this.#columns) {
      const own = found.filter((task) => columnOf(task) === name);
      count.textContent = String(own.length);
      more.hidden = own.length <= most;
      const cards = (name === "To review" ? reviewOrder(own) : own).slice(0, most).map((task) => {
        const attempt = work.get(task.id);
        const doing = attempt && dotted(attempt.machine ?? (attempt.worker && `Worker ${attempt.worker}`), attempt.phase);
        return { task, doing, needs: (task.dependsOn ?? []).map((id) => ({ id, met: done.has(id) })) };
      });
      sync(list, cards.map((card) => [card, () => this.#card(card)]));
    }
  }

  /** @param {{task: TaskInfo, doing: string | undefined, needs: {id: string, met: boolean}[]}} card */
  #card({ task, doing, needs }) {
    const after = needs.flatMap(({ id, met }) => [" ", link(taskAddress(this.#cwd, id), met ? `${id} ✓` : id)]);
    return h(
      "li",
      "card task",
      link(taskAddress(this.#cwd, task.id), `${task.id}. ${plain(task.title)}`),
      h(
        "div",
        "row",
        doing ? badge("info", doing) : task.state !== "open" && taskBadge(task),
        task.accepted && h("small", "dim", "accepted"),
        task.state !== "done" && task.tries > 0 && h("small", "dim", plural(task.tries, "failed attempt")),
        task.pullRequest && h("small", "dim", `pull request ${task.pullRequest.number}`),
        after.length > 0 && h("small", "dim", "after", after),
      ),
    );
  }
}
