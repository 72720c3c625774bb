import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { world } from "../../client/dist/test/world.js";
import { isInside, samePath } from "../src/paths.js";

test("a file is the same through a linked folder, whether or not it exists", (t) => {
  const { cwd, home } = world(t);
  const link = path.join(cwd, "link");
  symlinkSync(home, link);
  for (const name of ["config.toml", "gone/file"]) assert.ok(samePath(path.join(link, name), path.join(home, name)), name);
  assert.ok(!samePath(path.join(link, "one"), path.join(home, "other")));
});

test("a link does not bring a file into a folder, and nor does a name that begins alike", (t) => {
  const { cwd, home } = world(t);
  symlinkSync(home, path.join(cwd, "link"));
  const inside = [cwd, `${cwd}/..a`, `${cwd}/a/b`, `${cwd}/link/config.toml`, `${cwd}-two/a`].map((file) => isInside(file, cwd));
  assert.deepEqual(inside, [true, true, true, false, false]);
});
