/** What stands in for a part that Python has yet to compute. */
import { button, make } from "./dom";
import type { Host } from "./host";

export function wireAsking(ask: HTMLElement, host: Host): void {
  const { ask: label = "", part, why = "" } = ask.dataset;
  const note = make("span", {}, why);
  const control = button(label, () => {
    ask.classList.add(host.live ? "kl-asked" : "kl-offline");
    if (host.live) {
      host.ask(part);
    } else {
      const flag = make("code", {}, `--show ${part ?? ""}`);
      note.replaceChildren("This is the saved report. Run the cell with ", flag, " to get this.");
    }
  });
  ask.append(control, note);
}

export function explainAbsence(later: HTMLElement, host: Host): void {
  if (!host.live) {
    const flag = make("code", {}, `--show ${later.dataset.panel ?? ""}`);
    later.append("This panel was not saved. Run the cell, and open it or add ", flag, ".");
  }
}
