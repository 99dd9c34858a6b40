/** Without this script the panels are a list of `<details>`. With it they are tabs. */
import { all, make, moved } from "./dom";
import type { Memory } from "./memory";

export function wireTabs(group: HTMLElement, memory: Memory): void {
  const name = group.dataset.tabs ?? "";
  const panels = all<HTMLDetailsElement>(group, ":scope > details");
  const tabs = panels.map((panel, index) => {
    const label = Array.from(panel.querySelector("summary")?.childNodes ?? []);
    const tab = make(
      "button",
      { type: "button", role: "tab", "data-for": panel.dataset.tab ?? "" },
      ...label,
    );
    panel.setAttribute("role", "tabpanel");
    panel.setAttribute("aria-label", tab.textContent);
    tab.addEventListener("click", () => {
      choose(index);
    });
    tab.addEventListener("keydown", (event) => {
      const next = moved(event, index, panels.length, ["ArrowLeft", "ArrowRight"]);
      if (next !== null) {
        choose(next);
        tabs[next]?.focus();
      }
    });
    return tab;
  });

  function show(chosen: number): void {
    panels.forEach((panel, index) => {
      panel.open = index === chosen;
      tabs[index]?.setAttribute("aria-selected", String(panel.open));
      tabs[index]?.setAttribute("tabindex", panel.open ? "0" : "-1");
    });
  }

  function choose(index: number): void {
    show(index);
    memory.tabs[name] = panels[index]?.dataset.tab ?? "";
    panels[index]?.querySelector<HTMLElement>(":scope > div > [data-ask]:only-child button")?.click();
  }

  group.prepend(make("div", { role: "tablist", "aria-label": name }, ...tabs));
  const remembered = panels.findIndex((panel) => panel.dataset.tab === memory.tabs[name]);
  show(
    remembered >= 0
      ? remembered
      : Math.max(
          0,
          panels.findIndex((panel) => panel.open),
        ),
  );
}
