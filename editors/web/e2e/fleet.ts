// Looks at a run whose two tasks are held on the machines north and south. Its test is in e2e/fleet.
import assert from "node:assert/strict";
import { desk, Site } from "./site.js";

const site = await Site.start();
try {
  const page = await site.open(desk);
  const shown = (text: RegExp): Promise<void> => page.locator("main > .screen:not([hidden])").getByText(text).first().waitFor();
  await page.goto("/");
  for (const machine of ["north", "south"]) await shown(new RegExp(`^${machine} · harness · working · sh work.sh \\d`));
  await page.goto(`/run?project=${encodeURIComponent(process.cwd())}`);
  for (const machine of ["north", "south"]) {
    await shown(new RegExp(`^${machine} · working`));
    await shown(new RegExp(`Write \\d · ${machine} · harness · working`));
  }
  await shown(/sh work.sh 1/);
  await shown(/sh work.sh 2/);
  assert.deepEqual(site.faults, []);
} finally {
  await site.close();
}
