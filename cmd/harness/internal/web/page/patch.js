// Reads a change into rows.

/** @typedef {{kind: "same" | "added" | "removed" | "note", text: string, before?: number, after?: number}} Row */

/**
 * Of a patch's head, only what does not just name the file is kept, such as a new mode.
 * @param {string} unified
 */
export function parsePatch(unified) {
  /** @type {Row[]} */
  const rows = [];
  let [before, after, inHunk] = [0, 0, false];
  // A file with Windows endings throughout would have a mark on every line. One that changes its endings keeps them.
  const allCRLF = !/^(?!\+\+\+ |--- )[ +-](?:[^\n]*[^\r\n])?\n/m.test(unified);
  for (const line of unified.replace(/\n$/, "").split("\n")) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    const text = allCRLF ? line.slice(1).replace(/\r$/, "") : line.slice(1);
    if (hunk) [before, after, inHunk] = [Number(hunk[1]), Number(hunk[2]), true];
    else if (line.startsWith("diff ")) inHunk = false;
    if (inHunk && line.startsWith("+")) rows.push({ kind: "added", text, after: after++ });
    else if (inHunk && line.startsWith("-")) rows.push({ kind: "removed", text, before: before++ });
    else if (inHunk && line.startsWith(" ")) rows.push({ kind: "same", text, before: before++, after: after++ });
    else if (!/^(diff |index |--- |\+\+\+ |new file mode 100644|$)/.test(line)) rows.push({ kind: "note", text: line });
  }
  return rows;
}

/**
 * Shows every line from the first that differs to the last, with a few around them.
 * @param {string | null} oldText
 * @param {string | null} newText
 * @returns {Row[]}
 */
export function compareTexts(oldText, newText) {
  const context = 3;
  const linesOf = (/** @type {string | null} */ text) => (text ? text.replace(/\n$/, "").split("\n") : []);
  const [was, now] = [linesOf(oldText), linesOf(newText)];
  const shorter = Math.min(was.length, now.length);
  let [head, tail] = [0, 0];
  while (head < shorter && was[head] === now[head]) head++;
  while (tail < shorter - head && was.at(-1 - tail) === now.at(-1 - tail)) tail++;
  /** @type {(kind: Row["kind"], lines: string[], from: number, to: number) => Row[]} */
  const part = (kind, lines, from, to) => lines.slice(Math.max(from, 0), to).map((text) => ({ kind, text }));
  return [
    ...part("same", was, head - context, head),
    ...part("removed", was, head, was.length - tail),
    ...part("added", now, head, now.length - tail),
    ...part("same", now, now.length - tail, now.length - tail + context),
  ];
}

/**
 * Puts each removed line beside the one that took its place.
 * @param {Row[]} rows
 */
export function sideBySide(rows) {
  /** @type {[Row | undefined, Row | undefined][]} */
  const pairs = [];
  let unpaired = 0;
  for (const row of rows) {
    const waiting = pairs[unpaired];
    if (row.kind === "removed") pairs.push([row, undefined]);
    else if (row.kind === "added" && waiting) [waiting[1], unpaired] = [row, unpaired + 1];
    else unpaired = pairs.push([row.kind === "added" ? undefined : row, row]);
  }
  return pairs;
}
