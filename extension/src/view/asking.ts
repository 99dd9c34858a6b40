/** The button for a costly part, which Python computes. */
import { button } from "./dom";
import type { Host } from "./host";

export function wireAsking(ask: HTMLElement, host: Host): void {
  const { ask: label = "", part } = ask.dataset;
  const control = button(label, () => {
    if (host.live) {
      host.ask(part);
    } else {
      ask.lastElementChild?.replaceChildren("This is the saved report. Run the cell, then ask.");
      ask.classList.add("kl-offline");
    }
  });
  ask.firstElementChild?.replaceWith(control);
}
