import type { JupyterFrontEndPlugin } from "@jupyterlab/application";
import { CodeCellModel } from "@jupyterlab/cells";
import {
  EditorExtensionRegistry,
  IEditorExtensionRegistry,
  IEditorLanguageRegistry,
} from "@jupyterlab/codemirror";
import { ILauncher } from "@jupyterlab/launcher";
import { INotebookTracker } from "@jupyterlab/notebook";

import { highlighting } from "./highlight";
import { addLessonsCard } from "./lessons";
import { underlines } from "./underlines";
import { serveViews } from "./views";

const editor: JupyterFrontEndPlugin<void> = {
  id: "kraise-lab:editor",
  description: "Highlights CUDA cells and underlines findings.",
  autoStart: true,
  requires: [IEditorExtensionRegistry, IEditorLanguageRegistry],
  activate: async (_, extensions: IEditorExtensionRegistry, languages: IEditorLanguageRegistry) => {
    const cpp = (await languages.getLanguage("text/x-c++src"))?.support ?? [];
    extensions.addExtension({
      name: "kraise-lab:editor",
      factory: ({ model }) =>
        model instanceof CodeCellModel
          ? EditorExtensionRegistry.createImmutableExtension([
              highlighting(cpp, model.sharedModel.getSource()),
              underlines(model),
            ])
          : null,
    });
  },
};

const jump: JupyterFrontEndPlugin<void> = {
  id: "kraise-lab:jump",
  description: "Moves the cursor to a finding that was clicked, and applies repairs.",
  autoStart: true,
  requires: [INotebookTracker],
  activate: (_, notebooks: INotebookTracker) => {
    notebooks.forEach((panel) => {
      serveViews(panel.content);
    });
    notebooks.widgetAdded.connect((_, panel) => {
      serveViews(panel.content);
    });
  },
};

const lessons: JupyterFrontEndPlugin<void> = {
  id: "kraise-lab:lessons",
  description: "Adds the lessons to the launcher.",
  autoStart: true,
  optional: [ILauncher],
  activate: addLessonsCard,
};

export default [editor, jump, lessons];
