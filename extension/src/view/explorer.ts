/** Under an output: any element's exact value, its plane and its origin, by index or by a click. */
import { all, button, make } from "./dom";
import { keepingFocus } from "./focus";
import type { Host } from "./host";
import { indexOf, strideOf } from "./steps";

type Described = [name: string, position: number, shape: number[], start: number[]];

/** As drawing/picture.py describes it. */
interface Region {
  rectangle: [number, number, number, number];
  where: (number | null)[];
  down: number | null;
  across: number;
}

type Chosen = [position: number, flat: number];

const CHOICE = "kl-choice";

export function wireExplorer(root: HTMLElement, host: Host): void {
  if (!host.live) {
    return;
  }
  const [name, position, shape, start] = JSON.parse(root.dataset.explorer ?? "") as Described;
  const memory = `element of ${name}`;
  const remembered = host.memory[memory] as number[] | undefined;
  const inputs = shape.map((extent, axis) =>
    make("input", {
      type: "number",
      min: "0",
      max: String(extent - 1),
      value: String((remembered ?? start)[axis] ?? 0),
      "aria-label": `Index of ${name} on axis ${axis}`,
    }),
  );
  const answer = make("div", { "aria-live": "polite" });
  let asked = 0;

  const place = () => root.querySelector<HTMLElement>(".kl-origin") ?? make("div");

  async function show(withOrigin = true): Promise<void> {
    const index = inputs.map((input) => {
      input.valueAsNumber = Math.max(0, Math.min(Number(input.max), Math.floor(input.valueAsNumber) || 0));
      return input.valueAsNumber;
    });
    const turn = ++asked;
    host.memory[memory] = index;
    const html = await host.fetch<string>("element", { position, index }).catch(() => null);
    if (html !== null && turn === asked) {
      answer.replaceChildren(host.elements(html));
      if (withOrigin) {
        await trace([position, index.reduce((flat, n, axis) => flat + n * strideOf(shape, axis), 0)]);
      }
    }
  }

  /** A page has one origin at a time, and that is the one which is saved. */
  async function trace(element: Chosen): Promise<void> {
    host.memory.origin = element;
    place().ariaBusy = "true";
    const html = await host.fetch<string>("origin", { element }).catch(() => "");
    const view = root.closest<HTMLElement>(".kl-view");
    if (view && host.memory.origin === element) {
      keepingFocus(view, () => {
        for (const other of all(view, ".kl-origin")) {
          other.replaceChildren();
          other.ariaBusy = null;
        }
        place().append(...all(host.elements(html), ".kl-origin > *"));
      });
    }
  }

  function point(flat: number): void {
    indexOf(shape, flat).forEach((n, axis) => inputs[axis] && (inputs[axis].valueAsNumber = n));
  }

  function pick(event: MouseEvent): void {
    const svg = (event.target as Element).closest("svg");
    const regions = svg?.closest<HTMLElement>("[data-regions]")?.dataset.regions ?? "[]";
    const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg?.getScreenCTM()?.inverse());
    for (const { rectangle, where, down, across } of JSON.parse(regions) as Region[]) {
      const [x, y] = [(point.x - rectangle[0]) / rectangle[2], (point.y - rectangle[1]) / rectangle[3]];
      if (Math.min(x, y) >= 0 && Math.max(x, y) < 1) {
        inputs.forEach((input, axis) => {
          const share = axis === across ? x : axis === down ? y : null;
          input.valueAsNumber =
            share === null ? (where[axis] ?? input.valueAsNumber) : Math.floor(share * (shape[axis] ?? 0));
        });
        void show();
      }
    }
  }

  const hint = make("span", { class: "kl-caption" }, "or click an element, to see where it came from");
  const row = make(
    "div",
    { class: "kl-element" },
    make("code", {}, `${name}[`),
    ...inputs,
    make("code", {}, "]"),
  );
  row.append(
    button("Show", () => void show(), `Show this element of ${name}`),
    hint,
  );
  row.addEventListener("change", () => void show());
  root.addEventListener("click", pick);
  root.addEventListener(CHOICE, (event) => {
    point((event as CustomEvent<number>).detail);
    void show().then(() => {
      place().scrollIntoView({ block: "nearest", behavior: "smooth" });
    });
  });
  place().before(row, answer);
  const drawn = JSON.parse(place().dataset.origin ?? "null") as Chosen | null;
  const wanted = (host.memory.origin as Chosen | undefined) ?? drawn;
  if (remembered) {
    void show(false);
  } else if (drawn) {
    point(drawn[1]);
  }
  if (String(wanted) !== String(drawn)) {
    place().replaceChildren();
    if (wanted?.[0] === position) {
      void trace(wanted);
    }
  }
}

/** A cell of a table that stands for an element. Those of an output's own table are reached by index too. */
export function wireElement(cell: HTMLElement): void {
  const [position, flat] = JSON.parse(cell.dataset.element ?? "") as Chosen;
  const choose = () => {
    const explorers = all(cell.closest(".kl-view") ?? cell, "[data-explorer]");
    const own = explorers.find(
      ({ dataset }) => (JSON.parse(dataset.explorer ?? "") as Described)[1] === position,
    );
    own?.dispatchEvent(new CustomEvent(CHOICE, { detail: flat }));
  };
  cell.addEventListener("click", choose);
  if (cell.classList.contains("kl-text")) {
    const name = cell.textContent;
    const link = button(name, () => undefined, `Where did ${name} come from?`);
    link.className = "kl-name";
    cell.replaceChildren(link);
    const ask = make("td", { class: "kl-caption" }, "Where did this come from?");
    ask.addEventListener("click", choose);
    cell.parentElement?.append(ask);
  }
}
