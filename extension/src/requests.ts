/** What a view may ask of the extension. A saved view keeps the script that it was saved with. */
export const VERSION = 1;
export const EDIT_EVENT = "kraise-lab-edit";
export const SAVE_EVENT = "kraise-lab-save";

/** A text, what replaces it, and its cell: the view's own, that of an execution count, or whichever has it. */
export type Edit = [before: string, after: string, cell: "own" | number | null];

export interface EditRequest {
  edits: Edit[];
  /** Set by the extension, which makes all of the edits or none: the prompts of other cells that changed. */
  done?: string[];
}

/** The outputs that hold the saved report of this key, as they should now be. */
export interface SaveRequest {
  key: string;
  report: Record<string, string>;
  metadata: Record<string, never>;
  script: Record<string, string>;
}

/** Gives the request back, as the extension has left it. */
export function request<T extends object>(from: Element, type: string, asked: T): T {
  const detail = { version: VERSION, ...asked };
  from.dispatchEvent(new CustomEvent(type, { detail, bubbles: true, composed: true }));
  return detail;
}
