// Lints the page of harness web. That is embedded from beside its server, so ESLint runs at the top of the repository.
import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";
import { noHTMLSinks } from "../eslint.config.js";

export default defineConfig(js.configs.recommended, ts.configs.strict, {
  languageOptions: { parserOptions: { project: "tsconfig.json", tsconfigRootDir: import.meta.dirname } },
  rules: {
    "no-undef": "off", // tsc knows the browser's names
    "no-restricted-properties": noHTMLSinks,
    "@typescript-eslint/await-thenable": "error",
    "@typescript-eslint/no-floating-promises": "error",
    "@typescript-eslint/no-misused-promises": "error",
  },
});
