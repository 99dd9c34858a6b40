/** How a view asks the extension to edit a cell. A saved view keeps the script that it was saved with. */
export const EDIT_EVENT = "kraise-lab-edit";
export const EDIT_VERSION = 1;

/** A text, what replaces it, and whether it is in the view's own cell. */
export type Edit = [before: string, after: string, own: boolean];

export interface EditRequest {
  version: number;
  edits: Edit[];
  /** Set by the extension, which makes all of the edits or none. */
  done?: boolean;
}
