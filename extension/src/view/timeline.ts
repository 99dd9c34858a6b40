/** Stepping and playing through a block. Python draws each step, and this asks for those that are shown. */
import { ArrayCard, Cells } from "./cards";
import { button, make } from "./dom";
import { type Deed, deedText, exchangeOf, idleness, threadDeeds } from "./follow";
import type { Host } from "./host";
import { OverviewPane, type Pointed } from "./overview";
import { svgOf } from "./pictures";
import { UNSAVED } from "./pieces";
import { Stepper } from "./stepper";
import { type Step, Steps } from "./steps";
import { WARP, parseIndex, sizeOf, threadName, threadShape } from "./steps";
import { type Place, Tip } from "./tips";

/** What the reader has chosen. The thread is as it was typed. */
interface Memory {
  step?: number;
  thread?: string;
  warp?: number;
  /** The step and the thread that it last opened on, which hold in a block that the reader chooses. */
  opened?: { step: number; thread: string };
}

const MILLISECONDS_A_STEP = 1000;
const AHEAD = 3;
/** So few steps are all fetched, so that they are there when the kernel is busy or gone. */
const FEW_STEPS = 24;
const ABOUT_NUMBERS =
  "Cells have what the step writes, or else finds there, rounded. Point at one for its exact value.";
const count = (number: number) => number.toLocaleString("en");

class Timeline {
  private readonly steps: Steps;
  private readonly memory: Memory;
  private readonly title = make("div", { class: "kl-step-title", "aria-live": "polite" });
  private readonly stepper: Stepper;
  private readonly thread = make("input", { "aria-label": "Thread to follow" });
  private readonly warp = make("select", { "aria-label": "Warp" });
  private readonly warpLabel = make("label", {}, "Warp ", this.warp);
  private readonly play = button("Play", this.togglePlaying.bind(this), "Play or pause");
  private readonly deeds = make("div", { class: "kl-deeds" });
  private readonly shelf = make("div", { class: "kl-shelf" });
  private readonly legend = make("div", { class: "kl-caption" });
  private readonly body = make("div");
  private readonly tip: Tip;
  private readonly overview: OverviewPane;
  private readonly threads: Cells;
  private readonly cards: ArrayCard[];
  private position: number;
  private shown?: { position: number; step: Step };
  private timer?: number;
  private way = 1;
  private isFetching = false;
  /** What is asked for while an answer is awaited takes the place of that answer. */
  private readonly turns = { step: 0, follow: 0 };

  constructor(
    private readonly element: HTMLElement,
    host: Host,
  ) {
    const { layout } = (this.steps = new Steps(element, host));
    const [shape, hasShared] = [threadShape(layout), layout.fields.some((field) => field.shared)];
    this.memory = host.memory.timeline ??= {};
    if (layout.thread !== null) {
      this.memory.opened = { step: layout.step, thread: threadName(layout, layout.thread) };
    }
    this.position = Math.min(this.memory.step ?? this.memory.opened?.step ?? layout.step, layout.count - 1);
    this.stepper = new Stepper(layout.count, this.goTo.bind(this), this.play);
    this.tip = new Tip(this.steps, (position, threads, places) => {
      this.mark(
        "kl-pointed",
        position === this.position ? threads : [],
        position === this.position ? places : [],
      );
    });
    this.overview = new OverviewPane(this.steps, this.pointInOverview.bind(this));
    this.threads = new Cells(
      { name: "threads", shape, axes: [shape.length - 2, shape.length - 1] },
      (...pointed) => {
        this.pointAtThread(this.position, ...pointed);
      },
    );
    this.cards = layout.fields.map(
      (field, n) =>
        new ArrayCard(this.steps, n, field, hasShared ? field.shared : n < 3, (...pointed) => {
          this.tip.cell(this.position, n, ...pointed);
        }),
    );
    const follow = make(
      "div",
      { class: "kl-follow" },
      make("label", {}, "Follow thread ", this.thread),
      this.deeds,
    );
    this.shelf.append(this.threads.element, follow, ...this.cards.map((card) => card.element));
    this.body.append(...this.overview.elements, this.shelf, this.legend);
    element.replaceChildren(this.controls(), this.title, this.body, this.tip.element);
    // It has no width until its tab is open, and the windows of numbers depend on that.
    let width = 0;
    new ResizeObserver(() => {
      if (element.clientWidth && element.clientWidth !== width) {
        width = element.clientWidth;
        void this.draw();
      }
    }).observe(element);
  }

  private get followed(): number | null {
    return parseIndex(threadShape(this.steps.layout), this.thread.value, true);
  }

  private controls(): HTMLElement {
    const { layout } = this.steps;
    this.thread.placeholder =
      layout.block.length > 1 ? "x, y, z".slice(0, 3 * layout.block.length - 2) : "number";
    this.thread.value = this.memory.thread ?? this.memory.opened?.thread ?? "";
    this.thread.addEventListener("input", () => {
      this.follow(this.thread.value);
    });
    for (let warp = 0; warp * WARP < sizeOf(layout.block); warp++) {
      this.warp.append(make("option", {}, String(warp)));
    }
    this.warp.addEventListener("change", () => {
      this.memory.warp = this.warp.selectedIndex;
      void this.draw();
    });
    const back = button("Back to the fault", () => {
      this.follow(this.memory.opened?.thread ?? "");
      this.goTo(layout.step);
    });
    back.hidden = layout.thread === null;
    return make("div", { class: "kl-player" }, ...this.stepper.elements, this.warpLabel, back);
  }

  // Stepping

  private goTo(position: number, isPlaying = false): void {
    this.way = position < this.position ? -1 : 1;
    this.memory.step = this.position = Math.max(0, Math.min(this.steps.layout.count - 1, position));
    if (!isPlaying || position >= this.steps.layout.count - 1 || !this.element.isConnected) {
      clearInterval(this.timer);
      [this.timer, this.play.textContent] = [undefined, "Play"];
    }
    void this.draw();
  }

  private togglePlaying(): void {
    const advance = () => {
      this.goTo((this.position + 1) % this.steps.layout.count, true);
    };
    if (this.timer) {
      this.goTo(this.position);
    } else {
      [this.timer, this.play.textContent] = [setInterval(advance, MILLISECONDS_A_STEP), "Pause"];
      advance();
    }
  }

  /** One step is asked for at a time, so a slider that is dragged skips those that it has left. */
  private async draw(): Promise<void> {
    this.stepper.show(this.position);
    const { position } = this;
    this.element.ariaBusy = "true";
    const isHere = await this.steps.has(`step ${position}`);
    if (position !== this.position || (this.isFetching && !isHere)) {
      return;
    }
    if (!isHere) {
      this.isFetching = true;
      await this.steps.get("step", position);
      this.isFetching = false;
    }
    if (position !== this.position && (await this.steps.has(`step ${this.position}`))) {
      return this.draw();
    }
    await this.drawStep(position);
    this.element.ariaBusy = null;
    return position === this.position ? this.prefetch() : this.draw();
  }

  private async drawStep(position: number): Promise<void> {
    const { layout, host } = this.steps;
    const turn = ++this.turns.step;
    const step = (await this.steps.has(`step ${position}`))
      ? await this.steps.get<Step>("step", position)
      : undefined;
    this.body.hidden = !step;
    this.shown = step && { position, step };
    this.tip.element.textContent = "";
    if (!step) {
      this.title.textContent = `Step ${count(position + 1)} of ${count(layout.count)} ${host.live ? "could not be fetched" : `is ${UNSAVED}`}.`;
      return;
    }
    this.warpLabel.hidden = step.warp === undefined || this.warp.length < 2;
    this.warp.selectedIndex = this.warpOf(step);
    const overview = this.overview.draw(position, step, this.warpOf(step), "step" in this.memory);
    this.threads.draw(step.threads, layout.block.length > 1 ? "x across, y down" : "a warp to a row");
    const deeds = this.drawDeeds();
    // Where a step must be simulated again, its windows do not wait for that.
    const own = step.omits ? [] : await deeds;
    if (turn !== this.turns.step) {
      return;
    }
    await Promise.all(
      this.cards.flatMap((card, field) => {
        const drawn = step.cards.find((other) => other.field === field);
        const focus = own.find((deed) => deed.field === field)?.element;
        card.element.hidden = !drawn;
        return drawn ? [card.show(position, drawn, focus ?? drawn.focus)] : [];
      }),
    );
    if (turn !== this.turns.step) {
      return;
    }
    this.legend.replaceChildren(svgOf(step.legend, "Legend"), `${ABOUT_NUMBERS} ${step.remarks}`);
    this.title.textContent = step.title;
    void Promise.all([deeds, overview]).then(([own]) => {
      if (this.shown?.position === position) {
        this.mark("kl-followed", this.followed === null ? [] : [this.followed], own);
      }
    });
  }

  /** A message costs more than a step does, so steps are asked for several at a time. */
  private async prefetch(): Promise<void> {
    const { steps, followed, position, way } = this;
    const isThere = (near: number) => near >= 0 && near < steps.layout.count;
    const far = Math.floor((position + way * AHEAD) / AHEAD) * AHEAD;
    const own = position - (position % AHEAD);
    const wanted = [own, far].flatMap((first) => Array.from({ length: AHEAD }, (_, n) => first + n));
    await steps.request(wanted.filter(isThere).map((near) => `step ${near}`));
    const step = isThere(position + way) && (await steps.get<Step>("step", position + way));
    if (step) {
      void steps.overview(step, this.warpOf(step));
      if (followed !== null && !step.events && !step.omits) {
        void steps.get("thread", position + way, followed, 0);
      }
    }
    const rest = steps.layout.count <= FEW_STEPS ? steps.layout.count : 0;
    for (let other = 0; other < rest && position === this.position && this.element.isConnected; other++) {
      const fetched = await steps.get<Step>("step", other);
      if (!fetched) {
        return;
      }
      await steps.overview(fetched, this.warpOf(fetched));
    }
  }

  private warpOf(step: Step): number {
    const { followed, memory, warp } = this;
    const chosen = memory.warp ?? (followed === null ? Infinity : Math.floor(followed / WARP));
    return chosen < warp.length ? chosen : (step.warp ?? 0);
  }

  // Following

  private follow(text: string): void {
    this.memory.thread = this.thread.value = text;
    delete this.memory.warp;
    void this.draw();
  }

  private async drawDeeds(page = 0): Promise<Deed[]> {
    const { steps, followed, shown } = this;
    const turn = ++this.turns.follow;
    const isWrong = followed === null && this.thread.value.trim() !== "";
    this.thread.ariaInvalid = String(isWrong);
    if (followed === null || !shown) {
      const block = steps.layout.block.join(" × ");
      this.deeds.textContent = isWrong
        ? `There is no thread ${this.thread.value} in this block of ${block}.`
        : "Type a thread or click one, to see what it reads and writes.";
      this.mark("kl-followed", [], []);
      return [];
    }
    const { position, step } = shown;
    if (step.omits) {
      this.deeds.textContent = "Simulating this step again…";
    }
    const found = await threadDeeds(steps, position, step, followed, page);
    const exchange = await exchangeOf(steps, position, step, followed);
    const { deeds = [], total = 0 } = found ?? {};
    if (turn === this.turns.follow) {
      const first = page * steps.layout.deeds;
      const last = Math.ceil(total / steps.layout.deeds) - 1;
      const lines = deeds.map((deed) => make("li", {}, make("i", {}, `line ${deed.line} `), deedText(deed)));
      const list = make("ol", { class: "kl-scroll", start: String(first + 1) }, ...lines);
      const turner = (name: string, to: number) =>
        button(name, () => void this.turnTo(to, name), `${name} accesses`);
      const turners = [
        turner("First", 0),
        turner("Earlier", page - 1),
        turner("Later", page + 1),
        turner("Last", last),
      ];
      const range = last > 0 ? `${count(first + 1)} to ${count(first + deeds.length)} of ` : "";
      const summary = `Thread ${threadName(steps.layout, followed)}, in order: ${range}${count(total)} access${total > 1 ? "es" : ""} `;
      const offered = turners.slice(page ? 0 : 2, page < last ? 4 : 2);
      this.deeds.replaceChildren(
        ...(total ? [summary, ...offered, list] : [exchange ?? idleness(steps, step, followed, found)]),
      );
      this.mark("kl-followed", [followed], deeds);
    }
    return deeds;
  }

  private async turnTo(page: number, name: string): Promise<void> {
    this.thread.focus();
    await this.drawDeeds(page);
    this.deeds.querySelector<HTMLElement>(`[aria-label^="${name}"]`)?.focus();
  }

  private mark(name: string, threads: number[], deeds: Place[]): void {
    this.threads.mark(name, threads);
    this.cards.forEach((card, field) => {
      card.mark(
        name,
        deeds.filter((deed) => deed.field === field).map((deed) => deed.element),
      );
    });
    this.overview.mark(name, this.position, threads, deeds);
  }

  private pointInOverview({ position, field, cell, at, isClick }: Pointed): void {
    if (isClick && !Number.isNaN(position)) {
      this.goTo(position);
    }
    if (field === undefined) {
      this.pointAtThread(position, cell, at, isClick);
    } else {
      this.tip.cell(position, field, cell, at, false);
    }
  }

  private pointAtThread(position: number, thread: number | null, at: DOMRect, isChosen: boolean): void {
    const { layout } = this.steps;
    const isThere = thread !== null && thread < sizeOf(layout.block);
    if (isThere && isChosen) {
      this.follow(threadName(layout, thread));
    }
    this.tip.thread(position, isThere && !isChosen ? thread : null, at);
  }
}

export function wire(element: HTMLElement, host: Host): void {
  new Timeline(element, host);
}
