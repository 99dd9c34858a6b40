/** The menus under a live view. They show the answer that drew the view, so the two cannot disagree. */
import { make } from "./dom";

export type Choices = Record<string, unknown>;

interface Menu {
  name: string;
  label: string;
  options: [string, unknown][];
  panels: string[];
  resets: Choices;
}

/** As notebook/controls.py describes them. */
export interface Offered {
  choices: Choices;
  menus: Menu[];
  blocks: number;
  traced: number | null;
}

export const same = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b);

export class Controls {
  readonly element = make("fieldset", { class: "kl-controls", "aria-label": "Controls" });
  private readonly menus: [Menu, HTMLSelectElement][];
  private readonly block = make("input", { type: "number", min: "0", placeholder: "auto" });

  constructor(menus: Menu[], choose: (changes: Choices, panels: string[]) => void) {
    this.menus = menus.map((menu) => {
      const options = menu.options.map(([label]) => make("option", {}, label));
      const select = make("select", { "aria-label": menu.label }, ...options);
      select.addEventListener("change", () => {
        choose({ ...menu.resets, [menu.name]: menu.options[select.selectedIndex]?.[1] }, menu.panels);
      });
      this.element.append(make("label", {}, menu.label, select));
      return [menu, select];
    });
    this.block.addEventListener("change", () => {
      choose({ block: this.block.value ? Math.floor(this.block.valueAsNumber) : null }, ["timeline"]);
    });
    this.element.append(make("label", {}, "Trace block", this.block));
  }

  show({ choices, blocks, traced }: Offered): void {
    for (const [menu, select] of this.menus) {
      select.selectedIndex = menu.options.findIndex(([, value]) => same(value, choices[menu.name]));
    }
    this.block.max = String(blocks - 1);
    this.block.value = String(traced ?? "");
  }
}
