// Keeps a screen's data fresh, through any loss of the connection.

import { fill, h } from "./dom.js";
import { inWords } from "./forms.js";
import { Link, Lost } from "./link.js";

/** @import { Event, PendingRequest, SessionInfo } from "@harnessd/client" */

/**
 * @typedef {object} Screen
 * @property {HTMLElement} root
 * @property {HTMLElement} problem says why the data can't be had
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal ends when the user leaves
 * @property {(title: string) => void} ready is called each time that the screen has been drawn
 */

const retryMs = 1000;

/** A pause that can be cut short, also before it has begun. */
class Alarm {
  #rung = false;
  #wake = () => {};

  ring = () => {
    this.#rung = true;
    this.#wake();
  };

  /** @param {number} ms */
  async wait(ms) {
    if (!this.#rung) {
      await new Promise((resolve) => {
        this.#wake = () => resolve(undefined);
        setTimeout(resolve, ms);
      });
    }
    this.#rung = false;
  }
}

/** @param {number} ms */
const sleep = (ms) => new Alarm().wait(ms);

/**
 * @param {Screen} screen
 * @param {unknown} error
 */
function report({ problem, signal }, error) {
  if (signal.aborted || error instanceof Lost) return;
  fill(problem, error && inWords(error), () => h("p", { class: "note bad", role: "alert" }, inWords(error)));
}

/**
 * Calls use with a connection, and again with a new one whenever it returns or fails, until signal ends.
 * @param {Screen} screen
 * @param {() => Promise<Link>} open
 * @param {(link: Link) => Promise<void>} use
 */
async function stayConnected(screen, open, use) {
  while (!screen.signal.aborted) {
    /** @type {Link | undefined} */
    let link;
    const close = () => link?.close();
    screen.signal.addEventListener("abort", close);
    try {
      link = await open();
      if (!screen.signal.aborted) await use(link);
    } catch (error) {
      report(screen, error);
      close();
      await sleep(retryMs);
    }
    close();
    screen.signal.removeEventListener("abort", close);
  }
}

/**
 * Calls refresh every so often, and returns the function that has it called soon.
 * @param {Screen} screen
 * @param {string} cwd empty for the folder of harness web
 * @param {number} everyMs
 * @param {(link: Link) => Promise<void>} refresh
 */
export function poll(screen, cwd, everyMs, refresh) {
  const alarm = new Alarm();
  const use = async (/** @type {Link} */ link) => {
    link.ended.addEventListener("abort", alarm.ring);
    while (!screen.signal.aborted) {
      const began = performance.now();
      await refresh(link);
      report(screen, undefined);
      await sleep(Math.min(Math.max(3 * (performance.now() - began), 100), 2000)); // a large project must not keep a core busy
      await alarm.wait(document.hidden ? 5 * everyMs : everyMs);
    }
  };
  document.addEventListener("visibilitychange", alarm.ring, { signal: screen.signal });
  void stayConnected(screen, () => Link.open({ cwd, attach: "false" }), use);
  return alarm.ring;
}

/**
 * @typedef {object} Follower
 * @property {(session: SessionInfo, link: Link) => Promise<number> | number} begin is called once, and says after which event to start
 * @property {(event: Event) => void} event gets each event once, in order
 * @property {(requests: PendingRequest[]) => void} requests
 * @property {(session: SessionInfo, hostFolder: string) => void} [session]
 */

/** @param {SessionInfo} session */
const isLive = ({ state }) => state !== "closed" && state !== "elsewhere";

/**
 * Follows a session in whichever host has it, and returns the function that has it looked for again.
 * @param {Screen} screen
 * @param {string} sessionId
 * @param {Follower} follower
 */
export function follow(screen, sessionId, follower) {
  const alarm = new Alarm();
  let lastSeq = -1;
  let moved = false;
  const pass = (/** @type {Event} */ event) => {
    if (event.sessionId !== sessionId || (event.seq ?? Infinity) <= lastSeq) return;
    lastSeq = event.seq ?? lastSeq;
    follower.event(event);
    if (/^(permission|question)_/.test(event.type)) alarm.ring();
  };
  const catchUp = async (/** @type {Link} */ link) => {
    const before = lastSeq;
    for (let more = true; more; ) {
      const page = await link.request("session/events", { sessionId, afterSeq: lastSeq, limit: 5000 });
      for (const event of page.events) pass(/** @type {Event} */ (event));
      more = page.more;
    }
    return lastSeq > before;
  };
  const use = async (/** @type {Link} */ link) => {
    link.ended.addEventListener("abort", alarm.ring);
    moved = false;
    const [{ sessions }, { cwd }] = await Promise.all([link.request("session/list", {}), link.request("ping", {})]);
    const session = sessions.find((listed) => listed.sessionId === sessionId);
    if (!session) throw new Error("There is no such conversation. It may have been deleted, or have had its last event over 90 days ago.");
    if (lastSeq < 0) lastSeq = await follower.begin(session, link);
    await catchUp(link);
    if (isLive(session)) await link.request("session/subscribe", { sessionId, afterSeq: lastSeq });
    report(screen, undefined);
    follower.session?.(session, isLive(session) ? cwd : session.cwd);
    while (!moved) {
      const { requests } = await link.request("permission/list", {});
      follower.requests(requests.filter((request) => request.sessionId === sessionId));
      await alarm.wait(retryMs);
      // What the journal has and no subscription brought was written by another process, which may have a socket.
      if ((await catchUp(link)) && !isLive(session)) moved = true;
    }
  };
  void stayConnected(screen, () => Link.open({ session: sessionId }, pass), use);
  return () => {
    moved = true;
    alarm.ring();
  };
}
