/** A costly part is computed by Python, which the page reaches through the view's ipywidgets menu. */
import { all, button } from "./dom";
import type { Memory } from "./memory";

export function wireAsking(root: HTMLElement, memory: Memory): void {
  for (const ask of all(root, "[data-ask]")) {
    const label = ask.dataset.ask ?? "";
    const control = button(label, () => {
      // A copy of this notebook may be open too, with the same views.
      const outputs = root.closest(".jp-OutputArea") ?? document;
      const menu = outputs.querySelector<HTMLSelectElement>(`.kl-menu-${root.dataset.view ?? ""} select`);
      const live = menu && !menu.disabled && !menu.closest(".jupyter-widgets-disconnected");
      ask.classList.add(live ? "kl-waiting" : "kl-offline");
      if (live) {
        memory.asked = true;
        menu.value = label;
        menu.dispatchEvent(new Event("change", { bubbles: true }));
      }
    });
    ask.prepend(control);
  }
}
