/** What a view may do to its notebook: put the cursor at a finding, and apply a repair. */
import type { Cell } from "@jupyterlab/cells";
import type { CodeMirrorEditor } from "@jupyterlab/codemirror";
import type { Notebook } from "@jupyterlab/notebook";

import { type Edit, EDIT_EVENT, EDIT_VERSION, type EditRequest } from "../edits";
import { locate, position } from "./cell";

function cellOf(notebook: Notebook, event: Event): Cell | undefined {
  return notebook.widgets.find((cell) => cell.node.contains(event.target as Node));
}

function jump(notebook: Notebook, event: MouseEvent): void {
  const place = (event.composedPath()[0] as Element).closest<HTMLElement>(".kl-view [data-place]");
  const cell = cellOf(notebook, event);
  const editor = (cell?.editor as CodeMirrorEditor | null | undefined)?.editor;
  if (!place?.dataset.place || !cell || !editor || window.getSelection()?.toString()) {
    return;
  }
  const [number, column, text] = JSON.parse(place.dataset.place) as [number, number, string];
  const line = locate(editor.state.doc, number, text);
  if (line) {
    notebook.activeCellIndex = notebook.widgets.indexOf(cell);
    notebook.mode = "edit";
    editor.focus();
    editor.dispatch({ selection: { anchor: position(line, text, column) }, scrollIntoView: true });
  }
}

/** Where a text stands in a source, if it does so once and as far as the end of a line. */
function find(source: string, text: string): number | null {
  const start = source.indexOf(text);
  const isWhole = /^[ \t]*(\n|$|"""|''')/.test(source.slice(start + text.length));
  return start >= 0 && start === source.lastIndexOf(text) && isWhole ? start : null;
}

/** Null if the edit fits no cell, or several. A cell in which it has been made already needs no change. */
function plan(cells: readonly Cell[], [before, after]: Edit): (() => void) | null {
  const changes = cells.flatMap(({ model }) => {
    const source = () => model.sharedModel.getSource();
    const [start, done] = [find(source(), before), find(source(), after)];
    if (done !== null && (start === null || after.length > before.length)) {
      return [() => undefined];
    }
    const change = () => {
      const at = source().indexOf(before);
      model.sharedModel.updateSource(at, at + before.length, after);
    };
    return start === null ? [] : [change];
  });
  return changes.length === 1 ? (changes[0] ?? null) : null;
}

function edit(notebook: Notebook, event: CustomEvent<EditRequest>): void {
  const own = cellOf(notebook, event);
  if (!own || event.detail.version !== EDIT_VERSION) {
    return;
  }
  const editable = notebook.widgets.filter(
    ({ model }) => model.type === "code" && model.getMetadata("editable") !== false,
  );
  const changes = event.detail.edits.map((item) =>
    plan(item[2] ? editable.filter((cell) => cell === own) : editable, item),
  );
  if (changes.every(Boolean)) {
    // One step, for the editor's own undo.
    own.model.sharedModel.transact(() => {
      changes.forEach((change) => change?.());
    });
    event.detail.done = true;
  }
}

export function serveViews(notebook: Notebook): void {
  notebook.addClass("kl-can-jump");
  notebook.node.addEventListener("click", (event) => {
    jump(notebook, event);
  });
  notebook.node.addEventListener(EDIT_EVENT, (event) => {
    edit(notebook, event as CustomEvent<EditRequest>);
  });
}
