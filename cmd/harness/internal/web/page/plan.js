// Approving the plan that an agent has made in the mode plan.

import { modeField } from "./controls.js";
import { h } from "./dom.js";
import { actions, form, submit } from "./forms.js";
import { withLink } from "./link.js";

/**
 * @param {string} hostFolder whose lasting host has the session, or is to have it
 * @param {string} sessionId
 * @param {() => void} opened
 */
export function planForm(hostFolder, sessionId, opened) {
  const mode = modeField(["plan", sessionId], ["ask", "accept_edits", "unattended"]);
  const approve = () =>
    withLink({ cwd: hostFolder }, async (host) => {
      await host.request("session/open", { resume: sessionId });
      opened();
      await host.request("plan/approve", { sessionId, permissionMode: /** @type {import("@harnessd/client").PermissionMode} */ (mode.value) });
    });
  const hint = h("small", "dim", "To have it changed, send a message instead.");
  return h("div", "card", form(approve, mode.element, actions(submit("Carry out the plan"), hint)));
}
