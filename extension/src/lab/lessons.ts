/** The launcher's card. The server copies the lessons into the current folder, and the first one opens. */
import type { JupyterFrontEnd } from "@jupyterlab/application";
import { showErrorMessage } from "@jupyterlab/apputils";
import { URLExt } from "@jupyterlab/coreutils";
import type { ILauncher } from "@jupyterlab/launcher";
import { ServerConnection } from "@jupyterlab/services";
import { LabIcon } from "@jupyterlab/ui-components";

const COMMAND = "kraise-lab:open-lessons";

const icon = new LabIcon({
  name: "kraise-lab:lessons",
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">
    <path d="M3 5l3 7 3-7M15 5l3 7 3-7M6 12l6 8 6-8" fill="none" stroke="#8a94a3" stroke-width="1.2"/>
    <path d="M1 2h4v4H1zM7 2h4v4H7zM13 2h4v4h-4zM19 2h4v4h-4zM4 10h4v4H4zM16 10h4v4h-4z" fill="#2f7fd1"/>
    <path d="M10 18h4v4h-4z" fill="#e08a00"/></svg>`,
});

async function copyLessons(settings: ServerConnection.ISettings, folder: string): Promise<string> {
  const request = { method: "POST", body: JSON.stringify({ folder }) };
  const url = URLExt.join(settings.baseUrl, "kraise-lab", "lessons");
  const response = await ServerConnection.makeRequest(url, request, settings);
  if (!response.ok) {
    throw await ServerConnection.ResponseError.create(response);
  }
  return ((await response.json()) as { path: string }).path;
}

export function addLessonsCard(app: JupyterFrontEnd, launcher: ILauncher | null): void {
  app.commands.addCommand(COMMAND, {
    label: "GPU kernel lessons",
    caption: "Open your own copy of the kraise-lab lessons",
    icon,
    execute: async ({ cwd }) => {
      try {
        const path = await copyLessons(app.serviceManager.serverSettings, typeof cwd === "string" ? cwd : "");
        await app.commands.execute("filebrowser:open-path", { path });
      } catch (error) {
        await showErrorMessage("The lessons could not be opened", error as Error);
      }
    },
  });
  launcher?.add({ command: COMMAND, category: "Notebook", rank: 100 });
}
