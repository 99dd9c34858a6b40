/** Makes tabs, tables, pictures and buttons of HTML that had to pass through any sanitiser. */
import { explainAbsence, wireAsking } from "./asking";
import { all, make } from "./dom";
import type { Host } from "./host";
import { inlinePictures } from "./pictures";
import { wireOffer } from "./repairs";
import { wireTabs } from "./tabs";

type Wire = (element: HTMLElement, host: Host) => void;

/** For the elements of each selector. The whole script adds those that a first screen does not need. */
export const wiring = new Map<string, Wire>();

function makeTable(block: HTMLElement): void {
  const table = make("table");
  for (const row of all(block, ":scope > pre > span")) {
    const isHead = row.classList.contains("kl-head");
    const retagged = (tag: "tr" | "th" | "td", from: Element, children: Iterable<Node>) =>
      make(tag, Object.fromEntries(Array.from(from.attributes, (a) => [a.name, a.value])), ...children);
    const cells = Array.from(row.children, (cell) => retagged(isHead ? "th" : "td", cell, cell.childNodes));
    table.append(retagged("tr", row, cells));
  }
  block.firstElementChild?.replaceWith(make("div", { class: "kl-scroll" }, table));
}

function makeFold(fold: HTMLElement): void {
  const [title = "", ...rest] = Array.from(fold.children);
  fold.replaceWith(make("details", {}, make("summary", {}, title), ...rest));
}

function makeLink(place: HTMLElement): void {
  place.tabIndex = 0;
  place.setAttribute("role", "link");
  place.addEventListener("keydown", (event) => {
    if (event.key === "Enter") {
      event.preventDefault();
      place.click();
    }
  });
}

export function enliven(root: HTMLElement, host: Host): HTMLElement {
  const each = (selector: string, wire: Wire) => {
    for (const element of all(root, selector)) {
      wire(element, host);
    }
  };
  inlinePictures(root);
  each('[style]:not([style^="--"], svg, svg *)', (element) => {
    element.removeAttribute("style");
  });
  each(".kl-table", makeTable);
  each(".kl-fold", makeFold);
  each(".kl-place", makeLink);
  each("[data-ask]", wireAsking);
  each(".kl-later", explainAbsence);
  each("[data-offer]", wireOffer);
  for (const [selector, wire] of wiring) {
    each(selector, wire);
  }
  each("[data-tabs]", wireTabs);
  return root;
}

export function elementsOf(html: string, host: Host): HTMLElement {
  const root = make("div");
  root.innerHTML = html;
  return enliven(root, host);
}
