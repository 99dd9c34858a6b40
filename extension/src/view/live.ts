/** A live view. All that its reader chose is here, and goes with each request, so a copy is a view of its own. */
import { request, SAVE_EVENT } from "../requests";
import { Connection, GONE, hasNoKernel, type Model } from "./connection";
import { type Choices, Controls, type Offered, same } from "./controls";
import { all, make } from "./dom";
import { elementsOf } from "./enliven";
import { keepingFocus } from "./focus";
import type { Host } from "./host";
import { holderOf, mount } from "./mount";
import { tabKey } from "./tabs";

interface Sheet extends Offered {
  html: string;
  asked: string[];
}

interface Reader {
  choices: Choices;
  asked: string[];
  memory: Record<string, unknown>;
}

const PANEL = tabKey("Panels");
const PANELS = '[data-tabs="Panels"] > [data-tab]';

class LiveView implements Host {
  readonly live = true;
  readonly memory: Record<string, unknown>;
  readonly connection: Connection;
  private readonly view: HTMLElement;
  private readonly status = make("div", { class: "kl-status", role: "status" });
  private readonly controls: Controls;
  private page: HTMLElement = make("div");
  private shown: Sheet;
  private choices: Choices;
  private asked: string[];
  /** What to ask for when the answer that is on its way has come. */
  private queue: { part: string; panel: unknown }[] = [];
  private isWaiting = false;
  private problem = "";

  constructor(
    private readonly model: Model,
    element: HTMLElement,
  ) {
    const reader = structuredClone(model.get("reader")) as Partial<Reader>;
    this.shown = model.get("first") as Sheet;
    this.memory = reader.memory ?? {};
    this.choices = reader.choices ?? this.shown.choices;
    this.asked = reader.asked ?? this.shown.asked;
    this.connection = new Connection(model, element, this.showStatus);
    this.controls = new Controls(this.shown.menus, this.choose);
    this.view = mount(element.appendChild(make("div", { class: "kl-widget" })));
    this.view.append(this.page, this.status, this.controls.element);
    this.view.addEventListener("focusout", this.remember);
    window.addEventListener("beforeunload", this.leave);
    model.on("change:first", () => {
      if (same(this.choices, this.shown.choices)) {
        this.choices = (model.get("first") as Sheet).choices;
      }
      this.begin();
    });
    this.begin();
  }

  ask(part?: string): void {
    if (part) {
      this.asked = [...this.asked.filter((other) => other !== part), part];
      this.queue.push({ part, panel: this.panel?.dataset.tab });
    }
    if (!this.isWaiting) {
      void this.redraw();
    }
  }

  async fetch<T>(piece: string, args: object = {}): Promise<T> {
    try {
      return await this.connection.request<T>({ piece, arguments: args, choices: this.shown.choices });
    } catch (error) {
      this.problem = (error as Error).message;
      this.showStatus();
      throw error;
    }
  }

  elements(html: string): HTMLElement {
    return elementsOf(html, this);
  }

  private get panel(): HTMLElement | null {
    return this.page.querySelector(`${PANELS}:not([hidden])`);
  }

  /** The model holds the cell's own launch. Anything else that the reader had chosen is asked for again. */
  private begin(): void {
    const first = this.model.get("first") as Sheet;
    this.show(first, false);
    this.controls.show({ ...first, choices: this.choices });
    this.asked = [...new Set([...first.asked, ...this.asked])];
    this.ask();
  }

  private get isBehind(): boolean {
    const lacksPanel = Boolean(this.panel?.querySelector(".kl-later"));
    return lacksPanel || !same([this.choices, this.asked], [this.shown.choices, this.shown.asked]);
  }

  private readonly choose = (changes: Choices, panels: string[]): void => {
    this.choices = { ...this.choices, ...changes };
    if (panels.length && !panels.includes(this.panel?.dataset.tab ?? "")) {
      this.memory[PANEL] = panels[0];
    }
    this.ask();
  };

  private async redraw(): Promise<void> {
    this.isWaiting = true;
    this.problem = "";
    try {
      while (this.queue.length || this.isBehind) {
        const { choices, asked, shown } = this;
        const { part, panel } = this.queue.shift() ?? { part: null, panel: this.memory[PANEL] ?? null };
        const sheet = await this.connection.request<Sheet>({ choices, asked, panel, part });
        this.show(sheet, same(sheet.choices, shown.choices) && (part !== null || same(asked, shown.asked)));
        this.choices = choices === this.choices ? sheet.choices : this.choices;
        this.remember();
      }
    } catch (error) {
      this.problem = (error as Error).message;
      ({ choices: this.choices, asked: this.asked } = this.shown);
      this.queue = [];
    }
    this.isWaiting = false;
    this.controls.show(this.shown);
    this.showStatus();
  }

  /** An answer draws one panel. The others stay as they are, unless they may now be untrue. */
  private show(sheet: Sheet, keepOthers: boolean): void {
    // First, since the new elements may fetch as they are made.
    this.shown = sheet;
    const page = this.elements(sheet.html);
    const verdictOf = (of: HTMLElement) => of.querySelector(".kl-verdict")?.textContent;
    keepingFocus(this.view, () => {
      if (keepOthers && verdictOf(page) === verdictOf(this.page)) {
        const earlier = all(this.page, `${PANELS} > *`);
        all(page, `${PANELS} > *`).forEach((panel, index) => {
          if (panel.querySelector(".kl-later")) {
            panel.replaceWith(earlier[index] ?? panel);
          }
        });
      }
      this.page.replaceWith(page);
    });
    this.page = page;
  }

  private readonly showStatus = (): void => {
    const { isGone, activity } = this.connection;
    const problem = isGone ? GONE : this.problem === GONE ? "" : this.problem;
    this.status.textContent = activity || problem;
    // The styles repeat it where the reader is looking: beside the button, or in the empty panel.
    this.view.style.setProperty("--kl-status", JSON.stringify(activity || problem));
    this.status.classList.toggle("kl-problem", !activity);
    this.controls.element.disabled = isGone;
    this.view.setAttribute("aria-busy", String(this.isWaiting));
    this.page.classList.toggle("kl-stale", !same(this.choices, this.shown.choices));
  };

  /** A reload takes no focus away first. */
  readonly leave = (): void => {
    if (this.view.contains((this.view.getRootNode() as ShadowRoot).activeElement)) {
      this.remember();
    }
  };

  private readonly remember = (): void => {
    const reader: Reader = { choices: this.shown.choices, asked: this.shown.asked, memory: this.memory };
    if (!this.connection.isGone && !same(reader, this.model.get("reader"))) {
      this.model.set("reader", structuredClone(reader));
      this.model.save_changes();
    }
  };
}

export function live({ model, el }: { model: Model; el: HTMLElement }): (() => void) | undefined {
  // A widget's state may have been saved with the notebook. With no kernel, the saved report does better.
  if (hasNoKernel(model, el)) {
    return;
  }
  const view = new LiveView(model, el);
  const key = model.get("key") as string;
  let holder: HTMLElement | null = null;
  // It is in the page by the time that it has a size.
  const observer = new ResizeObserver(() => {
    holder ??= holderOf(el, key);
    holder?.style.setProperty(`--kl-${key}`, "none");
  });
  observer.observe(el);
  model.on("msg:custom", ({ saved }) => saved && request(el, SAVE_EVENT, saved));
  return () => {
    observer.disconnect();
    view.connection.close();
    window.removeEventListener("beforeunload", view.leave);
    holder?.style.removeProperty(`--kl-${key}`);
  };
}
