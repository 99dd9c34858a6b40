/** What a view may do to its notebook: put the cursor at a finding, apply a repair, and save what was opened. */
import { type Cell, CodeCellModel } from "@jupyterlab/cells";
import type { CodeMirrorEditor } from "@jupyterlab/codemirror";
import type { Notebook } from "@jupyterlab/notebook";

import { type Edit, EDIT_EVENT, type EditRequest, SAVE_EVENT, type SaveRequest, VERSION } from "../requests";
import { locate, position } from "./cell";
import { find, replacement } from "./editing";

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

/** Null if the edit does not fit. A cell in which it has been made already needs no change. */
function change({ sharedModel }: CodeCellModel, [before, after, cell]: Edit): (() => void) | null {
  const whole = (text: string) => {
    const source = sharedModel.getSource();
    const found = find(source, text);
    const rest = found && source.slice(found.start + found.lines.join("\n").length);
    // The body of a magic's cell is all that follows its line.
    return cell !== null && text.includes("\n") && rest?.trim() ? null : found;
  };
  if (whole(after) && (!whole(before) || after.length > before.length)) {
    return () => undefined;
  }
  return (
    whole(before) &&
    (() => {
      const found = whole(before);
      if (found) {
        const end = found.start + found.lines.join("\n").length;
        sharedModel.updateSource(found.start, end, replacement(found, before, after));
      }
    })
  );
}

function edit(notebook: Notebook, own: CodeCellModel, request: EditRequest): void {
  const editable = notebook.widgets
    .map(({ model }) => model)
    .filter((model) => model instanceof CodeCellModel)
    .filter((model) => model.getMetadata("editable") !== false);
  const plans = request.edits.map((item) => {
    const named = editable.filter((model) =>
      item[2] === "own" ? model === own : [null, model.executionCount].includes(item[2]),
    );
    const fitting = named.flatMap((model) => {
      const make = change(model, item);
      return make ? [{ model, make }] : [];
    });
    return fitting.length === 1 ? fitting[0] : undefined;
  });
  const made = plans.filter((plan) => plan !== undefined);
  if (made.length === plans.length) {
    // One step for the editor's own undo, however soon it follows the last edit.
    for (const { model } of made) {
      (model.sharedModel as { undoManager?: { stopCapturing(): void } | null }).undoManager?.stopCapturing();
    }
    own.sharedModel.transact(() => {
      made.forEach(({ make }) => {
        make();
      });
    });
    request.done = made
      .filter(({ model }) => model !== own)
      .map(({ model }) => `[${model.executionCount ?? " "}]`);
  }
}

function save(_: Notebook, { outputs }: CodeCellModel, { key, report, metadata, script }: SaveRequest): void {
  const fresh = [
    ["text/html", report, metadata],
    ["application/javascript", script, {}],
  ] as const;
  const holder = (type: string) =>
    Array.from({ length: outputs.length }, (_, index) => index).find((index) => {
      const text = outputs.get(index).data[type];
      return typeof text === "string" && text.includes(`"${key}"`);
    }) ?? -1;
  const at = holder("text/html");
  if (at >= 0 && outputs.get(at).data["text/html"] !== report["text/html"]) {
    for (const [type, data, metadata] of fresh.filter(([type]) => holder(type) >= 0)) {
      outputs.set(holder(type), { output_type: "display_data", data, metadata });
    }
  }
}

export function serveViews(notebook: Notebook): void {
  notebook.addClass("kl-can-jump");
  notebook.node.addEventListener("click", (event) => {
    jump(notebook, event);
  });
  for (const [type, serve] of [
    [EDIT_EVENT, edit],
    [SAVE_EVENT, save],
  ] as const) {
    notebook.node.addEventListener(type, (event) => {
      const { detail } = event as CustomEvent<EditRequest & SaveRequest & { version: number }>;
      const model = cellOf(notebook, event)?.model;
      if (model instanceof CodeCellModel && detail.version === VERSION) {
        serve(notebook, model, detail);
      }
    });
  }
}
