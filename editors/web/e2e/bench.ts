// Measures the page. BenchmarkWeb in bench makes the data, runs this in its project, and reads the milliseconds that it prints.
import type { Page } from "playwright-core";
import { desk, setting, Site } from "./site.js";

const samples = 5;
const site = await Site.start();
const page = await site.open(desk);

/** Times a whole load, from the start of navigation to the frame after all the selectors match. */
async function usable(address: string, ...selectors: string[]): Promise<number> {
  const taken: number[] = [];
  for (let round = 0; round <= samples; round++) {
    await page.goto(address, { waitUntil: "commit" });
    taken.push(await whenDrawn(page, selectors));
  }
  return taken.slice(1).sort((a, b) => a - b)[samples >> 1] ?? NaN;
}

function whenDrawn(on: Page, selectors: string[]): Promise<number> {
  return on.evaluate(async (wanted) => {
    const frame = (): Promise<number> => new Promise(requestAnimationFrame);
    while (!wanted.every((selector) => document.querySelector(`main > .screen:not([hidden]) ${selector}`))) await frame();
    await frame();
    await frame();
    return performance.now();
  }, selectors);
}

/** The agent prints the time, in nanoseconds. Each is compared with the end of the frame that first has it. */
async function delays(): Promise<number[]> {
  await page.getByLabel("Your message").fill("Tell the time");
  await page.getByRole("button", { name: "Send" }).click();
  return page.evaluate(async (ticks) => {
    const late = new Map<string, number>();
    const first = document.querySelectorAll(".message").length;
    while (late.size < ticks) {
      await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
      const text = [...document.querySelectorAll(".message")].slice(first).map((message) => message.textContent);
      for (const stamp of text.join("").split(";").slice(0, -1)) if (!late.has(stamp)) late.set(stamp, Date.now() - Number(stamp) / 1e6);
    }
    return [...late.values()].sort((a, b) => a - b);
  }, Number(setting("STANDIN_TICKS")));
}

try {
  const project = encodeURIComponent(process.cwd());
  const run = await usable(`/run?project=${project}`, ".task", ".bar:nth-of-type(1000)", ".pane .remark");
  const diff = await usable(`/task?project=${project}&id=1`, ".line", ".dock button");
  const wholeDiff = await usable(`/task?project=${project}&id=1`, ".block:nth-child(101) .line");
  const transcript = await usable(`/conversation?id=${setting("CONVERSATION")}`, ".call", ".dock textarea");
  const late = await delays();
  console.log(JSON.stringify({ run, diff, wholeDiff, transcript, median: late[late.length >> 1], slow: late[Math.floor(late.length * 0.99)] }));
} finally {
  await site.close();
}
