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
  return text.split(hidden).map((part, i) => (i % 2 ? named(part) : part));
}

/**
 * Also names line breaks and tabs, which in a file's name would pass for spaces.
 * @param {string} path
 */
export function exactPath(path) {
  return path.split(/([\n\t])/).flatMap((part, i) => (i % 2 ? [named(part)] : exact(part)));
}

/** @param {string} character */
function named(character) {
  return h("mark", { title: "A hidden character" }, `U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0")}`);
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

/**
 * Is for a sentence of the daemon's, which has commands and names in backticks.
 * @param {string} text
 */
export function withCode(text) {
  return plain(text).split(/`([^`\n]+)`/).map((part, i) => (i % 2 ? h("code", "", part) : part));
}

/** @param {string} text */
function inline(text) {
  return text.split(/(`[^`\n]+`|\*\*[^*\n]+\*\*|^#{1,6} .+)/m).map((part, i) => {
    if (i % 2 === 0) return part;
    if (part.startsWith("`")) return h("code", "", part.slice(1, -1));
    return h("strong", "", part.startsWith("#") ? part.replace(/^#+ /, "") : part.slice(2, -2));
  });
}
