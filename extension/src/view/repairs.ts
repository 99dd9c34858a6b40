/** A repair's buttons. Only an editor can change a cell, so Apply asks the JupyterLab extension to. */
import { type Edit, EDIT_EVENT, type EditRequest, request } from "../requests";
import { button, copyButton, make } from "./dom";
import type { Host } from "./host";

export function wireOffer(offer: HTMLElement, { memory }: Host): void {
  const { text, edits } = JSON.parse(offer.dataset.offer ?? "") as { text: string; edits: Edit[] };
  const outcome = make("span", { role: "status" });
  const label = () => (memory.applied === text ? "Undo" : "Apply");

  const apply = button(label(), () => {
    const isUndo = memory.applied === text;
    const asked = isUndo ? edits.map(([before, after, cell]): Edit => [after, before, cell]) : edits;
    const { done } = request<EditRequest>(offer, EDIT_EVENT, { edits: asked });
    if (!done) {
      outcome.textContent = "The source was not found as it was checked, so nothing was changed.";
      return;
    }
    memory.applied = isUndo ? null : text;
    apply.textContent = label();
    const applied = done.length
      ? `Applied to cell ${done.join(", ")}. Run that cell and then this one, to check it.`
      : "Applied. Run the cell again to check it.";
    outcome.textContent = isUndo ? "Undone." : applied;
  });
  apply.classList.add("kl-apply");
  offer.append(
    ...(edits.length ? [apply] : []),
    copyButton(() => text, "Copy the repaired text"),
    outcome,
  );
}
