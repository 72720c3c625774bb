import assert from "node:assert/strict";
import { once } from "node:events";
import { appendFileSync, rmSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { DaemonExitedError, type Event, type HarnessClient } from "../src/index.js";
import { crash, record, textOf, until, world } from "./world.js";

async function journal(client: HarnessClient, sessionId: string): Promise<unknown[]> {
  const events: unknown[] = [];
  for (let more = true; more; ) {
    const page = await client.request("session/events", { sessionId, afterSeq: events.length });
    events.push(...page.events);
    more = page.more;
  }
  return events;
}

function numbered(events: Event[]): Event[] {
  return events.filter((event) => event.seq !== undefined);
}

test("a session with tools that has gone on to an agent that takes none outlasts a crash", async (t) => {
  const { client } = world(t);
  const { sessionId } = await client.request("session/open", { agent: "harness", model: "ollama/unused", tools: [{ name: "mine" }] });
  await client.request("step", { sessionId, agent: "shell", prompt: "true" });
  crash(client);
  await once(client, "restarted");
  assert.equal((await client.request("session/configure", { sessionId })).sessionId, sessionId);
});

test("after a crash a session goes on, with every event exactly once", async (t) => {
  const { client, events } = world(t);
  const { sessionId } = await client.request("session/open", { env: { GREETING: "hello" }, events: ["neutral", "lines"] });
  const step = client.request("step", { sessionId, prompt: "seq 3000; while sleep 0.01; do echo more; done" });
  await until(() => textOf(events).includes("more"));
  crash(client);
  await assert.rejects(step, { name: "DaemonExitedError", message: "harnessd ended (SIGKILL)." });

  const next = await client.request("step", { sessionId, prompt: "echo $GREETING" });
  assert.equal(next.text.trim(), "hello", "env is sent again");
  assert.deepEqual(numbered(events), await journal(client, sessionId));
  assert.deepEqual(events.flatMap((event) => (event.type === "iteration_finished" ? [event.status] : [])), ["cancelled", "succeeded"]);
});

test("events that the journal has and the pipe lost are replayed", async (t) => {
  const { client, events, another } = world(t, { maxRestarts: 0 });
  const { sessionId } = await client.request("session/open", {});
  crash(client);
  await once(client, "crashed");

  const other = another();
  await other.request("session/open", { resume: sessionId });
  await other.request("step", { sessionId, prompt: "echo unseen" });
  await other.close();

  await client.request("ping", {});
  assert.equal(textOf(events).trim(), "unseen");
});

test("the default session's step gets its ending after a crash", async (t) => {
  const { client, events } = world(t);
  const step = client.request("step", { prompt: "echo begun; sleep 600" });
  await until(() => textOf(events).includes("begun"));
  crash(client);
  await Promise.all([once(client, "restarted"), assert.rejects(step, DaemonExitedError)]);
  assert.equal(numbered(events).at(-1)?.type, "iteration_finished");
  assert.deepEqual(numbered(events), await journal(client, numbered(events)[0]?.sessionId ?? ""), "and only once, since it has a cost");
});

test("resume emits a stored session's history, past one page", async (t) => {
  const { client, events, another } = world(t);
  const { sessionId } = await client.request("session/open", { events: ["lines"] });
  await client.request("step", { sessionId, prompt: "seq 2500" });
  await client.close();

  const later = another();
  const replayed = record(later);
  await later.resumeSession(sessionId);
  assert.ok(replayed.length > 2500);
  assert.deepEqual(numbered(replayed), numbered(events));

  await later.request("session/close", { sessionId });
  replayed.length = 0;
  await later.resumeSession(sessionId, { afterSeq: 2500 });
  assert.deepEqual(numbered(replayed), numbered(events).slice(2500));
});

test("a listener that throws costs no event, reply or restart", async (t) => {
  const { client, events } = world(t);
  const thrown: Error[] = [];
  process.setUncaughtExceptionCaptureCallback((error) => thrown.push(error)); // as an editor does
  t.after(() => process.setUncaughtExceptionCaptureCallback(null));
  for (const name of ["event", "crashed", "restarted"] as const) client.on(name, () => assert.fail(name));

  const { sessionId } = await client.request("session/open", {});
  const step = client.request("step", { sessionId, prompt: "echo begun; sleep 600" });
  await until(() => textOf(events).includes("begun"));
  crash(client);
  await assert.rejects(step, DaemonExitedError);
  await client.request("step", { sessionId, prompt: "echo again" });
  assert.deepEqual(numbered(events), await journal(client, sessionId));
  assert.deepEqual(new Set(thrown.map(({ message }) => message)), new Set(["event", "crashed", "restarted"]));
});

test("a session that can't be resumed is reported", async (t) => {
  const { client, home } = world(t);
  const { sessionId } = await client.request("session/open", {});
  rmSync(path.join(home, "sessions"), { recursive: true });
  crash(client);
  assert.equal((await once(client, "sessionLost"))[0], sessionId);
});

test("a daemon that keeps dying is given up on, with its last words", async (t) => {
  const { client } = world(t, { args: ["--no-such-flag"], maxRestarts: 2 });
  const restarts: boolean[] = [];
  client.on("crashed", (_, restarting) => restarts.push(restarting));
  await assert.rejects(client.request("ping", {}), { name: "DaemonExitedError", message: /exit code 2.*--help/ });
  await until(() => restarts.includes(false));
  assert.deepEqual(restarts, [true, true, false]);
});

test("a session's tools outlast a crash", async (t) => {
  const { client, events, home } = world(t);
  // This ACP agent answers with the names of the MCP servers that its session was given.
  const agent = `
    let servers;
    require("node:readline").createInterface(process.stdin).on("line", (line) => {
      const { id, method, params } = JSON.parse(line);
      const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
      servers = params?.mcpServers ?? servers;
      if (method === "session/prompt") {
        const update = { sessionUpdate: "agent_message_chunk", content: { type: "text", text: servers.map(({ name }) => name + ";").join("") } };
        send({ method: "session/update", params: { sessionId: "s", update } });
      }
      const agentCapabilities = { loadSession: true, mcpCapabilities: { http: true } };
      send({ id, result: { protocolVersion: 1, agentCapabilities, sessionId: "s", stopReason: "end_turn" } });
    });`;
  appendFileSync(path.join(home, "config.toml"), `[runners.lister]\nformat = "acp"\nargv = ${JSON.stringify([process.execPath, "-e", agent])}\n`);
  const tools = [{ name: "diagnostics", description: "The editor's errors.", inputSchema: { type: "object" } }];
  const { sessionId } = await client.request("session/open", { agent: "lister", tools });
  await client.request("step", { sessionId, prompt: "Before." });
  crash(client);
  await once(client, "restarted");
  await client.request("step", { sessionId, prompt: "After." });
  assert.equal(textOf(events), "client;client;");
});
