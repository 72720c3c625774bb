import assert from "node:assert/strict";
import { copyFileSync, existsSync, mkdirSync, symlinkSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { DaemonExitedError, DaemonNotFoundError, ErrorCode, WithdrawnError } from "../src/index.js";
import { locate } from "../src/locate.js";
import { daemon, isRunning, textOf, until, world } from "./world.js";

test("a reply finds its request when a later one overtakes it", async (t) => {
  const { client, events } = world(t);
  const step = client.request("step", { prompt: "echo begun; sleep 600" });
  await until(() => textOf(events).includes("begun"));
  assert.equal((await client.request("ping", {})).ok, true);
  assert.equal((await client.request("stop", {})).stopped, true);
  assert.equal((await step).status, "cancelled");
});

test("text arrives whole, whatever its size and characters", async (t) => {
  const { client, events } = world(t);
  const { text } = await client.request("step", { prompt: "yes 'é\u2028😀' | head -n 50000" });
  const expected = "é\u2028😀\n".repeat(50000).trim();
  assert.ok(text.trim() === expected && textOf(events).trim() === expected);
});

test("a refusal has the daemon's code and message", async (t) => {
  const { client } = world(t);
  await assert.rejects(client.request("session/open", { agent: "nobody" }), { code: ErrorCode.InvalidParams, message: /nobody.*shell/ });
});

test("a result names the params that nothing acted on", async (t) => {
  const { client } = world(t);
  const told: unknown[] = [];
  client.on("ignored", (...news) => told.push(news));
  const misspelt = { permission_mode: "plan", agent: "shell" };
  assert.deepEqual((await client.request("session/open", misspelt)).ignoredParams, ["permission_mode"]);
  assert.equal((await client.request("session/open", { agent: "shell" })).ignoredParams, undefined);
  await client.request("session/open", misspelt);
  assert.deepEqual(told, [["session/open", ["permission_mode"]]]);
});

test("a request over the limit is refused, not left waiting", async (t) => {
  const { client } = world(t);
  await assert.rejects(client.request("step", { prompt: "x".repeat(33 << 20) }), { code: ErrorCode.InvalidRequest });
  assert.equal((await client.request("ping", {})).ok, true);
});

test("a burst over the rate limit is answered in full and in order", async (t) => {
  const { client } = world(t);
  const order: number[] = [];
  const burst = Array.from({ length: 30 }, (_, n) => n);
  await Promise.all(burst.map(async (n) => order.push(await client.request("ping", {}).then(() => n))));
  assert.deepEqual(order, burst);
});

test("a stop withdraws the work that the rate limit held back", async (t) => {
  const { client, cwd } = world(t, { args: ["--rate-limit", "1"] });
  const { sessionId } = await client.request("session/open", {});
  const ping = client.request("ping", {});
  const work = [
    client.request("step", { sessionId, prompt: "touch ran" }),
    client.request("session/steer", { sessionId, text: "touch ran" }),
    client.request("project/plan", { sessionId, goal: "touch ran" }),
    client.request("run", {}),
    client.request("chat", { requestId: "mine", candidates: [], messages: [] }),
  ];
  const brakes = [client.request("stop", { sessionId }), client.request("stop", {}), client.request("chat/cancel", { requestId: "mine" })];
  await Promise.all([ping, ...brakes, ...work.map((request) => assert.rejects(request, WithdrawnError))]);
  assert.equal(existsSync(path.join(cwd, "ran")), false);
});

test("a stop leaves other sessions' work, and later work, alone", async (t) => {
  const { client } = world(t, { args: ["--rate-limit", "1"] });
  const { sessionId } = await client.request("session/open", {});
  const other = client.request("step", { sessionId, prompt: "echo other" });
  const [, later] = await Promise.all([client.request("stop", {}), client.request("step", { prompt: "echo later" })]);
  assert.deepEqual([(await other).text.trim(), later.text.trim()], ["other", "later"]);
});

test("close ends a step and its processes", async (t) => {
  const { client, events } = world(t);
  const step = client.request("step", { prompt: "sleep 600 & echo $!; wait" }).catch(() => undefined);
  await until(() => /\d+/.test(textOf(events)));
  await client.close();
  await step;
  await until(() => !isRunning(Number(textOf(events))));
  await assert.rejects(client.request("ping", {}), DaemonExitedError);
});

test("a missing daemon is an error that says how to get it", async (t) => {
  const { client } = world(t, { command: "no-such-harnessd" });
  await assert.rejects(client.request("ping", {}), { name: "DaemonNotFoundError", message: /make install/ });
});

test("the daemon is found off the PATH, but never in a relative folder", (t) => {
  const { cwd, home } = world(t);
  const env = { HOME: home, PATH: path.relative(".", cwd) };
  copyFileSync(daemon, path.join(cwd, "some-daemon"));
  assert.throws(() => locate("some-daemon", env), DaemonNotFoundError);

  const installed = path.join(home, "go", "bin", "some-daemon");
  mkdirSync(path.dirname(installed), { recursive: true });
  symlinkSync(daemon, installed);
  assert.equal(locate("some-daemon", env), installed);
  assert.equal(locate("~/go/bin/some-daemon", env), installed);
});
