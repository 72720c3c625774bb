import { realpathSync } from "node:fs";
import path from "node:path";

/** Reports whether two paths name one file. The editor and the daemon differ over links, and on Windows over a drive's case. */
export function samePath(a: string, b: string): boolean {
  return path.relative(resolved(a), resolved(b)) === "";
}

/** Reports whether a file is in a folder, or is that path itself, once links are followed. */
export function isInside(file: string, folder: string): boolean {
  const way = path.relative(resolved(folder), resolved(file));
  return way.split(path.sep)[0] !== ".." && !path.isAbsolute(way);
}

/** Follows the links in as much of a path as exists. */
function resolved(file: string): string {
  try {
    return realpathSync.native(file);
  } catch {
    const folder = path.dirname(file);
    return folder === file ? file : path.join(resolved(folder), path.basename(file));
  }
}
