// The address of every screen.

/**
 * @param {string} path
 * @param {Record<string, string | undefined>} query
 */
function address(path, query) {
  const given = /** @type {[string, string][]} */ (Object.entries(query).filter(([, value]) => value !== undefined));
  return `${path}?${new URLSearchParams(given).toString().replaceAll("%2F", "/")}`;
}

/**
 * @param {string} project
 * @param {string} [run] the latest by default
 */
export const runAddress = (project, run) => address("/run", { project, run });

/**
 * @param {string} project
 * @param {string} id
 * @param {string} [title] finds the task again once an edit of the list has given it another id
 */
export const taskAddress = (project, id, title) => address("/task", { project, id, title });

/**
 * @param {string} id
 * @param {{worker?: string, after?: string, at?: string}} [part]
 */
export const conversationAddress = (id, part = {}) => address("/conversation", { id, ...part });

/** @param {string} href */
export function go(href) {
  history.replaceState({ scrollY }, "");
  history.pushState(null, "", href);
  dispatchEvent(new PopStateEvent("popstate"));
}
