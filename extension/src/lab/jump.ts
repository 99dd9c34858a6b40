/** A click on a finding puts the cursor at its place in the cell. */
import type { CodeMirrorEditor } from "@jupyterlab/codemirror";
import type { Notebook } from "@jupyterlab/notebook";

import { locate, position } from "./cell";

export function followClicks(notebook: Notebook): void {
  notebook.addClass("kl-can-jump");
  notebook.node.addEventListener("click", (event) => {
    const place = (event.target as Element).closest<HTMLElement>(".kl-view [data-place]");
    const selecting = !(window.getSelection()?.isCollapsed ?? true);
    const index = notebook.widgets.findIndex((cell) => cell.node.contains(place));
    const editor = (notebook.widgets[index]?.editor as CodeMirrorEditor | null | undefined)?.editor;
    if (!place?.dataset.place || !editor || selecting) {
      return;
    }
    const [number, column, text] = JSON.parse(place.dataset.place) as [number, number, string];
    const line = locate(editor.state.doc, number, text);
    if (line) {
      notebook.activeCellIndex = index;
      notebook.mode = "edit";
      editor.focus();
      editor.dispatch({ selection: { anchor: position(line, text, column) }, scrollIntoView: true });
    }
  });
}
