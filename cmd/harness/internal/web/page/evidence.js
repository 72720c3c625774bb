// Why a task counts as done, or does not.

import { runAddress } from "./addresses.js";
import { badge, disclosure, h, link } from "./dom.js";
import { clock, dollars, dotted, duration, levels } from "./figures.js";
import { exact, output, prose, withCode } from "./text.js";

/** @import { TaskAttempt, Verification } from "@harnessd/client" */

/**
 * @param {{command: string, ok: boolean, output: string, tries?: number}} gate
 * @param {boolean} open
 */
export function gateView({ command, ok, output: printed, tries = 1 }, open) {
  const summary = [badge(ok ? "good" : "bad", ok ? "Gate passed" : "Gate failed"), h("code", "clip", exact(command)), tries > 1 && `${tries} tries`];
  const made = disclosure(summary, () => [output(printed || "It printed nothing.")], open);
  made.className = "gate-result";
  return made;
}

/** @param {Verification | null | undefined} verification */
export function verdictView(verification) {
  const { level, findings = [], provedBy = [] } = verification ?? {};
  const byHand = ["plain", "Ticked in the list", "No run of this clone did it, so nothing is known of its work."];
  const [tone, name, meaning] = level ? (levels[level] ?? ["plain", level, ""]) : byHand;
  const finding = (/** @type {Verification["findings"][number]} */ { message, path, test }) =>
    h("li", "", withCode(message), (path || test) && h("small", "dim", exact(dotted(path, test))));
  return h(
    "section",
    `verdict ${tone}`,
    h("h2", "", name),
    h("p", "", meaning),
    findings.length > 0 && h("ul", "findings", findings.map(finding)),
    provedBy.length > 0 && h("p", "", "Fails without the change: ", provedBy.flatMap((test) => [h("code", "", exact(test)), " "])),
  );
}

/**
 * Lists the attempts, the latest first.
 * @param {string} cwd
 * @param {TaskAttempt[]} attempts
 */
export function attemptsView(cwd, attempts) {
  const views = attempts.map(({ runId, agent, startedAt, durationSeconds, done, reason, summary, gates, costUsd, unpricedTurns }, i) => {
    const facts = dotted(agent, clock(startedAt), duration(durationSeconds), `cost ${dollars(costUsd, unpricedTurns)}`);
    const outcome = badge(done ? "good" : "bad", done ? "Passed" : "Not done");
    const latest = i === attempts.length - 1;
    return h(
      "article",
      "card",
      h("div", "row", h("h3", "", `Attempt ${i + 1}`), outcome, h("small", "dim", facts), gates.length > 0 && link(runAddress(cwd, runId), "Its run")),
      reason && h("p", "prose", withCode(reason)),
      gates.map((gate) => gateView(gate, latest && !gate.ok)),
      summary && !latest && disclosure(["Its closing message"], () => prose(summary)),
    );
  });
  return h("div", "stack", views.reverse());
}
