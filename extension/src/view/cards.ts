/** A picture whose cells can be pointed at, and an array's card: such a picture, with a window of its numbers. */
import { all, button, make } from "./dom";
import { svgOf } from "./pictures";
import { type Card, type Field, type Region, type Steps, type Value } from "./steps";
import { UNSAVED } from "./pieces";
import { elementName, indexOf, isRemark, parseIndex, sizeOf, strideOf } from "./steps";

/** Gets an element, or null when none is pointed at any longer, and where to tell of it. */
export type Pointer = (element: number | null, at: DOMRect, isChosen: boolean) => void;

const BRIEF: Record<string, string> = { "never written": "", [UNSAVED]: "…" };
const CHARACTER = 6.8;
const PADDING = 12;
const ROWS = 8;

export function cellAt(svg: Element, regions: Region[], { clientX, clientY }: MouseEvent): number | null {
  const point = new DOMPoint(clientX, clientY).matrixTransform(
    (svg as SVGSVGElement).getScreenCTM()?.inverse(),
  );
  for (const [x, y, width, height, rows, columns, first, down, across] of regions) {
    const [right, below] = [(point.x - x) / width, (point.y - y) / height];
    if (right >= 0 && right < 1 && below >= 0 && below < 1) {
      return first + Math.floor(below * rows) * down + Math.floor(right * columns) * across;
    }
  }
  return null;
}

/** Draws round cells, in the place of what had this class before. `span` makes one box of them all. */
export function outline(
  svg: Element | null,
  regions: Region[],
  name: string,
  cells: number[],
  span = false,
): void {
  let path = "";
  for (const [x, y, width, height, rows, columns, first, down, across] of regions) {
    const [w, h] = [width / columns, height / rows];
    const places = cells
      .map((cell) => [((cell - first) % down) / across, Math.floor((cell - first) / down)] as const)
      .filter(
        ([column, row]) => column % 1 === 0 && column >= 0 && column < columns && row >= 0 && row < rows,
      );
    for (const box of span && places.length ? [places] : places.map((place) => [place])) {
      const [lefts, tops] = [box.map(([column]) => column), box.map(([, row]) => row)];
      const [left, top] = [Math.min(...lefts), Math.min(...tops)];
      path += `M${x + left * w} ${y + top * h}H${x + (Math.max(...lefts) + 1) * w}V${y + (Math.max(...tops) + 1) * h}H${x + left * w}z`;
    }
  }
  const shape =
    svg?.querySelector(`.${name}`) ?? document.createElementNS("http://www.w3.org/2000/svg", "path");
  shape.setAttribute("class", name);
  shape.setAttribute("d", path);
  svg?.append(shape);
}

export const placeOf = ({ clientX, clientY }: MouseEvent): DOMRect => new DOMRect(clientX, clientY, 0, 8);

/** Four digits, and always one after the point, so that no rounded number looks whole. */
function brief(text: string): string {
  const rounded = (number: string) =>
    number.length < 7 ? number : Number(number).toPrecision(Math.max(4, number.indexOf(".") + 1));
  const short = isRemark(text) ? "·" : text.replace(/\d+\.\d+(e[-+]\d+)?/g, rounded);
  return text.endsWith("undefined)") ? "?" : (BRIEF[text] ?? short);
}

export class Cells {
  readonly element: HTMLElement;
  protected readonly head = make("div", { class: "kl-cells-head" });
  protected readonly about = make("span", { class: "kl-muted" });
  protected readonly picture = make("div");
  protected regions: Region[] = [];
  protected cursor = 0;

  constructor(
    protected readonly field: Pick<Field, "name" | "shape" | "axes">,
    protected readonly pointer: Pointer,
  ) {
    const label = `${field.name}: the arrow keys move from one to the next`;
    this.head.append(make("code", {}, make("b", {}, field.name)), this.about);
    this.element = make("div", { class: "kl-cells", tabindex: "0", role: "group", "aria-label": label });
    this.element.append(this.head, this.picture);
    for (const type of ["mousemove", "click"] as const) {
      this.element.addEventListener(type, (event) => {
        const cell = this.cellUnder(event);
        if (cell !== null && type === "click") {
          void this.moveTo(cell);
        }
        pointer(cell, placeOf(event), type === "click");
      });
    }
    for (const type of ["mouseleave", "blur"]) {
      this.element.addEventListener(type, () => {
        pointer(null, new DOMRect(), false);
      });
    }
    this.element.addEventListener("keydown", this.press);
  }

  draw({ svg, regions = [] }: Partial<Card>, about: string): void {
    this.about.textContent = about;
    this.regions = regions;
    this.picture.replaceChildren(...(svg ? [svgOf(svg, `${this.field.name}, ${about}`)] : []));
  }

  mark(name: string, cells: number[]): void {
    outline(this.picture.firstElementChild, this.regions, name, cells);
  }

  /** How far apart the cells of a column are, for an array with one axis. */
  protected get wrap(): number {
    return this.regions[0]?.[7] ?? 1;
  }

  protected cellUnder(event: MouseEvent): number | null {
    const svg = this.picture.firstElementChild;
    const cell = svg && cellAt(svg, this.regions, event);
    return cell !== null && cell < sizeOf(this.field.shape) ? cell : null;
  }

  protected moveTo(cell: number): Promise<unknown> {
    this.cursor = cell;
    return Promise.resolve();
  }

  /** The cell that is so many rows, columns and planes from the cursor, or as near as there is one. */
  protected shifted(rows: number, columns: number, planes = 0): number {
    const { shape, axes } = this.field;
    const clamp = (number: number, extent: number) => Math.max(0, Math.min(extent - 1, number));
    if (shape.length < 2) {
      return clamp(this.cursor + (rows + planes * ROWS) * this.wrap + columns, sizeOf(shape));
    }
    const index = indexOf(shape, this.cursor);
    const others = shape.map((_, axis) => axis).filter((axis) => !axes.includes(axis));
    const extents = others.map((axis) => shape[axis] ?? 1);
    const plane = others.reduce((flat, axis, n) => flat + (index[axis] ?? 0) * strideOf(extents, n), 0);
    indexOf(extents, clamp(plane + planes, sizeOf(extents))).forEach((at, n) => (index[others[n] ?? 0] = at));
    const moves = { [axes[0]]: rows + (others.length ? 0 : planes * ROWS), [axes[1]]: columns };
    const moved = index.map((at, axis) => clamp(at + (moves[axis] ?? 0), shape[axis] ?? 1));
    return moved.reduce((flat, at, axis) => flat + at * strideOf(shape, axis), 0);
  }

  protected async go(cell: number, isChosen = false): Promise<void> {
    await this.moveTo(cell);
    const at = this.element.querySelector(".kl-cursor") ?? this.picture;
    this.pointer(cell, at.getBoundingClientRect(), isChosen);
  }

  private readonly press = (event: KeyboardEvent): void => {
    const cell = {
      ArrowLeft: this.shifted(0, -1),
      ArrowRight: this.shifted(0, 1),
      ArrowUp: this.shifted(-1, 0),
      ArrowDown: this.shifted(1, 0),
      PageUp: this.shifted(0, 0, -1),
      PageDown: this.shifted(0, 0, 1),
      Home: 0,
      End: sizeOf(this.field.shape) - 1,
      Enter: this.cursor,
    }[event.key];
    if (cell !== undefined && event.target === this.element) {
      event.preventDefault();
      void this.go(cell, event.key === "Enter");
    }
  };
}

export class ArrayCard extends Cells {
  private readonly window = make("div", { class: "kl-scroll" });
  private readonly tools = make("span", { class: "kl-tools" });
  private readonly marked = new Map<string, number[]>();
  private size = { rows: 1, columns: 1 };
  /** Of the numbers in the window. Those of the next are likely to be as long. */
  private longest = 2;
  private position = 0;
  private focus = 0;
  private turn = 0;
  private hasValues = true;
  /** Once the reader has moved the window, it no longer goes where the action is. */
  private isPinned = false;

  constructor(
    private readonly steps: Steps,
    private readonly number: number,
    protected readonly field: Field,
    private isOpen: boolean,
    pointer: Pointer,
  ) {
    super(field, pointer);
    const { name, shape } = field;
    const mover = (label: string, way: string, rows: number, columns: number) => {
      const move = () => void this.moveTo(this.shifted(rows * this.size.rows, columns * this.size.columns));
      return button(label, move, `Move the window on ${name} ${way}`);
    };
    const index = make("input", { placeholder: "index", "aria-label": `Index in ${name}` });
    index.addEventListener("input", () => {
      const cell = parseIndex(shape, index.value);
      index.ariaInvalid = String(cell === null && index.value !== "");
      void (cell === null || this.go(cell));
    });
    const across = shape.length > 1 ? [mover("◂", "left", 0, -1), mover("▸", "right", 0, 1)] : [];
    const back = button(
      "Recentre",
      () => void this.moveTo(this.focus, false),
      `Recentre ${name} where the action is`,
    );
    this.tools.append(mover("▴", "up", -1, 0), mover("▾", "down", 1, 0), ...across, index, back);
    this.head.append(this.tools);
    this.element.append(this.window);
  }

  /** `focus` is where the action is. */
  show(position: number, card: Card, focus: number): Promise<void> {
    this.draw(card, card.about);
    [this.position, this.focus, this.hasValues] = [position, focus, card.starts.length > 0];
    this.cursor = this.isPinned ? this.cursor : focus;
    return this.fill();
  }

  mark(name: string, cells: number[]): void {
    super.mark(name, cells);
    this.marked.set(name, cells);
    for (const cell of all(this.window, "td")) {
      cell.classList.toggle(name, cells.includes(Number(cell.dataset.at)));
    }
  }

  protected get wrap(): number {
    return this.size.columns;
  }

  protected cellUnder(event: MouseEvent): number | null {
    const at = (event.target as HTMLElement).dataset.at;
    return at ? Number(at) : super.cellUnder(event);
  }

  protected moveTo(cell: number, isPinned = true): Promise<void> {
    [this.cursor, this.isPinned, this.isOpen] = [cell, isPinned, true];
    return this.fill();
  }

  /** The window's rows of elements, if its numbers are so long. */
  private cells(longest: number): number[][] {
    const { shape, axes } = this.field;
    const whole = this.element.parentElement?.clientWidth ?? 0;
    const drawn = this.picture.firstElementChild?.clientWidth ?? 0;
    const within = (width: number) =>
      Math.max(2, Math.floor((width - (shape.length < 2 ? 16 : 40)) / (longest * CHARACTER + PADDING)));
    const fitting = within(whole - drawn) >= ROWS ? within(whole - drawn) : within(whole);
    const run = (at: number, length: number, extent: number) => {
      const first = Math.max(0, Math.min(at - (at % length), extent - length));
      return Array.from({ length: Math.min(length, extent) }, (_, n) => first + n);
    };
    if (shape.length < 2) {
      const [size, columns] = [sizeOf(shape), Math.min(32, 2 ** Math.floor(Math.log2(fitting)))];
      this.size = { rows: drawn ? (columns > 16 ? 2 : 4) : 32, columns };
      return run(Math.floor(this.cursor / columns), this.size.rows, Math.ceil(size / columns)).map((row) =>
        run(0, columns, size - row * columns).map((column) => row * columns + column),
      );
    }
    this.size = { rows: ROWS, columns: fitting };
    const index = indexOf(shape, this.cursor);
    const offsets = (axis: number, length: number) =>
      run(index[axis] ?? 0, length, shape[axis] ?? 1).map(
        (at) => (at - (index[axis] ?? 0)) * strideOf(shape, axis),
      );
    return offsets(axes[0], ROWS).map((down) =>
      offsets(axes[1], fitting).map((across) => this.cursor + down + across),
    );
  }

  private async fill(): Promise<void> {
    const turn = ++this.turn;
    const { shape, axes } = this.field;
    this.isOpen ||= !this.regions.length;
    const isOpen = this.isOpen && this.hasValues;
    this.element.classList.toggle("kl-open", this.isOpen && this.regions.length > 0);
    let rows: number[][] = [];
    let values: (Value | undefined)[][] = [];
    // A narrower window may hold only shorter numbers, so it widens at most once.
    for (
      let longest = 0, pass = 0;
      isOpen && (pass < 2 ? this.longest !== longest : this.longest > longest);
      pass++
    ) {
      rows = this.cells((longest = this.longest));
      const valueOf = (cell: number) => this.steps.value(this.position, this.number, cell);
      values = await Promise.all(rows.map((row) => Promise.all(row.map(valueOf))));
      const labels = rows.flat().map((cell) => String(indexOf(shape, cell)[axes[1]] ?? "").length * 0.85);
      this.longest = Math.max(2, ...labels, ...values.flat().map((value) => brief(value?.text ?? "").length));
    }
    if (turn !== this.turn) {
      return;
    }
    const label = (cell: number, axis: number) => make("th", {}, String(indexOf(shape, cell)[axis] ?? ""));
    const corner = indexOf(shape, this.cursor).map((at, axis) => (axes.includes(axis) ? ":" : at));
    const isFlat = shape.length < 2;
    const lines = rows.flatMap((row, r) => {
      const cells = row.map((cell, c) => {
        const { text = "", mark = 0 } = values[r]?.[c] ?? {};
        const kinds = [
          `kl-touch${mark}`,
          text === "never written" && "kl-never",
          /^-?(nan|inf)|undefined/.test(text) && "kl-error",
        ];
        const attributes = {
          "data-at": String(cell),
          class: kinds.filter(Boolean).join(" "),
          "aria-label": `${elementName(this.field, cell)}: ${text}`,
        };
        return make("td", attributes, brief(text));
      });
      const lead = (element: HTMLElement) => (isFlat ? [] : [element]);
      const head = make(
        "tr",
        {},
        ...lead(make("th", {}, shape.length > 2 ? `[${corner.join()}]` : "")),
        ...row.map((cell) => label(cell, axes[1])),
      );
      return [
        ...(isFlat || !r ? [head] : []),
        make("tr", {}, ...lead(label(row[0] ?? 0, axes[0])), ...cells),
      ];
    });
    const isWhole = rows.flat().length === sizeOf(shape);
    this.window.replaceChildren(make("table", {}, ...lines));
    this.tools.hidden = isWhole || !isOpen;
    outline(this.picture.firstElementChild, this.regions, "kl-window", isWhole ? [] : rows.flat(), true);
    this.marked.set("kl-cursor", this.isPinned ? [this.cursor] : []);
    this.marked.forEach((cells, name) => {
      this.mark(name, cells);
    });
  }
}
