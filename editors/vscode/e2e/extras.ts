// A sitting with a system prompt, a schema and the editor's tool, and with work that meets the user's own. e2e/vscode_test.go sets it up.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import path from "node:path";
import { Editor, setting, until, writeSettings } from "./editor.js";

const project = setting("PROJECT");
const inProject = (file: string): string => path.join(project, file);
interface Host {
  pid: number;
  busySessions: number;
}
const host = (): Host =>
  (JSON.parse(execFileSync(setting("HARNESS"), ["hosts", "--json"], { encoding: "utf8" })) as { hosts: Host[] }).hosts[0] ?? assert.fail("no host");
writeSettings("Machine", { "harness.command": setting("OTHER_RELEASE"), "harness.systemPrompt": "You keep bees." });
const editor = await Editor.open({ folder: project });
const { page, view } = editor;

await editor.sit({
  async "the workspace's system prompt is left out until the folder's own settings are trusted"() {
    await editor.trust();
    await editor.say("Explain this.");
    await editor.answered("whoever");
    await editor.notified("The system prompt in this workspace's settings was left out");
    await page.locator(".notifications-toasts").getByRole("button", { name: "Trust…" }).click();
    await editor.confirm("Trust");
    await editor.notified("The folder is trusted");
    await editor.command("Harness: New Conversation");
    await view.locator("main:empty").waitFor();
  },

  async "an undo asks about a file that may not be the agent's work"() {
    await editor.say("Write it down.");
    await view.locator(".request").waitFor();
    writeFileSync(inProject("mine.txt"), "Saved during the turn.");
    await editor.click("Allow");
    await editor.answered("Written.");
    await editor.click("Undo");
    await editor.item(/mine.txt.*may be the only copy/).waitFor();
    await page.locator(".quick-input-widget").getByRole("button", { name: "OK" }).click();
    await editor.answered("Partly undone");
    assert.deepEqual([existsSync(inProject("its.txt")), existsSync(inProject("mine.txt"))], [false, true]);
  },

  async "an answer that fits a schema opens in an editor"() {
    await editor.command("Harness: Ask for an Answer in JSON");
    await editor.pick("languages.schema.json");
    await editor.enter("What should the agent answer in JSON?", "Name the languages.");
    await page.locator(".editor-instance").getByText('"Welsh"').waitFor();
    await editor.command("View: Revert and Close Editor");
  },

  async "a request that a crash cut off was not denied"() {
    await editor.say("Check it twice.");
    await view.locator(".request").waitFor();
    process.kill(host().pid, "SIGKILL");
    await editor.answered("Nobody answered, so it was not allowed");
  },

  async "what the daemon ignores is told, and a resumed conversation reads the diagnostics of its own folder"() {
    await editor.command("Harness: New Conversation");
    await view.locator("main:empty").waitFor();
    await editor.command("Harness: Resume a Conversation");
    await editor.notified("The daemon ignored words, so that had no effect");
    await editor.pick("Write it down");
    await editor.answered("Stopped by a crash");
    writeFileSync("private.json", "{,}");
    for (const file of [path.resolve("private.json"), inProject("broken.json")]) {
      await editor.openFile(file);
      await page.locator(".squiggly-error").first().waitFor();
    }
    await editor.say("Any problems?");
    await editor.click("Allow");
    await editor.answered("I have looked.");
  },

  async "a task that is ticked under unsaved edits is warned of"() {
    await editor.command("Harness: Choose Agent and Model");
    await editor.pick("patient");
    await view.getByRole("button", { name: "patient" }).waitFor();
    await editor.command("Harness: Step");
    await until(() => existsSync(inProject("waited")));
    await editor.openFile(inProject(".ralph/PRD.md"));
    // An extension host that was busy hears of the tick before it hears of the edit.
    await editor.withExtensionsHeld(async () => {
      await page.keyboard.type(" ");
      await page.locator(".tab.dirty").waitFor();
      writeFileSync("go", "");
      await until(() => host().busySessions === 0);
    });
    await editor.notified("A task was ticked while the list has unsaved edits");
  },

  async "an agent that takes no tools and no system prompt works without them"() {
    await editor.command("Harness: New Conversation");
    await view.locator("main:empty").waitFor();
    await editor.click("patient");
    await editor.pick("shell");
    await view.getByRole("button", { name: "shell" }).waitFor();
    await editor.say("echo $((6 * 7))");
    await editor.answered("42");
    await editor.notified("shell can't be given a system prompt");
  },

  async "the next agent of that conversation gets the tool"() {
    await editor.click("shell");
    await editor.pick(/^\s*harness/);
    await editor.pick("The agent's default");
    await view.getByRole("button", { name: "harness" }).waitFor();
    await editor.say("Any problems?");
    await editor.click("Allow");
    await editor.answered("I have looked.");
  },
});
