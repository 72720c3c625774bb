// A conversation, or the whole output of one of a run's workers.

import { conversationAddress, runAddress } from "./addresses.js";
import { badge, fill, h, link, stickToEnd, sync } from "./dom.js";
import { folderName, modes } from "./figures.js";
import { actions, button, Field, form, submit } from "./forms.js";
import { withLink } from "./link.js";
import { planForm } from "./plan.js";
import { requestCards } from "./requests.js";
import { plain } from "./text.js";
import { Transcript } from "./transcript.js";
import { follow } from "./watch.js";

/** @import { SessionInfo } from "@harnessd/client" */

const recentEvents = 1000;

/** @param {import("./watch.js").Screen} screen */
export function showConversation(screen) {
  const { root, query, signal } = screen;
  const [sessionId, worker] = [query.get("id") ?? "", query.get("worker") ?? undefined];
  const [head, earlier, cutOff, plan, requests, dock] = [h("div"), h("div"), h("div"), h("div"), h("div", "stack"), h("div", "dock")];
  const transcript = new Transcript();
  const box = messageBox(sessionId, () => findAgain());
  root.classList.add("narrow");
  root.append(head, earlier, transcript.element, cutOff, plan, h("section", "", h("h2", "unseen", "Requests"), requests), dock);
  if (!query.has("after")) stickToEnd(document.documentElement, root, signal);

  /** @type {string | undefined} the status of the latest turn, or "running" */
  let latestTurn;
  /** @type {string | false} the host's folder, while the session is in the mode plan and can be written to */
  let planningIn = false;
  const offerPlan = () => {
    const folder = latestTurn === "succeeded" && planningIn;
    fill(plan, folder, () => planForm(folder || "", sessionId, findAgain));
  };
  /** @type {Element | null} the entry before the one that was first when earlier events were asked for */
  let place = null;
  let placeSeq = Number(history.state ? 0 : query.get("at"));

  const findAgain = follow(screen, sessionId, {
    begin: ({ lastSeq }) => {
      const after = Math.min(Math.max(Math.trunc(Number(query.get("after") ?? lastSeq - recentEvents)) || 0, 0), lastSeq);
      const further = String(Math.max(after - Math.max(lastSeq - after, recentEvents), 0));
      const href = conversationAddress(sessionId, { worker, after: further, at: String(after) });
      if (after > 0) earlier.append(h("a", { class: "button", href }, "Show earlier events"));
      return after;
    },
    event: (event) => {
      if (worker === undefined || (event.worker ?? "") === worker) transcript.push(event);
      if (event.seq === placeSeq) place = transcript.element.lastElementChild;
      if (event.type === "iteration_started" || event.type === "iteration_finished" || event.type === "session_rewound") {
        latestTurn = event.type === "iteration_finished" ? event.status : event.type === "iteration_started" ? "running" : undefined;
        box.setBusy(latestTurn === "running");
        offerPlan();
      }
      if (event.type === "session_configured" || event.type === "session_renamed") findAgain();
    },
    requests: (waiting) => sync(requests, requestCards(waiting, [], () => undefined)),
    session: (session, hostFolder) => {
      const ofRun = worker !== undefined || (session.title === "" && session.lastSeq > 0);
      const title = ofRun ? (worker ? `Worker ${worker}` : "A run's output") : plain(session.title) || "A conversation";
      fill(head, [title, session.agent, session.permissionMode], () => heading(session, title));
      if (session.state === "closed") box.setBusy(false);
      else if (session.state === "running" || session.state === "waiting") box.setBusy(true);
      box.setPlace(hostFolder, session);
      const elsewhere = () => h("p", "dim", "Another program has this conversation open. Write there, or close it to go on here.");
      if (session.state === "elsewhere") fill(dock, !ofRun && "elsewhere", elsewhere);
      else fill(dock, !ofRun && "box", () => box.element);
      const died = !ofRun && latestTurn === "running" && session.state === "closed";
      fill(cutOff, died, () => h("p", "note warn", "This turn was cut off: the program that ran it has ended. Send a message to go on."));
      planningIn = !ofRun && session.permissionMode === "plan" && session.state !== "elsewhere" && hostFolder;
      offerPlan();
      screen.ready(title);
      if (placeSeq > 0) requestAnimationFrame(() => place?.scrollIntoView({ block: "center" })); // messages are drawn in that frame
      placeSeq = 0;
    },
  });
}

/**
 * @param {SessionInfo} session
 * @param {string} title
 */
function heading({ cwd, agent, permissionMode }, title) {
  const mode = permissionMode && badge(permissionMode === "bypass" ? "bad" : "plain", modes[permissionMode] ?? permissionMode);
  return h("div", "stack", h("h1", "", title), h("div", "row", link(runAddress(cwd), folderName(cwd)), h("span", "dim", agent), mode));
}

/**
 * Makes the box that sends, steers and stops.
 * @param {string} sessionId
 * @param {() => void} sent
 */
function messageBox(sessionId, sent) {
  let cwd = "";
  const message = new Field("Your message", ["message", sessionId], h("textarea", { rows: "2", required: true, placeholder: "Ctrl-Enter sends it" }));
  const send = async () => {
    await message.send((text) =>
      withLink({ cwd }, async (host) => {
        await host.request("session/open", { resume: sessionId });
        await host.request("session/steer", { sessionId, text });
      }),
    );
    sent();
  };
  const [sender, hint] = [submit("Send"), h("small", "dim")];
  const stopper = button("Stop", () => withLink({ session: sessionId }, (host) => host.request("stop", { sessionId })), "danger");
  stopper.hidden = true;
  return {
    element: form(send, message.element, actions(sender, stopper, hint)),
    /** @param {boolean} busy */
    setBusy(busy) {
      sender.textContent = busy ? "Steer" : "Send";
      stopper.hidden = !busy;
    },
    /**
     * @param {string} hostFolder whose lasting host has the session, or is to have it
     * @param {SessionInfo} session
     */
    setPlace(hostFolder, { permissionMode = "default" }) {
      cwd = hostFolder;
      hint.textContent = modes[permissionMode] ?? "";
    },
  };
}
