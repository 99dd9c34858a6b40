/** The script that travels inside every view. It needs neither JupyterLab nor a kernel. */
import { wireAsking } from "./asking";
import { all } from "./dom";
import { wireLinking } from "./linking";
import { type Memory, memoryOf } from "./memory";
import { inlinePictures } from "./pictures";
import { wireTabs } from "./tabs";
import { wireTimeline } from "./timeline";

function wireKeyboard(root: HTMLElement, memory: Memory): void {
  for (const place of all(root, ".kl-place")) {
    place.tabIndex = 0;
    place.setAttribute("role", "link");
    place.addEventListener("keydown", (event) => {
      if (event.key === "Enter") {
        event.preventDefault();
        place.click();
      }
    });
  }
  // JupyterLab would take these keys for its own commands.
  root.setAttribute("data-lm-suppress-shortcuts", "true");
  root.addEventListener("focusin", (event) => {
    const focused = event.target as HTMLElement;
    memory.focus = focused.dataset.for ?? focused.closest<HTMLElement>("[data-tab]")?.dataset.tab ?? null;
  });
  root.addEventListener("focusout", (event) => {
    memory.focus = event.relatedTarget ? null : memory.focus;
  });
  if (memory.focus && document.activeElement === document.body) {
    root.querySelector<HTMLElement>(`[data-for="${memory.focus}"]`)?.focus({ preventScroll: true });
  }
}

function enliven(root: HTMLElement): void {
  const memory = memoryOf(root);
  root.classList.add("kl-live");
  inlinePictures(root);
  wireAsking(root, memory);
  for (const group of all(root, "[data-tabs]")) {
    wireTabs(group, memory);
  }
  for (const timeline of all(root, ".kl-timeline")) {
    wireTimeline(timeline, memory);
  }
  all(root, ".kl-linked").forEach(wireLinking);
  wireKeyboard(root, memory);
}

// Some front ends run an output's script away from the output itself.
const own = document.currentScript?.closest<HTMLElement>(".kl-view");
for (const root of own ? [own] : all(document.body, ".kl-view")) {
  if (!root.classList.contains("kl-live")) {
    enliven(root);
  }
}
