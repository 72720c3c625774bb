import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import path from "node:path";
import { test, type TestContext } from "node:test";
import type { Event } from "@harnessd/client";
import { textOf, until, world, type World } from "../../client/dist/test/world.js";
import type { Choice } from "../src/choice.js";
import { Conversation } from "../src/conversation.js";
import { inSession } from "../src/sessions.js";

const waiting = "echo begun; until test -e go; do sleep 0.02; done";

function talk(t: TestContext, choice: Choice = {}, args: string[] = []): World & { conversation: Conversation; returned: string[] } {
  const made = world(t, { args });
  const returned: string[] = [];
  const conversation = new Conversation(made.client, choice, undefined, (text) => returned.push(text));
  made.client.on("event", (event) => conversation.receive(event));
  return { ...made, conversation, returned };
}

test("closing a conversation that is still opening leaves no agent at work", async (t) => {
  const { client, conversation } = talk(t);
  const sent = conversation.send(waiting, []);
  await conversation.close();
  assert.deepEqual((await client.request("session/list", {})).sessions.map(({ state }) => state), ["closed"]);
  await sent;
});

test("a queued message becomes the next turn", async (t) => {
  const { conversation, returned, events, cwd } = talk(t);
  const first = conversation.send(waiting, []);
  await conversation.send("echo second", []);
  assert.deepEqual(conversation.transcript.queued, ["echo second"]);
  writeFileSync(path.join(cwd, "go"), "");
  await Promise.all([first, until(() => textOf(events).includes("second"))]);
  await conversation.close();
  assert.deepEqual([returned, conversation.transcript.queued], [[], []]);
});

for (const ending of ["stop", "close"] as const) {
  test(`${ending} gives back the queued messages, and not the one that was delivered`, async (t) => {
    const { conversation, returned, events } = talk(t);
    const first = conversation.send(waiting, []);
    await until(() => textOf(events).includes("begun"));
    await conversation.send("second", []);
    await conversation.send("third", []);
    await Promise.all([conversation[ending](), first]);
    assert.equal(returned.join("\n"), "second\nthird");
  });
}

test("what the daemon returns by itself, as when a stricter mode stops the turn, is given back once", (t) => {
  const { conversation, returned } = talk(t);
  const receive = (type: string, text?: string): void => conversation.receive({ type, text } as Event);
  receive("message_returned", "from the history");
  for (const text of ["prompt", "steer with sk-made-up", "queued"]) conversation.outbox.add(text);
  receive("user_message", "prompt");
  receive("user_message", "steer with [redacted]");
  receive("message_returned", "steer with [redacted]");
  receive("iteration_finished");
  receive("message_returned", "queued");
  conversation.outbox.giveBack();
  assert.deepEqual(returned, ["steer with sk-made-up", "queued"]);
});

test("a message that is refused is given back", async (t) => {
  const { conversation, returned } = talk(t, { agent: "nobody" });
  await assert.rejects(conversation.send("hello", []), /nobody/);
  assert.deepEqual(returned, ["hello"]);
});

test("a message that a stop overtook is given back", async (t) => {
  const { conversation, returned } = talk(t, {}, ["--rate-limit", "1"]);
  await Promise.all([assert.rejects(conversation.send("echo hello", []), { name: "WithdrawnError" }), conversation.stop()]);
  assert.deepEqual(returned, ["echo hello"]);
});

test("a message in which a secret was masked counts as delivered", (t) => {
  const { outbox } = talk(t).conversation;
  outbox.add("another");
  outbox.add("my key is sk-made-up, I think");
  outbox.delivered("my key is [redacted], I think");
  assert.deepEqual(outbox.messages.map(({ text }) => text), ["another"]);
});

test("a resumed conversation goes on with its own agent", async (t) => {
  const { client, conversation } = talk(t);
  await conversation.send("true", []);
  await conversation.close();
  const later = new Conversation(client, { agent: "nobody" }, undefined, (text) => assert.fail(text));
  await later.resume(conversation.sessionId ?? "");
  await later.send("true", []);
  assert.equal(later.agent, "shell");
});

test("a closed conversation's turn can be undone, and it stays closed", async (t) => {
  const { client, conversation, cwd } = talk(t);
  await conversation.send("touch made", []);
  await conversation.close();
  const { sessionId } = conversation;
  assert.ok(existsSync(path.join(cwd, "made")));
  await inSession(client, sessionId, () => client.request("session/undo", { sessionId }));
  assert.ok(!existsSync(path.join(cwd, "made")));
  assert.deepEqual((await client.request("session/list", {})).sessions.map(({ state }) => state), ["closed"]);
});

test("what a long conversation drops as it goes is read again, with no gap or repeat", async (t) => {
  const { another, conversation, events } = talk(t);
  const earlier = another();
  const { sessionId } = await earlier.request("session/open", { events: ["lines"] });
  await earlier.request("step", { sessionId, prompt: "true" });
  await earlier.close();
  await conversation.resume(sessionId);
  for (let turn = 0; turn < 4; turn++) await conversation.send("seq 3000", []);
  const { transcript } = conversation;
  assert.notEqual(transcript.events[0]?.seq, 1);
  while (transcript.earlier) await Promise.all([conversation.readEarlier(), conversation.readEarlier()]);
  assert.deepEqual(transcript.events.map(({ seq }) => seq).filter(Boolean), events.map(({ seq }) => seq).filter(Boolean));
});
