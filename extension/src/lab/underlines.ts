/** Findings and compile errors, underlined in the cell whose output carries them as metadata. */
import { type Diagnostic, forEachDiagnostic, setDiagnostics } from "@codemirror/lint";
import type { Extension, Line, Text } from "@codemirror/state";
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

/** Lines that read alike are told apart by their order, for as long as there are as many of them. */
interface Anchored {
  item: Reported;
  rank: number;
  alike: number;
}

interface Underline extends Diagnostic {
  item: Reported;
}

function reported(model: ICodeCellModel): Reported[] {
  return Array.from({ length: model.outputs.length }, (_, index) => {
    const ours = model.outputs.get(index).metadata.kraise_lab as
      { version?: number; diagnostics?: Reported[] } | undefined;
    return ours?.version === METADATA_VERSION && Array.isArray(ours.diagnostics) ? ours.diagnostics : [];
  }).flat();
}

function linesLike(doc: Text, text: string): Line[] {
  const lines = Array.from({ length: doc.lines }, (_, index) => doc.line(index + 1));
  return lines.filter((line) => line.text.trim() === text.trim());
}

function anchor(doc: Text, item: Reported): Anchored {
  const [lines, line] = [linesLike(doc, item.text), locate(doc, item.line, item.text)];
  // A line that was edited before the notebook was saved gets its underline back with its text.
  const rank = lines.findIndex((other) => other.number === line?.number);
  return { item, rank: Math.max(0, rank), alike: Math.max(1, lines.length) };
}

/** Text between backticks is set as code. */
function message(text: string): Node {
  const parts = text.split("`");
  const element = document.createElement("span");
  for (const [index, part] of (parts.length % 2 ? parts : [text]).entries()) {
    element.append(index % 2 ? Object.assign(document.createElement("code"), { textContent: part }) : part);
  }
  return element;
}

function underline(line: Line, item: Reported): Underline {
  return {
    from: position(line, item.text, item.column),
    to: position(line, item.text, item.end_column),
    severity: item.severity,
    source: item.kind,
    message: item.message.replaceAll("`", ""),
    renderMessage: () => message(item.message),
    item,
  };
}

class Underlines {
  private read = "[]";
  private anchored: Anchored[] = [];
  private closed = false;

  constructor(
    private readonly view: EditorView,
    private readonly model: ICodeCellModel,
  ) {
    model.outputs.changed.connect(this.readOutputs);
    this.readOutputs();
  }

  update(update: ViewUpdate): void {
    if (update.docChanged && this.anchored.length) {
      this.later(this.show);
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
      // The output is redrawn when a panel is opened, and by then the lines may have moved.
      if (JSON.stringify(items) !== this.read) {
        this.read = JSON.stringify(items);
        this.anchored = items.map((item) => anchor(this.view.state.doc, item));
        this.show();
      }
    });
  };

  /** A line is underlined whenever it reads as it did when the cell ran, so an undo brings that back. */
  private readonly show = (): void => {
    const { state } = this.view;
    const now = new Map<Reported, Line>();
    forEachDiagnostic(state, (diagnostic, from) => {
      now.set((diagnostic as Underline).item, state.doc.lineAt(from));
    });
    const diagnostics = this.anchored.flatMap(({ item, rank, alike }) => {
      const lines = linesLike(state.doc, item.text);
      const line =
        lines.length === alike ? lines[rank] : lines.find((l) => l.number === now.get(item)?.number);
      return line ? [underline(line, item)] : [];
    });
    this.view.dispatch(setDiagnostics(state, diagnostics));
  };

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
