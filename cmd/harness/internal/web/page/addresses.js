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
 */
export const taskAddress = (project, id) => address("/task", { project, id });

/**
 * @param {string} id
 * @param {{worker?: string, after?: string}} [part]
 */
export const conversationAddress = (id, part = {}) => address("/conversation", { id, ...part });

/** @param {string} href */
export function go(href) {
  history.replaceState({ scrollY }, "");
  history.pushState(null, "", href);
  dispatchEvent(new PopStateEvent("popstate"));
}
