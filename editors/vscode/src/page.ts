import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import type { ToView } from "./messages.js";

/** Shows Markdown in an editor. The editor's own preview would fetch any image that an agent has written into it. */
export function showMarkdown(title: string, text: string, root: vscode.Uri): void {
  const { webview } = vscode.window.createWebviewPanel("harness.document", title, vscode.ViewColumn.Active, {
    enableScripts: true,
    enableFindWidget: true,
    localResourceRoots: [root],
  });
  webview.onDidReceiveMessage(() => webview.postMessage({ type: "document", text } satisfies ToView)); // it says only that it is ready
  webview.html = page(webview, root);
}

/** Returns the HTML of the conversation view, or of a document. It can run only our script, and fetch nothing. */
export function page(webview: vscode.Webview, root: vscode.Uri): string {
  const nonce = randomUUID();
  const address = (file: string): string => webview.asWebviewUri(vscode.Uri.joinPath(root, file)).toString();
  return `<!DOCTYPE html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src ${webview.cspSource}; script-src 'nonce-${nonce}'">
  <link rel="stylesheet" href="${address("media/conversation.css")}">
</head>
<body><script nonce="${nonce}" src="${address("dist/webview.js")}"></script></body>
</html>`;
}
