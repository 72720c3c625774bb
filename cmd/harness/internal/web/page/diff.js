// A file's change, in one column or beside what it was.

import { disclosure, h } from "./dom.js";
import { highlightWhenSeen } from "./highlight.js";
import { compareTexts, parsePatch, sideBySide } from "./patch.js";
import { exact, exactPath } from "./text.js";

/** @import { Change, FileDiff } from "@harnessd/client" */
/** @import { Comments } from "./comments.js" */
/** @import { Line } from "./highlight.js" */
/** @import { Row } from "./patch.js" */

const rowsInABlock = 100;
const blocksInAFrame = 5;

/** @typedef {{split?: boolean, comments?: Comments}} Layout */

/**
 * Draws the first rows at once, and the others between frames, so that a huge file can be read while it fills.
 * @param {string} path
 * @param {Row[]} rows
 * @param {Layout} [layout]
 */
function rowsView(path, rows, layout = {}) {
  const { split, comments } = layout;
  const view = h("div", split ? "diff split" : "diff", split && h("div", "pair sides dim", h("span", "", "Before"), h("span", "", "After")));
  const lines = split ? sideBySide(rows) : rows.map((row) => [row]);
  /** @type {(() => void)[]} */
  const unfilled = [];
  for (let start = 0; start < lines.length; start += rowsInABlock) {
    const [block, own] = [h("div", "block"), lines.slice(start, start + rowsInABlock)];
    block.style.setProperty("--rows", String(own.length));
    unfilled.push(() => fillBlock(block, path, own, layout));
    view.append(block);
  }
  const fillSome = () => {
    for (const fill of unfilled.splice(0, blocksInAFrame)) fill();
    if (unfilled.length > 0) requestAnimationFrame(() => setTimeout(fillSome));
  };
  fillSome();
  comments?.attach(path, view);
  return view;
}

/**
 * @param {HTMLElement} block
 * @param {string} path
 * @param {(Row | undefined)[][]} lines each with one side, or with two
 * @param {Layout} layout
 */
function fillBlock(block, path, lines, { split = false, comments }) {
  /** @type {[Line[], Line[]]} an unchanged line is on both sides, and each is coloured apart */
  const [own, copies] = [[], []];
  const cell = (/** @type {Row} */ row, /** @type {boolean} */ left) => {
    const [code, copy] = [h("code", "", exact(row.text)), left && row.kind === "same"];
    (copy ? copies : own).push({ row, code });
    const number = String((left ? row.before : (row.after ?? row.before)) ?? "");
    return h("div", `line ${row.kind}${copy ? " copy" : ""}`, comments && !copy ? comments.opener(row, number) : h("span", "number", number), code);
  };
  for (const sides of lines) {
    if (sides[0]?.kind === "note") {
      block.append(h("div", "hunk", exact(sides[0].text)));
      continue;
    }
    const cells = sides.map((row, side) => (row ? cell(row, split && side === 0) : h("div", "line absent")));
    const line = block.appendChild(cells.length === 1 && cells[0] ? cells[0] : h("div", "pair", cells));
    for (const row of sides) if (row) comments?.restore(path, row, line);
  }
  for (const coloured of [own, copies]) if (coloured.length > 0) highlightWhenSeen(block, path, coloured);
}

/**
 * @param {FileDiff} file
 * @param {Comments} comments
 * @param {boolean} open
 */
export function fileView({ path, added, removed, check, unified }, comments, open) {
  const counts = h("span", "counts", h("span", "good", `+${added}`), " ", h("span", "bad", `−${removed}`));
  const content = () => {
    if (unified === "") return [h("p", "empty", "This is too large to show here. git show has it.")];
    return [rowsView(path, parsePatch(unified), { split: check && removed > 0, comments })];
  };
  const made = disclosure([h("code", "path", exactPath(path)), added + removed > 0 && counts], content, open);
  made.className = "file";
  return made;
}

/**
 * Shows a check beside what it was.
 * @param {string} path
 * @param {string} unified
 */
export function checkView(path, unified) {
  return h("div", "file", rowsView(path, parsePatch(unified), { split: true }));
}

/**
 * Shows what a tool call would do to a file.
 * @param {Change} change
 */
export function changeView({ path, oldText, newText, omitted }) {
  const verb = omitted || (oldText !== null && newText !== null) ? "Changes" : newText === null ? "Deletes" : "Writes";
  const body = omitted ? h("p", "note warn", `It can't be shown: ${omitted}`) : rowsView(path, compareTexts(oldText, newText));
  return h("div", "file", h("div", "caption", `${verb} `, h("code", "path", exactPath(path))), body);
}
