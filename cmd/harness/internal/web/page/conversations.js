// The list of conversations, and the form that begins one.

import { conversationAddress, go } from "./addresses.js";
import { agentField, modeField } from "./controls.js";
import { badge, empty, fill, h, link, section, sync } from "./dom.js";
import { clock, dotted, folderName } from "./figures.js";
import { actions, button, Field, form, select, submit } from "./forms.js";
import { withLink } from "./link.js";
import { plain } from "./text.js";
import { poll } from "./watch.js";

/** @import { PermissionMode, SessionInfo } from "@harnessd/client" */

/** @param {import("./watch.js").Screen} screen */
export function showConversations(screen) {
  let most = 50;
  const more = button("Show more", () => {
    most *= 10;
    refresh();
  });
  const [starter, list, none] = [h("div"), h("ul", "rows card"), empty("There are none yet. Begin one above, in a terminal with harness, or in your editor.")];
  screen.root.classList.add("narrow");
  screen.root.append(h("h1", "", "Conversations"), section("Begin one", starter), section("Earlier ones", list, none, more));

  const refresh = poll(screen, "", 2000, async (daemon) => {
    const [{ sessions }, { projects }, { agents }] = await Promise.all([
      daemon.request("session/list", {}),
      daemon.request("project/list", {}),
      daemon.request("status", {}),
    ]);
    const waiting = new Set(projects.flatMap(({ requests }) => requests.map(({ sessionId }) => sessionId)));
    const titled = sessions.filter(({ title }) => title !== "");
    const folders = [...new Set([...projects, ...titled].map(({ cwd }) => cwd))];
    const rows = titled.slice(0, most).map((session) => ({ session, folder: folderName(session.cwd, folders), waiting: waiting.has(session.sessionId) }));
    fill(starter, true, () => startForm(folders, agents));
    sync(list, rows.map((shown) => [shown, () => row(shown)]));
    [list.hidden, none.hidden, more.hidden] = [titled.length === 0, titled.length > 0, titled.length <= most];
    screen.ready("Conversations");
  });
}

/** @param {{session: SessionInfo, folder: string, waiting: boolean}} shown */
function row({ session: { sessionId, title, agent, state, updatedAt }, folder, waiting }) {
  const mark = waiting ? badge("warn", "Waits for you") : state !== "closed" && badge("plain", "Open");
  return h("li", "", h("div", "row spread", link(conversationAddress(sessionId), plain(title)), mark), h("small", "dim", dotted(folder, agent, clock(updatedAt))));
}

/**
 * @param {string[]} folders
 * @param {string[]} agents
 */
function startForm(folders, agents) {
  const folder = new Field("Folder", ["begin", "folder"], select(folders.map((path) => [path, `${folderName(path)} (${path})`])));
  const [agent, mode] = [agentField(["begin", "agent"], agents), modeField(["begin", "mode"], ["ask", "plan", "accept_edits", "unattended", "default"])];
  const message = new Field("Your message", ["begin", "message"], h("textarea", { rows: "3", required: true }));
  const begin = (/** @type {string} */ text) =>
    withLink({ cwd: folder.value }, async (host) => {
      const permissionMode = mode.value === "default" ? undefined : /** @type {PermissionMode} */ (mode.value);
      const { sessionId } = await host.request("session/open", { agent: agent.value, permissionMode });
      await host.request("session/steer", { sessionId, text });
      return sessionId;
    });
  const fields = h("div", "fields", folder.element, agent.element, mode.element);
  return h("div", "card", form(async () => go(conversationAddress(await message.send(begin))), fields, message.element, actions(submit("Begin"))));
}
