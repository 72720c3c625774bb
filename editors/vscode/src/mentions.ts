// How a file is named in a message: @path, or @"a path with spaces".

/** Stands for all of the folder's errors and warnings. */
export const problemsWord = "problems";

/** Returns, for each mention, the paths that it may mean: a sentence's punctuation may follow one. */
export function mentionsIn(text: string): string[][] {
  return [...text.matchAll(/(?:^|[\s(])@(?:"([^"\n]+)"|(\S+))/g)].map(([, quoted, bare = ""]) =>
    quoted === undefined ? [bare, bare.replace(/[.,;:!?)'"]+$/, "")].filter(Boolean) : [quoted],
  );
}

/** Returns the mention in which text ends, as it is written and as a path so far. */
export function begunMention(text: string): { written: string; path: string } | undefined {
  const [, written, quoted, bare = ""] = /(?:^|[\s(])(@(?:"([^"\n]*)|([^\s"]*)))$/.exec(text) ?? [];
  return written === undefined ? undefined : { written, path: quoted ?? bare };
}

export function mentionOf(path: string): string {
  return path.includes(" ") ? `@"${path}"` : `@${path}`;
}
