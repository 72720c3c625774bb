// Untrusted text, as nodes that hide none of it.

import { h } from "./dom.js";

const hidden = /((?![\n\t ])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])/u;
const reordering = /[\u202a-\u202e\u2066-\u2069]/gu;
const colourCodes = new RegExp(`${String.fromCharCode(0x1b)}\\[[0-9;:]*[mK]|\r`, "g");

/**
 * Names each character that would be invisible, or would reorder its neighbours. It is for what the user is asked to judge.
 * @param {string} text
 */
export function exact(text) {
  const name = (/** @type {string} */ part) => `U+${(part.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0")}`;
  return text.split(hidden).map((part, i) => (i % 2 ? h("mark", { title: "A hidden character" }, name(part)) : part));
}

/**
 * Is for prose and a program's output, where colour codes are only noise.
 * @param {string} text
 */
export function plain(text) {
  return text.replace(colourCodes, "").replace(reordering, "\ufffd");
}

/** @param {string} text */
export function output(text) {
  return h("pre", "", plain(text).trimEnd());
}

/**
 * Gives code, bold text and headings their look. All other Markdown, links and images too, stays as it was written.
 * @param {string} text
 */
export function prose(text) {
  const blocks = plain(text).split(/^ *```.*\n?/m);
  return blocks.map((block, i) => block.trim() !== "" && (i % 2 ? output(block) : h("p", "prose", inline(block.replace(/^\n+/, "").trimEnd()))));
}

/** @param {string} text */
function inline(text) {
  return text.split(/(`[^`\n]+`|\*\*[^*\n]+\*\*|^#{1,6} .+)/m).map((part, i) => {
    if (i % 2 === 0) return part;
    if (part.startsWith("`")) return h("code", "", part.slice(1, -1));
    return h("strong", "", part.startsWith("#") ? part.replace(/^#+ /, "") : part.slice(2, -2));
  });
}
