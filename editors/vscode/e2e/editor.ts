import assert from "node:assert/strict";
import { execFileSync, spawn, type ChildProcess } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium, type Browser, type FrameLocator, type Locator, type Page } from "playwright-core";

const patienceMs = 90_000;
const data = path.resolve("code-server");
const quiet = ["--disable-telemetry", "--disable-update-check", "--user-data-dir", data];
const userSettings = {
  "workbench.startupEditor": "none",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.reduceMotion": "on",
  "editor.cursorBlinking": "solid",
  "window.autoDetectColorScheme": true,
  "security.workspace.trust.startupPrompt": "never",
  "telemetry.telemetryLevel": "off",
  "extensions.autoCheckUpdates": false,
  "extensions.autoUpdate": false,
  "chat.disableAIFeatures": true,
  "editor.minimap.enabled": false,
  "files.autoSave": "off",
  "window.dialogStyle": "custom",
  "git.enabled": false,
  "typescript.disableAutomaticTypeAcquisition": true,
  "javascript.validate.enable": false,
  "remote.autoForwardPorts": false,
  "terminal.integrated.gpuAcceleration": "off",
  "terminal.integrated.hideOnStartup": "always", // or a reload with the panel open starts a shell of the editor's own
};

export function setting(name: string): string {
  return process.env[name] ?? assert.fail(`${name} is not set: run TestVSCode in e2e`);
}

export async function until(condition: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = Date.now() + patienceMs;
  while (!(await condition())) {
    assert.ok(Date.now() < deadline, `never true: ${condition.toString()}`);
    await sleep(50);
  }
}

/** Lists the processes that work in a folder, as a daemon and all that it starts do. */
export function processesIn(folder: string): { pid: number; name: string }[] {
  return readdirSync("/proc").flatMap((entry) => {
    try {
      const name = path.basename(readFileSync(`/proc/${entry}/cmdline`, "utf8").replaceAll("\0", " ").trim());
      const isLanguageServer = name.includes("--node-ipc");
      return readlinkSync(`/proc/${entry}/cwd`) === folder && !isLanguageServer ? [{ pid: Number(entry), name }] : [];
    } catch {
      return []; // not a process, or one that has just ended
    }
  });
}

export function writeSettings(scope: "User" | "Machine", settings: object): void {
  mkdirSync(path.join(data, scope), { recursive: true });
  writeFileSync(path.join(data, scope, "settings.json"), JSON.stringify(settings));
}

/** A real VS Code with the extension installed, and what a user can do in it. */
export class Editor {
  private constructor(
    readonly page: Page,
    private readonly browser: Browser,
    private readonly server: ChildProcess,
  ) {}

  static async open(query: Record<string, string>): Promise<Editor> {
    const program = setting("CODE_SERVER");
    // With VSCODE_CLI the environment is kept, and not replaced by a login shell's.
    const env = { ...process.env, VSCODE_CLI: "1", EXTENSIONS_GALLERY: "{}", PATH: `${path.dirname(program)}:${setting("PATH")}` };
    writeSettings("User", userSettings);
    execFileSync(program, [...quiet, "--install-extension", setting("VSIX")], { env });
    const server = spawn(program, [...quiet, "--auth", "none", "--bind-addr", "127.0.0.1:0"], { env, stdio: ["ignore", "pipe", "ignore"] });
    let address = "";
    createInterface(server.stdout).on("line", (line) => (address ||= /listening on (http\S+)/.exec(line)?.[1] ?? ""));
    const browser = await chromium.launch({ executablePath: setting("CHROMIUM"), args: ["--disable-gpu", "--disable-quic"] });
    const context = await browser.newContext({ viewport: { width: 1200, height: 760 }, colorScheme: "dark" });
    context.setDefaultTimeout(patienceMs);
    const page = await context.newPage();
    await until(() => address !== "");
    await page.goto(`${address}?${new URLSearchParams(query).toString()}`);
    return new Editor(page, browser, server);
  }

  /** The conversation view. */
  get view(): FrameLocator {
    return this.page.frameLocator('iframe.webview[src*="purpose=webviewView"]').frameLocator("#active-frame");
  }

  /** A document that we draw, such as a report. */
  get document(): FrameLocator {
    return this.page.frameLocator('iframe.webview:not([src*="purpose=webviewView"])').frameLocator("#active-frame");
  }

  get statusItem(): Locator {
    return this.page.locator('[id="harnessd.harness.status"]');
  }

  row(label: string): Locator {
    return this.page.getByRole("treeitem", { name: label });
  }

  async command(title: string): Promise<void> {
    await this.page.locator(".command-center-center").click();
    await this.page.locator(".quick-input-box input").fill(`>${title}`);
    await this.pick(title);
  }

  async openFile(file: string): Promise<void> {
    const name = new RegExp(`^${path.basename(file)}(?! \\()`); // and not a diff of it
    await this.page.locator(".command-center-center").click();
    await this.page.locator(".quick-input-box input").fill(file);
    await this.pick(name);
    await this.page.getByRole("tab", { name, selected: true }).waitFor();
    await this.page.locator(".editor-instance .monaco-editor.focused").waitFor();
  }

  /** An item of the quick pick. */
  item(label: string | RegExp): Locator {
    return this.page.locator(".quick-input-list .monaco-list-row:visible", { hasText: label }).first();
  }

  async pick(label: string | RegExp): Promise<void> {
    await this.item(label).click();
  }

  /** Reloads the window, or opens it again, and shows the conversation. */
  async reload(address = this.page.url()): Promise<void> {
    await this.page.goto(address);
    await this.statusItem.click();
    await this.view.getByRole("tab", { name: "Chat" }).waitFor();
  }

  /** Opens the same workspace in a second window, and shows the conversation there. */
  async secondWindow(): Promise<Editor> {
    const second = new Editor(await this.page.context().newPage(), this.browser, this.server);
    await second.reload(this.page.url());
    return second;
  }

  /** Closes a window as a user does. A page that is only killed may not tell the server, which then keeps its extensions running for hours. */
  async leave(): Promise<void> {
    await this.page.goto("about:blank");
    await this.page.close();
  }

  async say(text: string): Promise<void> {
    await this.view.getByLabel("Message").fill(text);
    await this.view.getByLabel("Message").press("Enter");
  }

  async click(button: string): Promise<void> {
    await this.view.getByRole("button", { name: button, exact: true }).last().click();
  }

  /** Waits until the conversation view shows text and its agent is idle. */
  async answered(text: string): Promise<void> {
    await this.view.locator(".turn:last-child:has(footer)", { hasText: text }).waitFor();
  }

  async notified(text: string | RegExp): Promise<void> {
    await this.page.locator(".notifications-toasts").getByText(text).last().waitFor();
  }

  /** Types into the input box that a command has opened. */
  async enter(prompt: string, text: string): Promise<void> {
    await this.page.locator(".quick-input-widget").getByText(prompt).first().waitFor();
    await this.page.locator(".quick-input-box input").fill(text);
    await this.page.locator(".quick-input-box input").press("Enter");
  }

  /** Answers a modal dialog. */
  async confirm(button: string): Promise<void> {
    await this.page.locator(".monaco-dialog-box").getByRole("button", { name: button, exact: true }).click();
  }

  /** Trusts the workspace, by the button in our own view. */
  async trust(beforehand: () => unknown = () => undefined): Promise<void> {
    await this.page.getByRole("tab", { name: "Harness" }).click();
    await this.page.getByRole("button", { name: "Manage Workspace Trust" }).click();
    await beforehand();
    await this.page.getByRole("button", { name: /^Trust\b/ }).first().click();
    await this.page.getByText(/You trust this (workspace|folder)/).waitFor();
    await this.page.locator(".monaco-modal-editor-block").getByRole("button", { name: /^Close/ }).last().click();
  }

  /** Takes the steps of a sitting in turn, and then quits. */
  async sit(steps: Record<string, () => Promise<void>>): Promise<void> {
    try {
      for (const [name, step] of Object.entries(steps)) {
        console.log(`${Math.round(performance.now() / 1000)}s: ${name}`);
        await step();
      }
    } catch (error) {
      await this.photograph("failure");
      throw error;
    } finally {
      await this.quit();
    }
  }

  /** Does some work while the process that runs the extensions is stopped. */
  async withExtensionsHeld(work: () => Promise<void>): Promise<void> {
    const processes = execFileSync("ps", ["-Aww", "-o", "pid=,ppid=,args="], { encoding: "utf8" }).trim().split("\n").map((line) => line.trim().split(/\s+/));
    const below = (pid: string | undefined): string[][] => processes.filter(([, parent]) => parent === pid).flatMap((child) => [child, ...below(child[0])]);
    const host = below(String(this.server.pid)).find((words) => words.includes("--type=extensionHost")) ?? assert.fail("no extension host");
    process.kill(Number(host[0]), "SIGSTOP");
    try {
      await work();
    } finally {
      process.kill(Number(host[0]), "SIGCONT");
    }
  }

  async photograph(name: string): Promise<void> {
    await this.page.screenshot({ path: path.join(setting("SCREENSHOTS"), `${name}.png`) });
  }

  private async quit(): Promise<void> {
    await this.browser.close();
    this.server.kill();
    this.server.stdout?.destroy(); // a launcher script's children hold it open, until the Go test ends them
  }
}
