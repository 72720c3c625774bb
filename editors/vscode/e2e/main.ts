// One sitting in VS Code. e2e/vscode_test.go sets up the project and the model, whose part is in e2e/editors_test.go.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import path from "node:path";
import { Editor, processesIn, setting, until, writeSettings } from "./editor.js";

const project = setting("PROJECT");
const linked = path.resolve("greeter"); // the editor and the daemon then spell paths differently
const second = path.resolve("website");
const workspace = path.resolve("greeter.code-workspace");
const daemon = path.resolve("harnessd");
const serving = path.join(project, "serving");
const greeter = (): string => readFileSync(path.join(project, "greet.js"), "utf8");

function writeWorkspace(...more: object[]): void {
  writeFileSync(workspace, JSON.stringify({ folders: [{ path: linked }, ...more] }));
}

function harness(...args: string[]): string {
  return execFileSync(setting("HARNESS"), args, { cwd: project, encoding: "utf8" });
}

function crash(): void {
  const { hosts } = JSON.parse(harness("hosts", "--json")) as { hosts: { pid: number; cwd: string }[] };
  process.kill(hosts.find(({ cwd }) => cwd === project)?.pid ?? assert.fail("no host"), "SIGKILL");
}

symlinkSync(project, linked);
writeWorkspace();
writeSettings("Machine", { "harness.command": daemon, "harness.permissionMode": "plan" });
const editor = await Editor.open({ workspace });
const { page, view } = editor;

await editor.sit({
  async "nothing starts until the workspace is trusted"() {
    await editor.trust(async () => {
      await editor.photograph("untrusted");
      assert.deepEqual(processesIn(project), []);
    });
  },

  async "a missing daemon is explained"() {
    await page.getByText("run make install").waitFor();
    await editor.photograph("missing");
    symlinkSync(setting("HARNESSD"), daemon);
    await page.getByRole("button", { name: "Look Again" }).click();
    await editor.row("Add a farewell, open").waitFor();
    await view.getByLabel("Message").waitFor();
    await page.mouse.move(348, 400); // the side bar's edge
    await page.mouse.down();
    await page.mouse.move(480, 400);
    await page.mouse.up();
  },

  async "a run streams and pauses"() {
    await editor.command("Harness: Run Tasks");
    await editor.notified("The run goes on if you close this window");
    await editor.command("Notifications: Clear All Notifications");
    await editor.row("Add a farewell, done, checked").waitFor();
    await view.getByText("Done, checked").waitFor();
    await view.getByText("Not committed, as commits are off").waitFor();
    await view.getByText("Starting the server.").waitFor();
    for (const row of ["Greet in French, blocked", "Document the languages, held", "over HTTP, working"]) await editor.row(row).waitFor();
    await editor.statusItem.getByText(/1\/4 · run \$0\.\d+/).waitFor();
    await editor.photograph("run");
    await editor.command("Harness: Pause the Run");
    await view.getByText("Paused").waitFor();
    await editor.command("Harness: Resume the Run");
    await view.getByText("Resumed").waitFor();
  },

  async "a run that a crash cut short is carried on, and stopped"() {
    await until(() => existsSync(serving));
    crash();
    await editor.row("over HTTP, open").waitFor();
    await view.getByText("the run was interrupted").waitFor();
    rmSync(serving);
    await editor.command("Harness: Run Tasks");
    await editor.pick("Carry on the interrupted run");
    await until(() => existsSync(serving));
    await editor.command("Harness: Stop the Run");
    await editor.row("over HTTP, open").waitFor();
    await until(() => processesIn(project).length === 1);
  },

  async "a failed task's gate output is one click away"() {
    await editor.row("Greet in French").click();
    await page.locator(".editor-instance").getByText("but got Bonjour").first().waitFor();
    await editor.photograph("gate");
  },

  async "a task's changes from before the crash, and the run's report, open in the editor"() {
    await view.getByRole("button", { name: /files changed/ }).first().click();
    await page.locator(".multiDiffEditor").getByText("farewell.js").first().waitFor();
    await editor.photograph("changes");
    await editor.command("Harness: Show the Run's Report");
    await editor.document.getByRole("heading").first().waitFor();
    await editor.document.getByText("Add a farewell").first().waitFor(); // so it was all one run
    assert.equal(await editor.document.locator("td").first().evaluate((cell) => getComputedStyle(cell).overflowWrap), "normal", "no figure is broken");
  },

  async "an agent that is not logged in offers its own login"() {
    await view.getByRole("tab", { name: "Chat" }).click();
    // A probe that a busy machine makes late says nothing of the login.
    await until(async () => {
      await editor.click("Default agent");
      const row = await editor.item("gemini").innerText();
      if (!row.includes("not logged in")) await page.locator(".quick-input-box input").press("Escape");
      return row.includes("not logged in");
    });
    await editor.pick("gemini");
    await page.getByRole("button", { name: "Log In" }).click();
    await editor.pick("The agent's default");
    await page.locator(".xterm-rows").getByText("No authentication method selected").waitFor();
    await editor.photograph("login");
    await editor.command("Terminal: Kill All Terminals");
    await until(() => processesIn(project).length === 1);
  },

  async "the agent and model are picked"() {
    await editor.click("gemini");
    await editor.pick("claude");
    await editor.pick(/sonnet.* · takes images/i);
    await view.getByRole("button", { name: /claude · .*sonnet/ }).waitFor();
    await editor.click("Read only");
    await editor.pick("Ask first");
    await view.getByRole("button", { name: "Ask first" }).waitFor();
  },

  async "an edit and a command are approved, and the turn is compared and undone"() {
    await editor.command("View: Close All Editors");
    await editor.say("Trim the name before greeting.");
    await view.locator(".request").getByRole("button", { name: "View change" }).click();
    await page.locator(".monaco-diff-editor .char-insert").first().waitFor();
    await editor.click("Allow");
    await view.getByText("Run this command?").waitFor();
    await view.locator(".request button.primary:enabled").waitFor();
    await editor.photograph("approval");
    await page.emulateMedia({ colorScheme: "light" });
    await view.locator("body.vscode-light").waitFor();
    await editor.photograph("approval-light");
    await editor.click("Allow");
    await editor.answered("ignores the space");
    assert.match(greeter(), /trim/);

    await editor.click("1 file changed");
    await page.getByRole("tab", { name: /greet.js \(turn/ }).waitFor();
    await editor.photograph("diff");
    await page.getByRole("button", { name: "Undo the Turn's Changes" }).click();
    await until(() => !greeter().includes("trim"));
    await editor.answered("Undone");
    assert.deepEqual(await view.locator(".turn:last-child footer button").allInnerTexts(), ["1 file changed", "Redo", "Rewind"]);
    await page.getByRole("button", { name: "Redo", exact: true }).click();
    await until(() => greeter().includes("trim"));
  },

  async "a selection is asked about, and HTML in the answer stays text"() {
    await editor.openFile(path.join(linked, "greet.js"));
    await editor.command("Select All");
    await editor.command("Harness: Ask About This Selection");
    await page.getByPlaceholder("Explain this.").press("Enter");
    await editor.answered("<b>whoever</b> is named. <img src=x");
    await view.getByText("greet.js:1-4").waitFor();
    assert.equal(await view.locator("main").locator("b, img, a[href]").count(), 0);
  },

  async "undo refuses while a file has unsaved edits"() {
    await page.locator(".editor-instance .view-lines").first().click();
    await page.keyboard.type(" ");
    await page.locator(".tab.dirty").waitFor();
    await editor.click("Undo");
    await editor.notified("greet.js has unsaved edits");
    assert.match(greeter(), /trim/);
    await editor.command("File: Revert File");
  },

  async "a command is shown exactly, and denied"() {
    await editor.say("Delete the check.");
    await view.locator(".request").getByText("rm check.js # <U+202E>").waitFor();
    await editor.click("Deny and Say Why");
    await view.getByLabel("What to do instead").fill("It is the only one.");
    await view.getByLabel("What to do instead").press("Enter");
    await editor.answered("Denied");
    assert.ok(existsSync(path.join(project, "check.js")));
  },

  async "an approval, the cost and the draft outlast a reload, and what is always allowed is asked about once"() {
    await editor.say("Check it twice.");
    await view.locator(".request").getByText("Always allows this exact command").waitFor();
    await view.getByLabel("Message").fill("Half a thought");
    const costs = /run \$.* chat .*\d/.exec(await editor.statusItem.innerText())?.[0] ?? assert.fail("no costs");
    await editor.reload();
    await view.locator(".request").getByText("Always allows this exact command").waitFor();
    await view.getByText("ignores the space").waitFor();
    await editor.statusItem.getByText(costs).waitFor();
    await view.getByRole("button", { name: /claude · .*sonnet/ }).waitFor();
    assert.equal(await view.getByLabel("Message").inputValue(), "Half a thought");
    await editor.click("Always");
    await editor.answered("It passed twice.");
    assert.equal(await view.locator(".turn:last-child .step.ok").count(), 2);
  },

  async "a second window has the same conversation, and its answer counts in both"() {
    await editor.say("Delete the check.");
    await view.locator(".request").getByText("rm check.js").waitFor();
    await view.getByLabel("Message").fill("Another thought");
    const other = await editor.secondWindow();
    await other.view.getByText("It passed twice.").waitFor();
    assert.equal(await other.view.getByLabel("Message").inputValue(), "Another thought");
    await other.click("Deny");
    for (const window of [editor, other]) await window.answered("I left it alone.");
    await other.say("Explain this.");
    for (const window of [editor, other]) await window.answered("whoever");
    assert.deepEqual(await view.locator(".turn:last-child .user").allInnerTexts(), ["Explain this."]);
    await other.leave();
  },

  async "a message steers the turn under way"() {
    await editor.say("Wait for my word.");
    await editor.click("Allow");
    await until(() => existsSync(path.join(project, "waiting")));
    await editor.say("Turn left.");
    await view.locator(".user", { hasText: "Turn left." }).waitFor();
    writeFileSync(path.join(project, "word"), "");
    await editor.answered("I turned left.");
    assert.deepEqual(await view.locator(".turn:last-child .user").allInnerTexts(), ["Wait for my word.", "Turn left."]);
    for (const file of ["waiting", "word"]) rmSync(path.join(project, file));
  },

  async "a call outside the sandbox says so, and a steer that a stop overtakes comes back"() {
    await editor.say("Leave the sandbox.");
    await view.locator(".request").getByText("This would run outside the agent's sandbox.").waitFor();
    await view.locator(".request").getByText("The agent's reason: ").waitFor();
    await editor.say("Use a bicycle.");
    await view.locator(".user", { hasText: "Use a bicycle." }).waitFor();
    await editor.click("Stop");
    await editor.answered("This never reached the model: Use a bicycle.");
    await until(async () => (await view.getByLabel("Message").inputValue()) === "Use a bicycle.");
  },

  async "a question is answered"() {
    await editor.say("Ask me which language.");
    await view.getByLabel("Welsh").check();
    await view.getByText("Spoken in Wales").waitFor();
    await editor.photograph("question");
    await editor.click("Answer");
    await editor.answered("Noted.");
    await editor.say("Ask me which language.");
    await view.getByPlaceholder("Answer in your own words").waitFor();
    await editor.say("Cornish");
    await editor.answered("Answered: Cornish");
  },

  async "a conversation survives a crash"() {
    await editor.say("Take your time.");
    await view.getByText("Still thinking").waitFor();
    crash();
    await editor.answered("Stopped by a crash");
    await editor.notified("has died.");
    await editor.click("Changes since it began");
    await editor.notified("No file was changed");
    assert.equal(await page.locator(".notifications-toasts").getByText(/^harnessd ended/).count(), 0, "it is told once");
    await editor.say("Explain this.");
    await editor.answered("whoever");
    await editor.command("Harness: New Conversation");
    await view.locator("main:empty").waitFor();
    await editor.command("Harness: Show Log");
    await page.locator(".output-view").getByText("has died").first().waitFor();
  },

  async "a queued message that a stop drops goes back into the box"() {
    await view.getByRole("button", { name: /claude · / }).click();
    await editor.pick("shell");
    await view.getByRole("button", { name: "shell" }).waitFor();
    await editor.command("Harness: Choose What the Agent May Do");
    await editor.pick("Bypass");
    await view.getByRole("button", { name: "Bypass" }).waitFor();
    await editor.say("sleep 600");
    await editor.say("echo later");
    await view.getByText("Goes after this turn: echo later").waitFor();
    await editor.photograph("queued");
    await editor.reload();
    await view.getByText("Goes after this turn: echo later").waitFor();
    const box = view.getByLabel("Message");
    await box.fill("half a wor");
    await editor.command("Harness: Stop Everything");
    await until(async () => (await box.inputValue()).endsWith("echo later"));
    await box.press("d");
    assert.equal(await box.inputValue(), "half a word\necho later");
  },

  async "a conversation is resumed with its own agent, and runs keep theirs"() {
    await editor.command("Harness: Resume a Conversation");
    await editor.pick("Trim the name");
    await view.getByText("Answered: Welsh").waitFor();
    await view.getByRole("button", { name: "claude", exact: true }).waitFor();
    await view.getByRole("tab", { name: "Run" }).click();
    await editor.click("shell");
    await editor.pick("Default agent");
    await view.getByRole("button", { name: "Default agent" }).waitFor();
  },

  async "an agent's own interface runs in a terminal"() {
    await editor.command("Harness: Open an Agent in a Terminal");
    await editor.pick("claude");
    const screen = page.locator(".xterm-rows");
    await screen.getByText(/shortcuts|shift\+tab/).waitFor();
    await page.keyboard.type("/exit");
    await screen.getByText("/exit").first().waitFor();
    await editor.photograph("terminal");
    await page.keyboard.press("Enter");
    await screen.getByText("exited with code 0").waitFor();
    await page.keyboard.press("Enter");
    await screen.waitFor({ state: "hidden" });
  },

  async "an agent in a terminal ends with the window"() {
    const before = processesIn(project).map(({ pid }) => pid);
    await editor.command("Harness: Open an Agent in a Terminal");
    await editor.pick("claude");
    await page.locator(".xterm-rows").getByText(/shortcuts|shift\+tab/).waitFor();
    const started = processesIn(project).filter(({ pid }) => !before.includes(pid));
    await editor.reload();
    await until(() => !processesIn(project).some(({ pid }) => started.some((each) => each.pid === pid)));
    await view.getByRole("tab", { name: "Run" }).click();
  },

  async "a step takes its row's task, or the next if that is done"() {
    await editor.row("over HTTP").hover();
    await editor.row("over HTTP").getByRole("button", { name: /^Step/ }).click();
    await editor.row("over HTTP, working").waitFor();
    await editor.row("Greet in French").hover();
    const unblock = await editor.row("Greet in French").getByRole("button", { name: "Unblock Task" }).elementHandle();
    await editor.click("Stop");
    await editor.row("over HTTP, open").waitFor();
    await editor.row("Greet in French").hover();
    await unblock.click(); // this fails if the other task's end has redrawn the button, which could lose a click
    await editor.row("Greet in French, open").waitFor();
    await editor.row("Add a farewell").click();
    await page.locator(".pane-header").getByRole("button", { name: /^Step/ }).click();
    await editor.row("Greet in French, blocked").waitFor();
  },

  async "each folder has its own daemon, tasks and budget"() {
    mkdirSync(path.join(second, ".vscode"), { recursive: true });
    writeFileSync(path.join(second, ".vscode", "settings.json"), JSON.stringify({ "harness.budgetUsd": 0.00001 }));
    writeWorkspace({ path: second });
    await page.getByRole("button", { name: "Yes", exact: true }).click(); // trust it too
    await editor.row("website").waitFor();
    await until(() => processesIn(second).length === 1);
    writeFileSync(path.join(second, "TODO.md"), "- [ ] Draw a logo\n");
    await editor.row("website").getByText("0 of 1 done").waitFor();
    await editor.photograph("folders");
    await editor.command("Harness: Choose Folder");
    await editor.pick("website");
    await editor.command("Harness: Run Tasks");
    await view.locator("p.run", { hasText: "budget" }).waitFor();
    await editor.notified(/^website: .*budget/);
    await editor.command("Harness: Choose Folder");
    await editor.pick("greeter");
  },

  async "a run outlives the window, and the next one takes it up"() {
    rmSync(serving, { force: true });
    await editor.command("Harness: Run Tasks");
    await until(() => existsSync(serving));
    const address = page.url();
    await page.goto("about:blank");
    await until(() => processesIn(second).length === 0);
    assert.match(harness("status"), /Running: /);
    await editor.reload(address);
    const other = await editor.secondWindow();
    for (const window of [editor, other]) {
      await window.view.getByRole("tab", { name: "Run" }).click();
      await window.view.getByText("Starting the server.", { exact: true }).last().waitFor();
    }
    await until(() => processesIn(second).length === 2);
    await other.leave();
    await until(() => processesIn(second).length === 1);
    await editor.click("Stop");
    await until(() => harness("runs").includes("No run"));
  },

  async "a run that a terminal starts appears by itself"() {
    harness("run", "--detach");
    await editor.row("over HTTP, working").waitFor();
    const spinner = page.locator(".statusbar-item", { hasText: "greeter" }).locator(".codicon-sync");
    await spinner.waitFor();
    harness("stop");
    await editor.row("over HTTP, open").waitFor();
    await spinner.waitFor({ state: "detached" }); // until then, a change of settings would wait for the next window
  },

  async "with no host, closing the window during a run leaves no process"() {
    rmSync(serving, { force: true });
    writeSettings("Machine", { "harness.command": daemon, "harness.attach": false });
    await until(() => processesIn(project).some(({ name }) => name === "harnessd"));
    harness("hosts", "stop", "--all");
    await editor.command("Harness: Run Tasks");
    await until(() => existsSync(serving));
    await page.goto("about:blank");
    const left = () => [project, second].flatMap(processesIn);
    await until(() => left().length === 0).catch(() => assert.fail(`still running: ${JSON.stringify(left())}`));
  },
});
