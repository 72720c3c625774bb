import { randomUUID } from "node:crypto";
import * as vscode from "vscode";

/** Returns the HTML of the conversation view. It can run only our script, and fetch nothing. */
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
