import type { FromView } from "../src/messages.js";

export type Child = Node | string | false | null | undefined;

const host = acquireVsCodeApi();

export function post(message: FromView): void {
  host.postMessage(message);
}

/** Drops the project's folder from the paths in a label. */
export function shorten(label: string): string {
  return label.replaceAll(document.body.dataset.root ?? "", "");
}

/** Makes an element. A string child is always text, never markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, className = "", ...children: Child[]): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child): child is Node | string => Boolean(child)));
  return made;
}

export function button(label: string, className: string, onClick: () => void): HTMLButtonElement {
  const made = element("button", className, label);
  // The second click of a double one would answer twice, or land on the next request.
  made.addEventListener("click", ({ detail }) => {
    if (detail < 2) onClick();
  });
  return made;
}

/** Shows a program's output, without its colour codes or what it wrote over, and with only the end of a long one. */
export function output(text: string): HTMLElement {
  const maxShown = 20_000;
  // eslint-disable-next-line no-control-regex
  const plain = text.slice(-maxShown).replace(/\x1b\[[\d;?]*[A-Za-z]/g, "").replace(/^.*\r(?=[^\r\n])/gm, "").trimEnd();
  return element("pre", "", text.length > maxShown && "…", plain);
}
