/** What the reader chose in a view. It outlives the view's HTML, which is replaced whenever a panel arrives. */
export interface Memory {
  tabs: Record<string, string>;
  step: number;
  /** Python counts up when it wants another panel opened. */
  turn: string;
  asked: boolean;
  focus: string | null;
}

const MOST_VIEWS = 200;

export function memoryOf(root: HTMLElement): Memory {
  const page = window as { kraiseLabViews?: Map<string, Memory> };
  const views = (page.kraiseLabViews ??= new Map<string, Memory>());
  const { view = "", turn = "" } = root.dataset;
  const memory = views.get(view) ?? { tabs: {}, step: 0, turn, asked: false, focus: null };
  if (memory.turn !== turn) {
    memory.tabs = memory.asked ? memory.tabs : {};
    memory.turn = turn;
    memory.asked = false;
  }
  views.set(view, memory);
  for (const oldest of Array.from(views.keys()).slice(0, -MOST_VIEWS)) {
    views.delete(oldest);
  }
  return memory;
}
