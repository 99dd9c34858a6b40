/** The pieces of a timeline, as view/stepping/steps.py makes them: those that were saved, and any other on demand. */
import type { Host } from "./host";
import { Pieces, UNSAVED } from "./pieces";

/** Numbers as pairs of a difference and how often it comes. */
type Runs = number[];
/** A grid of cells in a picture. */
export type Region = [
  x: number,
  y: number,
  width: number,
  height: number,
  rows: number,
  columns: number,
  first: number,
  down: number,
  across: number,
];

export interface Field {
  name: string;
  pattern: string;
  shape: number[];
  shared: boolean;
  axes: [down: number, across: number];
}

export interface Layout {
  count: number;
  block: number[];
  absent: Runs;
  fields: Field[];
  /** How many accesses a piece of one thread's has. */
  deeds: number;
  step: number;
  thread: number | null;
}

export interface Drawing {
  svg?: string;
  regions?: Region[];
}

export interface Card extends Drawing {
  field: number;
  about: string;
  focus: number;
  /** The first element of each page of values. */
  starts: number[];
}

/** With no `field` it touched nothing, and with no `texts` its values are those that the step leaves. */
export interface Access {
  line: number;
  verb: string;
  threads: Runs;
  field?: number;
  elements?: Runs;
  part?: string;
  texts?: string[];
  names?: string[];
}

export interface Step {
  title: string;
  threads: Drawing;
  ended: Runs;
  cards: Card[];
  legend: string;
  remarks: string;
  /** Whether some accesses are known only by simulating again. */
  omits: boolean;
  events: Access[] | null;
  overview?: string;
  warp?: number;
  exchanges?: boolean;
}

export type Lane = [lane: number, gives: string, from: number | null, gets: string, sentence: string];

export interface Overview {
  svg: string;
  caption: string;
  rows: Record<number, Region>;
  /** Of each row of a flow. */
  fields?: Record<number, number>;
  rounds?: Record<number, Lane[]>;
}

interface Page {
  elements: Runs;
  /** Or the key of a page that has the same. */
  texts: string[] | string;
  marks: string;
}

/** `mark` has 1 if the step reads it, and 2 if it writes it. */
export interface Value {
  text: string;
  mark: number;
}

export const WARP = 32;

/** The positions at which a number comes. */
export function find(runs: Runs, wanted: number): number[] {
  const found = [];
  for (let run = 0, at = 0, number = 0; run < runs.length; run += 2) {
    for (let left = runs[run + 1] ?? 0; left--; at++) {
      if ((number += runs[run] ?? 0) === wanted) {
        found.push(at);
      }
    }
  }
  return found;
}

export function numberAt(runs: Runs, at: number): number {
  let number = 0;
  for (let run = 0, left = at + 1; left > 0 && run < runs.length; left -= runs[run + 1] ?? 0, run += 2) {
    number += (runs[run] ?? 0) * Math.min(left, runs[run + 1] ?? 0);
  }
  return number;
}

export class Steps extends Pieces {
  readonly layout: Layout;

  constructor({ dataset }: HTMLElement, host: Host) {
    super(dataset.pieces ?? "", host, "timeline");
    this.layout = JSON.parse(dataset.layout ?? "") as Layout;
  }

  async overview({ overview, warp: usual }: Step, warp: number): Promise<Overview | undefined> {
    return overview ? this.get(overview, ...(usual === undefined ? [] : [warp])) : undefined;
  }

  /** Nothing for an element of global memory that the step leaves alone. */
  async value(position: number, field: number, element: number): Promise<Value | undefined> {
    const card = (await this.get<Step>("step", position))?.cards.find((card) => card.field === field);
    const number = (card?.starts.filter((start) => start <= element).length ?? 0) - 1;
    if (number < 0) {
      return undefined;
    }
    const page = await this.get<Page>("values", position, field, number);
    const texts = typeof page?.texts === "string" ? (await this.get<Page>(page.texts))?.texts : page?.texts;
    const at = page ? (find(page.elements, element)[0] ?? -1) : 0;
    return at < 0 ? undefined : { text: texts?.[at] ?? UNSAVED, mark: Number(page?.marks[at] ?? 0) };
  }
}

/** Whether a value's text says why there is none. */
export const isRemark = (text: string): boolean => /^[a-z]+ [a-z]/.test(text);

export const sizeOf = (shape: number[]): number => shape.reduce((size, extent) => size * extent, 1);

export const strideOf = (shape: number[], axis: number): number => sizeOf(shape.slice(axis + 1));

export const indexOf = (shape: number[], flat: number): number[] =>
  shape.map((extent, axis) => Math.floor(flat / strideOf(shape, axis)) % extent);

/** One number is a flat index. Null if the text names nothing in the shape. */
export function parseIndex(shape: number[], text: string, isReversed = false): number | null {
  const index = (text.match(/[^\s,()[\]]+/g) ?? []).map(Number);
  const extents = index.length === 1 ? [sizeOf(shape)] : shape;
  if (isReversed) {
    index.reverse();
  }
  const fits = index.every((n, axis) => Number.isInteger(n) && n >= 0 && n < (extents[axis] ?? 0));
  return fits && index.length === extents.length
    ? index.reduce((flat, n, axis) => flat + n * strideOf(extents, axis), 0)
    : null;
}

export function elementName({ pattern, shape }: Field, element: number): string {
  const index = indexOf(shape, element);
  return pattern.replace(/#/g, () => String(index.shift()));
}

/** A block's extents have x first, and x runs fastest. */
export const threadShape = ({ block }: { block: number[] }): number[] => [...block].reverse();

export function threadName(layout: { block: number[] }, thread: number): string {
  const index = indexOf(threadShape(layout), thread).reverse().join(", ");
  return layout.block.length > 1 ? `(${index})` : index;
}
