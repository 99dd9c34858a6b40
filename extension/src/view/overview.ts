/** The picture of many steps over a step's own: an array's flow, or a warp's rounds with the values of one. */
import { cellAt, outline, placeOf } from "./cards";
import { all, make, reveal } from "./dom";
import { svgOf } from "./pictures";
import { UNSAVED } from "./pieces";
import { type Lane, type Overview, type Step, type Steps } from "./steps";
import type { Place } from "./tips";

/** With no `field`, the cell is a thread. */
export interface Pointed {
  position: number;
  field?: number;
  cell: number | null;
  at: DOMRect;
  isClick: boolean;
}

/** Where lanes get one answer, it is written once across them. */
function laneTable(lanes: Lane[]): HTMLElement {
  const isShuffle = lanes.some((lane) => lane[2] !== null);
  const rows = ["lane", "gives", "from lane", "gets"].map((name, part) => {
    const row = make("tr", {}, make("th", {}, name));
    let last: HTMLTableCellElement | undefined;
    for (const text of lanes.map((lane) => String(lane[part] ?? ""))) {
      if (name === "gets" && !isShuffle && last?.textContent === text) {
        last.colSpan++;
      } else {
        last = row.appendChild(make(part ? "td" : "th", {}, text));
      }
    }
    return row;
  });
  return make("table", {}, ...rows.filter((_, part) => lanes.length && (part !== 2 || isShuffle)));
}

export class OverviewPane {
  private readonly pane = make("div", { class: "kl-scroll kl-overview" });
  private readonly caption = make("div", { class: "kl-caption" });
  private readonly lanes = make("div", { class: "kl-scroll kl-lanes" });
  readonly elements = [this.pane, this.caption, this.lanes];
  private shown?: Overview;
  private turn = 0;

  constructor(
    private readonly steps: Steps,
    point: (pointed: Pointed) => void,
  ) {
    for (const type of ["mousemove", "click", "mouseleave"] as const) {
      this.pane.addEventListener(type, (event) => {
        const position = Number((event.target as Element).closest<SVGElement>("[data-step]")?.dataset.step);
        const [svg, row] = [this.pane.firstElementChild, this.shown?.rows[position]];
        const cell = svg && row ? cellAt(svg, [row], event) : null;
        point({
          position,
          field: this.shown?.fields?.[position],
          cell,
          at: placeOf(event),
          isClick: type === "click",
        });
      });
    }
  }

  /** The lines of later steps are dimmed if `dimsAhead`. */
  async draw(position: number, step: Step, warp: number, dimsAhead: boolean): Promise<void> {
    const turn = ++this.turn;
    const overview = await this.steps.overview(step, warp);
    if (turn !== this.turn) {
      return;
    }
    if (overview !== this.shown) {
      this.pane.replaceChildren(...(overview ? [svgOf(overview.svg, overview.caption)] : []));
    }
    this.shown = overview;
    this.caption.textContent =
      overview?.caption ?? (step.overview && !this.steps.host.live ? `This warp is ${UNSAVED}.` : "");
    for (const layer of all(this.pane, "[data-step]")) {
      const distance = Number(layer.dataset.step) - position;
      layer.setAttribute("class", distance ? (distance > 0 && dimsAhead ? "kl-ahead" : "") : "kl-now");
      if (!distance) {
        reveal(this.pane, layer);
      }
    }
    this.lanes.replaceChildren(laneTable(overview?.rounds?.[position] ?? []));
  }

  /** A row of a flow has what its step leaves, so what the step reads is marked in the row above. */
  mark(name: string, position: number, threads: number[], places: Place[]): void {
    const { rows = {}, fields } = this.shown ?? {};
    const above = Math.max(
      -1,
      ...Object.keys(rows)
        .map(Number)
        .filter((other) => other < position),
    );
    const draw = (className: string, row: number, isAbove: boolean) => {
      const elements = places
        .filter(({ field, verb }) => field === fields?.[row] && isAbove === (verb === "reads" && above >= 0))
        .map((place) => place.element);
      const cells = fields ? elements : isAbove ? [] : threads;
      outline(this.pane.firstElementChild, rows[row] ? [rows[row]] : [], className, cells);
    };
    draw(name, position, false);
    draw(`${name}-above`, above, true);
  }
}
