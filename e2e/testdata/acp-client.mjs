// Drives `harnessd acp` with the protocol's own TypeScript SDK, and prints what it saw as JSON.
// Usage: node acp-client.mjs SDK_FOLDER HARNESSD AGENT
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { Readable, Writable } from "node:stream";

const [folder, harnessd, agent] = process.argv.slice(2);
const acp = await import(createRequire(`${folder}/`).resolve("@agentclientprotocol/sdk"));
const place = { cwd: process.cwd(), mcpServers: [] };
const seen = { asked: [] };
let updates = [];
let onUpdate = () => {};
let verdict = "allow_once";

async function connect() {
  const child = spawn(harnessd, ["acp", "--agent", agent], { stdio: ["pipe", "pipe", "inherit"] });
  const { agent: connection } = acp
    .client({ name: "test" })
    .onNotification("session/update", ({ params: { update } }) => {
      updates.push(update);
      onUpdate(update);
    })
    .onRequest("session/request_permission", ({ params: { toolCall, options } }) => {
      seen.asked.push(toolCall.title);
      return { outcome: { outcome: "selected", optionId: options.find((o) => o.kind === verdict).optionId } };
    })
    .onRequest("fs/read_text_file", () => ({ content: "Not saved yet." }))
    .connect(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));
  const clientCapabilities = { fs: { readTextFile: true }, auth: { terminal: true } };
  seen.login = (await connection.request("initialize", { protocolVersion: 1, clientCapabilities })).authMethods[0].args;
  const hangUp = async () => (child.stdin.end(), (await once(child, "exit"))[0]);
  return { connection, hangUp };
}

const ofKind = (kind) => updates.filter((u) => u.sessionUpdate === kind);
const textOf = (kind) => ofKind(kind).map((u) => u.content.text).join("");

let { connection, hangUp } = await connect();
const offered = new Promise((resolve) => (onUpdate = (u) => u.availableCommands && resolve(u.availableCommands)));
const { sessionId, modes, configOptions } = await connection.request("session/new", place);
seen.mode = modes.currentModeId;
seen.commands = (await offered).map((command) => command.name).filter((name) => ["run", "undo", "redo", "compact"].includes(name));
seen.options = configOptions.map((option) => option.category);
await connection.request("session/set_config_option", { sessionId, configId: "model", value: "sonnet" });
const chosen = await connection.request("session/set_config_option", { sessionId, configId: "effort", value: "low" });
seen.chosen = chosen.configOptions.map((option) => option.currentValue);

async function say(text, ...more) {
  updates = [];
  return (await connection.request("session/prompt", { sessionId, prompt: [{ type: "text", text }, ...more] })).stopReason;
}

await say("MOCK:run touch allowed.txt\n", { type: "resource_link", name: "draft.md", uri: `file://${process.cwd()}/draft.md` });
seen.usage = ofKind("usage_update").at(-1);
seen.allowed = ofKind("tool_call_update").at(-1).status;
verdict = "reject_once";
await say("MOCK:run touch denied.txt");
seen.denied = ofKind("tool_call_update").at(-1).status;

onUpdate = (u) => u.sessionUpdate === "agent_message_chunk" && connection.notify("session/cancel", { sessionId });
seen.cancelled = await say("MOCK:slow");
onUpdate = () => {};
seen.exit = await hangUp();

({ connection, hangUp } = await connect());
updates = [];
await connection.request("session/load", { ...place, sessionId });
seen.replayed = textOf("user_message_chunk").replace(/\n+.*draft\.md/, "");
await say("MOCK:recall");
seen.recalled = textOf("agent_message_chunk");
seen.costAfterLoad = ofKind("usage_update").at(-1).cost.amount;

await connection.request("session/set_mode", { sessionId, modeId: "accept_edits" });
verdict = "allow_once";
await say("/run");
seen.plans = ofKind("plan").map((plan) => plan.entries[0].status);
await hangUp();
console.log(JSON.stringify(seen));
