// What the scripts that use the page have in common.
import assert from "node:assert/strict";
import path from "node:path";
import type { Locator, Page } from "playwright-core";
import { setting, type Site } from "./site.js";

export const see = (on: Page | Locator, text: string | RegExp): Promise<void> => on.getByText(text).filter({ visible: true }).first().waitFor();
export const button = (on: Page | Locator, name: string | RegExp): Locator => on.getByRole("button", { name, exact: true });
export const visit = (on: Page, name: string | RegExp): Promise<void> => on.getByRole("link", { name }).first().click();
export const card = (on: Page, text: string): Locator => on.locator("article.card:not(.pane)").filter({ hasText: text });

/** Plays the scenes in order, and closes the site. If one fails, it shows what each page had. */
export async function play(site: Site, pages: Record<string, Page>, scenes: Record<string, () => Promise<void>>): Promise<void> {
  try {
    for (const [name, scene] of Object.entries(scenes)) {
      const began = performance.now();
      await scene();
      console.log(`ok: ${name} (${Math.round(performance.now() - began)} ms)`);
    }
    assert.deepEqual(site.faults, []);
  } catch (error) {
    console.log(site.faults);
    for (const [name, failed] of Object.entries(pages)) {
      await failed.screenshot({ path: path.join(setting("SCREENSHOTS"), `web-failed-${name}.png`), fullPage: true });
      console.log(`The ${name} at ${failed.url()} has:\n${await failed.locator("body").innerText()}`);
    }
    throw error;
  } finally {
    await site.close();
  }
}
