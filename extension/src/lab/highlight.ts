/** C++ highlighting, with CUDA's own words, for as long as a cell holds a CUDA kernel. */
import { Compartment, EditorState, type Extension, Prec, Text } from "@codemirror/state";
import { Decoration, EditorView, MatchDecorator, ViewPlugin, type ViewUpdate } from "@codemirror/view";
import { indentService, syntaxTree } from "@codemirror/language";

import { isCuda, magicLine } from "./cell";

const QUALIFIERS = "__(?:global|device|host|shared|constant|managed|restrict|forceinline|launch_bounds)__";
const BUILTINS =
  "threadIdx|blockIdx|blockDim|gridDim|warpSize|atomic[A-Z]\\w*|__(?:sync|threadfence|shfl|ballot|any_|all_|match_|activemask)\\w*";

const cudaWords = new MatchDecorator({
  regexp: new RegExp(`\\b(?:(${QUALIFIERS})|${BUILTINS})\\b`, "g"),
  decoration: (match, view, at) =>
    /Comment|String/.test(syntaxTree(view.state).resolveInner(at, 1).name)
      ? null
      : Decoration.mark({ class: match[1] ? "kl-cuda-qualifier" : "kl-cuda-builtin" }),
});

const cudaMarks = ViewPlugin.define(
  (view) => ({
    marks: cudaWords.createDeco(view),
    update(update: ViewUpdate) {
      if (
        update.docChanged ||
        update.viewportChanged ||
        syntaxTree(update.startState) !== syntaxTree(update.state)
      ) {
        this.marks = cudaWords.createDeco(update.view);
      }
    },
  }),
  { decorations: (plugin) => plugin.marks },
);

const magicMark = EditorView.decorations.compute(["doc"], (state) => {
  const line = magicLine(state.doc);
  return Decoration.set(line ? [Decoration.line({ class: "kl-magic-line" }).range(line.from)] : []);
});

// To either grammar the magic's line is a statement that has not ended, so the next would be indented.
const unindented = indentService.of(({ state, simulatedBreak }, at) => {
  const magic = magicLine(state.doc);
  if (!magic || at < magic.to) {
    return undefined;
  }
  const above = state.doc.sliceString(magic.to, simulatedBreak ?? state.doc.lineAt(at).from);
  return /^(\s|\/\/.*|#.*)*$/.test(above) ? 0 : undefined;
});

const theme = EditorView.baseTheme({
  ".kl-cuda-qualifier, .kl-cuda-qualifier span": {
    color: "var(--jp-mirror-editor-keyword-color)",
    fontWeight: "bold",
  },
  ".kl-cuda-builtin, .kl-cuda-builtin span": { color: "var(--jp-mirror-editor-property-color)" },
  // The line is neither Python nor C++, so neither grammar's colours suit it.
  ".kl-magic-line, .kl-magic-line span": { color: "var(--jp-content-font-color2)", fontWeight: "normal" },
});

export function highlighting(cpp: Extension, source: string): Extension {
  const language = new Compartment();
  const cuda = [cpp, cudaMarks];
  const plain: Extension = [];
  const wanted = (doc: Text) => (isCuda(doc) ? cuda : plain);
  return [
    Prec.highest(language.of(wanted(Text.of(source.split("\n"))))),
    EditorState.transactionExtender.of((transaction) => {
      if (!transaction.docChanged) {
        return null;
      }
      const next = wanted(transaction.newDoc);
      return next === language.get(transaction.startState) ? null : { effects: language.reconfigure(next) };
    }),
    magicMark,
    unindented,
    theme,
  ];
}
