/** Pointing at a line lights everything that came from the same line of source. */
import { all, moved, reveal } from "./dom";

export function wireLinking(scope: HTMLElement): void {
  let lit: string | undefined;

  function light(target: Element | null): void {
    const line = target?.getAttribute("data-line") ?? undefined;
    if (line === lit) {
      return;
    }
    lit = line;
    for (const element of all(scope, "[data-line]")) {
      element.classList.toggle("kl-lit", element.getAttribute("data-line") === line);
    }
    for (const pane of all(scope, ".kl-code, .kl-scroll")) {
      const first = pane.querySelector(".kl-lit");
      if (first && !pane.contains(target)) {
        reveal(pane, first);
      }
    }
  }

  scope.addEventListener("mousemove", (event) => {
    light((event.target as Element).closest("[data-line]"));
  });
  scope.addEventListener("mouseleave", () => {
    light(null);
  });
  for (const pane of all(scope, ".kl-code")) {
    let index = -1;
    pane.tabIndex = 0;
    pane.setAttribute("aria-label", "Code. The up and down arrows light a line and its counterparts.");
    pane.addEventListener("keydown", (event) => {
      const lines = all(pane, "[data-line]");
      index = moved(event, index, lines.length, ["ArrowUp", "ArrowDown"]) ?? index;
      const line = lines[index];
      if (line) {
        light(line);
        reveal(pane, line);
      }
    });
  }
}
