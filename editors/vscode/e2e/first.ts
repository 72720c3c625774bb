// A new user's first sitting, with the daemon installed and a project that has never seen Harness. e2e/vscode_test.go sets it up.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import { Editor, setting, until } from "./editor.js";

const project = setting("PROJECT");
const inProject = (file: string): string => path.join(project, file);
const git = (...args: string[]): string => execFileSync("git", args, { cwd: project, encoding: "utf8" });
const editor = await Editor.open({ folder: project });
const { page, view } = editor;
const box = view.getByLabel("Message");

await editor.sit({
  async "the conversation works as soon as the folder is trusted"() {
    await editor.trust();
    await editor.say("Explain this.");
    await editor.answered("whoever");
    assert.equal(await view.locator(".speaker").innerText(), "claude");
    await editor.command("Harness: Undo");
    await editor.notified("That turn changed no files");
  },

  async "a file is mentioned, with its problems"() {
    await editor.openFile(inProject("broken.json"));
    await page.locator(".squiggly-error").first().waitFor();
    await box.pressSequentially("Explain this: @brok");
    await view.getByRole("option", { name: "broken.json" }).waitFor();
    await box.press("Enter");
    assert.equal(await box.inputValue(), "Explain this: @broken.json ");
    await box.press("Enter");
    await editor.answered("the problems in broken.json");
  },

  async "a double click answers once, and a request takes no click as it appears"() {
    await view.locator("main").evaluate((log) => {
      new MutationObserver((_, observer) => {
        const allow = log.querySelector<HTMLElement>(".request button");
        allow?.click();
        if (allow) observer.disconnect();
      }).observe(log, { childList: true, subtree: true });
    });
    await editor.say("Check it twice.");
    await view.getByRole("button", { name: "Allow", exact: true }).dblclick();
    await view.locator(".turn:last-child:has(.step.ok) .request").waitFor();
    assert.equal(await page.locator(".notifications-toasts .codicon-error").count(), 0);
  },

  async "a change of agent waits for the turn, and a new conversation asks before it ends one"() {
    await editor.click("claude");
    await editor.pick("shell");
    await view.getByRole("button", { name: "claude, then shell" }).waitFor();
    await editor.command("Harness: New Conversation");
    await editor.confirm("Cancel");
    await editor.click("Allow");
    await editor.answered("It passed twice.");
    await editor.say("echo $((6 * 7))");
    await editor.answered("42");
  },

  async "the default agent takes the conversation back"() {
    await editor.click("shell");
    await editor.pick("Default agent");
    await view.getByRole("button", { name: "claude", exact: true }).waitFor();
    await editor.say("Explain this.");
    await editor.answered("whoever");
    assert.deepEqual((await view.locator(".speaker").allInnerTexts()).slice(-3), ["claude", "shell", "claude"]);
  },

  async "a plan is approved, and its command is edited and watched"() {
    await editor.command("Harness: New Conversation");
    await view.locator("main:empty").waitFor();
    await editor.click("Default agent");
    await editor.pick(/^harness/);
    await editor.pick("The agent's default");
    await editor.click("Ask if it can");
    await editor.pick("Read only");
    await view.getByRole("button", { name: "Read only" }).waitFor();
    await box.pressSequentially("/perm");
    await view.getByRole("option", { name: "/permissions" }).waitFor();
    await editor.say("Think it through.");
    await view.locator(".proposal strong", { hasText: "tidy up" }).waitFor();
    await view.getByRole("button", { name: /^\d+%$/ }).waitFor();
    await editor.photograph("plan");
    await editor.click("Carry Out the Plan");
    await editor.click("Edit");
    await view.getByLabel("The call").fill("echo $((6 * 7)); until test -e ~/go; do sleep 0.1; done; touch right");
    await editor.photograph("edit");
    await view.getByRole("tab", { name: "Run" }).click();
    await view.getByLabel("The call").waitFor({ state: "detached" });
    await view.getByRole("tab", { name: "Chat" }).click();
    await editor.click("Allow as Edited");
    await view.locator(".live", { hasText: "42" }).waitFor();
    writeFileSync("go", "");
    await editor.answered("It is tidy.");
    assert.deepEqual([existsSync(inProject("right")), existsSync(inProject("wrong"))], [true, false]);
    await editor.command("Harness: Show All of the Conversation's Changes");
    await page.getByRole("tab", { name: "right (conversation)" }).waitFor();
  },

  async "a turn is undone, and rewound"() {
    await editor.click("Undo");
    await editor.answered("Undone");
    assert.equal(await view.getByRole("button", { name: "Undo", exact: true }).count(), 0);
    await editor.click("Redo");
    await view.getByRole("button", { name: "Undo", exact: true }).waitFor();
    await editor.click("Rewind");
    await editor.confirm("Conversation and Files");
    await until(async () => (await box.inputValue()).startsWith("I approve"));
    await editor.answered("tidy up");
    assert.ok(!existsSync(inProject("right")));
  },

  async "a call that is edited is shown as it ran"() {
    await editor.say("Write it down.");
    await editor.click("Edit");
    await view.getByLabel("The call").fill(JSON.stringify({ file_path: inProject("mine.txt"), content: "" }));
    await editor.click("Allow as Edited");
    await editor.answered("mine.txt");
    assert.equal(await view.getByText("its.txt").count(), 0);
    rmSync(inProject("mine.txt"));
  },

  async "a copy has the history, and conversations are renamed and found by their words"() {
    await editor.command("Harness: Go On in a Copy");
    await view.locator(".turn:has(.proposal):not(:has(button))").waitFor();
    await editor.command("Harness: Choose How Hard");
    await editor.pick("low");
    await editor.say("/compact Explain this.");
    await editor.answered("shortened its context");
    await editor.command("Harness: Resume a Conversation");
    await editor.item("Explain this.").hover();
    await editor.item("Explain this.").getByRole("button", { name: "Rename" }).click();
    await editor.enter("The conversation's title", "First steps");
    await editor.item("First steps").waitFor();
    await page.locator(".quick-input-box input").fill("passed twice");
    await editor.pick(/First steps.*passed twice/);
    await view.getByText("It passed twice.").waitFor();
  },

  async "a model that can't work is warned of"() {
    await editor.click("claude");
    await editor.pick(/^harness/);
    await editor.item("The agent's default").waitFor();
    await page.locator(".quick-input-box input").fill("Another model");
    await editor.pick("Another model");
    await editor.enter("A model of harness", "openai/gpt-5");
    await editor.notified("OPENAI_API_KEY");
    await editor.click("harness · openai/gpt-5");
    await editor.pick("Default agent");
    await view.getByRole("button", { name: "claude", exact: true }).waitFor();
  },

  async "a conversation is imported from the agent's own CLI"() {
    await editor.command("Harness: Import a Conversation");
    await editor.pick("claude");
    await editor.pick("Of old");
    await view.locator(".turn:first-child", { hasText: /Of old.*Hello from the model/s }).waitFor();
  },

  async "a long conversation opens at its last page, with all of its cost, and earlier ones are fetched"() {
    const prompts = async (): Promise<string> => (await view.locator(".user").allInnerTexts()).map((text) => /(\w+)(;|$)/.exec(text)?.[1]).join(" ");
    await editor.command("Harness: Resume a Conversation");
    await editor.pick("A long one");
    await editor.answered("the last word");
    await editor.statusItem.getByText(/chat ≥ \$0\.0/).waitFor();
    assert.equal(await prompts(), "word");
    await editor.click("Show Earlier Turns");
    await until(async () => (await prompts()) === "2 3 4 word");
    await editor.click("Show Earlier Turns");
    await until(async () => (await prompts()) === "inherited paid 1 2 3 4 word");
    assert.equal(await view.getByRole("button", { name: "Show Earlier Turns" }).count(), 0);
  },

  async "a flood of text is drawn in few steps"() {
    const drawings = await view.locator("main").evaluate(async (log) => {
      let count = 0;
      new MutationObserver((records) => (count += records.filter(({ removedNodes }) => removedNodes.length > 0).length)).observe(log, { childList: true, subtree: true });
      for (let n = 1; n <= 200; n++) window.dispatchEvent(new MessageEvent("message", { data: { type: "events", events: [{ type: "text_delta", messageId: "m", text: `line ${n}\n\n` }] } }));
      while (!log.textContent.includes("line 200")) await new Promise(requestAnimationFrame);
      await new Promise(requestAnimationFrame);
      return count;
    });
    assert.ok(drawings < 5, `it was drawn ${drawings} times`);
  },

  async "a conversation's changes cover the folders that it was given"() {
    mkdirSync("the library");
    await editor.command("Harness: Start a Conversation with More Folders");
    await editor.item(".git").waitFor();
    // The editor's dialog drops an Enter that comes while it reads a folder.
    const dialog = page.locator(".quick-input-widget:visible", { hasText: "may work too" });
    await dialog.locator(".quick-input-box input").fill(`${path.resolve("the library")}/`);
    await editor.item(".git").waitFor({ state: "hidden" });
    await until(async () => {
      await page.keyboard.press("Enter");
      return (await dialog.count()) === 0;
    });
    await editor.notified(/may also work in .*the library/);
    await editor.say("Note it in the library.");
    await editor.click("Allow");
    await editor.answered("1 file changed");
  },

  async "a list with no settings says that gates and commits are off, and sets them up"() {
    writeFileSync(inProject("TODO.md"), "- [ ] Something\n");
    await editor.row("Gates and commits are off").waitFor();
    rmSync(inProject("TODO.md"));
    await page.getByRole("button", { name: "Set Up Gates and Commits" }).click();
    await editor.notified("only if these pass: make test");
    await editor.row("The list has no tasks yet").waitFor();
  },

  async "tasks are planned, done and committed"() {
    await editor.row("Plan the tasks").click();
    await editor.enter("What should be built?", "Part politely.");
    await editor.notified(/The list has 1 task.*Planning took .* tokens · \$/);
    await view.getByText(/^\d+ tokens · \$/).waitFor();
    await editor.statusItem.getByText(/plan \$0\.0/).waitFor();
    await editor.row("Add a farewell, open").waitFor();
    await editor.openFile(inProject(".ralph/PRD.md"));
    await page.keyboard.press("Control+End");
    await page.keyboard.type("Unsaved");
    await page.locator(".tab.dirty").waitFor();
    await editor.command("Harness: Run Tasks");
    await editor.confirm("Save It");
    await editor.row("Add a farewell, done").waitFor();
    await view.getByText("Done, checked").waitFor();
    assert.match(git("log", "-1", "--name-only"), /farewell.js/);
    assert.match(readFileSync(inProject(".ralph/PRD.md"), "utf8"), /\[x\].*Unsaved/s);
  },

  async "a task is read, accepted, and rejected after all"() {
    await editor.row("Add a farewell").click();
    await page.locator(".editor-instance").getByText("exports.farewell").first().waitFor();
    await editor.row("Add a farewell").getByRole("button", { name: "Accept Task" }).click();
    await editor.row("Add a farewell, done, checked, accepted").hover();
    await editor.row("Add a farewell").getByRole("button", { name: "Reject Task" }).click();
    await page.locator(".quick-input-widget").getByText("What should change?").first().waitFor();
    const list = readFileSync(inProject(".ralph/PRD.md"), "utf8");
    writeFileSync(inProject(".ralph/PRD.md"), list.replace("- [x] Add a farewell", "- [x] Wave\n$&"));
    await editor.enter("What should change?", "This is not about waving.");
    await editor.notified('task 1 is now "Wave"');
    await editor.row("Wave").waitFor();
    writeFileSync(inProject(".ralph/PRD.md"), list);
    await editor.row("Wave").waitFor({ state: "hidden" });
    await editor.openFile(inProject("farewell.js"));
    await page.keyboard.type(" ");
    await page.locator(".tab.dirty").waitFor();
    await editor.command("Harness: Reject Task");
    await editor.pick("Add a farewell");
    await editor.enter("What should change?", "Say it in Welsh.");
    await editor.notified("farewell.js has unsaved edits");
    await editor.command("File: Revert File");
    await editor.command("Harness: Reject Task");
    await editor.pick("Add a farewell");
    await editor.enter("What should change?", "Say it in Welsh.");
    await editor.row("Add a farewell, open").waitFor();
    assert.ok(!existsSync(inProject("farewell.js")));
  },

  async "a strict mode that is chosen before the first message outlasts a reload"() {
    await editor.command("Harness: New Conversation");
    await editor.click("Ask if it can");
    await editor.pick("Read only");
    await view.getByRole("button", { name: "Read only" }).waitFor();
    await editor.reload();
    await view.getByRole("button", { name: "Read only" }).waitFor();
  },

  async "the folder's own settings are trusted where the daemon asks for it"() {
    cpSync(setting("TWO_WORKERS"), project, { recursive: true });
    git("add", ".");
    git("commit", "-m", "Two tasks");
    await editor.command("Harness: New Conversation");
    await editor.say("Hello");
    await page.locator(".notifications-toasts").getByRole("button", { name: "Trust…" }).click();
    await editor.confirm("Trust");
    await editor.notified("The folder is trusted");
    assert.ok(readFileSync(".harness/trust.json", "utf8").includes(project));
  },

  async "each worker can be followed"() {
    await editor.command("Harness: Run Tasks");
    for (const [name, other] of [["one", "two"], ["two", "one"]]) {
      await view.getByRole("button", { name: new RegExp(`: ${name ?? ""}$`) }).click();
      await view.locator(".turn", { hasText: `${name ?? ""} 3` }).waitFor();
      await view.locator(".turn", { hasText: `${other ?? ""} 1` }).waitFor({ state: "hidden" });
    }
    await editor.photograph("workers");
    writeFileSync("finish", "");
    await until(() => existsSync(inProject("one.txt")) && existsSync(inProject("two.txt")));
  },
});
