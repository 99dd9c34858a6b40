/** Reading a `%%gpukernel` or `%%exercise` cell. */
import type { Line, Text } from "@codemirror/state";

/** The magic's line, if the cell has one. IPython allows blank lines above it. */
export function magicLine(doc: Text): Line | null {
  for (let number = 1; number <= doc.lines; number++) {
    const line = doc.line(number);
    if (line.text.trim()) {
      return /^\s*%%(gpukernel|exercise)(\s|$)/.test(line.text) ? line : null;
    }
  }
  return null;
}

export function isCuda(doc: Text): boolean {
  const magic = magicLine(doc);
  if (!magic) {
    return false;
  }
  const chosen = /\s--lang[\s=]+["']?(\w+)/.exec(magic.text);
  if (chosen) {
    return chosen[1] !== "python";
  }
  const body = doc.sliceString(magic.to);
  if (/^\s*def\s+[^\s(]+\s*\(/m.test(body)) {
    return false;
  }
  return /\b__(global|device)__\b|^\s*#\s*include\b/m.test(body) || magic.text.includes("<<<");
}

/** Where a line of the body is now: the nearest one that still reads as it did when the cell ran. */
export function locate(doc: Text, bodyLine: number, text: string): Line | null {
  const expected = (magicLine(doc)?.number ?? 0) + bodyLine;
  for (let distance = 0; distance <= Math.max(doc.lines, expected); distance++) {
    for (const number of [expected + distance, expected - distance]) {
      if (number >= 1 && number <= doc.lines && doc.line(number).text.trim() === text.trim()) {
        return doc.line(number);
      }
    }
  }
  return null;
}

/** The position of a column of `text`, which Python counts in code points and may have indented otherwise. */
export function position(line: Line, text: string, column: number): number {
  const indent = (of: string) => of.length - of.trimStart().length;
  const units = Array.from(text).slice(0, column).join("").length;
  return Math.min(line.to, line.from + indent(line.text) + Math.max(0, units - indent(text)));
}
