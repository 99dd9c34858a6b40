/** What one thread does in a step, and who touches one element. The data is that of view/pictures/frames.py. */

export interface Grid {
  x: number;
  y: number;
  cell_width: number;
  cell_height: number;
  rows: number;
  columns: number;
  pitch: number;
  first_row: number;
  first_column: number;
}

export interface Layout {
  block: [number, number, number];
  threads: Grid;
  arrays: { name: string; shape: number[]; grid: Grid | null }[];
}

export interface Details {
  /** The array, the kind, the line, and runs of (thread, element, stride, length). */
  accesses: [number, Touch["kind"], number, number[]][];
  complete: boolean;
  values: Record<number, string | undefined>;
}

interface Touch {
  array: number;
  kind: "read" | "write" | "atomic";
  line: number;
  thread: number;
  element: number;
}

export interface Followed {
  text: string;
  outline: string;
}

const VERBS = { read: "reads", write: "writes", atomic: "atomically updates" };
const PARTICIPLES = { read: "read", write: "written", atomic: "atomically updated" };

function* touches(details: Details): Generator<Touch> {
  for (const [array, kind, line, runs] of details.accesses) {
    for (let at = 0; at < runs.length; at += 4) {
      const [thread = 0, element = 0, stride = 0, length = 0] = runs.slice(at, at + 4);
      for (let n = 0; n < length; n++) {
        yield { array, kind, line, thread: thread + n, element: element + n * stride };
      }
    }
  }
}

function itemAt(grid: Grid | null, point: DOMPoint): number | null {
  if (!grid) {
    return null;
  }
  const column = Math.floor((point.x - grid.x) / grid.cell_width);
  const row = Math.floor((point.y - grid.y) / grid.cell_height);
  const inside = column >= 0 && column < grid.columns && row >= 0 && row < grid.rows;
  return inside ? (row + grid.first_row) * grid.pitch + column + grid.first_column : null;
}

function cell(grid: Grid | null | undefined, item: number): string {
  if (!grid) {
    return "";
  }
  const x = grid.x + ((item % grid.pitch) - grid.first_column) * grid.cell_width;
  const y = grid.y + (Math.floor(item / grid.pitch) - grid.first_row) * grid.cell_height;
  return `M${x} ${y}h${grid.cell_width}v${grid.cell_height}h${-grid.cell_width}z`;
}

function indices(flat: number, fastestFirst: number[]): number[] {
  return fastestFirst.map((extent) => {
    const index = flat % extent;
    flat = Math.floor(flat / extent);
    return index;
  });
}

function threadName({ block }: Layout, thread: number): string {
  const axes = block[2] > 1 ? 3 : block[1] > 1 ? 2 : 1;
  return axes === 1 ? String(thread) : `(${indices(thread, block.slice(0, axes)).join(", ")})`;
}

function elementName(layout: Layout, array: number, element: number): string {
  const { name = "", shape = [] } = layout.arrays[array] ?? {};
  return `${name}[${indices(element, [...shape].reverse())
    .reverse()
    .join(", ")}]`;
}

function grouped(found: Touch[], key: (touch: Touch) => string, item: (touch: Touch) => string): string[] {
  const groups = new Map<string, Set<string>>();
  for (const touch of found) {
    groups.set(key(touch), (groups.get(key(touch)) ?? new Set<string>()).add(item(touch)));
  }
  return Array.from(groups, ([lead, items]) => {
    const more = items.size > 3 ? ` and ${items.size - 3} more` : "";
    return `${lead} ${Array.from(items).slice(0, 3).join(", ")}${more}`;
  });
}

export function followThread(layout: Layout, details: Details, thread: number): Followed | null {
  if (!(thread >= 0 && thread < layout.block[0] * layout.block[1] * layout.block[2])) {
    return null;
  }
  const found = Array.from(touches(details)).filter((touch) => touch.thread === thread);
  const deeds = grouped(
    found,
    (touch) => `on line ${touch.line} ${VERBS[touch.kind]}`,
    (touch) => elementName(layout, touch.array, touch.element),
  );
  const rest = details.complete ? "" : " in the part of this step that was recorded";
  const cells = found.map((touch) => cell(layout.arrays[touch.array]?.grid, touch.element));
  return {
    text: `Thread ${threadName(layout, thread)} ${deeds.join("; ") || "touches no memory"}${rest}.`,
    outline: cell(layout.threads, thread) + cells.join(""),
  };
}

export function followPoint(layout: Layout, details: Details, point: DOMPoint): Followed | null {
  const thread = itemAt(layout.threads, point);
  if (thread !== null) {
    return followThread(layout, details, thread);
  }
  for (const [array, { grid, shape }] of layout.arrays.entries()) {
    const element = itemAt(grid, point);
    if (element !== null && element < shape.reduce((size, extent) => size * extent, 1)) {
      const found = Array.from(touches(details)).filter((t) => t.array === array && t.element === element);
      const deeds = grouped(
        found,
        (touch) => `${PARTICIPLES[touch.kind]} on line ${touch.line} by thread`,
        (touch) => threadName(layout, touch.thread),
      );
      const value = details.values[array]?.split(";")[element];
      return {
        text: [elementName(layout, array, element) + (value ? ` = ${value}` : ""), ...deeds].join("; "),
        outline: cell(grid, element) + found.map((touch) => cell(layout.threads, touch.thread)).join(""),
      };
    }
  }
  return null;
}
