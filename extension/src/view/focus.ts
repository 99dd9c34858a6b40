import { all } from "./dom";

const CONTROLS = "button, input, select, [tabindex]";

const nameOf = (element: HTMLElement): string =>
  `${element.tagName} ${element.dataset.for ?? element.getAttribute("aria-label") ?? element.textContent}`;

/** A redraw takes away what had the focus, and the next key would go to the notebook. Its successor gets it. */
export function keepingFocus(view: HTMLElement, redraw: () => void): void {
  const root = view.getRootNode() as ShadowRoot;
  const focused = root.activeElement as HTMLElement | null;
  redraw();
  if (focused && root.activeElement !== focused) {
    const visible = all(view, CONTROLS).filter((control) => control.checkVisibility());
    const successor =
      visible.find((control) => nameOf(control) === nameOf(focused)) ??
      view.querySelector<HTMLElement>('[aria-selected="true"]');
    successor?.focus({ preventScroll: true });
  }
}
