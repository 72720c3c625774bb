// The page when things change under it. TestMishapsOnTheWeb in e2e sets up the projects and the model, and runs this in one of them.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import type { Locator } from "playwright-core";
import { inspect } from "./inspect.js";
import { button, card, play, see, visit } from "./scenes.js";
import { desk, setting, Site } from "./site.js";

const site = await Site.start();
const page = await site.open(desk);

const harness = (...args: string[]): string => execFileSync(setting("HARNESS"), args, { encoding: "utf8" });
const list = (): string => readFileSync("TODO.md", "utf8");
const heading = (name: string): Promise<void> => page.getByRole("heading", { name, exact: true }).waitFor();
const hasFocus = (control: Locator): Promise<boolean> => control.evaluate((element) => element === document.activeElement);
const gone = (what: Locator): Promise<void> => what.waitFor({ state: "hidden" });

/** Makes a request as another client would. */
function request<Result>(method: string, params: object): Promise<Result> {
  return page.evaluate(
    async ({ module, ...asked }) => {
      type Link = { request(method: string, params: object): Promise<Result> };
      const { withLink } = (await import(module)) as { withLink: (target: object, work: (link: Link) => Promise<Result>) => Promise<Result> };
      return withLink({}, (host) => host.request(asked.method, asked.params));
    },
    { module: "/page/link.js", method, params },
  );
}

async function converse(agent: string, permissionMode: string, prompt: string): Promise<string> {
  const { sessionId } = await request<{ sessionId: string }>("session/open", { agent, permissionMode });
  await request("step", { sessionId, prompt });
  await page.goto(`/conversation?id=${sessionId}`);
  return sessionId;
}

async function send(message: string): Promise<void> {
  await page.getByLabel("Your message").fill(message);
  await button(page, "Send").click();
}

await play(site, { page }, {
  async "a task is unblocked while an agent works in the folder, and the run stops after that attempt"() {
    await page.goto("/run");
    await page.getByLabel("Budget in dollars").fill("3");
    await button(page, "Start the run").click();
    await see(page.locator(".pane"), "Holding");
    await see(page, "The budget is $3.00");
    await button(card(page, "Blocked one"), "Unblock").click();
    await gone(card(page, "Blocked one"));

    await button(page, "Tell").press("Enter");
    assert.ok(await hasFocus(page.getByLabel("Tell the agents")));
    await page.keyboard.press("Escape");
    assert.ok(await hasFocus(button(page, "Tell")));
    await gone(page.getByLabel("Tell the agents"));

    await button(page, "Stop").click();
    await button(page, /^Stop after/).click();
    await gone(button(page, /^Stop after/));
    rmSync("hold");
    await see(page.locator(".head"), /^Stopped$/);
    await see(page, "3 of 4");
    assert.equal(await page.getByText("the run was stopped").count(), 0);
  },

  async "an open task keeps its page when the list is renumbered, and the timeline still leads to it"() {
    writeFileSync("TODO.md", `- [ ] First insertion\n${list()}`);
    await page.locator("a.bar").filter({ hasText: "3. Slow one" }).click();
    await heading("4. Slow one");
    await page.keyboard.press("r");
    await page.keyboard.type("Be quicker");
    writeFileSync("TODO.md", `- [ ] Second insertion\n${list()}`);
    await heading("5. Slow one");
    await page.keyboard.type(", please");
    await page.reload();
    await heading("5. Slow one");
    await page.keyboard.press("r");
    assert.ok(await hasFocus(page.getByLabel("What should the next")));
    assert.equal(await page.getByLabel("What should the next").inputValue(), "Be quicker, please");
  },

  async "a rejection that is sent before the page knows of a renumbering meets no other task"() {
    const hasty = await site.open(desk);
    await hasty.routeWebSocket(/rpc/, (socket) => {
      const server = socket.connectToServer();
      socket.onMessage((message) => {
        if (message.includes("tasks/reject")) writeFileSync("TODO.md", `- [ ] Third insertion\n${list()}`);
        server.send(message);
      });
    });
    await hasty.goto(page.url());
    await button(hasty, "Reject…").click();
    await button(hasty, "Take it back and reopen").click();
    await see(hasty.locator("#toast .bad"), /^Nothing was done.*task 5 is now "Shout again"/);
    assert.match(list(), /\[x\] Shout again\n- \[x\] Slow one/);
    await hasty.close();
  },

  async "a task that is reworded is not taken for another"() {
    writeFileSync("TODO.md", list().replace("Slow one", "Slow task"));
    await heading("This task is not in the list");
    assert.equal(await page.locator("main button").count(), 0);
  },

  async "a rejection that conflicts points to the follow-up"() {
    await page.goto("/task?id=4");
    await see(page.locator(".path"), "twoU+000Alines");
    const longLine = page.locator(".line.added code").filter({ hasText: "000000" });
    const drop = await longLine.evaluate((code) => {
      const text = new Range();
      text.selectNodeContents(code);
      return text.getBoundingClientRect().top - code.getBoundingClientRect().top;
    });
    assert.ok(drop < 12, "a long line starts beside its plus");
    await page.keyboard.press("r");
    await page.keyboard.type("Whisper");
    await page.keyboard.press("Control+Enter");
    await see(page.locator("#toast .bad"), /^Nothing was changed.*with “Keep it, and add a follow-up task”$/);
    await button(page, "Keep it, and add a follow-up task").dblclick();
    await see(page, "your comment is task 8");
    assert.equal(list().split("Whisper").length, 2);
  },

  async "Home tells two projects of one name apart, and does not call a list with open tasks complete"() {
    harness("-C", "../../other/shop", "run");
    harness("-C", "../../other/shop", "add", "Long ".repeat(200));
    await visit(page, "Home");
    await see(page, "tasks to review in own/shop");
    await see(card(page, "added or reopened since"), /^other\/shop$/);
    assert.equal(await page.getByText("Complete").count(), 0);
    await visit(page, /^other\/shop$/);
    const title = await page.getByRole("link", { name: /^2\. Long/ }).boundingBox();
    assert.ok(title && title.height < 100, "a long title is cut short on its card");
  },

  async "a plan is approved, its command's output is live, and a rewind drops that turn"() {
    const sessionId = await converse("harness", "plan", "Plan a note");
    await see(page.locator(".proposal"), "Print, then wait");
    site.faults.push(...(await inspect(page, "plan")));
    writeFileSync("hold", "");
    await button(page, "Carry out the plan").dblclick();
    await button(page.locator(".request"), "Always allow").click();
    await see(page.locator(".live"), "So far 2");
    await see(page.locator(".badge"), "Asks before edits and commands");
    await gone(button(page, "Carry out the plan"));
    rmSync("hold");
    await see(page, "Carried out.");
    await page.locator(".remark").filter({ hasText: /^Finished/ }).nth(1).waitFor();
    assert.equal(await page.locator(".live").count(), 0);

    await request("session/rewind", { sessionId, files: false });
    await see(page, "taken back to here");
    assert.equal(await page.getByText("Carried out.").count(), 0);
    await see(page.locator(".proposal"), "Print, then wait");
  },

  async "a question's options have their descriptions"() {
    await send("Which language do I want?");
    await page.getByLabel("As spoken in Cardiff").check();
    await button(page, "Answer").click();
    await see(page, "Answered: Welsh");
    await see(page, "Noted.");
  },

  async "a turn whose host is killed says so"() {
    writeFileSync("hold", "");
    await send("Hold on");
    await see(page.locator(".live"), "So far 2");
    const host = /^ *(\d+) .*own\/shop$/m.exec(harness("hosts"));
    process.kill(Number(host?.[1] ?? assert.fail("the project has no host")), "SIGKILL");
    await see(page, "This turn was cut off");
    rmSync("hold");
    await send("Say hello");
    await gone(page.getByText("This turn was cut off"));
  },

  async "a stored draft opens, with a version or without, and is gone once it is sent"() {
    for (const stored of ['["message","ID"]', 'v1:["message","ID"]']) {
      const sessionId = await converse("echo", "default", "Turn 0");
      const keys = (): Promise<string[]> => page.evaluate((id) => Object.keys(localStorage).filter((key) => key.includes(id)), sessionId);
      await page.evaluate((key) => localStorage.setItem(key, "Half a thought"), stored.replace("ID", sessionId));
      await page.reload();
      assert.equal(await page.getByLabel("Your message").inputValue(), "Half a thought");
      await page.getByLabel("Your message").fill("A whole thought");
      assert.deepEqual(await keys(), [`v1:["message","${sessionId}"]`]);
      await button(page, "Send").click();
      await page.waitForFunction((id) => !Object.keys(localStorage).some((key) => key.includes(id)), sessionId);
    }
  },

  async "earlier events are shown above the place where one was reading"() {
    const sessionId = await converse("echo", "default", "Turn 0");
    for (let turn = 1; turn <= 14; turn++) await request("step", { sessionId, prompt: `Turn ${turn}\n${"More\n".repeat(10)}` });
    const { events } = await request<{ events: { seq: number }[] }>("session/events", { sessionId, types: ["user_message"] });
    await page.goto(`/conversation?id=${sessionId}&after=${(events[10]?.seq ?? 0) - 1}`);
    await visit(page, "Show earlier events");
    await see(page.locator(".user"), "Turn 0");
    await page.waitForFunction(() => {
      const top = document.querySelectorAll(".user")[10]?.getBoundingClientRect().top ?? -1;
      return top > 0 && top < innerHeight;
    });
  },
});
