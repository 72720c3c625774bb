// Elements are built, never parsed, so that whatever an agent wrote stays text.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {[data: unknown, make: () => HTMLElement]} Entry */

/**
 * Makes an element. A string in place of the attributes is its class.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string | boolean | undefined>} [attributes]
 * @param {(Child | Child[])[]} children
 */
export function h(tag, attributes = "", ...children) {
  const made = document.createElement(tag);
  if (typeof attributes !== "string") {
    for (const [name, value] of Object.entries(attributes)) {
      if (value !== undefined && value !== false) made.setAttribute(name, value === true ? "" : value);
    }
  } else if (attributes) made.className = attributes;
  for (const child of children.flat()) if (child) made.append(child);
  return made;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @type {WeakMap<Element, string>} */
const madeFrom = new WeakMap();
const focusable = "a[href], button, input, select, textarea, summary";

/**
 * Gives parent one child for each entry. A child whose data is unchanged stays, with its focus, selection and scrolling.
 * @param {HTMLElement} parent
 * @param {Entry[]} entries
 */
export function sync(parent, entries) {
  const old = new Map([...parent.children].map((child) => [madeFrom.get(child), child]));
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  const children = entries.map(([data, make]) => {
    const key = JSON.stringify(data);
    const child = old.get(key) ?? make();
    old.delete(key);
    madeFrom.set(child, key);
    return child;
  });
  const kept = new Set(children);
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
  if (focused && focused !== document.activeElement) refocus(parent, focused);
}

/**
 * Finds the link or the field that has taken the place of one with the focus. Never a button: that might be another request's Allow.
 * @param {HTMLElement} parent
 * @param {Element} lost
 */
function refocus(parent, lost) {
  const nameOf = (/** @type {Element} */ element) => element.getAttribute("href") ?? element.getAttribute("data-draft");
  const heir = nameOf(lost) && [...parent.querySelectorAll(focusable)].find((element) => nameOf(element) === nameOf(lost));
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}

/**
 * Fills a slot, unless it was last filled from the same data.
 * @param {HTMLElement} slot
 * @param {unknown} data
 * @param {() => HTMLElement} make
 */
export function fill(slot, data, make) {
  sync(slot, data ? [[data, make]] : []);
}

/**
 * @param {string} title
 * @param {(Child | Child[])[]} children
 */
export function section(title, ...children) {
  return h("section", "", h("h2", "", title), ...children);
}

/** @param {(Child | Child[])[]} children */
export function empty(...children) {
  return h("p", "empty", ...children);
}

/**
 * @param {string} href
 * @param {(Child | Child[])[]} children
 */
export function link(href, ...children) {
  return h("a", { href }, ...children);
}

/**
 * @param {string} tone one of good, warn, bad, info and plain
 * @param {string} text
 */
export function badge(tone, text) {
  return h("span", `badge ${tone}`, text);
}

/**
 * Makes a details element whose content is built when it is first opened.
 * @param {Child[]} summary
 * @param {() => Child[]} content
 */
export function disclosure(summary, content, open = false) {
  const details = h("details", { open }, h("summary", "", summary));
  const build = () => {
    if (details.childElementCount === 1) details.append(h("div", "", content()));
  };
  if (open) build();
  details.addEventListener("toggle", build);
  return details;
}

/**
 * Keeps the end of growing content in view, until the reader scrolls up.
 * @param {HTMLElement} scroller
 * @param {HTMLElement} content
 * @param {AbortSignal} signal
 */
export function stickToEnd(scroller, content, signal) {
  const slack = 60;
  let stuck = true;
  let lastTop = 0;
  const noteScroll = () => {
    const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < slack;
    stuck = atEnd || (stuck && scroller.scrollTop >= lastTop);
    lastTop = scroller.scrollTop;
  };
  (scroller === document.documentElement ? window : scroller).addEventListener("scroll", noteScroll, { signal });
  content.addEventListener("click", (event) => (stuck &&= !(event.target instanceof Element && event.target.closest("summary"))), { signal });
  const observer = new ResizeObserver(() => {
    if (stuck) scroller.scrollTop = scroller.scrollHeight;
  });
  observer.observe(content);
  signal.addEventListener("abort", () => observer.disconnect());
}
