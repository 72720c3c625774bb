import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import type { AxeResults } from "axe-core";
import type { Page } from "playwright-core";
import { desk, phone, setting } from "./site.js";

const axe = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8");

/** Pictures a screen in both sizes and themes. It returns axe-core's serious findings, and says if the screen is too wide. */
export async function inspect(page: Page, name: string): Promise<string[]> {
  const found: string[] = [];
  const was = page.viewportSize() ?? desk;
  await page.evaluate(`globalThis.axe || (() => { ${axe} })(); 0`);
  for (const size of [desk, phone]) {
    await page.setViewportSize(size);
    for (const colorScheme of ["dark", "light"] as const) {
      const where = `${name}-${size.width}-${colorScheme}`;
      await page.emulateMedia({ colorScheme });
      await page.evaluate(() => scrollTo(0, 0));
      await page.screenshot({ path: path.join(setting("SCREENSHOTS"), `web-${where}.png`), fullPage: true, caret: "initial" });
      const { violations } = await page.evaluate<AxeResults>(`axe.run({ resultTypes: ["violations"], preload: false })`);
      for (const { id, impact, nodes } of violations) {
        if (impact === "serious" || impact === "critical") found.push(`${where}: ${id}: ${nodes[0]?.html ?? ""} ${nodes[0]?.failureSummary ?? ""}`);
      }
      if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth)) found.push(`${where}: it scrolls sideways`);
    }
  }
  await page.setViewportSize(was);
  return found;
}
