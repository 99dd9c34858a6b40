/** A repair's buttons. Only an editor can change a cell, so Apply asks the JupyterLab extension to. */
import { type Edit, EDIT_EVENT, EDIT_VERSION, type EditRequest } from "../edits";
import { button, copyButton, make } from "./dom";

export function wireOffer(offer: HTMLElement): void {
  const { text, edits } = JSON.parse(offer.dataset.offer ?? "") as { text: string; edits: Edit[] };
  const outcome = make("span", { role: "status" });
  let isApplied = false;

  const apply = button("Apply", () => {
    const asked = edits.map(([before, after, own]): Edit =>
      isApplied ? [after, before, own] : [before, after, own],
    );
    const detail: EditRequest = { version: EDIT_VERSION, edits: asked };
    offer.dispatchEvent(new CustomEvent(EDIT_EVENT, { detail, bubbles: true, composed: true }));
    if (detail.done) {
      isApplied = !isApplied;
      outcome.textContent = isApplied ? "Applied. Run the cell again to check it." : "Undone.";
      apply.textContent = isApplied ? "Undo" : "Apply";
    } else {
      outcome.textContent = "No cell reads as this one did when it was checked, so nothing was changed.";
    }
  });
  apply.classList.add("kl-apply");
  offer.append(
    ...(edits.length ? [apply] : []),
    copyButton(() => text, "Copy the repaired text"),
    outcome,
  );
}
