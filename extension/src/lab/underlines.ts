/** Findings and compile errors, underlined in the cell whose output carries them as metadata. */
import { type Diagnostic, forEachDiagnostic, setDiagnostics } from "@codemirror/lint";
import type { Extension, Text } from "@codemirror/state";
import { EditorView, ViewPlugin, type ViewUpdate } from "@codemirror/view";
import type { ICodeCellModel } from "@jupyterlab/cells";

import { locate, position } from "./cell";

const METADATA_VERSION = 1;

interface Reported {
  kind: string;
  severity: "error" | "warning";
  line: number;
  column: number;
  end_column: number;
  text: string;
  message: string;
}

interface Underline extends Diagnostic {
  text: string;
}

function reported(model: ICodeCellModel): Reported[] {
  return Array.from({ length: model.outputs.length }, (_, index) => {
    const ours = model.outputs.get(index).metadata.kraise_lab as
      { version?: number; diagnostics?: Reported[] } | undefined;
    return ours?.version === METADATA_VERSION && Array.isArray(ours.diagnostics) ? ours.diagnostics : [];
  }).flat();
}

function underline(doc: Text, item: Reported): Underline[] {
  const line = locate(doc, item.line, item.text);
  if (!line) {
    return [];
  }
  const [from, to] = [position(line, item.text, item.column), position(line, item.text, item.end_column)];
  return [{ from, to, severity: item.severity, source: item.kind, message: item.message, text: item.text }];
}

class Underlines {
  private shown = "[]";
  private closed = false;

  constructor(
    private readonly view: EditorView,
    private readonly model: ICodeCellModel,
  ) {
    model.outputs.changed.connect(this.readOutputs);
    this.readOutputs();
  }

  update(update: ViewUpdate): void {
    if (update.docChanged && this.shown !== "[]") {
      this.later(this.dropEdited);
    }
  }

  destroy(): void {
    this.closed = true;
    if (!this.model.isDisposed) {
      this.model.outputs.changed.disconnect(this.readOutputs);
    }
  }

  private readonly readOutputs = (): void => {
    this.later(() => {
      const items = reported(this.model);
      // The view is redrawn whenever a panel arrives, and that must not bring back a cleared underline.
      if (JSON.stringify(items) !== this.shown) {
        this.shown = JSON.stringify(items);
        this.show(items.flatMap((item) => underline(this.view.state.doc, item)));
      }
    });
  };

  private readonly dropEdited = (): void => {
    const kept: Diagnostic[] = [];
    forEachDiagnostic(this.view.state, (diagnostic, from, to) => {
      if (this.view.state.doc.lineAt(from).text.trim() === (diagnostic as Partial<Underline>).text?.trim()) {
        kept.push({ ...diagnostic, from, to });
      }
    });
    this.show(kept);
  };

  private show(diagnostics: Diagnostic[]): void {
    this.view.dispatch(setDiagnostics(this.view.state, diagnostics));
  }

  /** An editor refuses a transaction while it is applying another. */
  private later(action: () => void): void {
    queueMicrotask(() => {
      if (!this.closed && !this.model.isDisposed) {
        action();
      }
    });
  }
}

const theme = EditorView.baseTheme({
  ".cm-tooltip-lint": {
    maxWidth: "40em",
    background: "var(--jp-layout-color1)",
    color: "var(--jp-ui-font-color1)",
    fontFamily: "var(--jp-ui-font-family)",
  },
});

export function underlines(model: ICodeCellModel): Extension {
  return [ViewPlugin.define((view) => new Underlines(view, model)), theme];
}
