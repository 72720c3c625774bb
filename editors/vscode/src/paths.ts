import { realpathSync } from "node:fs";
import path from "node:path";

/** Reports whether two paths name one file. The editor and the daemon differ over links, and on Windows over a drive's case. */
export function samePath(a: string, b: string): boolean {
  return path.relative(resolved(a), resolved(b)) === "";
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
