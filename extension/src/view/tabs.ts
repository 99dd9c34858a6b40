/** Without this script the panels are sections under headings. With it they are tabs. */
import { all, make, moved } from "./dom";
import type { Host } from "./host";

/** Where `memory` keeps the tab that is open in a group. */
export const tabKey = (group: string): string => `tab ${group}`;

export function wireTabs(group: HTMLElement, host: Host): void {
  const name = group.dataset.tabs ?? "";
  const panels = all(group, ":scope > [data-tab]");
  const tabs = panels.map((panel, index) => {
    const summary = panel.querySelector(":scope > .kl-summary");
    const tab = make(
      "button",
      { type: "button", role: "tab" },
      ...(summary?.childNodes ?? [panel.dataset.label ?? ""]),
    );
    summary?.remove();
    panel.setAttribute("role", "tabpanel");
    panel.setAttribute("aria-label", tab.textContent);
    tab.dataset.for = panel.dataset.tab;
    tab.addEventListener("click", () => {
      choose(index);
    });
    tab.addEventListener("keydown", (event) => {
      const next = moved(event, index, panels.length, ["ArrowLeft", "ArrowRight"]);
      if (next !== null) {
        tabs[next]?.focus();
        choose(next);
      }
    });
    return tab;
  });

  function show(chosen: number): void {
    panels.forEach((panel, index) => {
      panel.hidden = index !== chosen;
      tabs[index]?.setAttribute("aria-selected", String(!panel.hidden));
      tabs[index]?.setAttribute("tabindex", panel.hidden ? "-1" : "0");
    });
  }

  function choose(index: number): void {
    const panel = panels[index];
    show(index);
    host.memory[tabKey(name)] = panel?.dataset.tab;
    const lacking = panel?.querySelector<HTMLElement>(":scope > * > :is([data-ask], .kl-later):only-child");
    if (lacking && host.live) {
      host.ask(lacking.dataset.part);
    }
  }

  group.prepend(make("div", { role: "tablist", "aria-label": name }, ...tabs));
  const remembered = panels.findIndex((panel) => panel.dataset.tab === host.memory[tabKey(name)]);
  const chosen = panels.findIndex((panel) => "open" in panel.dataset);
  show(remembered >= 0 ? remembered : Math.max(0, chosen));
}
