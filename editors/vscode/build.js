import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const node = { bundle: true, platform: "node", target: "node20", logLevel: "warning" };

const [, , webview] = await Promise.all([
  build({ ...node, entryPoints: ["src/extension.ts"], outfile: "dist/extension.cjs", external: ["vscode"] }),
  build({ ...node, entryPoints: ["e2e/main.ts", "e2e/first.ts", "e2e/extras.ts"], outdir: "dist/e2e", format: "esm", packages: "external" }),
  build({ bundle: true, minify: true, metafile: true, target: "es2022", entryPoints: ["webview/main.ts"], outfile: "dist/webview.js" }),
]);

// The libraries in the bundle ask that their licences travel with it.
const libraries = new Set(Object.keys(webview.metafile.inputs).flatMap((file) => /^.*node_modules\/[^/]+/.exec(file) ?? []));
const notices = [...libraries].map((folder) => {
  const licence = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
  return `${folder.split("/").at(-1)}\n\n${readFileSync(`${folder}/${licence}`, "utf8")}`;
});
writeFileSync("dist/NOTICES.txt", notices.join("\n\n"));
