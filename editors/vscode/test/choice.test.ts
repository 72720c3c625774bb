import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import type { Memento } from "vscode";
import { loadChoice, saveChoice, type Choice } from "../src/choice.js";

// Never edit a sample: a later version adds its own.
const sample = JSON.parse(readFileSync("vscode/test/samples/state-1.json", "utf8")) as Record<string, unknown>;
const choices: Record<string, Choice> = {
  "file:///home/ada/greeter": { agent: "claude", model: "sonnet" },
  "file:///c%3A/work/site": { agent: "codex" },
  "file:///home/ada/notes": {},
};

/** Keeps values as JSON, as the editor does. */
function stateOf(stored: Record<string, unknown>): Memento {
  return {
    keys: () => Object.keys(stored),
    get: (key: string) => stored[key],
    update(key, value) {
      stored[key] = JSON.parse(JSON.stringify(value));
      return Promise.resolve();
    },
  };
}

test("the stored sample opens whole", () => {
  for (const [folder, choice] of Object.entries(choices)) assert.deepEqual(loadChoice(stateOf(sample), folder), choice);
});

test("what is stored now is the sample", async () => {
  const stored = {};
  for (const [folder, choice] of Object.entries(choices)) await saveChoice(stateOf(stored), folder, choice);
  assert.deepEqual(stored, sample);
});

test("a choice that is missing, damaged or of a later version counts as none", () => {
  for (const value of [undefined, null, "claude", { version: 1, agent: 7 }, { version: 2, agent: "claude" }]) {
    assert.deepEqual(loadChoice(stateOf({ "choice here": value }), "here"), {});
  }
});
