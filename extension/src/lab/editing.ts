/** Finding a kernel's text in a cell, and replacing it. IPython dedents a cell and blanks its empty lines. */

const escaped = (text: string): string => text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");

export interface Found {
  start: number;
  lines: string[];
  indent: string;
}

/** Where a text stands in a source, if it does so once and as far as the end of a line. */
export function find(source: string, text: string): Found | null {
  const [first = "", ...rest] = text.split("\n").map((line) => escaped(line.trimEnd()));
  const indented = rest.findIndex(Boolean);
  const others = rest.map((line, n) => (n === indented ? "([ \\t]*?)" : line && "\\1") + line);
  const pattern = new RegExp(`${[first, ...others].join("[ \\t]*\\n")}(?=[ \\t]*(?:\\n|$|"""|'''))`, "g");
  const [match, another] = source.matchAll(pattern);
  return match && !another
    ? { start: match.index, lines: match[0].split("\n"), indent: match[1] ?? "" }
    : null;
}

/** What to put in the place of what was found. Lines that do not change keep their spaces. */
export function replacement({ lines, indent }: Found, before: string, after: string): string {
  const [old, now] = [before.split("\n"), after.split("\n")];
  const most = Math.min(old.length, now.length);
  const alike = (at: (n: number) => number, limit: number) => {
    let n = 0;
    while (n < limit && old.at(at(n)) === now.at(at(n))) {
      n++;
    }
    return n;
  };
  const head = alike((n) => n, most);
  const tail = alike((n) => -1 - n, most - Math.max(1, head));
  const middle = now
    .slice(head, now.length - tail)
    .map((line, n) => (line && head + n ? indent + line : line));
  return [...lines.slice(0, head), ...middle, ...lines.slice(lines.length - tail)].join("\n");
}
