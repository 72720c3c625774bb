// Holds the editors' names to the files in api/, as internal/testbed/surface does for Go. It runs in editors/.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import ts from "typescript";

function requireSurface(name: string, lines: string[]): void {
  const file = `../api/${name}.txt`;
  const promised = readFileSync(file, "utf8").split(/\r?\n/).filter(Boolean);
  assert.deepEqual(without(promised, lines), [], "these were promised, and users rely on them: put them back");
  if (process.env.RECORD) writeFileSync(file, [...new Set(lines)].sort().join("\n") + "\n");
  else assert.deepEqual(without(lines, promised), [], "these are new, and will be promised for good: hide them, or run make surface");
}

function without(lines: string[], others: string[]): string[] {
  return lines.filter((line) => !others.includes(line));
}

function readJSON(file: string): unknown {
  return JSON.parse(readFileSync(file, "utf8"));
}

interface Manifest {
  name: string;
  publisher: string;
  contributes: {
    commands: { command: string }[];
    configuration: { properties: Record<string, { enum?: string[] }> };
    views: Record<string, { id: string }[]>;
  };
}

test("the extension's commands, settings and views", () => {
  const { name, publisher, contributes } = readJSON("vscode/package.json") as Manifest;
  requireSurface("vscode", [
    `extension ${publisher}.${name}`,
    ...contributes.commands.map(({ command }) => `command ${command}`),
    ...Object.entries(contributes.configuration.properties).flatMap(([key, { enum: values = [] }]) => [
      `setting ${key}`,
      ...values.map((value) => `setting ${key} = "${value}"`),
    ]),
    ...Object.values(contributes.views).flatMap((views) => views.map(({ id }) => `view ${id}`)),
  ]);
});

test("the client's exports", () => requireExports("client", "client/dist/src/index.d.ts"));
test("the client's exports for a browser", () => requireExports("client-browser", "client/dist/src/browser.d.ts"));

function requireExports(surface: string, entry: string): void {
  const program = ts.createProgram([entry], { module: ts.ModuleKind.NodeNext, target: ts.ScriptTarget.ES2022 });
  const checker = program.getTypeChecker();
  const exports = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry) ?? assert.fail(entry)) ?? assert.fail(entry));
  const isOurs = ({ declarations, name }: ts.Symbol): boolean =>
    !name.startsWith("#") && declarations?.some((node) => /client\/dist\/src\/(?!protocol)/.test(node.getSourceFile().fileName)) === true;
  const membersOf = (exported: ts.Symbol): string[] => {
    const symbol = exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
    const type = symbol.flags & ts.SymbolFlags.Variable ? checker.getTypeOfSymbol(symbol) : checker.getDeclaredTypeOfSymbol(symbol);
    return type.getProperties().filter(isOurs).map(({ name }) => `${exported.name}.${name}`);
  };

  // The schema's types are held by api/protocol.txt.
  const ofSchema = Object.keys((readJSON("../docs/protocol.schema.json") as { $defs: object }).$defs);
  assert.deepEqual(without(ofSchema, exports.map(({ name }) => name)), [], "each of the schema's types is exported by its name");
  const own = exports.filter((symbol) => isOurs(symbol) || !ofSchema.includes(symbol.name));
  requireSurface(surface, own.flatMap((symbol) => [symbol.name, ...membersOf(symbol)]));
}

const nvim = process.env.NVIM_PROGRAM ?? "nvim";
const skip = !process.env.CI && spawnSync(nvim, ["--version"]).error !== undefined && "Neovim is not installed: run e2e/install-editors.sh";

test("the Neovim plugin's commands, options, keys and functions", { skip }, () => {
  const args = ["--clean", "--headless", "--cmd", "set runtimepath^=nvim", "-l", "nvim/test/surface.lua"];
  const lines = execFileSync(nvim, args, { encoding: "utf8" }).trim().split("\n");
  requireSurface("nvim", lines);
  const help = readFileSync("nvim/doc/harness.txt", "utf8");
  const named = lines.flatMap((line) => /^(?:command :|option )(Harness \w+|\w+)$/.exec(line)?.[1] ?? []);
  assert.deepEqual(named.filter((name) => !help.includes(name)), [], "the help file lacks these");
});
