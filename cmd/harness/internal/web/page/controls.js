// What a person can do to a run and its list.

import { h } from "./dom.js";
import { modes, plural } from "./figures.js";
import { actions, button, drafts, Field, form, select, submit, toast } from "./forms.js";
import { ask, withLink } from "./link.js";

/** @import { OpenParams, PermissionMode, RunInfo, RunParams, RunRef } from "@harnessd/client" */

/**
 * @param {string[]} key
 * @param {string[]} agents
 */
export function agentField(key, agents) {
  return new Field("Agent", key, select([["", "As in the settings"], ...agents.map((name) => /** @type {[string, string]} */ ([name, name]))]));
}

/**
 * @param {string[]} key
 * @param {PermissionMode[]} offered
 */
export function modeField(key, offered) {
  return new Field("Permissions", key, select(offered.map((mode) => [mode, modes[mode] ?? mode])));
}

/**
 * Gives a run to the folder's lasting host, in a session of its own if it needs one.
 * @param {string} cwd
 * @param {OpenParams | undefined} session
 * @param {RunParams} params
 */
function start(cwd, session, params) {
  return withLink({ cwd }, async (host) => {
    const sessionId = session && (await host.request("session/open", session)).sessionId;
    try {
      await host.request("run", { ...params, sessionId });
    } catch (error) {
      if (sessionId) await host.request("session/delete", { sessionId }).catch(() => undefined); // the first error says what matters
      throw error;
    }
    toast("The run has begun. It goes on if you close this page.");
  });
}

/**
 * @param {string} cwd
 * @param {string[]} agents
 * @param {() => void} changed
 */
function startForm(cwd, agents, changed) {
  const number = (/** @type {string} */ label, min = "1", step = "1") =>
    new Field(label, ["start", cwd, label], h("input", { type: "number", min, step, placeholder: "As in the settings" }));
  const [agent, mode] = [agentField(["start", cwd, "agent"], agents), modeField(["start", cwd, "mode"], ["unattended", "accept_edits", "ask"])];
  const [workers, budget, limit] = [number("Workers"), number("Budget in dollars", "0.01", "any"), number("Most attempts in all")];
  const given = (/** @type {Field} */ { value }) => (value === "" ? undefined : Number(value));
  const begin = async () => {
    const permissionMode = /** @type {PermissionMode} */ (mode.value);
    const session = permissionMode === "unattended" ? undefined : { agent: agent.value, permissionMode };
    await start(cwd, session, { agent: agent.value, workers: given(workers), budgetUsd: given(budget), maxIterations: given(limit) });
    changed();
  };
  return form(
    begin,
    h("div", "fields", [agent, mode, workers, budget, limit].map(({ element }) => element)),
    actions(submit("Start the run"), h("small", "dim", "It runs this project's own gates, runners and git hooks.")),
  );
}

/**
 * Makes a button of the toolbar that shows some content below that. One with a draft in it starts open.
 * @param {string} label
 * @param {HTMLElement} content
 */
function panel(label, content, open = false) {
  const drafted = [...content.querySelectorAll("textarea, input[required]")].some((field) => drafts.get(field.getAttribute("data-draft") ?? ""));
  const body = h("div", "card panel", content);
  const show = (/** @type {boolean} */ shown) => {
    body.hidden = !shown;
    opener.ariaExpanded = String(shown);
  };
  const opener = button(label, () => {
    show(opener.ariaExpanded !== "true");
    /** @type {HTMLElement | null} */ (body.querySelector("input, select, textarea"))?.focus();
  });
  const close = () => {
    show(false);
    opener.focus();
  };
  body.addEventListener("keydown", ({ key }) => key === "Escape" && close());
  show(open || drafted);
  return { element: h("div", "contents", opener, body), close };
}

/**
 * @param {string} cwd
 * @param {{agents: string[], interrupted: RunRef | null, open: boolean}} state
 * @param {() => void} changed
 */
export function idleControls(cwd, { agents, interrupted, open }, changed) {
  const carryOn = async () => {
    // A fork of its session gives no agent more rights than it had.
    await start(cwd, interrupted?.sessionId ? { resume: interrupted.sessionId, fork: true, cwd } : undefined, { resume: true });
    changed();
  };
  const starter = panel("Start a run", startForm(cwd, agents, changed), open);
  return h("div", "contents", interrupted && button("Carry on the interrupted run", carryOn, "primary"), starter.element);
}

/**
 * @param {string} cwd
 * @param {Pick<RunInfo, "runId" | "step">} run
 * @param {() => void} changed
 */
export function liveControls(cwd, { runId, step }, changed) {
  const stop = (/** @type {boolean} */ afterIteration) => async () => {
    await ask(cwd, "stop", { runId, afterIteration });
    toast(afterIteration ? "The run stops once the attempts under way have ended." : "The run has stopped.");
    stopper.close();
    changed();
  };
  const words = new Field("Tell the agents, now and in every later prompt", ["tell", cwd], h("textarea", { rows: "2", required: true }));
  const tell = async () => {
    const { steered } = await words.send((text) => ask(cwd, "run/tell", { runId, text }));
    toast(`Every later prompt has it${steered > 0 ? `, and ${plural(steered, "agent")} at work heard it now` : ""}.`);
  };
  const stopper = panel("Stop", actions(!step && button("Stop after the attempts under way", stop(true)), button("Stop now", stop(false), "danger")));
  return h("div", "contents", stopper.element, panel("Tell", form(tell, words.element, actions(submit("Send")))).element);
}

/**
 * Makes the one button that pauses and resumes, so that it keeps the focus.
 * @param {string} cwd
 * @param {() => void} changed
 */
export function pauseControl(cwd, changed) {
  let [runId, paused] = ["", false];
  const element = button("Pause", async () => {
    const result = await ask(cwd, paused ? "resume" : "pause", { runId });
    toast(result.paused ? "The run starts no further attempt until you resume it." : "The run goes on.");
    changed();
  });
  /**
   * @param {RunInfo | null} run
   * @param {boolean} held an approval that waits hides a pause from the run's state, so the events say
   */
  const show = (run, held) => {
    [runId, paused] = [run?.runId ?? "", held || run?.state === "paused"];
    element.hidden = !run || run.step;
    element.textContent = paused ? "Resume" : "Pause";
  };
  return { element, show };
}

/**
 * @param {string} cwd
 * @param {() => void} changed
 */
export function addControl(cwd, changed) {
  const title = new Field("Title", ["add", cwd, "title"], h("input", { required: true }));
  const hint = h("textarea", { rows: "3", placeholder: "Verify: go test ./parser\nDepends on: 2" });
  const criteria = new Field("What counts as done, one point a line", ["add", cwd, "criteria"], hint);
  const add = async () => {
    const lines = (/** @type {string} */ text) => text.split("\n").filter((line) => line.trim() !== "");
    const { taskId } = await title.send((name) => criteria.send((text) => ask(cwd, "tasks/add", { title: name, criteria: lines(text) })));
    toast(taskId === null ? "It is added once the attempt under way has ended." : `It is added, as task ${taskId}.`);
    changed();
  };
  return panel("Add a task", form(add, title.element, criteria.element, actions(submit("Add")))).element;
}
