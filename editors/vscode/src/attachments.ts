import { existsSync } from "node:fs";
import path from "node:path";
import type { Attachment } from "@harnessd/client";
import * as vscode from "vscode";
import { mentionsIn, problemsWord } from "./mentions.js";
import { samePath } from "./paths.js";

const maxFiles = 20_000;
const maxProblems = 200;

/** Lists the files that can be mentioned: those that a search would look in. */
export async function filesOf(folder: vscode.WorkspaceFolder): Promise<string[]> {
  const excluded = ["files", "search"].flatMap((section) => Object.entries(vscode.workspace.getConfiguration(section, folder).get<object>("exclude") ?? {}));
  const globs = excluded.filter(([glob, on]) => on === true && !glob.includes("{")).map(([glob]) => glob); // braces don't nest
  const found = await vscode.workspace.findFiles(new vscode.RelativePattern(folder, "**"), `{${globs.join(",")}}`, maxFiles);
  return found.map(({ fsPath }) => path.relative(folder.uri.fsPath, fsPath).replaceAll(path.sep, "/"));
}

/** Attaches each file that text mentions, as the editor has it, and what the editor finds wrong with it. */
export function mentioned(folder: vscode.WorkspaceFolder, text: string): Attachment[] {
  const root = folder.uri.fsPath;
  const named = mentionsIn(text).map((paths) => paths.find((name) => name === problemsWord || existsSync(path.resolve(root, name))));
  return [...new Set(named)].flatMap((name): Attachment[] => {
    if (name === undefined) return [];
    const file = path.resolve(root, name);
    const inFolder = (uri: vscode.Uri): boolean => vscode.workspace.getWorkspaceFolder(uri)?.index === folder.index;
    if (!existsSync(file)) return [{ type: "text", path: "the editor's problems", text: problems(folder, inFolder) || "There are none." }];
    const unsaved = vscode.workspace.textDocuments.find(({ isDirty, fileName }) => isDirty && samePath(fileName, file));
    return [unsaved ? { type: "text", path: `${name} (unsaved)`, text: unsaved.getText() } : { type: "file", path: name }, ...problemsOf(folder, file)];
  });
}

/** Attaches a file's errors and warnings, if it has any. */
export function problemsOf(folder: vscode.WorkspaceFolder, file: string): Attachment[] {
  const text = problems(folder, ({ fsPath }) => samePath(fsPath, file));
  return text ? [{ type: "text", path: `the problems in ${path.basename(file)}`, text }] : [];
}

/** Lists the errors and warnings of some files, one a line, with paths from the folder. */
export function problems(folder: vscode.WorkspaceFolder, isWanted: (file: vscode.Uri) => boolean): string {
  const lines = vscode.languages
    .getDiagnostics()
    .filter(([uri, diagnostics]) => uri.scheme === "file" && diagnostics.length > 0 && isWanted(uri))
    .flatMap(([uri, diagnostics]) =>
      diagnostics
        .filter(({ severity }) => severity <= vscode.DiagnosticSeverity.Warning)
        .map(({ range: { start }, severity, message }) => {
          const level = severity === vscode.DiagnosticSeverity.Error ? "error" : "warning";
          return `${path.relative(folder.uri.fsPath, uri.fsPath)}:${start.line + 1}:${start.character + 1}: ${level}: ${message}`;
        }),
    );
  const more = lines.length > maxProblems ? [`and ${lines.length - maxProblems} more`] : [];
  return [...lines.slice(0, maxProblems), ...more].join("\n");
}
