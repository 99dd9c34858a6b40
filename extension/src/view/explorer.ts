/** Under the pictures of a large output: any element's exact value and its plane, by index or by a click. */
import { button, make } from "./dom";
import type { Host } from "./host";

type Described = [name: string, position: number, shape: number[], start: number[]];

/** As drawing/picture.py describes it. */
interface Region {
  rectangle: [number, number, number, number];
  where: (number | null)[];
  down: number | null;
  across: number;
}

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

  function show(): void {
    const index = inputs.map((input) => {
      input.valueAsNumber = Math.max(0, Math.min(Number(input.max), Math.floor(input.valueAsNumber) || 0));
      return input.valueAsNumber;
    });
    const turn = ++asked;
    host.memory[memory] = index;
    host.fetch<string>("element", { position, index }).then(
      (html) => {
        if (turn === asked) {
          answer.replaceChildren(host.elements(html));
        }
      },
      () => undefined,
    );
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
        show();
      }
    }
  }

  const hint = make("span", { class: "kl-caption" }, "or click the picture");
  const row = make(
    "div",
    { class: "kl-element" },
    make("code", {}, `${name}[`),
    ...inputs,
    make("code", {}, "]"),
  );
  row.append(button("Show", show, `Show this element of ${name}`), hint);
  row.addEventListener("change", show);
  root.addEventListener("click", pick);
  root.append(row, answer);
  if (remembered) {
    show();
  }
}
