// A morning with harness web. TestAMorningOnTheWeb in e2e sets up the project and the model, and runs this in that folder.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import path from "node:path";
import type { Locator, Page } from "playwright-core";
import { inspect } from "./inspect.js";
import { button, card, play, see, visit } from "./scenes.js";
import { desk, phone, setting, Site } from "./site.js";
import { tunnelTo } from "./tunnel.js";

/** Is another site, which has the TypeScript client. */
const ownSite = createServer(({ url = "" }, response) => {
  const file = new URL(`../../client/dist/src/${path.basename(url)}`, import.meta.url);
  if (url.endsWith(".js")) response.setHeader("Content-Type", "text/javascript").end(readFileSync(file));
  else response.end();
});
await once(ownSite.listen(0, "127.0.0.1").unref(), "listening");
const ownOrigin = `http://127.0.0.1:${(ownSite.address() as AddressInfo).port}`;

const site = await Site.start("--allow-origin", ownOrigin);
const tunnel = await tunnelTo(site.address);
const [page, mobile] = await Promise.all([site.open(desk), site.open(phone, tunnel.address)]);

const request = (on: Page, text: string): Locator => on.locator(".request").filter({ hasText: text });
const column = (name: string): Locator => page.locator(".column").filter({ has: page.getByRole("heading", { name }) });

async function look(on: Page, name: string): Promise<void> {
  site.faults.push(...(await inspect(on, name)));
}

async function allow(on: Page, text: string): Promise<void> {
  await button(request(on, text), "Allow").dblclick();
  await request(on, text).waitFor({ state: "detached" });
}

async function begin(message: string, agent: string, mode = "ask"): Promise<void> {
  await page.goto("/conversations");
  await page.getByRole("combobox", { name: /^Agent/ }).selectOption(agent);
  await page.getByLabel("Permissions").selectOption(mode);
  await page.getByLabel("Your message").fill(message);
  await button(page, "Begin").dblclick();
  await page.waitForURL(/conversation\?id=/);
}

const scenes: Record<string, () => Promise<void>> = {
  async "the token is gone from the address, and a script can't read the cookie"() {
    await see(page, "Nothing needs you");
    assert.equal(new URL(page.url()).search, "");
    assert.equal(await page.evaluate(() => document.cookie), "");
    await visit(page, "Usage");
    await see(page, "Nothing was used");
    await page.goBack();
    await see(page, "No run yet");
  },

  async "a run starts with three workers, each with its own output"() {
    await visit(page, "greeter");
    await page.getByLabel("Workers").fill("999");
    await button(page, "Start the run").click();
    await see(page, /^Workers: it must be from 1/);
    await page.getByLabel("Workers").fill("3");
    await page.getByLabel("Budget in dollars").fill("5");
    await page.getByLabel("Permissions").selectOption("ask");
    await button(page, "Start the run").dblclick();
    await see(page.getByRole("group", { name: "Worker 1's output" }), "I'll add it beside");
    await see(page.getByRole("group", { name: "Worker 3's output" }), "I'll add the ending");
    assert.doesNotMatch(await page.getByRole("group", { name: "Worker 1's output" }).innerText(), /the ending/);
    await see(column("Stuck"), "Greet more formally");
    await see(column("To do"), "after 2");
    await see(page, / of \$5\.00/);
  },

  async "it is paused, told something and resumed"() {
    await button(page, "Pause").dblclick();
    await page.getByText("Tell", { exact: true }).click();
    await page.getByLabel("Tell the agents").fill("Keep it short");
    await page.reload();
    await button(page, "Send").click();
    await see(page, "Every later prompt has it");
    await button(page, "Tell").click();
    await button(page, "Resume").click();
    await button(page, "Pause").waitFor();
  },

  async "the phone shows whole commands, answers a question and approves"() {
    await see(request(mobile, "plural z").locator("pre").first(), "sh work.sh plural z # U+202E");
    await card(mobile, "Good day?").getByLabel("Your answer").fill("Good morning");
    await see(request(mobile, "plural z"), "Task 3: Pluralise");
    await look(mobile, "home");
    await mobile.reload();
    await button(card(mobile, "Good day?"), "Answer").click();
    await request(mobile, "work.sh formal").waitFor();
    await allow(mobile, "plural z");
    await request(mobile, "plural s").waitFor();
    assert.equal(await mobile.locator(".request").count(), 3, "a double click allows one request");
    await allow(mobile, "work.sh formal");
    await allow(mobile, "plural s");
    await see(column("To review"), "Pluralise <img src=x onerror=alert(1)> nouns");
    await request(page, "work.sh document").waitFor();
    await look(page, "run");
    await allow(mobile, "farewell Bye");
    await allow(page, "work.sh document");
    await see(page, "Complete");
    await page.reload();
    await page.locator(".bar.good").nth(3).waitFor();
    assert.equal(await page.locator(".lane").filter({ hasText: "Worker" }).count(), 3);
    assert.equal(await page.locator("a.bar.bad").count(), 2, "the question, and the failed gate");
    assert.ok((await page.locator(".bar.gate").count()) >= 5 && (await page.locator(".bar.wait").count()) >= 6);
  },

  async "the tasks are reviewed by keyboard"() {
    await visit(page, "Home");
    await see(page, "4 tasks to review");
    await visit(page, /^2\. Greet/);
    await see(page.locator(".verdict"), "Needs review");
    const changedTest = page.locator(".split .pair").filter({ has: page.locator(".removed") });
    assert.match(await changedTest.innerText(), /Hello, Ada!.*Good morning, Ada!/s);
    await changedTest.locator(".string").first().waitFor();
    await look(page, "task");
    await page.keyboard.press("j");
    await see(page.locator(".verdict"), "Proven");
    await card(page, "Attempt 1").getByText("Gate failed").click();
    await see(card(page, "Attempt 1").locator(".gate-result"), /catz/);
    await page.keyboard.press("j");
    await see(page, "<b>greetings.md");
    await see(page, "<script>alert(2)</script>");
    await see(page, "Wrote it. <img src=x onerror=alert(3)>");
    assert.equal(await page.locator("main :is(img, script, b)").count(), 0);
    await button(page, "Open a pull request").click();
    await see(page.locator("#toast .bad"), /remote/);
    await page.keyboard.press("a");
    await page.getByRole("heading", { name: "2. Greet more formally" }).waitFor();
    await page.keyboard.press("k");
    await see(page, "3 tasks left to review");
  },

  async "a comment on a line survives a reload and Back, and the task is done again"() {
    await page.getByRole("heading", { name: "1. Add a farewell" }).waitFor();
    const firstLine = button(page.locator(".file").filter({ hasText: "farewell.js" }), "Comment on added line 1");
    for (let stops = 0; !(await firstLine.evaluate((line) => line === document.activeElement)); stops++) {
      assert.ok(stops < 15, "a file is one stop of the Tab key");
      await page.keyboard.press("Tab");
    }
    for (const key of ["ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
    await page.keyboard.type("Say Goodbye, as a stranger would.");
    await page.reload();
    await visit(page, "Usage");
    await page.goBack();
    assert.equal(await page.getByLabel("Your comment on line 3").inputValue(), "Say Goodbye, as a stranger would.");
    await page.keyboard.press("r");
    await look(page, "rejection");
    await page.keyboard.press("Control+Enter");
    await visit(page, "Start a run to have it done.");
    await page.getByText("Start a run", { exact: true }).click();
    await button(page, "Start the run").click();
    await allow(mobile, "farewell Goodbye");
    await see(column("To review"), "Add a farewell");
    await see(page, "Complete");
    await visit(page, /^1\. Add/);
    await see(page.locator(".diff"), /return "Goodbye, "/);
    assert.equal(await page.locator(".comment-box").count(), 0);
  },

  async "a task is added once, and its run is interrupted, carried on with no more rights, and stopped"() {
    await page.goBack();
    await page.getByText("Add a task").click();
    await page.getByLabel("Title").fill("Wait for ever");
    await button(page, "Add").evaluate((add: HTMLElement) => {
      add.click();
      add.click();
    });
    await see(column("To do"), "Wait for ever");
    await page.getByText("Start a run", { exact: true }).click();
    await button(page, "Start the run").click();
    await request(page, "sleep 600").waitFor();
    execFileSync(setting("HARNESS"), ["hosts", "stop"]);
    await request(page, "sleep 600").waitFor({ state: "detached" });
    await button(page, "Carry on the interrupted run").click();
    await request(page, "sleep 600").waitFor();
    await page.getByText("Stop", { exact: true }).click();
    await button(page, "Stop now").click();
    await see(page.locator(".head"), /^Stopped$/);
    assert.equal(readFileSync("TODO.md", "utf8").split("Wait for ever").length, 2);
  },

  async "a conversation shows an edit before it is made, and is steered and stopped"() {
    await begin("Write a note", "harness");
    await see(page.locator(".request .added"), "RememberU+200B the milk.");
    await look(page, "conversation");
    assert.ok(!existsSync("note.txt"));
    await allow(page, "note.txt");
    await see(page, "The note is in note.txt.");
    await page.getByLabel("Your message").fill("Wait for ever");
    await button(page, "Send").click();
    await allow(page, "sleep 600");
    await page.getByLabel("Your message").fill("Hurry up");
    await button(page, "Steer").click();
    await page.waitForFunction(() => document.querySelector<HTMLTextAreaElement>(".dock textarea")?.value === "");
    await button(page, "Stop").click();
    await see(page, /^Stopped/);
    await see(page.locator(".transcript"), "Hurry up");
  },

  async "a terminal's conversation is carried on, and an edit in it is denied"() {
    execFileSync(setting("HARNESS"), ["--agent", "harness", "Say something to me"]);
    await visit(page, "Conversations");
    await visit(page, "Say something to me");
    await see(page, "Hello, page.");
    rmSync("note.txt");
    await page.getByLabel("Your message").fill("Write a note");
    await button(page, "Send").click();
    await page.getByLabel("If you deny it").fill("Use paper");
    await page.keyboard.press("Enter");
    await page.getByRole("img", { name: "Failed" }).waitFor();
    assert.ok(!existsSync("note.txt"));
  },

  async "a lost connection is shown, and mended with no gap or repeat"() {
    await begin("Count aloud", "harness", "unattended");
    await mobile.goto(page.url().replace(new URL(page.url()).origin, ""));
    await see(mobile, "one two");
    tunnel.cut();
    await see(mobile, "The connection is lost");
    writeFileSync("word", "");
    await see(page, /^Finished/);
    tunnel.mend();
    await see(mobile, /^Finished/);
    await see(mobile, "three four");
    await mobile.getByText("The connection is lost").waitFor({ state: "hidden" });
    assert.deepEqual(await mobile.locator(".message").allInnerTexts(), ["one two", "three four"]);
    assert.equal(await mobile.locator(".call").count(), 1);
  },

  async "Claude Code's question is answered"() {
    await begin("Which language do I want?", "claude");
    await visit(mobile, "Home");
    await mobile.getByLabel("Welsh").check();
    await button(mobile, "Answer").click();
    await see(page, "Noted.");
  },

  async "usage shows an unknown cost as unknown"() {
    await begin("Say it back", "echo", "default");
    await see(page, /^Finished.*cost unknown/);
    await visit(page, "Conversations");
    await see(page, "Say it back");
    assert.equal(await page.getByRole("link", { name: "Write a note" }).count(), 1);
    await look(page, "conversations");
    await visit(page, "Usage");
    await see(page.getByRole("row", { name: /^harness/ }), /^\$0\.\d+\+?$/);
    assert.match(await page.getByRole("row", { name: /^echo/ }).first().innerText(), /unknown$/);
    await look(page, "usage");
  },

  async "the TypeScript client works from another site that is allowed, through a lost connection"() {
    const own = await site.open(desk, ownOrigin);
    await own.exposeFunction("cutAndMend", () => {
      tunnel.cut();
      tunnel.mend();
    });
    const heard = await own.evaluate(
      async ({ address, module }) => {
        const { HarnessSocket } = (await import(module)) as typeof import("../../client/src/browser.js");
        const [numbers, texts, states]: [number[], string[], boolean[]] = [[], [], []];
        let mended = (): void => undefined;
        const client = new HarnessSocket({
          address,
          onEvent: (event) => [event.seq && numbers.push(event.seq), event.type === "text_delta" && texts.push(event.text)],
          onConnection: (connected) => states.push(connected) === 3 && mended(),
        });
        const { sessionId } = await client.request("session/open", { agent: "harness" });
        await client.request("step", { sessionId, prompt: "Say something to me" });
        await Promise.all([new Promise<void>((resolve) => (mended = resolve)), (window as unknown as { cutAndMend(): Promise<void> }).cutAndMend()]);
        await client.request("step", { sessionId, prompt: "Say something to me" });
        client.close();
        return { inOrder: numbers.every((seq, i) => seq === i + 1), text: texts.join(""), states };
      },
      { address: tunnel.address, module: "/browser.js" },
    );
    assert.deepEqual(heard, { inOrder: true, text: "Hello, page.Hello, page.", states: [true, false, true] });
  },

  async "work outlives the page's server"() {
    await begin("Write a note", "harness");
    await page.locator(".request").waitFor();
    site.server.kill("SIGINT");
    await Promise.all([once(site.server, "exit"), see(page, "The connection is lost")]);
    const again = await Site.start();
    await see(await again.open(desk), "Approval").finally(() => again.close());
  },
};

await play(site, { page, mobile }, scenes);
