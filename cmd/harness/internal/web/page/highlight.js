// Colours lines of code once they are about to be seen, so that a huge diff costs no more than a small one.

import { h } from "./dom.js";
import { exact } from "./text.js";

/** @import { Row } from "./patch.js" */
/** @typedef {{row: Row, code: HTMLElement}} Line */

/**
 * @param {HTMLElement} block
 * @param {string} path
 * @param {Line[]} lines
 */
export function highlightWhenSeen(block, path, lines) {
  const observer = new IntersectionObserver(
    (entries) => {
      if (!entries.some(({ isIntersecting }) => isIntersecting)) return;
      observer.disconnect();
      highlight(path, lines).catch(() => undefined); // the code is there, in one colour
    },
    { rootMargin: "600px" },
  );
  observer.observe(block);
}

/**
 * @param {string} path
 * @param {Line[]} lines
 */
async function highlight(path, lines) {
  const sides = ["added", "removed"].map((other) => lines.filter(({ row }) => row.kind !== other));
  const texts = sides.map((side) => side.map(({ row }) => `${row.text}\n`).join(""));
  const reply = await fetch("/highlight", { method: "POST", body: JSON.stringify({ path, texts }), referrerPolicy: "same-origin" });
  /** @type {[colour: string, text: string][][]} */
  const coloured = await reply.json();
  coloured.forEach((pieces, i) => paint(sides[i] ?? [], pieces));
}

/**
 * A line whose pieces don't add up to its text stays as it is, so that colouring can't change what is shown.
 * @param {Line[]} lines
 * @param {[colour: string, text: string][]} pieces
 */
function paint(lines, pieces) {
  let next = 0;
  let text = "";
  /** @type {(Node | string)[]} */
  let nodes = [];
  for (const [colour, piece] of pieces) {
    piece.split("\n").forEach((part, i) => {
      if (i > 0) {
        const line = lines[next++];
        if (line?.row.text === text) line.code.replaceChildren(h("span", "", nodes));
        [text, nodes] = ["", []];
      }
      text += part;
      nodes = nodes.concat(colour ? h("span", colour, exact(part)) : exact(part));
    });
  }
}
