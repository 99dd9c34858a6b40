/** What the parts of a view may ask of whatever holds it: a live widget, or a saved output. */
export interface Host {
  /** Whether a kernel stands behind it. If not, all that was saved must still work. */
  readonly live: boolean;
  /** What the reader chose, as JSON. It outlives the view's elements, and a reload too. */
  readonly memory: Record<string, unknown>;
  /** One of view/pieces.py. If it rejects, the reader has been told why. */
  fetch<T>(piece: string, args?: object): Promise<T>;
  /** Draws the open panel, with this costly part if one is named. */
  ask(part?: string): void;
  /** The elements of HTML that was fetched, with their pictures, tables and buttons. */
  elements(html: string): HTMLElement;
}
