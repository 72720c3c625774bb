// What was spent: by day, agent, model and project.

import { runAddress } from "./addresses.js";
import { disclosure, empty, fill, h, link, section } from "./dom.js";
import { dollars, folderName, plural, tokens } from "./figures.js";
import { poll } from "./watch.js";

/** @import { Grouping, UsageGroup, UsageResult } from "@harnessd/client" */

const dayMs = 24 * 60 * 60 * 1000;
const periods = [7, 30, 90, 365];

/** @param {import("./watch.js").Screen} screen */
export function showUsage(screen) {
  const days = periods.find((period) => String(period) === screen.query.get("days")) ?? 30;
  const choice = (/** @type {number} */ period) =>
    h("a", { class: "button", href: `/usage?days=${period}`, "aria-current": period === days ? "true" : undefined }, `${period} days`);
  const [figures, tables] = [h("div"), h("div")];
  screen.root.append(h("div", "row spread", h("h1", "", "Usage"), h("div", "row", periods.map(choice))), figures, tables);

  poll(screen, "", 5000, async (daemon) => {
    const first = (Math.floor(Date.now() / dayMs) - days + 1) * dayMs;
    const read = (/** @type {Grouping} */ groupBy) => daemon.request("usage", { since: new Date(first).toISOString(), groupBy, limit: 1 });
    const [byDay, byAgent, byModel, byProject] = await Promise.all([read("day"), read("agent"), read("model"), read("project")]);
    const projects = byProject.groups.map(({ key }) => key ?? "");
    const used = byDay.attemptCount > 0;
    const none = () => empty(`Nothing was used in the last ${days} days. Runs and conversations are counted here as they go.`);
    fill(figures, [first, byDay.groups], () => (used ? overview(byDay, first, days) : none()));
    fill(tables, used && [byAgent.groups, byModel.groups, byProject.groups], () =>
      h(
        "div",
        "cards",
        section("By agent", table("Agent", dearestFirst(byAgent), (key) => key)),
        section("By model", table("Model", dearestFirst(byModel), (key) => key)),
        section("By project", table("Project", dearestFirst(byProject), (key) => h("span", { title: key }, link(runAddress(key), folderName(key, projects))))),
      ),
    );
    screen.ready("Usage");
  });
}

/** @param {UsageResult} result */
function dearestFirst({ groups }) {
  return [...groups].sort((a, b) => (b.costUsd ?? -1) - (a.costUsd ?? -1));
}

/**
 * @param {UsageResult} byDay
 * @param {number} first
 * @param {number} days
 */
function overview({ groups, costUsd, unpricedAttempts, attemptCount, usage }, first, days) {
  const figure = (/** @type {string} */ label, /** @type {string} */ text) => h("div", "card meter", h("span", "dim", label), h("strong", "large", text));
  return h(
    "div",
    "screen",
    h("div", "totals", figure("Cost", dollars(costUsd, unpricedAttempts)), figure("Tokens", tokens(usage?.totalTokens)), figure("Calls", tokens(attemptCount))),
    unpricedAttempts > 0 && h("p", "note warn", `The cost of ${plural(unpricedAttempts, "call")} is unknown. A sum that leaves some out has a plus.`),
    section("Cost by day, in UTC", h("div", "card", chart(groups, first, days), disclosure(["As a table"], () => [table("Day", groups, (key) => key)]))),
  );
}

/**
 * A day with calls of unknown cost has a hatched cap, so that it does not look free.
 * @param {UsageGroup[]} groups
 * @param {number} first
 * @param {number} days
 */
function chart(groups, first, days) {
  const highest = Math.max(...groups.map(({ costUsd }) => costUsd ?? 0));
  const dates = Array.from({ length: days }, (_, i) => new Date(first + i * dayMs).toISOString().slice(0, 10));
  const columns = dates.map((date) => {
    const group = groups.find(({ key }) => key === date);
    const known = h("i", group?.costUsd ? "known" : "");
    known.style.height = `${highest > 0 ? (85 * (group?.costUsd ?? 0)) / highest : 0}%`;
    const title = `${date}: ${group ? dollars(group.costUsd, group.unpricedAttempts) : "nothing"}`;
    return h("div", { title }, Boolean(group?.unpricedAttempts) && h("i", "unknown"), known);
  });
  return h(
    "div",
    "stack",
    highest > 0 && h("small", "dim", `The highest day: ${dollars(highest)}`),
    h("div", { class: "chart", role: "img", "aria-label": "Cost by day. The table below has the figures." }, columns),
    h("div", "row spread dim", h("small", "", dates[0]), h("small", "", dates.at(-1))),
    h("div", "row legend dim", h("span", "", h("i", "swatch known"), "known cost"), h("span", "", h("i", "swatch wait"), "calls of unknown cost")),
  );
}

/**
 * @param {string} subject
 * @param {UsageGroup[]} groups
 * @param {(key: string) => Node | string} name
 */
function table(subject, groups, name) {
  const row = (/** @type {UsageGroup} */ { key, attemptCount, usage, costUsd, unpricedAttempts }) => {
    const cells = [tokens(attemptCount), tokens(usage?.totalTokens), dollars(costUsd, unpricedAttempts)];
    return h("tr", "", h("th", { scope: "row" }, key ? name(key) : "not named"), cells.map((cell) => h("td", "", cell)));
  };
  const header = h("tr", "", [subject, "Calls", "Tokens", "Cost"].map((label) => h("th", { scope: "col" }, label)));
  return h("table", "", h("thead", "", header), h("tbody", "", groups.map(row)));
}
