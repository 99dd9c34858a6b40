/** Stepping through one thread, line by line. Python says what each step holds, a page at a time. */
import { Across, type Frames } from "./across";
import { all, button, make, reveal } from "./dom";
import { keepingFocus } from "./focus";
import type { Host } from "./host";
import { Pieces, UNSAVED } from "./pieces";
import { Stepper } from "./stepper";
import { parseIndex, sizeOf, threadName, threadShape } from "./steps";

type Thread = [block: number, rank: number];
type Place = [source: number, line: number];
/** As stepping/thread.py makes them. `was` is null if the step left the variable alone. */
type Row = [name: string, value: string | null, kind: string, was: string | null, parts: string[]];
type Step = [places: Place[], where: string, code: string, fault: string, rows: Row[]];

interface Layout {
  grid: number[];
  block: number[];
  thread: Thread;
  count: number;
  step: number;
  variable: string;
  /** The steps in a page of steps, and in a page of one variable's frames. */
  page: number;
  frames: number;
  faults: number[];
  /** Of the picture of the block. */
  columns: number;
  /** For each source, the line in each of its rows. */
  lines: number[][];
}

interface Memory {
  thread?: Thread;
  step?: number;
  /** Where the thread opened, which counts until the reader steps. */
  opened?: number;
  variable?: string;
}

/** How far a search for a line goes, in pages. */
const FARTHEST = 32;
const HINT =
  "← and → step. ↑ and ↓ go to the last and the next time at this line, and so does a click on a line.";
const count = (number: number) => number.toLocaleString("en");
const memoryOf = (host: Host): Memory => (host.memory.debug ??= {});
const layoutOf = (element: HTMLElement) => JSON.parse(element.dataset.layout ?? "") as Layout;

class Debugger {
  private readonly layout: Layout;
  private readonly memory: Memory;
  private readonly pieces: Pieces;
  private readonly stepper: Stepper;
  private readonly across: Across;
  private readonly sources: HTMLElement;
  private readonly rows: HTMLElement[][];
  private readonly title = make("div", { class: "kl-step-title", "aria-live": "polite" });
  private readonly variables = make("div", { class: "kl-variables kl-scroll" });
  private readonly part = make("select", { "aria-label": "Variable across the block" });
  private readonly absence = make("span", { class: "kl-caption" });
  private position: number;
  private isDrawing = false;

  constructor(
    private readonly element: HTMLElement,
    private readonly host: Host,
  ) {
    const layout = (this.layout = layoutOf(element));
    const memory = (this.memory = memoryOf(host));
    const [block, rank] = memory.thread ?? layout.thread;
    const isOwn = block === layout.thread[0] && rank === layout.thread[1];
    if (!isOwn && host.live && block < sizeOf(layout.grid) && rank < sizeOf(layout.block)) {
      void replace(element, host, { thread: [block, rank] }, memory.step ?? memory.opened);
    } else {
      [memory.thread, memory.step] = [layout.thread, isOwn ? memory.step : undefined];
      memory.opened = layout.step;
    }
    memory.variable ??= layout.variable;
    this.position = Math.min(memory.step ?? layout.step, layout.count - 1);
    this.pieces = new Pieces(element.dataset.pieces ?? "", host, "steps", { thread: layout.thread });
    this.stepper = new Stepper(layout.count, this.goTo.bind(this));
    const follow = (other: number) => {
      this.choose([layout.thread[0], other]);
    };
    this.across = new Across(layout.block, layout.columns, layout.thread[1], host.live ? follow : undefined);
    this.sources = element.querySelector(".kl-sources") ?? make("div");
    this.rows = all(this.sources, ".kl-code").map((code) => all(code, ":scope > span"));
    const notes = element.querySelector(".kl-notes") ?? "";
    const lower = make("div", { class: "kl-across" }, make("label", {}, "Across the block ", this.part));
    lower.append(this.absence, this.across.element);
    const panes = make("div", { class: "kl-two" }, this.sources, this.variables);
    const hint = make("div", { class: "kl-caption" }, HINT);
    element.replaceChildren(
      notes,
      this.controls(),
      this.title,
      ...(layout.count ? [panes, hint, lower] : []),
    );
    this.listen();
    // It has no size until its tab is open, and a line cannot be scrolled to before that.
    const observer = new ResizeObserver(() => {
      if (element.clientWidth) {
        observer.disconnect();
        void this.draw();
      }
    });
    observer.observe(element);
  }

  private get unavailable(): string {
    return this.host.live ? "out of reach" : UNSAVED;
  }

  private controls(): HTMLElement {
    const { layout } = this;
    const fields = [layout.grid, layout.block].map((block, n) => {
      const name = n ? "Thread" : "Block";
      const input = make("input", { "aria-label": `${name} to step through` });
      input.value = threadName({ block }, layout.thread[n] ?? 0).replace(/[()]/g, "");
      input.disabled = !this.host.live;
      input.title = this.host.live ? "" : "Only this thread was saved. Run the cell to choose another.";
      input.addEventListener("change", () => {
        const chosen = parseIndex(threadShape({ block }), input.value, true);
        input.ariaInvalid = String(chosen === null);
        if (chosen !== null) {
          this.choose(n ? [layout.thread[0], chosen] : [chosen, layout.thread[1]]);
        }
      });
      return make(
        "label",
        {},
        `${name} `,
        input,
        make("span", { class: "kl-muted" }, ` of ${block.join(" × ")}`),
      );
    });
    const fault = button("Next fault", () => {
      this.goTo(layout.faults.find((step) => step > this.position) ?? layout.faults[0] ?? 0);
    });
    fault.hidden = !layout.faults.length;
    const steps = layout.count ? [make("div", { class: "kl-player" }, ...this.stepper.elements, fault)] : [];
    return make("div", { class: "kl-player kl-whose" }, ...fields, ...steps);
  }

  private listen(): void {
    this.sources.tabIndex = 0;
    this.sources.setAttribute("role", "group");
    this.sources.ariaLabel = "Source";
    for (const control of [this.sources, ...this.stepper.elements.slice(0, -2)]) {
      control.addEventListener("keydown", (event) => {
        const way = { ArrowUp: -1, ArrowDown: 1 }[event.key];
        if (way) {
          event.preventDefault();
          void this.step(this.position).then((step) => step?.[0][0] && this.seek(step[0][0], [way]));
        }
      });
    }
    this.sources.addEventListener("keydown", this.stepper.press);
    this.variables.addEventListener("keydown", this.stepper.press);
    this.rows.forEach((rows, source) => {
      rows.forEach((row, n) => {
        row.addEventListener(
          "click",
          () => void this.seek([source, this.layout.lines[source]?.[n] ?? 0], [1, -1]),
        );
      });
    });
    this.part.addEventListener("change", () => {
      this.pick(this.part.value);
    });
  }

  /** The other thread opens at the same place, if it comes there. */
  private choose(thread: Thread): void {
    void replace(this.element, this.host, { thread, beside: [...this.layout.thread, this.position] });
  }

  private pick(variable: string): void {
    this.memory.variable = variable;
    void this.draw();
  }

  private goTo(position: number): void {
    this.memory.step = this.position = Math.max(0, Math.min(this.layout.count - 1, position));
    void this.draw();
  }

  private async step(position: number): Promise<Step | undefined> {
    const { page } = this.layout;
    return (await this.pieces.get<Step[]>("steps", Math.floor(position / page)))?.[position % page];
  }

  /** The nearest step at a line, in the first of these directions that has one. */
  private async seek([source, line]: Place, ways: number[]): Promise<void> {
    const { position, layout } = this;
    for (const way of ways) {
      for (let at = position + way; at >= 0 && at < layout.count; at += way) {
        const place = Math.abs(at - position) > FARTHEST * layout.page ? null : (await this.step(at))?.[0][0];
        if (!place || position !== this.position) {
          break;
        }
        if (place[0] === source && place[1] === line) {
          this.goTo(at);
          return;
        }
      }
    }
  }

  /** One piece is asked for at a time, so a slider that is dragged skips the steps that it has left. */
  private async draw(): Promise<void> {
    this.stepper.show(this.position);
    if (!this.layout.count) {
      this.title.textContent = "This thread finishes no statement.";
    }
    if (this.isDrawing || !this.layout.count) {
      return;
    }
    const [position, variable] = [this.position, this.memory.variable ?? ""];
    const isCurrent = () => position === this.position && variable === this.memory.variable;
    [this.isDrawing, this.element.ariaBusy] = [true, "true"];
    const step = await this.step(position);
    this.showStep(position, step);
    const isThere = step?.[4].some(([name, , , , parts]) => parts.some((part) => name + part === variable));
    const page = Math.floor(position / this.layout.frames);
    if (isCurrent()) {
      this.across.element.ariaBusy = "true";
      const frames = isThere ? await this.pieces.get<Frames>("across", variable, page) : undefined;
      if (frames) {
        this.across.show(variable, frames, position % this.layout.frames);
      }
      const why = isThere ? this.unavailable : "not in scope here";
      this.absence.textContent = frames || !variable || !step ? "" : `It is ${why}.`;
      [this.across.element.hidden, this.across.element.ariaBusy] = [!frames, null];
    }
    [this.isDrawing, this.element.ariaBusy] = [false, null];
    if (!isCurrent()) {
      await this.draw();
    }
  }

  private showStep(position: number, step: Step | undefined): void {
    const [places, where, code, fault, rows] = step ?? [[], "", "", "", []];
    const heading = `Step ${count(position + 1)} of ${count(this.layout.count)}`;
    const details = step ? ` · after ${where} ` : ` is ${this.unavailable}.`;
    this.title.replaceChildren(heading, make("span", {}, details), make("code", {}, code));
    // At every step, so that nothing moves.
    if (this.layout.faults.length) {
      this.title.append(make("div", { class: "kl-fault" }, fault && `✕ ${fault.replaceAll("`", "")}`));
    }
    for (const row of all(this.sources, ".kl-now, .kl-caller")) {
      row.classList.remove("kl-now", "kl-caller");
      row.ariaCurrent = null;
    }
    places.forEach(([source, line], depth) => {
      const row = this.rows[source]?.[this.layout.lines[source]?.indexOf(line) ?? -1];
      row?.classList.add(depth ? "kl-caller" : "kl-now");
      if (row && !depth) {
        row.ariaCurrent = "step";
        reveal(this.sources, row);
      }
    });
    this.showVariables(rows);
  }

  private showVariables(rows: Row[]): void {
    const chosen = this.memory.variable ?? "";
    const lines = rows.map(([name, value, kind, was, parts]) => {
      const isChosen = parts.some((part) => name + part === chosen);
      const pick = button(name, () => {
        this.pick(isChosen ? "" : name + (parts[0] ?? ""));
      });
      [pick.className, pick.disabled, pick.ariaPressed] = ["kl-name", !parts.length, String(isChosen)];
      const earlier = was ? [make("span", { class: "kl-muted" }, `${was} → `)] : [];
      const now =
        value === null ? make("i", {}, "not assigned yet") : make("span", { class: "kl-value" }, value);
      return make(
        "tr",
        was === null ? {} : { class: "kl-changed" },
        make("td", was === null ? {} : { "aria-label": "changed" }, was === null ? "" : "●"),
        make("td", {}, pick),
        make("td", {}, ...earlier, now),
        make("td", { class: "kl-muted" }, kind),
      );
    });
    const view = this.element.closest<HTMLElement>(".kl-view") ?? this.element;
    const hadFocus = this.variables.matches(":focus-within");
    keepingFocus(view, () => {
      this.variables.replaceChildren(make("table", { "aria-label": "Variables" }, ...lines));
    });
    if (hadFocus && !this.variables.matches(":focus-within")) {
      this.sources.focus({ preventScroll: true });
    }
    const changed = all(this.variables, ".kl-changed").at(-1);
    if (changed) {
      reveal(this.variables, changed);
    }
    const names = rows.flatMap(([name, , , , parts]) => parts.map((part) => name + part));
    const options = [...new Set(["", ...names, chosen])];
    this.part.replaceChildren(
      ...options.map((value) => make("option", { value }, value || "pick a variable")),
    );
    this.part.value = chosen;
  }
}

/** Puts the panel of another thread in the place of an element. With no `step`, Python chooses one. */
async function replace(element: HTMLElement, host: Host, args: object, step?: number): Promise<boolean> {
  const memory = memoryOf(host);
  element.ariaBusy = "true";
  const html = await host.fetch<string>("thread", args).catch(() => null);
  const view = element.closest<HTMLElement>(".kl-view");
  element.ariaBusy = null;
  if (html === null || !view) {
    return false;
  }
  [memory.thread, memory.step] = [undefined, step];
  keepingFocus(view, () => {
    element.replaceWith(...host.elements(html).children);
  });
  return true;
}

export function wireDebugger(element: HTMLElement, host: Host): void {
  new Debugger(element, host);
}

/** Buttons that lead from the writers of an element to their steps. */
export function wireJumps(element: HTMLElement, host: Host): void {
  const [threads, writes] = JSON.parse(element.dataset.jumps ?? "") as [[string, Thread][], number[]];
  const note = make("span");
  async function jump(thread: Thread): Promise<void> {
    const view = element.closest(".kl-view");
    const panel = view?.querySelector<HTMLElement>('[data-tab="debug"] > * > *');
    const isSaved = () =>
      Boolean(panel?.dataset.layout) && panel && String(layoutOf(panel).thread) === String(thread);
    if (panel && (host.live ? await replace(panel, host, { thread, writes }) : isSaved())) {
      view?.querySelector<HTMLElement>('[role="tab"][data-for="debug"]')?.click();
      view?.querySelector<HTMLElement>(".kl-sources")?.focus();
    } else if (!host.live) {
      element.classList.add("kl-offline");
      const flag = make("code", {}, `--thread "${String(thread[1])} of ${String(thread[0])}"`);
      note.replaceChildren("This is the saved report. Run the cell with ", flag, " to get this.");
    }
  }
  element.append(
    ...threads.map(([name, thread]) => button(`Step through ${name}`, () => void jump(thread))),
    note,
  );
}
