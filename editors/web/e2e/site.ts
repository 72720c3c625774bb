import assert from "node:assert/strict";
import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { chromium, type Browser, type Page } from "playwright-core";

const patienceMs = 60_000;

export const desk = { width: 1440, height: 900 };
export const phone = { width: 390, height: 844 };

export function setting(name: string): string {
  return process.env[name] ?? assert.fail(`${name} is not set: run this through its Go test`);
}

/** harness web in this folder, and a browser. */
export class Site {
  /** What no page may do: throw, open a dialog, break the policy, or ask another host. */
  readonly faults: string[] = [];

  private constructor(
    readonly address: string,
    readonly browser: Browser,
    readonly server: ChildProcess,
  ) {}

  static async start(...flags: string[]): Promise<Site> {
    const server = spawn(setting("HARNESS"), ["web", "--no-open", "--listen", "127.0.0.1:0", ...flags], { stdio: ["ignore", "pipe", "inherit"] });
    const args = ["--disable-gpu", "--disable-quic"];
    const [[address], browser] = await Promise.all([
      once(createInterface(server.stdout), "line") as Promise<[string]>,
      chromium.launch({ executablePath: setting("CHROMIUM"), args }),
    ]);
    return new Site(address, browser, server);
  }

  /** Opens an address in a browser profile of its own. */
  async open(viewport: typeof desk, address = this.address): Promise<Page> {
    const context = await this.browser.newContext({ viewport, baseURL: new URL(address).origin });
    context.setDefaultTimeout(patienceMs);
    const page = await context.newPage();
    page.on("pageerror", (error) => this.faults.push(error.stack ?? error.message));
    page.on("dialog", (dialog) => this.faults.push(`a dialog: ${dialog.message()}`));
    page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && this.faults.push(message.text()));
    page.on("request", (request) => new URL(request.url()).origin !== new URL(address).origin && this.faults.push(request.url()));
    await page.goto(address);
    return page;
  }

  async close(): Promise<void> {
    await this.browser.close();
    if (this.server.exitCode === null && this.server.kill("SIGINT")) await once(this.server, "exit");
  }
}
