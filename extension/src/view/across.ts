/** One variable in every thread of a block, as shaded cells in the block's own shape. */
import { make, moved } from "./dom";
import { WARP, indexOf, sizeOf, threadName } from "./steps";

/** As stepping/thread.py makes it. A thread's item is a place in `values`, or one of the codes below. */
export interface Frames {
  values: [exact: string, brief: string][];
  frames: number[][];
}

const CODES: Record<number, [style: string, mark: string, words: string] | undefined> = {
  [-1]: ["kl-absent", "", "does not run this step"],
  [-2]: ["kl-unset", "–", "has not assigned it yet"],
  [-3]: ["kl-unset", "?", "holds an undefined value"],
};

export class Across {
  readonly element = make("div");
  private readonly table = make("table", { tabindex: "0", "aria-label": "The variable in each thread" });
  private readonly says = make("div", { class: "kl-caption", "aria-live": "polite" });
  private readonly legend = make("div", { class: "kl-caption" });
  private readonly cells: HTMLElement[] = [];
  private cursor: number;
  private shown?: { name: string; values: Frames["values"]; frame: number[] };

  /** `follow` is missing where no other thread can be had. */
  constructor(
    private readonly block: number[],
    columns: number,
    private readonly own: number,
    private readonly follow?: (thread: number) => void,
  ) {
    const [size, width] = [sizeOf(block), block[0] ?? 1];
    const isShaped = block.length > 1 && width === columns;
    const head = (text: string) => make("th", {}, text);
    const label = (first: number) =>
      isShaped
        ? indexOf(block.slice(1).reverse(), first / width)
            .reverse()
            .join(", ")
        : String(first);
    const sign = isShaped || size === columns ? "" : "+";
    const corner = isShaped ? ["y \\ x", "y, z \\ x"][block.length - 2] : "thread";
    const tops = Array.from({ length: columns }, (_, n) => head(`${sign}${n}`));
    this.table.append(make("tr", {}, head(corner ?? ""), ...tops));
    for (let first = 0; first < size; first += columns) {
      const row = Array.from({ length: Math.min(columns, size - first) }, () => make("td"));
      this.cells.push(...row);
      this.table.append(make("tr", {}, head(sign || isShaped ? label(first) : ""), ...row));
    }
    this.table.classList.toggle("kl-dense", columns > WARP / 2);
    this.cursor = own;
    this.element.append(make("div", { class: "kl-scroll" }, this.table), this.says, this.legend);
    this.listen(columns);
  }

  show(name: string, { values, frames }: Frames, number: number): void {
    const frame = frames[number] ?? [];
    // By rank, as in the timeline, so that an outlier does not wash out the rest.
    const ranks = new Map(
      [...new Set(frame.filter((item) => item >= 0))].sort((a, b) => a - b).map((item, n) => [item, n]),
    );
    this.cells.forEach((cell, thread) => {
      const item = frame[thread] ?? -1;
      cell.className = [CODES[item]?.[0] ?? "kl-held", thread === this.own ? "kl-own" : ""].join(" ");
      cell.textContent = CODES[item]?.[1] ?? values[item]?.[1] ?? "";
      cell.style.setProperty(
        "--share",
        String(ranks.size > 1 ? (ranks.get(item) ?? 0) / (ranks.size - 1) : 0.3),
      );
    });
    const ends = [...ranks.keys()].map((item) => values[item]?.[0] ?? "");
    const has = (code: number, text: string) => (frame.includes(code) ? text : "");
    this.legend.textContent = [
      ends.length > 1 ? `From ${ends[0] ?? ""} to ${ends.at(-1) ?? ""}, rounded in the cells.` : "",
      has(-1, "Hatched threads do not run this step."),
      has(-2, "– is not assigned yet."),
      has(-3, "? is undefined."),
      this.follow ? "Click a thread to step through it." : "",
    ].join(" ");
    this.shown = { name, values, frame };
    this.point(this.cursor);
  }

  private listen(columns: number): void {
    const threadAt = (event: Event) => this.cells.indexOf(event.target as HTMLElement);
    this.table.addEventListener("pointerover", (event) => {
      this.point(threadAt(event) < 0 ? this.cursor : threadAt(event));
    });
    this.table.addEventListener("pointerleave", () => {
      this.point(this.own);
    });
    this.table.addEventListener("click", (event) => threadAt(event) >= 0 && this.follow?.(threadAt(event)));
    this.table.addEventListener("keydown", (event) => {
      const below = { ArrowUp: -columns, ArrowDown: columns }[event.key];
      if (below) {
        event.preventDefault();
        this.point(this.cells[this.cursor + below] ? this.cursor + below : this.cursor);
      } else if (event.key === "Enter") {
        this.follow?.(this.cursor);
      } else {
        this.point(moved(event, this.cursor, this.cells.length, ["ArrowLeft", "ArrowRight"]) ?? this.cursor);
      }
      if (event.defaultPrevented) {
        this.cells[this.cursor]?.scrollIntoView({ block: "nearest", inline: "nearest" });
      }
    });
  }

  private point(thread: number): void {
    this.cells[this.cursor]?.classList.remove("kl-at");
    this.cells[(this.cursor = thread)]?.classList.add("kl-at");
    const item = this.shown?.frame[thread] ?? -1;
    const value = make("code", {}, `${this.shown?.name ?? ""} = ${this.shown?.values[item]?.[0] ?? ""}`);
    const who = `Thread ${threadName({ block: this.block }, thread)}`;
    this.says.replaceChildren(make("b", {}, who), ...(CODES[item] ? [` ${CODES[item][2]}.`] : [": ", value]));
  }
}
