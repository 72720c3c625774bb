// Shows the screen that the address names.

import { go } from "./addresses.js";
import { showConversation } from "./conversation.js";
import { showConversations } from "./conversations.js";
import { byId, empty, h, link } from "./dom.js";
import { showHome } from "./home.js";
import { showRun } from "./run.js";
import { showTask } from "./task.js";
import { showUsage } from "./usage.js";

/** @import { Screen } from "./watch.js" */

/** @type {Record<string, (screen: Screen) => void>} */
const screens = {
  "/": showHome,
  "/run": showRun,
  "/task": showTask,
  "/conversations": showConversations,
  "/conversation": showConversation,
  "/usage": showUsage,
};

/** @param {Screen} screen */
function showUnknown({ root, ready }) {
  root.append(h("h1", "", "There is no such screen"), empty("Go to ", link("/", "Home"), "."));
  ready("Not found");
}

let leaving = new AbortController();

function route() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [root, problem, loading] = [h("div", { class: "screen", hidden: true }), h("div", "problem"), h("p", "empty loading", "Loading…")];
  const ready = (/** @type {string} */ title) => {
    if (signal.aborted) return;
    document.title = `${title} · Harness`;
    if (!root.hidden) return;
    loading.remove();
    root.hidden = false;
    scrollTo(0, history.state?.scrollY ?? 0);
  };
  byId("main").replaceChildren(problem, loading, root);
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.getAttribute("href") === location.pathname ? "page" : null;
  (screens[location.pathname] ?? showUnknown)({ root, problem, query: new URLSearchParams(location.search), signal, ready });
}

/**
 * The second click of a double one may land on whatever the first has brought there, such as the next approval.
 * @param {MouseEvent} event
 */
function dropSecondClick(event) {
  if (event.detail < 2 || !(event.target instanceof Element && event.target.closest("button, summary"))) return;
  event.preventDefault();
  event.stopPropagation();
}

/** @param {MouseEvent} event */
function followLink(event) {
  const anchor = event.target instanceof Element ? event.target.closest("a") : null;
  if (anchor?.origin !== location.origin || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  if (anchor.hash) document.getElementById(anchor.hash.slice(1))?.focus();
  else if (event.detail < 2) go(anchor.href);
}

history.scrollRestoration = "manual";
addEventListener("click", dropSecondClick, { capture: true });
addEventListener("click", followLink);
addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && !(event.target instanceof HTMLTextAreaElement)) event.preventDefault();
});
addEventListener("beforeunload", () => history.replaceState({ scrollY }, ""));
addEventListener("popstate", () => {
  route();
  byId("main").focus({ preventScroll: true });
});
route();
