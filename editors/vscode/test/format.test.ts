import assert from "node:assert/strict";
import { test } from "node:test";
import { exact, unlinked } from "../src/format.js";

test("an approval shows the characters that would hide or reorder its text", () => {
  assert.equal(exact("ls \u202efdp.sh\r\u200b\n\té😀"), "ls <U+202E>fdp.sh<U+000D><U+200B>\n\té😀");
});

test("a notification's text holds no link", () => {
  assert.doesNotMatch(unlinked("[a](command:x) and [b](https://example.com)"), /\]\(/);
});
